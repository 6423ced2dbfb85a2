"""Approval: which set is stable, and whether a new one must earn its place. Holds and steps both ask here.

The *stable* set is the last that completed, even while it is empty. It is chosen once, when another set
becomes current, and named in that set's *record*. A later template inherits it: if v2 is a canary of v1 and
v3 is pushed, v3's stable set is v1 too. So no number of pushes makes a canary stable. Only completing does,
and the record then gives way to a *mark* that says so.

A set needs no approval if there is no stable set, if it is the stable set, if it is the older set that was
stable just before, or if it once completed and `undo` asks for it. So after v1, v2 and v3, going back to v2
is a rollback. Going back to v1 is a new version like any other, and so is v3 again after that rollback.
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


def is_under_way(current: Set, old: Sequence[Set], revisions: Revisions) -> bool:
    """Whether a rollout that has no record, as one without a hold or steps, has yet to finish."""
    return any(each.size for each in old) and not is_marked_completed(current, revisions)


def first_record(
    current: AnySet | None,
    old: Sequence[AnySet],
    revisions: Revisions,
    *,
    completed: AnySet | None = None,
    undo: str | None = None,
) -> RolloutRecord:
    """The record for a rollout that has none. `current` is None if it has yet to be made.

    `completed` is an old set that the workload's status shows to have completed, which is as good as a mark.
    `undo` is what the workload's annotation of that name says.
    """
    revision = revisions.once_raised(current, old) if current else revisions.after(old)
    stable = _choose_stable(current, old, revisions, completed)
    if stable is None:
        return RolloutRecord(revision=revision, done=True)
    is_undo = current and undo == undo_token(current, revision) and _last_completion(current, revisions)
    is_approved = current is stable or is_undo or (current and _is_rollback(current, stable, old, revisions))
    return RolloutRecord(revision=revision, stable=stable.name, done=bool(is_approved))


def undo_token(earlier: Set, next_revision: int) -> str:
    """It names the revision that the set is about to get, and so counts only once."""
    return f"{earlier.name}/{next_revision}"


def _choose_stable(
    current: AnySet | None, old: Sequence[AnySet], revisions: Revisions, completed: AnySet | None
) -> AnySet | None:
    previous = newest(old, revisions)
    if previous is None:
        return None
    record = record_of(previous, revisions)
    if record and (inherited := named([*old, current] if current else old, record.stable)):
        return inherited
    if is_marked_completed(previous, revisions) or (previous is completed and not record):
        return previous
    # Nothing is on record, or that set is gone. Whatever serves most is then the best to fall back on.
    candidates = list(old)
    if current and revisions.raising(current, old) and _last_completion(current, revisions):
        candidates.append(current)
    healthiest = max(candidates, key=lambda each: each.available)
    return healthiest if healthiest.available else None


def _is_rollback(current: AnySet, stable: AnySet, old: Sequence[AnySet], revisions: Revisions) -> bool:
    if not (revisions.raising(current, old) and revisions.is_older(current, stable)):
        return False
    others = [_last_completion(each, revisions) for each in old if each is not stable]
    return _last_completion(current, revisions) > max(others, default=0)


def _last_completion(any_set: Set, revisions: Revisions) -> int:
    """The revision as which it last completed, or 0. A rollout that nothing held back is taken to have."""
    was_held_back = ROLLOUT_RECORD in any_set.metadata.annotations
    if was_held_back:
        return completed_as(any_set)
    return max(revisions.order(any_set), completed_as(any_set))
