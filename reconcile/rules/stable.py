"""The stable set: the one that a staged rollout replaces, and that serves the rest meanwhile.

It is chosen once, when a set becomes current, and kept in that set's *record*. A later template inherits it,
so that no number of pushes makes a canary stable. Only completing does: the record then gives way to the
*mark*.
"""

from collections.abc import Sequence
from typing import TypeVar

from reconcile.model.actions import Action
from reconcile.model.annotations import COMPLETED_REVISION, ROLLOUT_RECORD, RolloutRecord
from reconcile.model.sets import Set
from reconcile.model.snapshot import AnySet
from reconcile.rules.metadata import annotate, whole_number
from reconcile.rules.revisions import Revisions
from reconcile.rules.scaling import secured
from reconcile.wire.converter import read_annotation

_S = TypeVar("_S", bound=AnySet)


def record_of(owner: Set, revisions: Revisions) -> RolloutRecord | None:
    record = read_annotation(RolloutRecord, owner, ROLLOUT_RECORD)
    return record if record and record.revision == revisions.of(owner) else None


def completed_as(owner: Set) -> int:
    """The revision as which the set last completed, or 0."""
    return whole_number(owner.metadata.annotations.get(COMPLETED_REVISION)) or 0


def is_marked_completed(owner: Set, revisions: Revisions) -> bool:
    return completed_as(owner) == revisions.of(owner) != 0


def mark_completed(owner: AnySet, revisions: Revisions) -> list[Action]:
    """Record that a set rolled out in full.

    With no pods any template at all "completes", so that is no proof.
    """
    if not (secured(owner) and (revision := revisions.of(owner))):
        return []
    return annotate(
        owner,
        {COMPLETED_REVISION: str(revision), ROLLOUT_RECORD: None},
        f"revision {revision} completed",
        code="RolloutCompleted",
    )


def newest(sets: Sequence[_S], revisions: Revisions) -> _S | None:
    return max(reversed(sets), key=lambda each: revisions.of(each) or 0, default=None)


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
    if (record := record_of(previous, revisions)) and (inherited := named(sets, record.stable)):
        return inherited
    if is_marked_completed(previous, revisions) or (previous is completed and not record):
        return previous
    healthiest = max(before, key=secured)
    return healthiest if secured(healthiest) else None
