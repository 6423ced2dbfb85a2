"""Sizes for a canary in place, where a set's share of the pods is its share of the traffic."""

import math
from fractions import Fraction

from reconcile.model import waits
from reconcile.model.deployments import DESIRED_REPLICAS
from reconcile.model.progress import IDLE_SINCE
from reconcile.model.waits import Wait
from reconcile.planners.deployment.staged.rollout import Rollout, Sizing
from reconcile.rules.annotations import annotate
from reconcile.rules.budgets import leaving
from reconcile.rules.goals import Goal, towards
from reconcile.rules.revisions import recorded_count


def split(replicas: int, weight: Fraction, *, may_surge: bool) -> tuple[int, int]:
    """The canary's and the stable set's goals. Each keeps a pod, so that no rounding promotes or withdraws.

    Of 10 replicas, a weight of 20 is 2 and 8. One of 25 is 3 and 8, since 27% is nearer than 20% or 30%.
    """
    if weight in (0, 100) or not replicas:
        return (replicas, 0) if weight == 100 else (0, replicas)
    choices = [
        (min(max(rounded(weight * total / 100), 1), total - 1), total)
        for total in ((replicas, replicas + 1) if may_surge else (replicas,))
        if total > 1
        for rounded in (math.ceil, math.floor)
    ]
    canary, total = min(
        choices, key=lambda pair: abs(Fraction(100 * pair[0], pair[1]) - weight), default=(0, replicas)
    )
    return canary, total - canary


def goals(rollout: Rollout) -> tuple[int, int]:
    if rollout.is_own_stable:
        return rollout.replicas, 0
    canary, stable = split(
        rollout.replicas, rollout.weight, may_surge=rollout.state.budget.cap > rollout.replicas
    )
    canary = unless_paused(rollout, canary)
    return canary, max(stable, rollout.replicas - canary)


def unless_paused(rollout: Rollout, goal: int) -> int:
    """A paused canary keeps its share when the workload is scaled, and gets no more."""
    if not rollout.is_paused:
        return goal
    sized_for = recorded_count(rollout.canary, DESIRED_REPLICAS) or rollout.replicas or 1
    return min(goal, -(-rollout.canary.size * rollout.replicas // sized_for))


def sizing(rollout: Rollout) -> Sizing:
    state, (goal, rest) = rollout.state, goals(rollout)
    stable = None if rollout.is_own_stable else Goal(rollout.stable, rest)
    superseded = [each for each in state.sets if each is not rollout.canary and each is not rollout.stable]
    targets = towards(stable, Goal(rollout.canary, goal), superseded, state.budget, state.room)
    is_reached = not any(each.size for each in superseded) and not (stable and rollout.stable.size > rest)
    notes = [
        action
        for each in state.sets
        for action in annotate(each, {IDLE_SINCE: None}, "no set idles in place", code="SetInUse")
    ]
    waiting: list[Wait] = []
    if not targets and rollout.canary.size < goal:
        terminating = leaving(state.sets, state.context)
        waiting.append(
            waits.SurgeLimit(
                sum(each.size for each in state.sets) + terminating, state.budget.cap, terminating
            )
        )
    if not (targets or is_reached):
        budget = state.budget
        waiting.append(
            waits.AvailabilityFloor(
                sum(each.available for each in state.sets),
                budget.floor,
                budget.replicas,
                budget.max_unavailable,
            )
        )
    return Sizing(goal, targets, is_reached, notes, waiting)
