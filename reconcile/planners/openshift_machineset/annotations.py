"""What a set's annotations ask for."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from reconcile.model.errors import InvalidInput, errors_name_object, expected
from reconcile.model.objects import Limit
from reconcile.model.openshift_machineset import (
    AUTOSCALER_MAX_SIZE,
    AUTOSCALER_MIN_SIZE,
    DEADLINE,
    IGNORE,
    MAX_SURGE,
    MAX_UNAVAILABLE,
    REPLACE_BEFORE,
    STRATEGY,
    OpenShiftMachineSet,
)
from reconcile.rules.limits import RolloutLimits, rollout_limits, rounded_up
from reconcile.wire.annotations import annotation_path, recorded_count
from reconcile.wire.times import read_time

_LIMIT = re.compile(r"[0-9]{1,9}%?")
_PATH = re.compile(r"[^\s.\[\]]+(\[\])?(\.[^\s.\[\]]+(\[\])?)*")


class Settings(NamedTuple):
    is_opted_in: bool
    is_autoscaled: bool
    limits: RolloutLimits
    surge: int
    # How many machines may be in the middle of being replaced: the surge and the unavailable ones together.
    slots: int
    replace_before: datetime | None
    ignored: tuple[str, ...]
    # How long a new machine may take to serve.
    deadline: timedelta


def settings_of(machine_set: OpenShiftMachineSet) -> Settings:
    annotations = machine_set.metadata.annotations
    replicas = machine_set.size
    with errors_name_object(machine_set.ref):
        if annotations.get(STRATEGY, "RollingUpdate") != "RollingUpdate":
            raise expected("'RollingUpdate'", annotations[STRATEGY], annotation_path(STRATEGY))
        max_surge = _limit(MAX_SURGE, annotations.get(MAX_SURGE, "1").strip())
        max_unavailable = _limit(MAX_UNAVAILABLE, annotations.get(MAX_UNAVAILABLE, "0").strip())
        if max_surge in (0, "0%") and max_unavailable in (0, "0%"):
            raise InvalidInput(annotation_path(MAX_UNAVAILABLE), "may not be 0 when max-surge is 0")
        limits = rollout_limits(replicas, max_surge, max_unavailable)
        surge = rounded_up(max_surge, replicas)
        if isinstance(max_unavailable, int):
            unavailable = max_unavailable
        else:
            unavailable = replicas - limits.floor
        time = annotations.get(REPLACE_BEFORE)
        return Settings(
            is_opted_in=STRATEGY in annotations,
            is_autoscaled=machine_set.is_autoscaled,
            limits=limits,
            surge=surge,
            slots=max(surge + unavailable, 1),
            replace_before=None if time is None else read_time(time, path=annotation_path(REPLACE_BEFORE)),
            ignored=_ignored(annotations.get(IGNORE, "")),
            deadline=_deadline(annotations.get(DEADLINE, "1800").strip()),
        )


def room_to_grow(machine_set: OpenShiftMachineSet) -> int:
    """By how much plans may raise `replicas`. Without an autoscaler, a person has chosen the size."""
    if not machine_set.is_autoscaled:
        return 0
    most = recorded_count(machine_set, AUTOSCALER_MAX_SIZE)
    if most is None:
        with errors_name_object(machine_set.ref):
            text = machine_set.metadata.annotations[AUTOSCALER_MAX_SIZE]
            raise expected("a count", text, annotation_path(AUTOSCALER_MAX_SIZE))
    return max(most - machine_set.size, 0)


def may_be_scaled_down(machine_set: OpenShiftMachineSet) -> bool:
    """Whether the autoscaler may lower `replicas`. It passes over a set whose minimum it cannot read."""
    least = recorded_count(machine_set, AUTOSCALER_MIN_SIZE)
    return machine_set.is_autoscaled and least is not None and machine_set.size > least


def _limit(key: str, text: str) -> Limit:
    if not _LIMIT.fullmatch(text):
        raise expected("a count, or a percentage such as '25%'", text, annotation_path(key))
    if not text.endswith("%"):
        return int(text)
    if key == MAX_UNAVAILABLE and int(text[:-1]) > 100:
        raise expected("at most 100%", text, annotation_path(key))
    return f"{int(text[:-1])}%"


def _ignored(text: str) -> tuple[str, ...]:
    paths = tuple(filter(None, map(str.strip, text.split(","))))
    for path in paths:
        if not _PATH.fullmatch(path):
            raise expected("paths such as 'tags,disks[].labels'", path, annotation_path(IGNORE))
    return paths


def _deadline(text: str) -> timedelta:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise expected("a number of seconds above 0", text, annotation_path(DEADLINE))
    return timedelta(seconds=int(text))
