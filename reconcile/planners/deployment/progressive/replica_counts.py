"""The sets' sizes. Where traffic follows the pods they share the replicas, or else they run side by side.

Sharing, a canary of 20% has 2 of 10 pods, and the cap and the floor hold as in any rolling update. Side by
side, the stable set keeps all 10, so that an abort waits for no pod, and a set that is out of use goes after
a delay.
"""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from typing import NamedTuple

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import IDLE_SINCE
from reconcile.model.deployment import DESIRED_REPLICAS
from reconcile.model.errors import errors_name_object
from reconcile.model.sets import PodSet
from reconcile.model.strategy import Mode
from reconcile.planners.deployment.deadline import is_past_deadline
from reconcile.planners.deployment.observed import REVISIONS
from reconcile.planners.deployment.progressive.roles import ObservedRollout, weight_after
from reconcile.planners.deployment.progressive.services import pinned_set
from reconcile.planners.deployment.progressive.traffic import weight_is_stuck
from reconcile.planners.deployment.progressive.traffic_split import least_size
from reconcile.rules import writes
from reconcile.rules.explain import at_floor
from reconcile.rules.limits import terminating_count
from reconcile.rules.scaling import Goal, Target, Targets, scale_toward
from reconcile.rules.stable import record_of
from reconcile.waits import Wait
from reconcile.wire.annotations import annotation_path, recorded_count
from reconcile.wire.times import read_time, write_time

# Side by side, the sets together ask for at most this many times the replicas.
_MOST_COPIES = 3
# Seconds for connections to drain from a set that never had all the traffic, and so is no way back.
_SHORT_DELAY = 30


class Sizing(NamedTuple):
    # The canary's size at this step.
    goal: int
    targets: Targets
    # The writes to `idle-since`.
    actions: Sequence[Action] = ()
    waiting: Sequence[Wait] = ()


def size_sets(rollout: ObservedRollout) -> Sizing:
    if rollout.strategy.mode is Mode.BASIC_CANARY and not rollout.is_traffic_managed:
        return _share_replicas(rollout)
    return _side_by_side(rollout)


def split(replicas: int, weight: Fraction, *, may_surge: bool) -> tuple[int, int]:
    """The canary's and the stable set's goals. Each keeps a pod, so that no rounding promotes or withdraws.

    Of 10 replicas, a weight of 20 is 2 and 8. One of 25 is 3 and 8, since 27% is nearer than 20% or 30%.
    """
    if weight == 100:
        return replicas, 0
    if weight == 0 or not replicas:
        return 0, replicas
    totals = [replicas, replicas + 1] if may_surge else [replicas]
    choices = [
        (min(max(rounded(weight * total / 100), 1), total - 1), total)
        for total in totals
        if total > 1
        for rounded in (math.ceil, math.floor)
    ]
    canary, total = min(
        choices, key=lambda pair: abs(Fraction(100 * pair[0], pair[1]) - weight), default=(0, replicas)
    )
    return canary, total - canary


def _shares(rollout: ObservedRollout) -> tuple[int, int]:
    replicas = rollout.replicas
    if rollout.is_own_stable:
        return replicas, 0
    if rollout.observed.split and not rollout.is_aborted:
        canary, stable = rollout.observed.split[1:]
    else:
        canary, stable = split(replicas, rollout.weight, may_surge=rollout.observed.limits.cap > replicas)
    canary = _unless_stopped(rollout, canary)
    if rollout.weight == 0:
        # The steps allow nothing, or cannot be read. The stable set then gives up no pod.
        stable = min(rollout.stable.size, replicas)
    return canary, max(stable, replicas - canary)


def _unless_stopped(rollout: ObservedRollout, goal: int) -> int:
    """A canary that is paused or blocked keeps its share when the workload is scaled, and gets no more."""
    canary = rollout.canary
    if not rollout.is_stopped or rollout.is_aborted:
        return goal
    sized_for = recorded_count(canary, DESIRED_REPLICAS) or rollout.replicas or 1
    share = math.ceil(Fraction(canary.size * rollout.replicas, sized_for))
    # With no step to bound it, rounding up at each change of scale would add up.
    is_unbounded = rollout.observed.blocked_by and not rollout.is_approved
    return min(canary.size if is_unbounded else goal, share)


def _share_replicas(rollout: ObservedRollout) -> Sizing:
    observed = rollout.observed
    limits = rollout.observed.limits
    goal, stable_goal = _shares(rollout)
    canary_now, stable_now = _with_shortfall(rollout, goal, stable_goal)
    stable = None if rollout.is_own_stable else Goal(rollout.stable, stable_now)
    targets = scale_toward(
        stable, Goal(rollout.canary, canary_now), rollout.others, limits, observed.surge_room
    )
    waiting: list[Wait] = []
    if not targets and rollout.canary.size < goal:
        terminating = terminating_count(observed.sets, observed.context)
        counted = sum(each.size for each in observed.sets) + terminating
        waiting.append(waits.SurgeLimit(counted, limits.cap, terminating))
    is_above = rollout.others or rollout.canary.size > goal or (stable and rollout.stable.size > stable_goal)
    if is_above and not targets:
        waiting.append(at_floor(limits, sum(each.available for each in observed.sets)))
    return Sizing(goal, targets, no_longer_idle(observed.sets, "no set idles here"), waiting)


def _with_shortfall(rollout: ObservedRollout, goal: int, stable_goal: int) -> tuple[int, int]:
    """The two goals for now. Under the cap, room goes to whichever of the two sets can use it.

    Take 10 replicas with a cap of 12 and a floor of 8, at a step of 5 and 5. If no canary pod comes up, the
    stable set makes up the floor with 8, which leaves the canary 4. If instead only 2 stable pods are up, and
    a superseded set still holds 4, the canary keeps its 5 and the stable set gets the remaining 3.
    """
    observed = rollout.observed
    canary = rollout.canary
    stable = rollout.stable
    others = rollout.others
    if rollout.is_own_stable or rollout.is_aborted or rollout.is_stopped:
        return goal, stable_goal
    cap = observed.limits.cap
    floor = observed.limits.floor
    is_degraded = sum(each.available for each in (canary, stable, *others)) < floor
    stable_yields = is_degraded or (rollout.record and rollout.record.stable_is_sick)
    has_no_pod_up = stable.available > 0 and canary.available == 0
    if not stable_yields and any(map(rollout.has_failed, others)):
        # The stable set replaces an aborted version first, since its successor may never come up.
        goal = min(goal, canary.available)
        stable_goal = rollout.replicas - goal
    elif canary.available < canary.size and (has_no_pod_up or is_past_deadline(observed)):
        stable_goal = max(stable_goal, floor - sum(each.available for each in (canary, *others)))
        goal = min(goal, cap - stable_goal)
    if stable_yields:  # Its unavailable pods must not take the room that a healthy fix needs.
        stable_goal = min(stable_goal, max(stable.available, cap - goal - sum(each.size for each in others)))
    return goal, stable_goal


def is_crowded_out(rollout: ObservedRollout, goal: int) -> bool:
    """Whether a healthy canary cannot reach its size, while stable pods that are not up take the room."""
    canary = rollout.canary
    stable = rollout.stable
    return canary.available == canary.size < goal and stable.available < stable.size and bool(rollout.others)


def _side_by_side(rollout: ObservedRollout) -> Sizing:
    goal = _canary_goal(rollout)
    sets = rollout.observed.sets
    roles = rollout.stable.name, rollout.canary.name
    # In the order in which they get room: whatever has live traffic, the stable set, and the canary.
    ranked = [rollout.stable]
    if not rollout.is_own_stable:
        ranked.append(rollout.canary)
    ranked += rollout.others
    ranked += [
        each for each in sets if not each.size and each.name not in roles and _need(rollout, each).size
    ]
    ranked.sort(key=lambda each: not _need(rollout, each).size)
    wanted = {
        each.name: max(_by_role(rollout, each, goal), _need(rollout, each), key=lambda target: target.size)
        for each in ranked
    }
    idle = [each for each in sets if each.size and not is_in_use(rollout, each)]
    actions, waiting = _expire(rollout, idle, wanted)
    idle_names = {each.name for each in idle}
    actions += no_longer_idle(
        [each for each in sets if each.name not in idle_names], "it is in use, or empty"
    )
    return Sizing(goal, _approach(rollout, ranked, wanted), actions, waiting)


def _canary_goal(rollout: ObservedRollout) -> int:
    if rollout.is_own_stable or not rollout.replicas:
        return rollout.replicas
    if rollout.strategy.mode is Mode.BASIC_CANARY:
        return _shares(rollout)[0]
    scale = 0
    for step in rollout.entered:
        if step.key == "setCanaryScale":
            scale = step.body.get("replicas") or rollout.needs(step.body.get("weight") or 0)
    if rollout.strategy.mode is Mode.BLUE_GREEN:
        scale = min(scale, rollout.replicas)
    return _unless_stopped(rollout, max(rollout.needs(rollout.weight), scale))


def _by_role(rollout: ObservedRollout, replica_set: PodSet, goal: int) -> Target:
    replicas = rollout.replicas
    if replica_set is rollout.stable:
        return Target(replicas, f"it is the stable set, and {replicas} are asked for")
    if replica_set is rollout.canary and not rollout.is_aborted:
        size = goal if _may_grow(rollout) else min(goal, replica_set.size)
        return Target(size, f"its goal is {goal}")
    # It gets requests by its pods, or is about to once a Service is unpinned.
    if rollout.is_selected(replica_set) or rollout.strategy.mode is Mode.BASIC_CANARY:
        return Target(0, "it is to get no traffic")
    return Target(min(replica_set.size, replicas), f"no more than {replicas} are asked for")


def _may_grow(rollout: ObservedRollout) -> bool:
    if rollout.strategy.mode is Mode.BASIC_CANARY:
        return weight_is_stuck(rollout) and rollout.weight == 100  # Else it soon will, under the cap.
    # While a live Service selects the canary, each new pod would take traffic that no step has allowed.
    return rollout.weight == 100 or not (rollout.obstacles or rollout.is_selected(rollout.canary))


def _need(rollout: ObservedRollout, replica_set: PodSet) -> Target:
    """What the traffic that is aimed at it needs, whatever its role."""
    router = rollout.router
    is_pinned = any(pinned_set(each, [replica_set]) for each in rollout.services.all_live)
    weight = 100 if is_pinned else router.weight_of(replica_set)
    size = rollout.needs(weight) if weight else 0
    is_former = router.former is not None and router.former[0] is replica_set
    if is_former or (replica_set is router.weighted and not router.has_weight):
        # The router may still have a higher weight.
        size = max(size, min(replica_set.size, rollout.replicas))
    return Target(size, f"its weight of {weight} needs {size}")


def is_in_use(rollout: ObservedRollout, replica_set: PodSet) -> bool:
    if replica_set is rollout.stable or (replica_set is rollout.canary and not rollout.is_aborted):
        return True
    is_pinned = any(pinned_set(each, [replica_set]) for each in rollout.services.everyone)
    is_former = rollout.router.former is not None and rollout.router.former[0] is replica_set
    has_traffic = is_pinned or is_former or replica_set is rollout.router.weighted
    return has_traffic or (replica_set.size > 0 and rollout.is_selected(replica_set))


def _expire(rollout: ObservedRollout, idle: list[PodSet], wanted: Targets) -> tuple[list[Action], list[Wait]]:
    """Set the idle sets' `wanted` size to 0 once their delay is over, or their room is needed."""
    actions: list[Action] = []
    waiting: list[Wait] = []
    now = rollout.observed.context.now
    excess = -_room(rollout, [target.size for target in wanted.values()])
    for replica_set in sorted(idle, key=lambda each: _had_all_traffic(rollout, each)):
        name = replica_set.name
        since = _idle_since(replica_set)
        until = since and _end_of_delay(rollout, replica_set, since)
        if excess > 0 or not wanted[name].size:
            excess -= wanted[name].size
            wanted[name] = Target(0, "it is out of use, and must make way")
        elif since is None:
            actions += writes.annotate(
                replica_set, {IDLE_SINCE: write_time(now)}, "it is out of use", "SetIdle"
            )
        elif until and until > now:
            waiting.append(waits.ScaleDownDelayed(name, until))
        elif until:
            wanted[name] = Target(0, f"it has been out of use since {write_time(since)}")
    return actions, waiting


def _approach(rollout: ObservedRollout, ranked: list[PodSet], wanted: Targets) -> Targets:
    targets = _shrink_safely(rollout, ranked, wanted)
    sizes = [targets.get(each.name, each).size for each in ranked]
    room = _room(rollout, sizes)
    for replica_set in ranked:
        goal, reason = wanted[replica_set.name]
        more = min(goal, rollout.replicas) - replica_set.size
        size = goal if more <= room else replica_set.size + max(0, room)
        if size > replica_set.size and not replica_set.status_counts_removed_replicas:
            targets[replica_set.name] = Target(size, reason)
            room -= max(0, more)
    return targets


def _shrink_safely(rollout: ObservedRollout, ranked: list[PodSet], wanted: Targets) -> Targets:
    """The lowest in rank goes first, and each as far as what is served allows."""
    possible_splits = [
        each for selected in rollout.live_selections for each in rollout.router.possible_splits(selected)
    ]
    reachable = [each.among(ranked) for each in possible_splits]
    targets: Targets = {}
    for replica_set in reversed(ranked):
        goal, reason = wanted[replica_set.name]
        size = least_size(replica_set, goal, reachable, rollout.observed.limits.floor)
        if size < replica_set.size:
            reachable = [each.after_shrinking(replica_set, size) for each in reachable]
            if size > goal:
                reason += f", but {size} still serve"
            targets[replica_set.name] = Target(size, reason)
    return targets


def _room(rollout: ObservedRollout, sizes: Iterable[int]) -> int:
    """A canary that a step scales beyond the replicas counts as one copy."""
    return _MOST_COPIES * rollout.replicas - sum(min(size, rollout.replicas) for size in sizes)


def no_longer_idle(sets: Iterable[PodSet], reason: str) -> list[Action]:
    return [
        action for each in sets for action in writes.annotate(each, {IDLE_SINCE: None}, reason, "SetInUse")
    ]


def _idle_since(replica_set: PodSet) -> datetime | None:
    with errors_name_object(replica_set.ref):
        text = replica_set.metadata.annotations.get(IDLE_SINCE)
        if text is None:
            return None
        return read_time(text, path=annotation_path(IDLE_SINCE))


def _end_of_delay(rollout: ObservedRollout, replica_set: PodSet, since: datetime) -> datetime | None:
    """None for an aborted canary that is to be kept."""
    if replica_set is rollout.canary:
        seconds = rollout.strategy.abort_scale_down_delay
        return since + timedelta(seconds=seconds) if seconds else None
    seconds = rollout.strategy.scale_down_delay
    if not _had_all_traffic(rollout, replica_set):
        seconds = min(seconds, _SHORT_DELAY)
    return since + timedelta(seconds=seconds)


def _had_all_traffic(rollout: ObservedRollout, replica_set: PodSet) -> bool:
    record = record_of(replica_set, REVISIONS)
    strategy = rollout.strategy
    if record is None or record.done:
        return True
    return weight_after(strategy.steps[: len(record.steps)], strategy.mode, rollout.replicas) == 100
