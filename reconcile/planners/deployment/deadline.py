"""The `Progressing` condition, which is also the clock of the progress deadline.

Its update time is when the rollout last advanced, and its reason says whether the clock runs. With a deadline
of 600 s, a rollout whose last pod became ready at 12:00 has failed at 12:10:01. A pause or a hold stops the
clock, and afterwards it starts again from nothing.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from reconcile.model.annotations import HIGH_WATER_MARK, HighWaterMark
from reconcile.model.deployment import DeploymentStatus
from reconcile.model.objects import MAX_INT32, Condition, Conditions
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment
from reconcile.rules.conditions import (
    ABORTED,
    COMPLETE,
    CREATE_ERROR,
    PROGRESSING,
    TIMED_OUT,
    UPDATED,
    find,
    high_water_mark,
    just_after,
    raised,
    renewed,
    with_condition,
    without,
)
from reconcile.rules.context import Fault

HELD = "RolloutHeld"
_PAUSED = "DeploymentPaused"
_CLOCK_STOPPED = (COMPLETE, TIMED_OUT, _PAUSED, HELD, ABORTED)


class PodCounts(NamedTuple):
    """The sums over the sets' statuses."""

    total: int
    updated: int
    ready: int
    available: int


def has_deadline(observed: ObservedDeployment) -> bool:
    return observed.deployment.spec.progress_deadline_seconds != MAX_INT32


def past_deadline(observed: ObservedDeployment, progressing: Condition | None) -> datetime | None:
    """The first moment at which the rollout will have timed out, if that is still to come."""
    deadline = _deadline_of(observed, progressing)
    if deadline and deadline >= observed.context.now:
        return just_after(deadline)
    return None


def is_past_deadline(observed: ObservedDeployment) -> bool:
    """Going by the stored status."""
    progressing = find(observed.deployment.status.conditions, PROGRESSING)
    if deadline := _deadline_of(observed, progressing):
        return deadline < observed.context.now
    return progressing is not None and progressing.reason == TIMED_OUT


def _deadline_of(observed: ObservedDeployment, progressing: Condition | None) -> datetime | None:
    if progressing is None or progressing.reason in _CLOCK_STOPPED or not has_deadline(observed):
        return None
    since = progressing.last_update_time or progressing.last_transition_time
    return since and since + timedelta(seconds=observed.deployment.spec.progress_deadline_seconds)


def note_pause(observed: ObservedDeployment) -> Conditions:
    """The stored conditions, with the clock stopped for a pause or started after one."""
    conditions = observed.deployment.status.conditions
    now = observed.context.now
    progressing = find(conditions, PROGRESSING)
    reason = progressing and progressing.reason
    if reason in (TIMED_OUT, ABORTED) or observed.is_deleting or not has_deadline(observed):
        return conditions
    if observed.is_paused and reason != _PAUSED:
        return renewed(conditions, PROGRESSING, "Unknown", _PAUSED, "Deployment is paused", now)
    if reason == _PAUSED and not observed.is_paused:
        return renewed(conditions, PROGRESSING, "Unknown", "DeploymentResumed", "Deployment is resumed", now)
    return conditions


def note_new_set(
    observed: ObservedDeployment, conditions: Conditions, name: str, *, created: bool
) -> Conditions:
    if not has_deadline(observed) or (created and was_tried(observed, name)):
        return conditions
    verb = "Created" if created else "Found"
    reason = "NewReplicaSetCreated" if created else "FoundNewReplicaSet"
    # Upstream keeps the time of the set before, whose deadline may be about to pass.
    note = renewed if _starts_afresh(observed) else with_condition
    message = f'{verb} new replica set "{name}"'
    return note(conditions, PROGRESSING, "True", reason, message, observed.context.now)


def was_tried(observed: ObservedDeployment, name: str) -> bool:
    """Whether an earlier plan was to create this set. The server may refuse it, so a try is no progress."""
    status = observed.deployment.status
    progressing = find(status.conditions, PROGRESSING)
    if progressing is None or status.updated_replicas or observed.context.reproduces(Fault.ENDLESS_DEADLINE):
        return False
    return progressing.reason not in (COMPLETE, HELD) and f'"{name}"' in (progressing.message or "")


def note_new_template(observed: ObservedDeployment, conditions: Conditions) -> Conditions:
    """Reset the clock for a new template, which must not inherit the last rollout's result or deadline."""
    progressing = find(conditions, PROGRESSING)
    if progressing is None or observed.is_paused or observed.is_deleting or not has_deadline(observed):
        return conditions
    if _starts_afresh(observed) and _template_just_changed(observed, progressing):
        return restart_clock(observed, conditions)
    return conditions


def _starts_afresh(observed: ObservedDeployment) -> bool:
    return observed.context.policy.auto_rollback or not observed.context.reproduces(Fault.STALE_VERDICT)


def _template_just_changed(observed: ObservedDeployment, progressing: Condition) -> bool:
    if current := observed.current:  # A rollback: an earlier set is about to get the next revision.
        return bool(REVISIONS.of(current) and REVISIONS.raising(current, observed.old))
    status = observed.deployment.status
    if status.updated_replicas or progressing.reason == COMPLETE:
        return True  # The status still describes the previous template.
    # Recreate is draining the old pods. A scale raises the generation too, and must not restart the clock.
    is_new_generation = observed.deployment.metadata.generation > status.observed_generation
    return is_new_generation and progressing.reason != UPDATED


def note_progress(observed: ObservedDeployment, conditions: Conditions, counts: PodCounts) -> Conditions:
    if not has_deadline(observed):
        return without(conditions, PROGRESSING)
    progressing = find(conditions, PROGRESSING)
    split = observed.split
    current = observed.current
    if progressing and progressing.reason == COMPLETE and counts.total == counts.updated:
        return conditions  # Pods that fail or are added after a rollout start no new one.
    if {counts.total, counts.updated, counts.available} == {observed.limits.replicas}:
        return note_complete(observed, conditions)
    # A canary that does not come up is not held: it still runs into the deadline.
    if split and current and split.canary_replicas <= current.size == current.available:
        return note_held(observed, conditions, "a canary size")
    return run_clock(observed, conditions, counts)


def note_complete(observed: ObservedDeployment, conditions: Conditions) -> Conditions:
    message = f"{_subject_of(observed)} has successfully progressed."
    return with_condition(conditions, PROGRESSING, "True", COMPLETE, message, observed.context.now)


def note_held(observed: ObservedDeployment, conditions: Conditions, where: str) -> Conditions:
    message = f"{_subject_of(observed)} is held at {where}."
    return with_condition(conditions, PROGRESSING, "Unknown", HELD, message, observed.context.now)


def restart_clock(observed: ObservedDeployment, conditions: Conditions) -> Conditions:
    message = f"{_subject_of(observed)} is progressing."
    return renewed(conditions, PROGRESSING, "True", UPDATED, message, observed.context.now)


def run_clock(observed: ObservedDeployment, conditions: Conditions, counts: PodCounts) -> Conditions:
    """Renew the deadline of a rollout that has advanced or left a hold, and fail one that is past it."""
    progressing = find(conditions, PROGRESSING)
    now = observed.context.now
    reason = progressing and progressing.reason
    is_stored = observed.current and observed.current.metadata.uid
    if _has_advanced(observed, counts) or reason == HELD or (reason == CREATE_ERROR and is_stored):
        return restart_clock(observed, conditions)
    deadline = _deadline_of(observed, progressing)
    if deadline and deadline < now:
        message = f"{_subject_of(observed)} has timed out progressing."
        return renewed(conditions, PROGRESSING, "False", TIMED_OUT, message, now)
    return conditions


def _has_advanced(observed: ObservedDeployment, counts: PodCounts) -> bool:
    current = observed.current
    before = observed.deployment.status
    if current and (mark := _stored_mark(observed, current)):
        return raised(mark, current.available, observed.limits.replicas) != mark
    return (
        counts.updated > before.updated_replicas
        or counts.total - counts.updated < _old_pods(before)
        or counts.ready > before.ready_replicas
        or counts.available > before.available_replicas
    )


def next_high_water_mark(observed: ObservedDeployment, status: DeploymentStatus) -> HighWaterMark | None:
    """The mark that goes with this status. Only an unfinished rollout that has had a setback has one."""
    progressing = find(status.conditions, PROGRESSING)
    current = observed.current
    if current is None or progressing is None or progressing.reason == COMPLETE:
        return None
    mark = _stored_mark(observed, current)
    # Counters that cover only the live set say nothing of a preview's progress, so the mark must.
    counts_one_set = isinstance(status.selector, str) and f"{POD_TEMPLATE_HASH}=" in status.selector
    if mark is None and (counts_one_set or _is_setback(observed, status)):
        revision = REVISIONS.once_raised(current, observed.old)
        # Otherwise the stored counters are those of the rollout before.
        mark = None
        if revision == REVISIONS.of(observed.deployment):
            mark = HighWaterMark(revision=revision)
    return mark and raised(mark, current.available, observed.limits.replicas)


def _is_setback(observed: ObservedDeployment, status: DeploymentStatus) -> bool:
    if observed.context.reproduces(Fault.ENDLESS_DEADLINE):
        return False
    before = observed.deployment.status
    retired = max(0, _old_pods(before) - _old_pods(status))
    lost_ready = before.ready_replicas - status.ready_replicas
    lost_available = before.available_replicas - status.available_replicas
    return max(lost_ready, lost_available) > retired or observed.was_rescaled


def _stored_mark(observed: ObservedDeployment, current: PodSet) -> HighWaterMark | None:
    has_one = HIGH_WATER_MARK in observed.deployment.metadata.annotations
    if not has_one or observed.context.reproduces(Fault.ENDLESS_DEADLINE):
        return None
    return high_water_mark(observed.deployment, REVISIONS.once_raised(current, observed.old))


def _old_pods(status: DeploymentStatus) -> int:
    return status.replicas - status.updated_replicas


def _subject_of(observed: ObservedDeployment) -> str:
    current = observed.current
    if current:
        return f'ReplicaSet "{current.name}"'
    return f'Deployment "{observed.deployment.name}"'
