"""Whether a child that we know nothing else of is done. No news is not good news.

Operators agree on no words for a status. So we go by the condition `Ready` where there is one, and otherwise
ask for a `ready` function. A status is another controller's, so what cannot be read of it is never an error.

Just after our write, a status still tells of the spec before. It is believed once its `observedGeneration` is
the present one. If it names none, its controller gets 30 seconds to change its mind.
"""

from datetime import datetime, timedelta
from enum import Enum
from typing import NamedTuple

from reconcile.model.errors import as_text
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.releases.child_kinds import is_usual
from reconcile.waits import listed
from reconcile.wire.annotations import whole_number
from reconcile.wire.conditions import find_raw
from reconcile.wire.managed_fields import last_applied_at
from reconcile.wire.sources.clients import fields_of

READY = "Ready"
_TIME_TO_REPORT = timedelta(seconds=30)


class Phase(Enum):
    MISSING = "it is missing"
    UNSEEN = "its controller has yet to see its spec"
    UNREPORTED = "its status may still be that of an earlier spec"
    ROLLING = "its rollout is under way"
    FAILED = "its rollout has failed"
    SICK = "its rollout has completed, and it is no longer available"
    DONE = "done"


class Progress(NamedTuple):
    phase: Phase
    detail: str = ""
    # Its pods that are available, and how many it asks for. A child without pods counts as one.
    available: int = 0
    size: int = 1
    has_old_pods: bool = False
    # When time alone changes it.
    until: datetime | None = None

    def __str__(self) -> str:
        return self.detail or self.phase.value


DONE = Progress(Phase.DONE, available=1)


def readiness_of(kind: Kind, live: Object, fields: Json, now: datetime) -> Progress:
    if kind.ready is True or (is_usual(kind) and not kind.ready):
        return DONE
    status = fields.get("status")
    if kind.ready and not status:
        return Progress(Phase.UNREPORTED, "it has no status yet")
    if doubt := _doubt(live, fields_of(status) or {}, now):
        return doubt
    if kind.ready:
        return _by_function(kind, fields)
    return _by_conditions(kind, fields_of(status) or {}) if status else DONE


def condition_in(status: Json, name: str) -> Json:
    """It is empty if there is none."""
    conditions = status.get("conditions")
    if isinstance(conditions, dict):  # Some keep them by their type.
        return fields_of(conditions.get(name)) or {}
    return find_raw(conditions, name) if isinstance(conditions, list) else {}


def is_true(condition: Json) -> bool:
    return condition.get("status") is True or condition.get("status") == "True"


def in_words(condition: Json, default: str) -> str:
    return as_text(condition.get("message") or condition.get("reason") or default)


def number_in(fields: Json, name: str) -> int | None:
    value = fields.get(name)
    if isinstance(value, str):
        return whole_number(value)
    return value if type(value) is int else None


def _doubt(live: Object, status: Json, now: datetime) -> Progress | None:
    """Why its status is not believed yet."""
    generation = live.metadata.generation
    named = [number_in(each, "observedGeneration") for each in (status, condition_in(status, READY))]
    seen = [each for each in named if each is not None and generation]
    if seen and min(seen) < generation:
        return Progress(
            Phase.UNREPORTED, f"its status is for generation {min(seen)}, and not for {generation}"
        )
    written_at = last_applied_at(live)
    if generation in seen or written_at is None or now >= written_at + _TIME_TO_REPORT:
        return None
    return Progress(
        Phase.UNREPORTED, "its controller has 30 s to report on it", until=written_at + _TIME_TO_REPORT
    )


def _by_function(kind: Kind, fields: Json) -> Progress:
    assert callable(kind.ready)
    try:
        if kind.ready(fields):
            return DONE
        return Progress(Phase.ROLLING, "its Kind's `ready` is false of it")
    except Exception as error:
        return Progress(Phase.ROLLING, f"its Kind's `ready` raised {type(error).__name__}: {error}")


def _by_conditions(kind: Kind, status: Json) -> Progress:
    ready = condition_in(status, READY)
    stalled = condition_in(status, "Stalled")
    reconciling = condition_in(status, "Reconciling")
    if is_true(stalled):
        return Progress(Phase.FAILED, in_words(stalled, "it has stalled"))
    if not ready:
        remedy = f"give the Kind {kind.name} a `ready`"
        return Progress(
            Phase.ROLLING, f"its status has {listed(sorted(status), 8)}, and no condition Ready: {remedy}"
        )
    if not is_true(ready):
        return Progress(Phase.ROLLING, in_words(ready, "it is not Ready"))
    if is_true(reconciling):
        return Progress(Phase.ROLLING, in_words(reconciling, "it is being reconciled"))
    return DONE
