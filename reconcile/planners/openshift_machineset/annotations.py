"""What a set's annotations ask for, and its record of the machines to replace.

The record holds a digest of the template, and the names of the machines that differed from that template when
it was first seen. A machine that is made later is never replaced for the same template, however it differs.
"""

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
from reconcile.wire.annotations import annotation_path, read_json_object
from reconcile.wire.converter import structure
from reconcile.wire.times import read_time

_HIVE_POOL = "hive.openshift.io/machine-pool"
_LIMIT = re.compile(r"[0-9]{1,9}%?")
_PATH = re.compile(r"[^\s.\[\]]+(\[\])?(\.[^\s.\[\]]+(\[\])?)*")


class Settings(NamedTuple):
    is_opted_in: bool
    limits: RolloutLimits
    surge: int
    # How many machines may be in the middle of being replaced: the surge and the unavailable ones together.
    slots: int
    replace_before: datetime | None
    ignored: tuple[str, ...]


class OutdatedMachines(NamedTuple):
    digest: str
    outdated: frozenset[str]


def settings_of(machine_set: OpenShiftMachineSet) -> Settings:
    annotations, replicas = machine_set.metadata.annotations, machine_set.size
    with errors_name_object(machine_set.ref):
        if annotations.get(STRATEGY, "RollingUpdate") != "RollingUpdate":
            raise expected("'RollingUpdate'", annotations[STRATEGY], annotation_path(STRATEGY))
        max_surge = _limit(MAX_SURGE, annotations.get(MAX_SURGE, "1").strip())
        max_unavailable = _limit(MAX_UNAVAILABLE, annotations.get(MAX_UNAVAILABLE, "0").strip())
        if max_surge in (0, "0%") and max_unavailable in (0, "0%"):
            raise InvalidInput(annotation_path(MAX_UNAVAILABLE), "may not be 0 when max-surge is 0")
        limits, surge = rollout_limits(replicas, max_surge, max_unavailable), rounded_up(max_surge, replicas)
        unavailable = max_unavailable if isinstance(max_unavailable, int) else replicas - limits.floor
        time = annotations.get(REPLACE_BEFORE)
        return Settings(
            is_opted_in=STRATEGY in annotations,
            limits=limits,
            surge=surge,
            slots=max(surge + unavailable, 1),
            replace_before=None if time is None else read_time(time, path=annotation_path(REPLACE_BEFORE)),
            ignored=_ignored(annotations.get(IGNORE, "")),
        )


def pool_of(machine_set: OpenShiftMachineSet) -> str | None:
    meta = machine_set.metadata
    if STRATEGY not in meta.annotations:
        return None
    return meta.annotations.get(POOL_NAME, meta.labels.get(_HIVE_POOL))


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
