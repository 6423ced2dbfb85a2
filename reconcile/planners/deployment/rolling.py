"""RollingUpdate: grow the current set under the cap, and shrink the old ones above the floor.

A plan does one or the other. Old pods that are unavailable go first, since that costs no availability and
they would block the rollout for ever. Available ones go only as far as more than the floor are available.

Under `hold_at` the goals come from `rules/hold.py`. They follow the replica count by themselves, so only a
paused Deployment needs a way of its own to be resized.
"""

from functools import partial

from reconcile.model.actions import Action, Scale
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.planners.deployment.scaling import follow_replicas
from reconcile.planners.deployment.strategy import SizingResult, Strategy, scale_set, scale_sets
from reconcile.rules.context import Fault
from reconcile.rules.explain import binding_limits, explain_terminating
from reconcile.rules.limits import terminating_count
from reconcile.rules.scaling import Target, must_report_before_growing
from reconcile.waits import Wait


def _next_size(observed: ObservedDeployment, size: int) -> Target:
    replicas = observed.limits.replicas
    if size >= replicas:
        return Target(replicas, "it has more than the workload asks for")
    more = min(observed.surge_room, replicas - size)
    return Target(size + more, f"{more} more fit under the surge limit of {observed.limits.cap}")


def _advance(observed: ObservedDeployment, current: PodSet) -> SizingResult:
    size, reason = _next_size(observed, current.size)
    if size == current.size:
        scales = _shrink_old(observed, current)
    elif size < current.size or _may_grow(observed, [current]):
        scales = [scale_set(observed, current, size, reason)]
    else:
        scales = []
    return SizingResult(scales, is_rolling=True, prunes=not scales and observed.was_complete)


def _may_grow(observed: ObservedDeployment, growing: list[PodSet]) -> bool:
    return not any(must_report_before_growing(each, observed.sets, observed.context) for each in growing)


def _shrink_old(observed: ObservedDeployment, current: PodSet) -> list[Scale]:
    floor = observed.limits.floor
    active = [each for each in observed.old if each.size]
    # Upstream trusts a lagging status, and so spends pods that are already on their way out.
    trusts_status = observed.context.reproduces(Fault.LAGGING_STATUS)
    available = {each.name: (each.status if trusts_status else each).available for each in (*active, current)}
    # The old sets together must go on asking for whatever the current one lacks of the floor.
    may_go = sum([each.size for each in active]) - max(0, floor - available[current.name])
    if may_go <= 0:
        return []

    total = sum(available.values())
    above_floor = max(0, total - floor)
    unavailable: dict[str, int] = {}
    for replica_set in active:
        if may_go > 0 and available[replica_set.name] > replica_set.size:
            above_floor = 0  # Where upstream notices that a status lags, it removes no more.
            break
        unavailable[replica_set.name] = max(0, min(may_go, replica_set.size - available[replica_set.name]))
        may_go -= unavailable[replica_set.name]

    scales = []
    for replica_set in active:
        broken = unavailable.get(replica_set.name, 0)
        healthy = min(above_floor, replica_set.size - broken)
        above_floor -= healthy
        if broken or healthy:
            size = replica_set.size - broken - healthy
            scales.append(scale_set(observed, replica_set, size, _why(broken, healthy, total, floor)))
    return scales


def _why(broken: int, healthy: int, available: int, floor: int) -> str:
    if not healthy:
        return f"{broken} of its pods are unavailable, so removing them costs no availability"
    also = f", beside {broken} that are unavailable" if broken else ""
    return f"{available} are available and the floor is {floor}, so {healthy} can go{also}"


def _waits_for(observed: ObservedDeployment, current: PodSet) -> list[Wait]:
    available = sum([each.available for each in observed.sets])
    terminating = terminating_count(observed.sets, observed.context)
    emptied = [each for each in observed.old if not each.size and (terminating or each.status.replicas)]
    limits = binding_limits(current, observed.old, observed.limits, observed.split, available, terminating)
    return limits + explain_terminating(emptied, observed.context)


def _next_size_held(observed: ObservedDeployment, size: int) -> Target:
    assert observed.split
    stable, goal, stable_goal = observed.split
    room = observed.surge_room - max(0, stable_goal - stable.size)  # The stable set is refilled first.
    more = max(0, min(goal - size, room))
    cap = observed.limits.cap
    reason = f"{more} more fit under the surge limit of {cap}, and the rollout is held at {goal}"
    return Target(size + more, reason)


def _advance_held(observed: ObservedDeployment, current: PodSet) -> SizingResult:
    assert observed.split
    targets = observed.split.targets(current, observed.sets, observed.limits, observed.surge_room)
    return SizingResult(scale_sets(observed, targets, records_size=observed.was_rescaled), is_rolling=True)


def _resize_held(observed: ObservedDeployment) -> list[Action] | None:
    canary = observed.current_or_newest
    if not (observed.is_paused and observed.split and canary):
        return None
    targets = observed.split.while_paused(canary, observed.sets, observed.limits, observed.surge_room)
    return scale_sets(observed, targets, records_size=observed.was_rescaled)


STRATEGY = Strategy(_next_size, _advance, _waits_for, resize=partial(follow_replicas, may_grow=_may_grow))
HELD_STRATEGY = Strategy(_next_size_held, _advance_held, _waits_for, _resize_held)
