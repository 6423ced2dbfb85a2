"""OnDelete: an old set gives up a place only once somebody has deleted its machine.

Old sets are annotated to make no machines. So if one of 3 is deleted, the old set is scaled to the 2 that it
still has, and that makes room for the current set to grow to 1.
"""

from reconcile.model.machinedeployment import MachineSet
from reconcile.planners.machinedeployment.observed import ObservedMachineDeployment
from reconcile.planners.machinedeployment.rolling import size_current
from reconcile.rules.scaling import Target, Targets


def replace_deleted(observed: ObservedMachineDeployment, current: MachineSet) -> Targets:
    targets = size_current(observed, current)
    current_target = targets[current.name].size if targets else current.size
    remaining = {each.name: min(each.size, each.machines) for each in observed.old}
    excess = current_target + sum(remaining.values()) - observed.limits.replicas
    for machine_set in observed.old:
        name = machine_set.name
        deleted = machine_set.size - machine_set.machines
        cut = min(remaining[name], excess)
        if cut > 0:
            # Cluster API cuts from the size and not from what remains. Later plans make up the difference.
            reason = f"there are {excess} more machines than are asked for"
            targets[name] = Target(machine_set.size - cut, reason)
            excess -= cut
        elif deleted > 0:
            targets[name] = Target(machine_set.machines, f"{deleted} of its machines were deleted")
    return targets
