"""RollingUpdate: grow the current set under the cap, and shrink the old ones above the floor.

A pass does one or the other. With 4 replicas, a cap of 5 and a floor of 4, the new set grows to 1. Once that
pod is available 5 are, so the old set shrinks to 3, which makes room for the new one to grow to 2.
"""

from reconcile.model.actions import Scale
from reconcile.model.deployment import DeploymentSpec, RollingUpdate
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.observed import ObservedDeployment, SizingResult, Strategy
from reconcile.planners.deployment.scaling import resize
from reconcile.rules.explain import binding_limits, explain_leaving
from reconcile.rules.limits import RolloutLimits, rollout_limits, terminating_count
from reconcile.waits import Wait


def _budget(spec: DeploymentSpec) -> RolloutLimits:
    limits = spec.strategy.rolling_update or RollingUpdate()
    return rollout_limits(spec.replicas, limits.max_surge, limits.max_unavailable)


def _advance(observed: ObservedDeployment, current: PodSet) -> SizingResult:
    scales = _roll(observed, current)
    return SizingResult(scales, rolling=True, prunes=not scales and observed.was_complete)


def _roll(observed: ObservedDeployment, current: PodSet) -> list[Scale]:
    size, why = _next_size(observed, current.spec.replicas)
    if size > current.spec.replicas and observed.reports_lost_pods(current):
        return []
    if size != current.spec.replicas:
        return [observed.scale(current, size, why)]
    active = [each for each in observed.old if each.spec.replicas]
    return _shrink(observed, current, active) if active else []


def _next_size(observed: ObservedDeployment, size: int) -> tuple[int, str]:
    """What the current set, now of this size, should ask for, and why."""
    replicas = observed.budget.replicas
    if size >= replicas:
        return replicas, "it has more than the workload asks for"
    more = min(observed.room, replicas - size)
    return size + more, f"{more} more fit under the surge limit of {observed.budget.cap}"


def _shrink(observed: ObservedDeployment, current: PodSet, active: list[PodSet]) -> list[Scale]:
    floor = observed.budget.floor
    old_total = sum([each.size for each in active])
    budget = min(old_total, old_total + observed.available(current) - floor)
    if budget <= 0:
        return []

    # Unavailable pods go first: that costs no availability, and they would block the rollout for ever.
    unavailable = {}
    status_lags = False
    for replica_set in active:
        if budget <= 0 or (status_lags := observed.available(replica_set) > replica_set.size):
            break
        unavailable[replica_set.name] = min(budget, replica_set.size - observed.available(replica_set))
        budget -= unavailable[replica_set.name]

    available = sum([observed.available(each) for each in (*active, current)])
    surplus = 0 if status_lags else max(0, min(available - floor, old_total - sum(unavailable.values())))
    scales = []
    for replica_set in active:
        broken = unavailable.get(replica_set.name, 0)
        healthy = min(surplus, replica_set.size - broken)
        surplus -= healthy
        if broken or healthy:
            scales.append(
                observed.scale(
                    replica_set, replica_set.size - broken - healthy, _why(broken, healthy, available, floor)
                )
            )
    return scales


def _why(broken: int, healthy: int, available: int, floor: int) -> str:
    if not healthy:
        return f"{broken} of its pods are unavailable, so removing them costs no availability"
    also = f", beside {broken} that are unavailable" if broken else ""
    return f"{available} are available and the floor is {floor}, so {healthy} can go{also}"


def _waits_for(observed: ObservedDeployment, current: PodSet) -> list[Wait]:
    available, terminating = (
        sum([each.available for each in observed.sets]),
        terminating_count(observed.sets, observed.context),
    )
    emptied = [each for each in observed.old if not each.size and (terminating or each.status.replicas)]
    limits = binding_limits(
        current,
        observed.old,
        observed.budget,
        observed.hold,
        available=available,
        leaving=terminating,
    )
    return limits + explain_leaving(emptied, observed.context)


STRATEGY = Strategy(
    budget=_budget,
    clear=lambda observed: None,
    next_size=_next_size,
    advance=_advance,
    waits_for=_waits_for,
    resize=lambda observed: resize(
        observed, may_grow=lambda growing: not any(map(observed.reports_lost_pods, growing))
    ),
    overlaps=True,
)
