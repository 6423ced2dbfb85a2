"""Status conditions, and what counts as progress for the one that is a rollout's clock.

Each function returns the very tuple that it was given if nothing changes, which is quick to check.

A crash loop or an autoscaler moves the counters without end, and must not renew a deadline for ever. So once
a rollout has lost a ready pod or been rescaled, it keeps a high-water mark, and only beating that is
progress. If its available pods go 3, 2, 3, 4, then the second 3 is no progress, and the 4 is.
"""

from datetime import datetime, timedelta

from attrs import evolve

from reconcile.model.annotations import HIGH_WATER_MARK, HighWaterMark
from reconcile.model.objects import Condition, Conditions, Object
from reconcile.wire.annotations import read_annotation

PROGRESSING = "Progressing"
UPDATED = "ReplicaSetUpdated"
# The reason of `Progressing` once a rollout is over.
COMPLETE = "NewReplicaSetAvailable"
TIMED_OUT = "ProgressDeadlineExceeded"
ABORTED = "RolloutAborted"
# What only a controller knows: that a set was refused, or that a workload cannot be planned or written.
CREATE_ERROR = "ReplicaSetCreateError"
RECONCILED = "Reconciled"
BAD_INPUT = "InvalidInput"
REFUSED = "RequestRefused"
UNDONE = "WriteUndone"
UNRECONCILED = BAD_INPUT, REFUSED, UNDONE


def find(conditions: Conditions, name: str) -> Condition | None:
    for condition in conditions:
        if condition.type == name:
            return condition
    return None


def without(conditions: Conditions, name: str) -> Conditions:
    if not find(conditions, name):
        return conditions
    return tuple(each for each in conditions if each.type != name)


def with_condition(
    conditions: Conditions, name: str, status: str, reason: str | None, message: str | None, now: datetime
) -> Conditions:
    """Set a condition, unless it has this status and reason already. A stale message changes nothing."""
    existing = find(conditions, name)
    if existing and existing.status == status and (existing.reason or None) == reason:
        return conditions
    return renewed(conditions, name, status, reason, message, now)


def renewed(
    conditions: Conditions, name: str, status: str, reason: str | None, message: str | None, now: datetime
) -> Conditions:
    """Set a condition and its update time. Its transition time moves only with its status."""
    existing = find(conditions, name)
    stamp = now.replace(microsecond=0)
    # A schema of standard conditions prunes the update time, and then the transition time must do for both.
    keeps_transition = existing and existing.status == status and existing.last_update_time
    condition = Condition(
        type=name,
        status=status,
        reason=reason,
        message=message,
        observed_generation=existing.observed_generation if existing else None,
        last_update_time=stamp,
        last_transition_time=existing.last_transition_time if existing and keeps_transition else stamp,
    )
    if condition == existing:
        return conditions
    return (*without(conditions, name), condition)


def just_after(deadline: datetime) -> datetime:
    return deadline + timedelta(seconds=1)


def high_water_mark(annotated: Object, revision: int) -> HighWaterMark | None:
    mark = read_annotation(HighWaterMark, annotated, HIGH_WATER_MARK)
    return mark if mark and mark.revision == revision else None


def raised(mark: HighWaterMark, available: int, replicas: int) -> HighWaterMark:
    """The share counts too, since after a scale-down the count may never be reached again."""
    share = 1000 * min(available, replicas) // replicas if replicas else 0
    return evolve(mark, available=max(mark.available, available), share=max(mark.share, share))
