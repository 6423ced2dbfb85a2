"""Sizes for a routed canary and for blue-green. The stable set stays whole, so an abort waits for no pod to
start.

A set shrinks only for traffic that it is known not to have. One that is out of use goes after a delay.
"""

from datetime import datetime, timedelta

from reconcile.model import waits
from reconcile.model.actions import Action
from reconcile.model.errors import concerning
from reconcile.model.progress import IDLE_SINCE, Routing
from reconcile.model.sets import PodSet
from reconcile.model.staging import Mode
from reconcile.model.waits import Wait
from reconcile.planners.deployment.staged.in_place import unless_paused
from reconcile.planners.deployment.staged.rollout import Rollout, Sizing
from reconcile.rules.annotations import annotate
from reconcile.rules.goals import Targets
from reconcile.wire.times import read_time, write_time


def sizing(rollout: Rollout) -> Sizing:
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
