"""RollingUpdate as Cluster API sizes it: growth and shrinkage in one step, with draining machines counted.

A machine takes minutes to come or go, so sizes alone would mislead. Take 4 replicas with a floor of 3. The
old set asks for 3 and still has 4, all available. The new set asks for 2, and 1 is available.

    draining   1   machines that exist, though their set no longer asks for them
    unproven   1   what the new set asks for and does not have available
    budget     0   how far old sets may shrink: 5 asked for, less draining, unproven and the floor
    headroom   2   how many available machines may go: 5 available, less the floor

The budget is 0, so nothing shrinks. Once the draining machine is gone, it and the headroom are both 1.
"""

from reconcile.model.machinedeployment import MachineSet
from reconcile.planners.machinedeployment.observed import ObservedMachineDeployment
from reconcile.rules.context import Fault
from reconcile.rules.scaling import Targets, secured


def roll(observed: ObservedMachineDeployment, current: MachineSet) -> Targets:
    if observed.hold:
        return observed.hold.targets(current, observed.sets, observed.budget, observed.room)
    targets = size_current(observed, current)
    if not any(each.spec.replicas for each in observed.old):
        return targets
    targets |= _shrink_old(observed, current, targets[current.name][0] if targets else current.size)
    return targets or _break_deadlock(observed, current)


def size_current(observed: ObservedMachineDeployment, current: MachineSet) -> Targets:
    size, wanted = current.spec.replicas, observed.budget.replicas
    if size >= wanted:
        return (
            {current.name: (wanted, f"it has more than the {wanted} that it should")} if size > wanted else {}
        )
    if observed.reports_lost_machines(current):
        return {}
    more = min(wanted - size, observed.room)
    reason = f"{more} more fit under the surge limit of {observed.budget.cap}"
    return {current.name: (size + more, reason)} if more > 0 else {}


def _shrink_old(observed: ObservedMachineDeployment, current: MachineSet, current_target: int) -> Targets:
    floor = observed.budget.floor
    sizes = {each.name: each.size for each in observed.old}
    draining = sum(
        max(0, each.machines - sizes.get(each.name, min(each.size, current_target))) for each in observed.sets
    )
    unproven = max(0, current.size - current.available)
    budget = min(sum(sizes.values()), sum(each.size for each in observed.sets) - draining - floor - unproven)
    available = sum(each.available for each in observed.sets)
    headroom = available - floor
    # Upstream spends machines that are already on their way out.
    may_go = (
        available
        if observed.context.reproduces(Fault.LAGGING_STATUS)
        else max(0, sum(map(secured, observed.sets)) - floor)
    )

    # The set chooses which machine goes, so it is taken to be an available one wherever there is one.
    for unavailable_only in (True, False):
        for machine_set in observed.old:
            size = sizes[machine_set.name]
            asked = min(budget, size - machine_set.available if unavailable_only else size)
            if asked <= 0:
                continue
            target = size - asked
            if machine_set.available:
                target = min(size, max(target, machine_set.machines - max(0, headroom)))
                kept = min(secured(machine_set), size)
                target = max(target, kept - may_go)
                may_go -= max(0, kept - target)
                headroom -= min(machine_set.available, max(0, machine_set.machines - target))
            budget -= size - target
            sizes[machine_set.name] = target
    return {
        each.name: (size, f"{available} are available and the floor is {floor}, so {each.size - size} can go")
        for each in observed.old
        if (size := sizes[each.name]) != each.size
    }


def _break_deadlock(observed: ObservedMachineDeployment, current: MachineSet) -> Targets:
    """With everything else at rest, one broken old machine would stall the rollout for ever."""
    if current.available != current.machines or any(each.size != each.machines for each in observed.sets):
        return {}
    broken = next((each for each in observed.old if each.available < each.machines), None)
    return (
        {broken.name: (broken.size - 1, "an unavailable machine of it blocks the rollout")} if broken else {}
    )
