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
from reconcile.planners.machinedeployment.delete_first import may_choose_wrongly, unavailable_machines
from reconcile.planners.machinedeployment.observed import ObservedMachineDeployment
from reconcile.rules.context import Fault
from reconcile.rules.scaling import Target, Targets, must_report_before_growing


def roll(observed: ObservedMachineDeployment, current: MachineSet) -> Targets:
    if split := observed.hold.split:
        return split.targets(current, observed.sets, observed.limits, observed.surge_room)
    targets = size_current(observed, current)
    if not any(each.size for each in observed.old):
        return targets
    targets |= _shrink_old(observed, current, targets[current.name].size if targets else current.size)
    return targets or _return_to_cap(observed, current) or _break_deadlock(observed, current)


def size_current(observed: ObservedMachineDeployment, current: MachineSet) -> Targets:
    wanted = observed.limits.replicas
    if current.size > wanted:
        return {current.name: Target(wanted, f"it has more than the {wanted} that it should")}
    if current.size == wanted or must_report_before_growing(current, observed.sets, observed.context):
        return {}
    more = min(wanted - current.size, observed.surge_room)
    reason = f"{more} more fit under the surge limit of {observed.limits.cap}"
    return {current.name: Target(current.size + more, reason)} if more else {}


def _shrink_old(observed: ObservedMachineDeployment, current: MachineSet, current_target: int) -> Targets:
    floor = observed.limits.floor
    sizes = {each.name: each.size for each in observed.old}
    draining = sum(max(0, each.machines - each.size) for each in observed.old)
    draining += max(0, current.machines - min(current.size, current_target))
    unproven = current.size - current.available
    asked = sum(each.size for each in observed.sets)
    budget = min(sum(sizes.values()), asked - draining - floor - unproven)
    reported = sum(each.status.available for each in observed.sets)
    headroom = reported - floor
    # The headroom includes machines that are already on their way out, and upstream spends those again.
    may_go = max(0, sum(each.available for each in observed.sets) - floor)
    if observed.context.reproduces(Fault.LAGGING_STATUS):
        may_go = reported

    for unavailable_only in (True, False):
        for machine_set in observed.old:
            size = sizes[machine_set.name]
            available = machine_set.status.available
            cut = min(budget, size - available if unavailable_only else size)
            if cut <= 0:
                continue
            target = size - cut
            # The set chooses which machine goes, so it is taken to be an available one wherever there is one.
            if available:
                target = min(size, max(target, machine_set.machines - max(0, headroom)))
                kept = min(machine_set.available, size)
                target = max(target, kept - may_go)
                may_go -= max(0, kept - target)
                headroom -= min(available, max(0, machine_set.machines - target))
            budget -= size - target
            sizes[machine_set.name] = target
    reason = f"{reported} are available and the floor is {floor}"
    return {
        each.name: Target(sizes[each.name], f"{reason}, so {each.size - sizes[each.name]} can go")
        for each in observed.old
        if sizes[each.name] != each.size
    }


def _return_to_cap(observed: ObservedMachineDeployment, current: MachineSet) -> Targets:
    """After a scale-down, what is left above the cap is new machines that have not come up."""
    limits = observed.limits
    cut = min(sum(each.size for each in observed.sets) - limits.cap, current.size - current.available)
    if cut <= 0 or observed.context.reproduces(Fault.STAYS_ABOVE_CAP):
        return {}
    if current.available:
        # Beyond those that can be marked, the set may choose an available machine.
        unmade = max(0, current.size - current.machines)
        headroom = max(0, sum(each.available for each in observed.sets) - limits.floor)
        cut = min(cut, unmade + len(unavailable_machines(observed, current)) + headroom)
    reason = f"{cut} that are not available are above the surge limit of {limits.cap}"
    return {current.name: Target(current.size - cut, reason)} if cut else {}


def _break_deadlock(observed: ObservedMachineDeployment, current: MachineSet) -> Targets:
    broken = blocking_set(observed, current)
    if broken is None or may_choose_wrongly(observed, broken):
        return {}
    return {broken.name: Target(broken.size - 1, "an unavailable machine of it blocks the rollout")}


def blocking_set(observed: ObservedMachineDeployment, current: MachineSet) -> MachineSet | None:
    """With everything else at rest, one broken old machine would stall the rollout for ever."""
    is_at_rest = all(each.size == each.machines for each in observed.sets)
    if not is_at_rest or current.status.available != current.machines:
        return None
    return next((each for each in observed.old if each.available < each.machines), None)
