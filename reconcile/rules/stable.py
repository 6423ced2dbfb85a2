"""The stable set: the one that a hold, a canary or blue-green replaces, and that serves the rest meanwhile.

It is chosen once, when a set becomes current, and named in that set's *record*. A later template inherits it:
if v2 is a canary of v1 and v3 is pushed, v3's stable set is v1 too. So no number of pushes makes a canary
stable. Only completing does, and the record then gives way to a *mark* that says so.
"""

from collections.abc import Sequence
from typing import TypeVar

from reconcile.model.actions import Action
from reconcile.model.annotations import COMPLETED_REVISION, ROLLOUT_RECORD, RolloutRecord
from reconcile.model.sets import Set
from reconcile.model.snapshot import AnySet
from reconcile.rules import writes
from reconcile.rules.revisions import Revisions
from reconcile.wire.annotations import read_annotation, whole_number, write_annotation

_S = TypeVar("_S", bound=AnySet)


def record_of(any_set: Set, revisions: Revisions) -> RolloutRecord | None:
    """The record of its present rollout. One from an earlier revision does not count."""
    record = read_annotation(RolloutRecord, any_set, ROLLOUT_RECORD)
    return record if record and record.revision == revisions.of(any_set) else None


def as_annotations(record: RolloutRecord | None) -> dict[str, str]:
    return {ROLLOUT_RECORD: write_annotation(record)} if record else {}


def completed_as(any_set: Set) -> int:
    """The revision as which the set last completed, or 0."""
    return whole_number(any_set.metadata.annotations.get(COMPLETED_REVISION)) or 0


def is_marked_completed(any_set: Set, revisions: Revisions) -> bool:
    return completed_as(any_set) == revisions.of(any_set) != 0


def mark_completed(any_set: Set, revisions: Revisions) -> list[Action]:
    revision = revisions.of(any_set)
    # With no members any template at all "completes", so that is no proof.
    if not (revision and any_set.available):
        return []
    mark = {COMPLETED_REVISION: str(revision), ROLLOUT_RECORD: None}
    return writes.annotate(any_set, mark, f"revision {revision} completed", "RolloutCompleted")


def newest(sets: Sequence[_S], revisions: Revisions) -> _S | None:
    return max(reversed(sets), key=revisions.order, default=None)


def named(sets: Sequence[_S], name: str | None) -> _S | None:
    return next((each for each in sets if each.name == name), None)


def choose_stable(
    sets: Sequence[_S], before: Sequence[_S], revisions: Revisions, completed: _S | None = None
) -> _S | None:
    """The stable set of a rollout that follows the sets `before`, oldest first.

    `completed` is one that the workload's status shows to have completed, which is as good as a mark.
    """
    if (previous := newest(before, revisions)) is None:
        return None
    record = record_of(previous, revisions)
    if record and (inherited := named(sets, record.stable)):
        return inherited
    if is_marked_completed(previous, revisions) or (previous is completed and not record):
        return previous
    healthiest = max(before, key=lambda each: each.available)
    return healthiest if healthiest.available else None
