"""Sizes under `spec.paused`, which follow the replica count without moving a rollout on."""

from reconcile.planners.machinedeployment.observed import State
from reconcile.rules.context import Fault
from reconcile.rules.scaling import Targets, keeping_floor, sole_set, without_needless_growth


def resize(state: State) -> Targets:
    replicas, current = state.budget.replicas, state.current
    if state.hold and state.leading:
        return state.hold.while_paused(state.leading, state.sets, state.budget, state.room)
    active = [each for each in state.sets if each.size]
    if only := sole_set(state.sets, current):
        return {only.name: (replicas, f"it is the one set to run, and {replicas} are asked for")}
    if current and current.size == current.available == replicas:
        return {each.name: (0, f"the current set has all {replicas} available") for each in state.old}
    if state.on_delete or not active:
        return {}
    if not replicas:
        return {each.name: (0, "no machines are asked for") for each in active}
    difference = state.budget.cap - sum(each.size for each in active)
    largest = max(reversed(active) if difference > 0 else active, key=lambda each: each.size)
    reason = f"as the largest set it makes up the difference to the surge limit of {state.budget.cap}"
    sizes = {each.name: each.size for each in active} | {largest.name: max(0, largest.size + difference)}
    if not state.context.reproduces(Fault.OLD_VERSION_GROWS):
        sizes = without_needless_growth(
            active, current, sizes, replicas, rescaled=sum(each.size for each in active) < replicas
        )
    if not state.context.reproduces(Fault.SHRINKING_IGNORES_HEALTH):
        sizes = keeping_floor(active, sizes, state.budget.floor)
    if sizes[largest.name] > largest.size and state.reports_lost_machines(largest):
        return {}
    return {name: (size, reason) for name, size in sizes.items()}
