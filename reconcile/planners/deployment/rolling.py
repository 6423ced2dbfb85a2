"""RollingUpdate: grow the current set under the cap, and shrink the old ones above the floor."""

from reconcile.model.actions import Scale
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.state import State


def roll(state: State, current: PodSet) -> list[Scale]:
    size, why = next_size(state, current.spec.replicas)
    if size > current.spec.replicas and state.reports_lost_pods(current):
        return []
    if size != current.spec.replicas:
        return [state.scale(current, size, why)]
    active = [each for each in state.old if each.spec.replicas]
    return (_refill(state, current, active) or _shrink(state, current, active)) if active else []


def next_size(state: State, size: int) -> tuple[int, str]:
    """What the current set, now of this size, should ask for, and why."""
    replicas = state.budget.replicas
    if size >= replicas:
        return replicas, "it has more than the workload asks for"
    hold = state.hold
    wanted = hold.ceiling(size) if hold else replicas
    more = min(state.room, wanted - size)
    held = f", and the rollout is held at {wanted}" if hold else ""
    return size + more, f"{more} more fit under the surge limit of {state.budget.cap}{held}"


def _refill(state: State, current: PodSet, active: list[PodSet]) -> list[Scale]:
    """Under a hold, give back to the old version what the new one will not take."""
    if (hold := state.hold) is None:
        return []
    rest = hold.rest(current.size)
    more = min(state.room, rest - sum(each.size for each in active))
    best = max(active, key=lambda each: (each.available, each.size))
    if more <= 0 or state.reports_lost_pods(best):
        return []
    return [state.scale(best, best.size + more, f"{rest} stay on the old version while the rollout is held")]


def _shrink(state: State, current: PodSet, active: list[PodSet]) -> list[Scale]:
    floor, hold = state.budget.floor, state.hold
    old_total = sum([each.size for each in active])
    spare = old_total - (hold.rest(current.size) if hold else 0)
    budget = min(spare, old_total + state.available(current) - floor)
    if budget <= 0:
        return []

    # Unavailable pods go first: that costs no availability, and they would block the rollout for ever.
    unavailable = {}
    status_lags = False
    for each in active:
        if budget <= 0 or (status_lags := state.available(each) > each.size):
            break
        unavailable[each.name] = min(budget, each.size - state.available(each))
        budget -= unavailable[each.name]

    available = sum([state.available(each) for each in (*active, current)])
    surplus = 0 if status_lags else max(0, min(available - floor, spare - sum(unavailable.values())))
    scales = []
    for each in active:
        broken = unavailable.get(each.name, 0)
        healthy = min(surplus, each.size - broken)
        surplus -= healthy
        if broken or healthy:
            scales.append(
                state.scale(each, each.size - broken - healthy, _why(broken, healthy, available, floor))
            )
    return scales


def _why(broken: int, healthy: int, available: int, floor: int) -> str:
    if not healthy:
        return f"{broken} of its pods are unavailable, so removing them costs no availability"
    also = f", beside {broken} that are unavailable" if broken else ""
    return f"{available} are available and the floor is {floor}, so {healthy} can go{also}"
