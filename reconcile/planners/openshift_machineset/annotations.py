"""What a set's annotations ask for, and its record of the machines to replace."""

import hashlib
import json
import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from reconcile.model.errors import InvalidInput, errors_name_object, expected
from reconcile.model.objects import Limit
from reconcile.model.openshift_machineset import (
    IGNORE,
    MAX_SURGE,
    MAX_UNAVAILABLE,
    POOL_NAME,
    RECORD,
    REPLACE_BEFORE,
    STRATEGY,
    OpenShiftMachineSet,
)
from reconcile.rules.limits import RolloutLimits, rollout_limits, rounded_up
from reconcile.wire.converter import read_json_object, structure
from reconcile.wire.times import read_time

_HIVE_POOL = "hive.openshift.io/machine-pool"
_LIMIT = re.compile(r"[0-9]{1,9}%?")
_PATH = re.compile(r"[^\s.\[\]]+(\[\])?(\.[^\s.\[\]]+(\[\])?)*")


class Settings(NamedTuple):
    is_opted_in: bool
    budget: RolloutLimits
    surge: int
    # How many machines may be in the middle of being replaced: the surge and the unavailable ones together.
    slots: int
    replace_before: datetime | None
    ignored: tuple[str, ...]


class OutdatedMachines(NamedTuple):
    digest: str
    outdated: frozenset[str]


def settings_of(machine_set: OpenShiftMachineSet) -> Settings:
    annotations = machine_set.metadata.annotations
    with errors_name_object(machine_set.ref):
        if annotations.get(STRATEGY, "RollingUpdate") != "RollingUpdate":
            raise expected("'RollingUpdate'", annotations[STRATEGY], path_of(STRATEGY))
        max_surge, max_unavailable = (
            _limit(machine_set, MAX_SURGE, "1"),
            _limit(machine_set, MAX_UNAVAILABLE, "0"),
        )
        if max_surge in (0, "0%") and max_unavailable in (0, "0%"):
            raise InvalidInput(path_of(MAX_UNAVAILABLE), "may not be 0 when max-surge is 0")
        budget, surge = (
            rollout_limits(machine_set.size, max_surge, max_unavailable),
            rounded_up(max_surge, machine_set.size),
        )
        unavailable = max_unavailable if isinstance(max_unavailable, int) else machine_set.size - budget.floor
        time = annotations.get(REPLACE_BEFORE)
        return Settings(
            is_opted_in=STRATEGY in annotations,
            budget=budget,
            surge=surge,
            slots=max(surge + unavailable, 1),
            replace_before=None if time is None else read_time(time, path=path_of(REPLACE_BEFORE)),
            ignored=_ignored(annotations.get(IGNORE, "")),
        )


def pool_of(machine_set: OpenShiftMachineSet) -> str | None:
    meta = machine_set.metadata
    return (
        meta.annotations.get(POOL_NAME, meta.labels.get(_HIVE_POOL)) if STRATEGY in meta.annotations else None
    )


def digest_of(machine_set: OpenShiftMachineSet, *, is_forced: bool) -> str:
    """It is stored in users' clusters, so it must never change."""
    annotations, value = machine_set.metadata.annotations, machine_set.spec.template.spec.provider_spec.value
    parts = [value.thaw(), annotations.get(IGNORE), annotations[REPLACE_BEFORE] if is_forced else None]
    return hashlib.sha256(json.dumps(parts, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:16]


def read_record(machine_set: OpenShiftMachineSet) -> OutdatedMachines:
    """One that is missing or unreadable has no digest, and so is written anew."""
    with suppress(InvalidInput):
        stored = read_json_object(machine_set.metadata.annotations.get(RECORD, ""), "")
        names = structure(tuple[str, ...], stored.get("outdated"))
        return OutdatedMachines(structure(str, stored.get("template")), frozenset(names))
    return OutdatedMachines("", frozenset())


def write_record(record: OutdatedMachines) -> str:
    return json.dumps({"template": record.digest, "outdated": sorted(record.outdated)}, separators=(",", ":"))


def path_of(annotation: str) -> str:
    return f"metadata.annotations[{annotation}]"


def _limit(machine_set: OpenShiftMachineSet, key: str, default: str) -> Limit:
    text = machine_set.metadata.annotations.get(key, default).strip()
    if not _LIMIT.fullmatch(text):
        raise expected("a count, or a percentage such as '25%'", text, path_of(key))
    if not text.endswith("%"):
        return int(text)
    if key == MAX_UNAVAILABLE and int(text[:-1]) > 100:
        raise expected("at most 100%", text, path_of(key))
    return f"{int(text[:-1])}%"


def _ignored(text: str) -> tuple[str, ...]:
    paths = tuple(filter(None, map(str.strip, text.split(","))))
    for path in paths:
        if not _PATH.fullmatch(path):
            raise expected("paths such as 'tags,disks[].labels'", path, path_of(IGNORE))
    return paths
