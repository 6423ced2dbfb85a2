"""The parent's record: one annotation, with what a release cannot tell from its children.

It is for one uid, so a copy or a restored parent starts afresh. Losing it may repeat a Job or a gate, and
never skips one.
"""

from collections.abc import Container, Iterable, Sequence

from reconcile.model.actions import Action
from reconcile.model.annotations import RELEASE_RECORD, ReleaseRecord
from reconcile.model.objects import Object
from reconcile.rules import writes
from reconcile.wire.annotations import read_annotation, write_annotation

# How many Jobs, and workloads, of earlier releases it remembers.
_REMEMBERED = 200


def stored_record(parent: Object) -> ReleaseRecord | None:
    record = read_annotation(ReleaseRecord, parent, RELEASE_RECORD)
    return record if record and record.uid == parent.metadata.uid else None


def store(parent: Object, record: ReleaseRecord, reason: str, code: str) -> Action:
    patch = {"metadata": {"annotations": {RELEASE_RECORD: write_annotation(record)}}}
    return writes.update(parent, patch, reason, code)


def remembering(known: Sequence[str], new: Iterable[str], in_use: Container[str]) -> tuple[str, ...]:
    """Both lists as one. Of those that are no longer in use, only the latest are left."""
    everything = list(dict.fromkeys([*known, *new]))
    forgotten = set([each for each in everything if each not in in_use][:-_REMEMBERED])
    return tuple(each for each in everything if each not in forgotten)


def record_or_blank(parent: Object) -> ReleaseRecord:
    return stored_record(parent) or ReleaseRecord(uid=parent.metadata.uid)
