"""The `Progressing` condition, which is also the clock of the progress deadline."""

from datetime import datetime, timedelta
from typing import NamedTuple

from reconcile.model.annotations import HIGH_WATER_MARK
from reconcile.model.deployment import DeploymentStatus
from reconcile.model.objects import MAX_INT32, Condition, Conditions
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.observed import (
    COMPLETE,
    PROGRESSING,
    REVISIONS,
    TIMED_OUT,
    ObservedDeployment,
    SizingResult,
)
from reconcile.rules.conditions import (
    HighWaterMark,
    find,
    high_water_mark,
    raised,
    renewed,
    with_condition,
    without,
)
from reconcile.rules.context import Fault
from reconcile.wire.converter import write_annotation

_UPDATED = "ReplicaSetUpdated"
_PAUSED = "DeploymentPaused"
HELD = "RolloutHeld"
ABORTED = "RolloutAborted"


class Counters(NamedTuple):
    pods: int
    updated: int
    ready: int
    available: int


def has_deadline(observed: ObservedDeployment) -> bool:
    return observed.deployment.spec.progress_deadline_seconds != MAX_INT32


def deadline_of(observed: ObservedDeployment, progressing: Condition | None) -> datetime | None:
    """When the rollout times out, if its clock is running."""
    if (
        progressing is None
        or progressing.reason in (COMPLETE, TIMED_OUT, _PAUSED, HELD, ABORTED)
        or not has_deadline(observed)
    ):
        return None
    since = progressing.last_update_time or progressing.last_transition_time
    return since and since + timedelta(seconds=observed.deployment.spec.progress_deadline_seconds)


def note_pause(observed: ObservedDeployment) -> Conditions:
    deployment = observed.deployment
    conditions, now = deployment.status.conditions, observed.context.now
    existing = find(conditions, PROGRESSING)
    reason = existing and existing.reason
    if (reason == _PAUSED) == deployment.spec.paused or reason in (TIMED_OUT, ABORTED):
        return conditions
    if deployment.metadata.deletion_timestamp or not has_deadline(observed):
        return conditions
    if deployment.spec.paused:
        return renewed(conditions, PROGRESSING, "Unknown", _PAUSED, "Deployment is paused", now)
    return renewed(conditions, PROGRESSING, "Unknown", "DeploymentResumed", "Deployment is resumed", now)


def note_new_set(observed: ObservedDeployment, conditions: Conditions, verb: str, name: str) -> Conditions:
    if not has_deadline(observed):
        return conditions
    reason = "NewReplicaSetCreated" if verb == "Created" else "FoundNewReplicaSet"
    # Upstream keeps the time of the set before, whose deadline may be about to pass.
    change = renewed if _starts_afresh(observed) else with_condition
    return change(
        conditions, PROGRESSING, "True", reason, f'{verb} new replica set "{name}"', observed.context.now
    )


def rests_at_hold(observed: ObservedDeployment) -> bool:
    """Whether only the hold is in the way. A canary that does not come up still runs into the deadline."""
    hold, current = observed.hold, observed.current
    return bool(hold and current and hold.goal <= current.size == current.available)


def note_new_template(observed: ObservedDeployment, step: SizingResult, conditions: Conditions) -> Conditions:
    """A template that was only just applied has neither the verdict nor the deadline of the one before."""
    deployment, current, existing = observed.deployment, observed.current, find(conditions, PROGRESSING)
    if existing is None or step.created or (current and not REVISIONS.raising(current, observed.old)):
        return conditions
    # Recreate has no new set for as long as it drains, and a change of scale meanwhile is no new template.
    is_seen = deployment.metadata.generation <= deployment.status.observed_generation
    is_draining = (
        not (current or deployment.status.updated_replicas)
        and existing.reason != COMPLETE
        and (is_seen or existing.reason == _UPDATED)
    )
    is_stopped = (
        deployment.spec.paused or deployment.metadata.deletion_timestamp or not has_deadline(observed)
    )
    if is_draining or is_stopped or (current and not REVISIONS.of(current)) or not _starts_afresh(observed):
        return conditions
    return renewed(
        conditions,
        PROGRESSING,
        "True",
        _UPDATED,
        f"{subject_of(observed)} is progressing.",
        observed.context.now,
    )


def best_so_far(observed: ObservedDeployment, status: DeploymentStatus) -> str | None:
    """The annotation that goes with this status, in a rollout that has had a setback."""
    progressing, current = find(status.conditions, PROGRESSING), observed.current
    if (
        not (progressing and current)
        or progressing.reason == COMPLETE
        or observed.context.reproduces(Fault.ENDLESS_DEADLINE)
    ):
        return None
    stored = observed.deployment.status
    retired = max(0, stored.replicas - stored.updated_replicas - status.replicas + status.updated_replicas)
    lost = max(
        stored.ready_replicas - status.ready_replicas, stored.available_replicas - status.available_replicas
    )
    best = _recorded_best(observed, current)
    if best is None and (lost > retired or observed.was_rescaled):
        revision = _revision(observed, current)
        best = HighWaterMark(revision=revision) if revision == REVISIONS.of(observed.deployment) else None
    return write_annotation(raised(best, current.available, observed.budget.replicas)) if best else None


def note_progress(observed: ObservedDeployment, conditions: Conditions, counters: Counters) -> Conditions:
    if not has_deadline(observed):
        return without(conditions, PROGRESSING)
    existing = find(conditions, PROGRESSING)
    if existing and existing.reason == COMPLETE and counters.pods == counters.updated:
        return conditions
    who, now = subject_of(observed), observed.context.now
    if observed.budget.replicas == counters.updated == counters.pods == counters.available:
        return with_condition(
            conditions, PROGRESSING, "True", COMPLETE, f"{who} has successfully progressed.", now
        )
    if rests_at_hold(observed):
        return with_condition(
            conditions, PROGRESSING, "Unknown", HELD, f"{who} is held at a canary size.", now
        )
    return run_clock(observed, conditions, counters)


def run_clock(
    observed: ObservedDeployment, conditions: Conditions, counters: Counters, *, resets_deadline: bool = False
) -> Conditions:
    """Renew the deadline of a rollout that has advanced or left a hold, and fail one that is past it."""
    existing, who, now = find(conditions, PROGRESSING), subject_of(observed), observed.context.now
    if resets_deadline or _has_advanced(observed, *counters) or (existing and existing.reason == HELD):
        return renewed(conditions, PROGRESSING, "True", _UPDATED, f"{who} is progressing.", now)
    if (deadline := deadline_of(observed, existing)) and deadline < now:
        return renewed(conditions, PROGRESSING, "False", TIMED_OUT, f"{who} has timed out progressing.", now)
    return conditions


def _has_advanced(observed: ObservedDeployment, pods: int, updated: int, ready: int, available: int) -> bool:
    current, stored = observed.current, observed.deployment.status
    if (
        current
        and not observed.context.reproduces(Fault.ENDLESS_DEADLINE)
        and (best := _recorded_best(observed, current))
    ):
        return raised(best, current.available, observed.budget.replicas) != best
    return (
        updated > stored.updated_replicas
        or pods - updated < stored.replicas - stored.updated_replicas
        or ready > stored.ready_replicas
        or available > stored.available_replicas
    )


def _starts_afresh(observed: ObservedDeployment) -> bool:
    return observed.context.policy.auto_rollback or not observed.context.reproduces(Fault.STALE_VERDICT)


def _recorded_best(observed: ObservedDeployment, current: PodSet) -> HighWaterMark | None:
    # Few rollouts have one, and the revision takes a look at every set.
    has_one = HIGH_WATER_MARK in observed.deployment.metadata.annotations
    return high_water_mark(observed.deployment, _revision(observed, current)) if has_one else None


def _revision(observed: ObservedDeployment, current: PodSet) -> int:
    return max(REVISIONS.of(current) or 0, REVISIONS.after(observed.old))


def subject_of(observed: ObservedDeployment) -> str:
    return (
        f'ReplicaSet "{observed.current.name}"'
        if observed.current
        else f'Deployment "{observed.deployment.name}"'
    )
