"""Sizes under `spec.paused`, which follow the replica count without moving a rollout on."""

from reconcile.planners.machinedeployment.observed import ObservedMachineDeployment
from reconcile.rules.context import Fault
from reconcile.rules.scaling import Targets, keeping_floor, sole_set, without_needless_growth


def resize(observed: ObservedMachineDeployment) -> Targets:
    replicas, current = observed.budget.replicas, observed.current
    if observed.hold and observed.current_or_newest:
        return observed.hold.while_paused(
            observed.current_or_newest, observed.sets, observed.budget, observed.room
        )
    active = [each for each in observed.sets if each.size]
    if only := sole_set(observed.sets, current):
        return {only.name: (replicas, f"it is the one set to run, and {replicas} are asked for")}
    if current and current.size == current.available == replicas:
        return {each.name: (0, f"the current set has all {replicas} available") for each in observed.old}
    if observed.on_delete or not active:
        return {}
    if not replicas:
        return {each.name: (0, "no machines are asked for") for each in active}
    difference = observed.budget.cap - sum(each.size for each in active)
    largest = max(reversed(active) if difference > 0 else active, key=lambda each: each.size)
    reason = f"as the largest set it makes up the difference to the surge limit of {observed.budget.cap}"
    sizes = {each.name: each.size for each in active} | {largest.name: max(0, largest.size + difference)}
    if not observed.context.reproduces(Fault.OLD_VERSION_GROWS):
        sizes = without_needless_growth(
            active, current, sizes, replicas, rescaled=sum(each.size for each in active) < replicas
        )
    if not observed.context.reproduces(Fault.SHRINKING_IGNORES_HEALTH):
        sizes = keeping_floor(active, sizes, observed.budget.floor)
    if sizes[largest.name] > largest.size and observed.reports_lost_machines(largest):
        return {}
    return {name: (size, reason) for name, size in sizes.items()}
