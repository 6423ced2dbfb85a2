"""OnDelete: an old set gives up a place only once somebody has deleted its machine."""

from reconcile.model.machinedeployment import MachineSet
from reconcile.planners.machinedeployment.observed import State
from reconcile.planners.machinedeployment.rolling import size_current
from reconcile.rules.scaling import Targets


def replace_deleted(state: State, current: MachineSet) -> Targets:
    targets = size_current(state, current)
    current_target = targets[current.name][0] if targets else current.size
    remaining = {each.name: min(each.size, each.machines) for each in state.old}
    excess = current_target + sum(remaining.values()) - state.budget.replicas
    for machine_set in state.old:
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
