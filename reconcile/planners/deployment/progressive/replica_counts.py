"""Sizes for a canary in place, where a set's share of the pods is its share of the traffic."""

import math
from datetime import datetime, timedelta
from fractions import Fraction

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import IDLE_SINCE, Routing
from reconcile.model.deployment import DESIRED_REPLICAS
from reconcile.model.errors import errors_name_object
from reconcile.model.sets import PodSet
from reconcile.model.strategy import Mode
from reconcile.planners.deployment.progressive.roles import Canary, Sizing
from reconcile.rules import writes
from reconcile.rules.explain import at_floor
from reconcile.rules.limits import terminating_count
from reconcile.rules.scaling import Goal, Target, Targets, scale_toward
from reconcile.waits import Wait
from reconcile.wire.annotations import recorded_count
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


def goals(rollout: Canary) -> tuple[int, int]:
    if rollout.is_own_stable:
        return rollout.replicas, 0
    canary, stable = split(
        rollout.replicas, rollout.weight, may_surge=rollout.observed.limits.cap > rollout.replicas
    )
    canary = unless_paused(rollout, canary)
    return canary, max(stable, rollout.replicas - canary)


def unless_paused(rollout: Canary, goal: int) -> int:
    """A paused canary keeps its share when the workload is scaled, and gets no more."""
    if not rollout.is_paused:
        return goal
    sized_for = recorded_count(rollout.canary, DESIRED_REPLICAS) or rollout.replicas or 1
    return min(goal, -(-rollout.canary.size * rollout.replicas // sized_for))


def size_basic_canary(rollout: Canary) -> Sizing:
    observed, (goal, rest) = rollout.observed, goals(rollout)
    stable = None if rollout.is_own_stable else Goal(rollout.stable, rest)
    superseded = [each for each in observed.sets if each is not rollout.canary and each is not rollout.stable]
    targets = scale_toward(
        stable, Goal(rollout.canary, goal), superseded, observed.limits, observed.surge_room
    )
    is_reached = not any(each.size for each in superseded) and not (stable and rollout.stable.size > rest)
    notes = [
        action
        for each in observed.sets
        for action in writes.annotate(each, {IDLE_SINCE: None}, "no set idles in place", "SetInUse")
    ]
    waiting: list[Wait] = []
    if not targets and rollout.canary.size < goal:
        terminating = terminating_count(observed.sets, observed.context)
        waiting.append(
            waits.SurgeLimit(
                sum(each.size for each in observed.sets) + terminating, observed.limits.cap, terminating
            )
        )
    if not (targets or is_reached):
        waiting.append(at_floor(observed.limits, sum(each.available for each in observed.sets)))
    return Sizing(goal, targets, is_reached, notes, waiting)


def size_traffic_routed(rollout: Canary) -> Sizing:
    goal, now = _goal(rollout), rollout.observed.context.now
    targets: Targets = {}
    notes: list[Action] = []
    waiting: list[Wait] = []
    for replica_set in rollout.observed.sets:
        size, why = _size(rollout, replica_set, goal)
        if is_in_use(rollout, replica_set) or not replica_set.size:
            notes += writes.annotate(
                replica_set,
                {IDLE_SINCE: None},
                "it is in use" if replica_set.size else "it is empty",
                "SetInUse",
            )
        elif (since := _idle_since(replica_set)) is None:
            notes += writes.annotate(
                replica_set, {IDLE_SINCE: write_time(now)}, "it is out of use", "SetIdle"
            )
        elif until := _end_of_delay(rollout, replica_set, since):
            if until > now:
                waiting.append(waits.ScaleDownDelayed(replica_set.name, until))
            elif rollout.may_take_over(
                replica_set
            ):  # A router may still be sending it what the stable set cannot take.
                size, why = 0, f"it has been out of use since {write_time(since)}"
        if size != replica_set.size and (replica_set is rollout.stable or not rollout.obstacles):
            targets[replica_set.name] = Target(size, why)
    return Sizing(goal, targets, notes=notes, waiting=waiting)


def is_in_use(rollout: Canary, replica_set: PodSet) -> bool:
    users = [rollout.stable, *map(rollout.selected_by, rollout.services)]
    users += [
        rollout.weighted_set[0] if rollout.weighted_set else None,
        None if rollout.is_aborted else rollout.canary,
    ]
    return any(replica_set is user for user in users)


def _goal(rollout: Canary) -> int:
    if rollout.is_own_stable:
        return rollout.replicas
    scale = 0
    for step in rollout.entered:
        if step.key == "setCanaryScale":
            scale = step.body.get("replicas") or rollout.needs(step.body.get("weight") or 0)
    if rollout.strategy.mode is Mode.BLUE_GREEN:
        scale = min(scale, rollout.replicas)
    return unless_paused(rollout, max(rollout.needs(rollout.weight), scale)) if rollout.replicas else 0


def _size(rollout: Canary, replica_set: PodSet, goal: int) -> tuple[int, str]:
    main = rollout.strategy.stable_service
    if replica_set is rollout.stable:
        size, why = rollout.replicas, f"it is the stable set, and {rollout.replicas} are asked for"
    elif replica_set is rollout.canary and not rollout.is_aborted:
        # A main Service that is not pinned yet would send traffic to the new pods too.
        is_exposed = main is not None and rollout.selected_by(main) is None
        size, why = min(goal, replica_set.size) if is_exposed else goal, f"its goal is {goal}"
    else:
        size, why = min(replica_set.size, rollout.replicas), f"no more than {rollout.replicas} are asked for"
    routing = (
        rollout.weighted_set[1]
        if rollout.weighted_set and rollout.weighted_set[0] is replica_set
        else Routing(confirmed=True)
    )
    weight = 100 if rollout.selected_by(main) is replica_set else routing.weight
    least = max(rollout.needs(weight), 0 if routing.confirmed else replica_set.size)
    return (size, why) if size >= least else (least, f"its weight of {weight} needs {least}")


def _idle_since(replica_set: PodSet) -> datetime | None:
    with errors_name_object(replica_set.ref):
        text = replica_set.metadata.annotations.get(IDLE_SINCE)
        return None if text is None else read_time(text, path=f"metadata.annotations[{IDLE_SINCE}]")


def _end_of_delay(rollout: Canary, replica_set: PodSet, since: datetime) -> datetime | None:
    """None for an aborted canary that is to be kept."""
    if replica_set is not rollout.canary:
        return since + timedelta(seconds=rollout.strategy.scale_down_delay)
    seconds = rollout.strategy.abort_scale_down_delay
    return since + timedelta(seconds=seconds) if seconds else None
