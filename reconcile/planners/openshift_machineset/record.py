"""A set's record: which machines are to be replaced, and which replacements have yet to come up.

It holds a digest of the template, and the names of the machines that differed from that template when it was
first seen. A machine that is made later is never replaced for the same template, however it differs.

Each step is written down before it is taken. The autoscaler removes a replacement that fails and lowers
`replicas`, which leaves a set that looks healthy. Only the record then shows that a machine is owed.
"""

import hashlib
import json
from contextlib import suppress

import attrs

from reconcile.model.actions import Action
from reconcile.model.errors import InvalidInput
from reconcile.model.objects import KeepsUnknownFields
from reconcile.model.openshift_machineset import IGNORE, RECORD, REPLACE_BEFORE, OpenShiftMachineSet
from reconcile.rules import writes
from reconcile.wire.annotations import read_json_object
from reconcile.wire.converter import structure, unstructure


def digest_of(machine_set: OpenShiftMachineSet, *, is_forced: bool) -> str:
    """It is stored in users' clusters, so it must never change."""
    annotations = machine_set.metadata.annotations
    value = machine_set.spec.template.spec.provider_spec.value
    parts = [value.thaw(), annotations.get(IGNORE), annotations[REPLACE_BEFORE] if is_forced else None]
    return hashlib.sha256(json.dumps(parts, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:16]


@attrs.frozen(kw_only=True)
class Record(KeepsUnknownFields):
    template: str = ""
    outdated: tuple[str, ...] = ()
    # The machines that are being taken out, until their replacements have been seen to serve. None if no step
    # is on record, and then those that are aside stand for them.
    replacing: tuple[str, ...] | None = None
    # The members that were there already, and so replace none of those.
    earlier: tuple[str, ...] = ()
    # The outdated members that were made as replacements, from an earlier template, and do not serve yet.
    inherited: tuple[str, ...] = ()
    # The broken members that had a mark already: the set has shrunk for them, and deleted others.
    spared: tuple[str, ...] = ()
    # Those of `replacing` that the autoscaler was removing when they were to be deleted.
    unneeded: tuple[str, ...] = ()
    # How many outdated members there were. A view that has more is older than this record.
    left: int | None = None
    # The new machines that have not come up in time. `rollout.status` has no clock to tell that by.
    overdue: tuple[str, ...] = ()
    # Whether a failure has been told, which is done once.
    failed: bool = False


def read_record(machine_set: OpenShiftMachineSet) -> Record:
    """One that is missing or unreadable has no digest, and so is written anew."""
    with suppress(InvalidInput):
        stored = read_json_object(machine_set.metadata.annotations.get(RECORD, ""), "")
        return structure(Record, stored) if "outdated" in stored else Record()
    return Record()


def store(machine_set: OpenShiftMachineSet, record: Record, reason: str, code: str) -> list[Action]:
    stored = {"template": record.template, "outdated": [], **unstructure(record)}
    return writes.annotate(machine_set, {RECORD: json.dumps(stored, separators=(",", ":"))}, reason, code)
