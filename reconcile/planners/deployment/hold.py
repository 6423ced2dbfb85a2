"""A RollingUpdate under `hold_at`, whose goals come from `rules/hold.py`.

They follow the replica count by themselves, so only a paused Deployment needs a way of its own to be resized.
"""

from reconcile.model.actions import Action
from reconcile.model.sets import PodSet
from reconcile.planners.deployment import rolling
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.planners.deployment.strategy import SizingResult, Strategy, scale_sets
from reconcile.rules.scaling import Target


def _next_size(observed: ObservedDeployment, size: int) -> Target:
    assert observed.split
    stable, goal, stable_goal = observed.split
    room = observed.surge_room - max(0, stable_goal - stable.size)  # The stable set is refilled first.
    more, cap = max(0, min(goal - size, room)), observed.limits.cap
    reason = f"{more} more fit under the surge limit of {cap}, and the rollout is held at {goal}"
    return Target(size + more, reason)


def _advance(observed: ObservedDeployment, current: PodSet) -> SizingResult:
    assert observed.split
    targets = observed.split.targets(current, observed.sets, observed.limits, observed.surge_room)
    return SizingResult(scale_sets(observed, targets, records_size=observed.was_rescaled), is_rolling=True)


def _resize(observed: ObservedDeployment) -> list[Action] | None:
    canary = observed.current_or_newest
    if not (observed.is_paused and observed.split and canary):
        return None
    targets = observed.split.while_paused(canary, observed.sets, observed.limits, observed.surge_room)
    return scale_sets(observed, targets, records_size=observed.was_rescaled)


STRATEGY = Strategy(_next_size, _advance, rolling.STRATEGY.waits_for, _resize)
