"""Holding a rollout at a canary size: the current set's goal is the hold, and the stable set's the rest."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attrs import evolve

from reconcile.model.annotations import ROLLOUT_RECORD, RolloutRecord
from reconcile.model.frozen import NO_LABELS
from reconcile.model.objects import Limit
from reconcile.model.policy import Policy
from reconcile.model.snapshot import AnySet
from reconcile.rules.limits import RolloutLimits, rounded_up
from reconcile.rules.revisions import Revisions
from reconcile.rules.scaling import Goal, Targets, scale_toward
from reconcile.rules.stable import choose_stable, completed_as, is_marked_completed, named, newest, record_of
from reconcile.wire.converter import read_annotation, write_annotation


class CanarySplit(NamedTuple):
    stable: AnySet
    goal: int
    rest: int

    def targets(self, current: AnySet, sets: Sequence[AnySet], budget: RolloutLimits, room: int) -> Targets:
        superseded = [each for each in sets if each is not current and each is not self.stable]
        return scale_toward(Goal(self.stable, self.rest), Goal(current, self.goal), superseded, budget, room)

    def while_paused(
        self, current: AnySet, sets: Sequence[AnySet], budget: RolloutLimits, room: int
    ) -> Targets:
        """Follow the scale, and give the current set nothing more."""
        if (
            budget.replicas <= sum(each.size for each in sets) <= budget.cap
            and current.size <= self.goal
            and self.stable.size <= budget.replicas
        ):
            return {}
        goal = min(self.goal, current.size)
        return CanarySplit(self.stable, goal, budget.replicas - goal).targets(current, sets, budget, room)


class HoldState(NamedTuple):
    hold: CanarySplit | None = None
    # The annotations that the current set should have for it.
    notes: Mapping[str, str] = NO_LABELS


NO_HOLD = HoldState()


def would_hold(policy: Policy, replicas: int, old: Sequence[AnySet]) -> bool:
    return any(each.size for each in old) and _binds(policy.hold_at, replicas)


def may_have_hold(policy: Policy, current: AnySet | None) -> bool:
    """The quick test that spares every other workload the rest of this module."""
    return policy.hold_at is not None or (
        current is not None and ROLLOUT_RECORD in current.metadata.annotations
    )


def hold_state(
    policy: Policy,
    replicas: int,
    current: AnySet | None,
    old: Sequence[AnySet],
    revisions: Revisions,
    *,
    sized_for: int | None,
    completed: AnySet | None = None,
) -> HoldState:
    """`current` is None if it has yet to be made.

    `sized_for` is the replica count that it was last sized for.
    """
    is_new = current is None or bool(revisions.of(current) and revisions.raising(current, old))
    record = None if current is None or is_new else record_of(current, revisions)
    if record is None:
        is_under_way = is_new or (
            any(each.size for each in old) and not (current and is_marked_completed(current, revisions))
        )
        if policy.hold_at is None or not is_under_way:
            return NO_HOLD
        record = _first_record(current, old, revisions, completed)
    return under_hold(policy, replicas, current, named(old, record.stable), record, sized_for)


def under_hold(
    policy: Policy,
    replicas: int,
    current: AnySet | None,
    stable: AnySet | None,
    record: RolloutRecord,
    sized_for: int | None,
) -> HoldState:
    hold_at, size = policy.hold_at, current.size if current else 0
    if hold_at != record.hold_at:
        whole = max(replicas, size, sized_for or 0)
        comes_too_late = size > 0 and (size == whole or not (stable and stable.size))
        if hold_at is not None and _binds(hold_at, whole) and not comes_too_late:
            # One that is past a new hold keeps its share.
            record = evolve(
                record, hold_at=hold_at, kept=(size, whole) if size > rounded_up(hold_at, whole) else ()
            )
        else:
            record = evolve(record, hold_at=None, kept=())
    notes = {ROLLOUT_RECORD: write_annotation(record)}
    if record.hold_at is None or record.done or stable is None:
        return HoldState(None, notes)
    kept, whole = record.kept if len(record.kept) == 2 else (0, 1)
    goal = max(rounded_up(record.hold_at, replicas), min(size, kept * replicas // max(whole, 1)))
    goal = max(0, min(goal, replicas - 1))  # Neither rounding nor a dip in scale promotes a canary.
    return HoldState(CanarySplit(stable, goal, replicas - goal), notes)


def inherited_hold(old: Sequence[AnySet], revisions: Revisions) -> Limit | None:
    """The hold of the rollout that is superseded, if that was under one."""
    previous = newest(old, revisions)
    record = record_of(previous, revisions) if previous else None
    return record.hold_at if record and not record.done else None


def _first_record(
    current: AnySet | None, old: Sequence[AnySet], revisions: Revisions, completed: AnySet | None
) -> RolloutRecord:
    revision = max(revisions.after(old), (revisions.of(current) or 0) if current else 0)
    hold_at = inherited_hold(old, revisions)
    has_anything_to_keep = hold_at is not None or any(each.size for each in old)
    stable = (
        choose_stable([*old, current] if current else old, old, revisions, completed)
        if has_anything_to_keep
        else None
    )
    if (
        stable is None
        or stable is current
        or (current and _has_completed(current) and revisions.is_older(current, stable))
    ):
        return RolloutRecord(revision=revision, stable=stable.name if stable else None, done=True)
    return RolloutRecord(revision=revision, stable=stable.name, hold_at=hold_at)


def _has_completed(returning: AnySet) -> bool:
    """A set that was never under a hold has no record, and no mark either. It is taken to have completed."""
    record = read_annotation(RolloutRecord, returning, ROLLOUT_RECORD)
    return record is None or bool(completed_as(returning)) or (record.done and record.stable is not None)


def _binds(hold_at: Limit | None, replicas: int) -> bool:
    return hold_at < replicas if isinstance(hold_at, int) else hold_at not in (None, "100%")
