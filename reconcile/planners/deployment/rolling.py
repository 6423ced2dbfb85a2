"""RollingUpdate: grow the current set under the cap, and shrink the old ones above the floor.

A pass does one or the other. With 4 replicas, a cap of 5 and a floor of 4, the new set grows to 1. Once that
pod is available 5 are, so the old set shrinks to 3, which makes room for the new one to grow to 2.
"""

from reconcile.model.actions import Scale
from reconcile.model.deployment import DeploymentSpec, RollingUpdate
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.observed import State, Step, Strategy
from reconcile.planners.deployment.scaling import resize
from reconcile.rules.explain import binding_limits, explain_leaving
from reconcile.rules.limits import Budget, budget_for, leaving
from reconcile.waits import Wait


def _budget(spec: DeploymentSpec) -> Budget:
    limits = spec.strategy.rolling_update or RollingUpdate()
    return budget_for(spec.replicas, limits.max_surge, limits.max_unavailable)


def _advance(state: State, current: PodSet) -> Step:
    scales = _roll(state, current)
    return Step(scales, rolling=True, prunes=not scales and state.was_complete)


def _roll(state: State, current: PodSet) -> list[Scale]:
    size, why = _next_size(state, current.spec.replicas)
    if size > current.spec.replicas and state.reports_lost_pods(current):
        return []
    if size != current.spec.replicas:
        return [state.scale(current, size, why)]
    active = [each for each in state.old if each.spec.replicas]
    return _shrink(state, current, active) if active else []


def _next_size(state: State, size: int) -> tuple[int, str]:
    """What the current set, now of this size, should ask for, and why."""
    replicas = state.budget.replicas
    if size >= replicas:
        return replicas, "it has more than the workload asks for"
    more = min(state.room, replicas - size)
    return size + more, f"{more} more fit under the surge limit of {state.budget.cap}"


def _shrink(state: State, current: PodSet, active: list[PodSet]) -> list[Scale]:
    floor = state.budget.floor
    old_total = sum([each.size for each in active])
    budget = min(old_total, old_total + state.available(current) - floor)
    if budget <= 0:
        return []

    # Unavailable pods go first: that costs no availability, and they would block the rollout for ever.
    unavailable = {}
    status_lags = False
    for replica_set in active:
        if budget <= 0 or (status_lags := state.available(replica_set) > replica_set.size):
            break
        unavailable[replica_set.name] = min(budget, replica_set.size - state.available(replica_set))
        budget -= unavailable[replica_set.name]

    available = sum([state.available(each) for each in (*active, current)])
    surplus = 0 if status_lags else max(0, min(available - floor, old_total - sum(unavailable.values())))
    scales = []
    for replica_set in active:
        broken = unavailable.get(replica_set.name, 0)
        healthy = min(surplus, replica_set.size - broken)
        surplus -= healthy
        if broken or healthy:
            scales.append(
                state.scale(
                    replica_set, replica_set.size - broken - healthy, _why(broken, healthy, available, floor)
                )
            )
    return scales


def _why(broken: int, healthy: int, available: int, floor: int) -> str:
    if not healthy:
        return f"{broken} of its pods are unavailable, so removing them costs no availability"
    also = f", beside {broken} that are unavailable" if broken else ""
    return f"{available} are available and the floor is {floor}, so {healthy} can go{also}"


def _waits_for(state: State, current: PodSet) -> list[Wait]:
    available, terminating = sum([each.available for each in state.sets]), leaving(state.sets, state.context)
    emptied = [each for each in state.old if not each.size and (terminating or each.status.replicas)]
    limits = binding_limits(
        current, state.old, state.budget, state.hold, available=available, leaving=terminating
    )
    return limits + explain_leaving(emptied, state.context)


STRATEGY = Strategy(
    budget=_budget,
    clear=lambda state: None,
    next_size=_next_size,
    advance=_advance,
    waits_for=_waits_for,
    resize=lambda state: resize(
        state, may_grow=lambda growing: not any(map(state.reports_lost_pods, growing))
    ),
    overlaps=True,
)
