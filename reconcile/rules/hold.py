"""`hold_at`: stopping a rolling update at a canary size, until the user raises or removes the hold.

The current set's goal is the hold, and the stable set's is the rest: of 10 replicas under a hold of "20%", 2
and 8. The current set's record keeps the hold that it is under, which is how a changed one is noticed.
"""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import evolve

from reconcile.model.annotations import ROLLOUT_RECORD, RolloutRecord
from reconcile.model.objects import Limit
from reconcile.model.policy import Policy
from reconcile.model.snapshot import AnySet
from reconcile.rules.limits import RolloutLimits, rounded_up
from reconcile.rules.revisions import Revisions
from reconcile.rules.scaling import Goal, Targets, scale_toward
from reconcile.rules.stable import first_record, is_under_way, named, newest, record_of


class CanarySplit(NamedTuple):
    """How a hold shares the replicas out."""

    stable: AnySet
    canary_replicas: int
    stable_replicas: int

    def targets(self, current: AnySet, sets: Sequence[AnySet], limits: RolloutLimits, room: int) -> Targets:
        superseded = [each for each in sets if each is not current and each is not self.stable]
        goals = Goal(self.stable, self.stable_replicas), Goal(current, self.canary_replicas)
        return scale_toward(*goals, superseded, limits, room)

    def while_paused(
        self, current: AnySet, sets: Sequence[AnySet], limits: RolloutLimits, room: int
    ) -> Targets:
        """Follow the replica count, and give the current set nothing more."""
        total_fits = limits.replicas <= sum(each.size for each in sets) <= limits.cap
        if total_fits and current.size <= self.canary_replicas and self.stable.size <= limits.replicas:
            return {}
        goal = min(self.canary_replicas, current.size)
        return CanarySplit(self.stable, goal, limits.replicas - goal).targets(current, sets, limits, room)


class HoldState(NamedTuple):
    # None where no hold binds.
    split: CanarySplit | None = None
    # What the current set should have on record.
    record: RolloutRecord | None = None


def would_hold(policy: Policy, replicas: int, old: Sequence[AnySet]) -> bool:
    return replicas > 0 and any(each.size for each in old) and _binds(policy.hold_at, replicas)


def may_have_hold(policy: Policy, current: AnySet | None) -> bool:
    """The quick test that spares every other workload the rest of this module."""
    has_record = current is not None and ROLLOUT_RECORD in current.metadata.annotations
    return has_record or policy.hold_at is not None


def hold_state(
    policy: Policy,
    replicas: int,
    current: AnySet | None,
    old: Sequence[AnySet],
    revisions: Revisions,
    *,
    completed: AnySet | None = None,
    undo: str | None = None,
    sized_for: int | None,
) -> HoldState:
    """`current` is None if it has yet to be made. `sized_for` is the replica count when it was last sized."""
    if current is None or (revisions.of(current) and revisions.raising(current, old)):
        record = None  # The template has only just changed.
        needs_record = True
    else:
        record = record_of(current, revisions)
        needs_record = is_under_way(current, old, revisions)
    if record is None:
        if policy.hold_at is None or not needs_record:
            return HoldState()
        record = first_record(current, old, revisions, completed=completed, undo=undo)
        if not record.done:
            record = evolve(record, hold_at=inherited_hold(old, revisions))
    return under_hold(policy, replicas, current, named(old, record.stable), record, sized_for)


def under_hold(
    policy: Policy,
    replicas: int,
    current: AnySet | None,
    stable: AnySet | None,
    record: RolloutRecord,
    sized_for: int | None,
) -> HoldState:
    size = current.size if current else 0
    if policy.hold_at != record.hold_at:
        record = _with_new_hold(record, policy.hold_at, size, max(replicas, size, sized_for or 0), stable)
    if record.hold_at is None or record.done or stable is None:
        return HoldState(None, record)
    goal = _canary_replicas(record.hold_at, record.kept, size, replicas)
    return HoldState(CanarySplit(stable, goal, replicas - goal), record)


def _with_new_hold(
    record: RolloutRecord, hold_at: Limit | None, size: int, total: int, stable: AnySet | None
) -> RolloutRecord:
    """The user has set, changed or removed `hold_at`. The canary has `size` of `total` replicas."""
    # The size that steps gave a canary, as a preview's, is no share that anybody let it keep.
    had_steps = record.attempt > 0
    is_too_late = size > 0 and not had_steps and (stable is None or stable.size == 0)
    if hold_at is None or not _binds(hold_at, total) or is_too_late:
        return evolve(record, hold_at=None, kept=())
    if rounded_up(hold_at, total) < size < total and not had_steps:
        # A hold of 20% that finds the canary at 6 of 10 stops it there, and takes no pod back.
        return evolve(record, hold_at=hold_at, kept=(size, total))
    return evolve(record, hold_at=hold_at, kept=())


def _canary_replicas(hold_at: Limit, kept: tuple[int, ...], size: int, replicas: int) -> int:
    goal = rounded_up(hold_at, replicas)
    if len(kept) == 2:
        # Stopped at 6 of 10, it keeps 3 if the workload is scaled to 5, and stays at 6 if it is scaled to 20.
        had, out_of = kept
        goal = max(goal, min(size, had * replicas // max(out_of, 1)))
    # Leave one stable replica, or rounding up would finish a rollout that nobody approved.
    return max(0, min(goal, replicas - 1))


def inherited_hold(old: Sequence[AnySet], revisions: Revisions) -> Limit | None:
    """The hold of the rollout that is superseded, if that was under one."""
    previous = newest(old, revisions)
    record = record_of(previous, revisions) if previous else None
    return record.hold_at if record and not record.done else None


def _binds(hold_at: Limit | None, replicas: int) -> bool:
    if isinstance(hold_at, int):  # At 0 replicas, nothing tells how many there will be.
        return hold_at < replicas or replicas == 0
    return hold_at not in (None, "100%")
