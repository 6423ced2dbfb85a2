"""Status conditions. Each function returns the very tuple that it was given if nothing changes."""

from datetime import datetime, timedelta

import attrs
from attrs import evolve

from reconcile.model.annotations import HIGH_WATER_MARK
from reconcile.model.objects import Condition, Conditions, Int64, KeepsUnknownFields, Object
from reconcile.wire.converter import read_annotation


def find(conditions: Conditions, name: str) -> Condition | None:
    for condition in conditions:
        if condition.type == name:
            return condition
    return None


def without(conditions: Conditions, name: str) -> Conditions:
    return tuple(each for each in conditions if each.type != name) if find(conditions, name) else conditions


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
    existing, stamp = find(conditions, name), now.replace(microsecond=0)
    # A schema of standard conditions prunes the update time, and then the transition time must do for both.
    keeps_transition = existing and existing.status == status and existing.last_update_time
    condition = Condition(
        type=name,
        status=status,
        reason=reason,
        message=message,
        last_update_time=stamp,
        last_transition_time=existing.last_transition_time if existing and keeps_transition else stamp,
    )
    return conditions if condition == existing else (*without(conditions, name), condition)


def just_after(deadline: datetime) -> datetime:
    return deadline + timedelta(seconds=1)


@attrs.frozen(kw_only=True)
class HighWaterMark(KeepsUnknownFields):
    """The most pods of this revision that were ever available: a count, and thousandths of the replicas."""

    revision: Int64
    available: int = 0
    share: int = 0


def high_water_mark(holder: Object, revision: int) -> HighWaterMark | None:
    best = read_annotation(HighWaterMark, holder, HIGH_WATER_MARK)
    return best if best and best.revision == revision else None


def raised(best: HighWaterMark, available: int, replicas: int) -> HighWaterMark:
    """The share counts too, since after a scale-down the count may never be reached again."""
    share = 1000 * min(available, replicas) // replicas if replicas else 0
    return evolve(best, available=max(best.available, available), share=max(best.share, share))
