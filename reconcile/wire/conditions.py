"""Conditions in raw JSON, for a status that is not wholly ours. Others' entries stay just as they came."""

from datetime import datetime

from reconcile.model.errors import expected
from reconcile.model.frozen import Json
from reconcile.wire.sources.clients import as_dict
from reconcile.wire.times import write_time


def raw_conditions(status: object) -> list[object]:
    conditions = as_dict(status or {}, "status").get("conditions") or []
    if not isinstance(conditions, list):
        raise expected("a list", conditions, "status.conditions")
    return conditions


def find_raw(conditions: list[object], name: str) -> Json:
    """It is empty if there is none."""
    return next((each for each in conditions if isinstance(each, dict) and each.get("type") == name), {})


def with_raw_condition(
    conditions: list[object], wanted: Json, now: datetime, *, is_clock: bool = False
) -> list[object]:
    """Set a condition, and its times. That of a deadline `is_clock`: its times move only with its reason."""
    stored = find_raw(conditions, wanted["type"])
    times = ["lastTransitionTime"]
    if is_clock:
        times.insert(0, "lastUpdateTime")
    moved_by = "reason" if is_clock else "status"
    stamps = dict.fromkeys(times, write_time(now.replace(microsecond=0)))
    if stored.get(moved_by) == wanted[moved_by]:
        # A CRD may prune one of them, and then the other is the clock.
        stamps = {name: stored[name] for name in times if stored.get(name)} or stamps
    if not stored:
        return [*conditions, wanted | stamps]
    return [wanted | stamps if each is stored else each for each in conditions]
