"""OnDelete: an old set gives up a place only once somebody has deleted its machine."""

from reconcile.model.machinedeployment import MachineSet
from reconcile.planners.machinedeployment.observed import ObservedMachineDeployment
from reconcile.planners.machinedeployment.rolling import size_current
from reconcile.rules.scaling import Targets


def replace_deleted(observed: ObservedMachineDeployment, current: MachineSet) -> Targets:
    targets = size_current(observed, current)
    current_target = targets[current.name][0] if targets else current.size
    remaining = {each.name: min(each.size, each.machines) for each in observed.old}
    excess = current_target + sum(remaining.values()) - observed.budget.replicas
    for machine_set in observed.old:
        if (cut := min(remaining[machine_set.name], excess)) > 0:
            # Cluster API cuts from the size and not from what remains. Later steps make up the difference.
            targets[machine_set.name] = (
                machine_set.size - cut,
                f"there are {excess} more machines than are asked for",
            )
            excess -= cut
        elif remaining[machine_set.name] < machine_set.size:
            targets[machine_set.name] = (
                machine_set.machines,
                f"{machine_set.size - machine_set.machines} of its machines were deleted",
            )
    return targets
