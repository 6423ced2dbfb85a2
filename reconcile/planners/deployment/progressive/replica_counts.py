"""Sizes for a canary in place, where a set's share of the pods is its share of the traffic."""

import math
from datetime import datetime, timedelta
from fractions import Fraction

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import IDLE_SINCE, Routing
from reconcile.model.deployment import DESIRED_REPLICAS
from reconcile.model.errors import concerning
from reconcile.model.sets import PodSet
from reconcile.model.strategy import Mode
from reconcile.planners.deployment.progressive.roles import Rollout, Sizing
from reconcile.rules.limits import leaving
from reconcile.rules.metadata import annotate, recorded_count
from reconcile.rules.scaling import Goal, Targets, towards
from reconcile.waits import Wait
from reconcile.wire.times import read_time, write_time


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


def size_basic_canary(rollout: Rollout) -> Sizing:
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


def size_traffic_routed(rollout: Rollout) -> Sizing:
    goal, now = _goal(rollout), rollout.state.context.now
    targets: Targets = {}
    notes: list[Action] = []
    waiting: list[Wait] = []
    for owner in rollout.state.sets:
        size, why = _size(rollout, owner, goal)
        if is_in_use(rollout, owner) or not owner.size:
            notes += annotate(
                owner, {IDLE_SINCE: None}, "it is in use" if owner.size else "it is empty", code="SetInUse"
            )
        elif (since := _idle_since(owner)) is None:
            notes += annotate(owner, {IDLE_SINCE: write_time(now)}, "it is out of use", code="SetIdle")
        elif until := _end_of_delay(rollout, owner, since):
            if until > now:
                waiting.append(waits.ScaleDownDelayed(owner.name, until))
            elif rollout.may_take_over(
                owner
            ):  # A router may still be sending it what the stable set cannot take.
                size, why = 0, f"it has been out of use since {write_time(since)}"
        if size != owner.size and (owner is rollout.stable or not rollout.obstacles):
            targets[owner.name] = size, why
    return Sizing(goal, targets, notes=notes, waiting=waiting)


def is_in_use(rollout: Rollout, owner: PodSet) -> bool:
    users = [rollout.stable, *map(rollout.selected_by, rollout.services)]
    users += [rollout.holder[0] if rollout.holder else None, None if rollout.is_aborted else rollout.canary]
    return any(owner is user for user in users)


def _goal(rollout: Rollout) -> int:
    if rollout.is_own_stable:
        return rollout.replicas
    scale = 0
    for stage in rollout.entered:
        if stage.key == "setCanaryScale":
            scale = stage.body.get("replicas") or rollout.needs(stage.body.get("weight") or 0)
    if rollout.staging.mode is Mode.BLUE_GREEN:
        scale = min(scale, rollout.replicas)
    return unless_paused(rollout, max(rollout.needs(rollout.weight), scale)) if rollout.replicas else 0


def _size(rollout: Rollout, owner: PodSet, goal: int) -> tuple[int, str]:
    main = rollout.staging.main_service
    if owner is rollout.stable:
        size, why = rollout.replicas, f"it is the stable set, and {rollout.replicas} are asked for"
    elif owner is rollout.canary and not rollout.is_aborted:
        # A main Service that is not pinned yet would send traffic to the new pods too.
        is_exposed = main is not None and rollout.selected_by(main) is None
        size, why = min(goal, owner.size) if is_exposed else goal, f"its goal is {goal}"
    else:
        size, why = min(owner.size, rollout.replicas), f"no more than {rollout.replicas} are asked for"
    routing = rollout.holder[1] if rollout.holder and rollout.holder[0] is owner else Routing(confirmed=True)
    weight = 100 if rollout.selected_by(main) is owner else routing.weight
    least = max(rollout.needs(weight), 0 if routing.confirmed else owner.size)
    return (size, why) if size >= least else (least, f"its weight of {weight} needs {least}")


def _idle_since(owner: PodSet) -> datetime | None:
    with concerning(owner.ref):
        text = owner.metadata.annotations.get(IDLE_SINCE)
        return None if text is None else read_time(text, path=f"metadata.annotations[{IDLE_SINCE}]")


def _end_of_delay(rollout: Rollout, owner: PodSet, since: datetime) -> datetime | None:
    """None for an aborted canary that is to be kept."""
    if owner is not rollout.canary:
        return since + timedelta(seconds=rollout.staging.scale_down_delay)
    seconds = rollout.staging.abort_scale_down_delay
    return since + timedelta(seconds=seconds) if seconds else None
