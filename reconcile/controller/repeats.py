"""Writes that have to be made again and again. Nothing fails in such a fight, so no other back-off applies.

A write is *undone* if a plan wants the same one again within a minute, although the spec is the same. It then
waits 1 s from when it was last made, and 2 s the next time, up to 128 s. Others may have come between, as
when a set that somebody keeps scaling to 5 is taken to 4 and then to 3.

People repeat commands, and edit the ConfigMaps that templates are derived from. So a command, or the need for
yet another set, counts only if it comes back within 3 s.
"""

from collections.abc import Hashable, Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

import attrs
from attrs import evolve

from reconcile.controller.backoff import seconds_after
from reconcile.controller.sending import is_independent, with_only
from reconcile.model.actions import Action, AnyStatus, Apply, Create, SetStatus, Update
from reconcile.model.objects import Key
from reconcile.model.plan import Plan
from reconcile.rules.conditions import RECONCILED

_A_WHILE = timedelta(minutes=1)
_A_MOMENT = timedelta(seconds=3)
_REPEATS_TO_TELL = 3
_NEW_SET = "a new set"


class _Write(NamedTuple):
    """A plan's actions on one object, or on its status."""

    actions: tuple[Action, ...]
    is_status: bool

    @property
    def slot(self) -> Hashable:
        """Where it is remembered. A status goes to and fro with the pods, so only the last one counts."""
        first = self.actions[0]
        if isinstance(first, Create) and first.code == "SetCreated":
            return _NEW_SET
        if self.is_status:
            return first.target.key
        return first.target.key, tuple(map(content_of, self.actions))

    @property
    def window(self) -> timedelta:
        if self.slot == _NEW_SET or self.actions[0].code == "CommandRefused":
            return _A_MOMENT
        return _A_WHILE

    def repeats(self, earlier: "_Write") -> bool:
        """Whether it is the same as the earlier one of its slot."""
        match self.actions[0], earlier.actions[0]:
            case SetStatus() as change, SetStatus() as last:
                wanted = _timeless(change.status)
                only_renews_a_clock = change.previous is not None and wanted == _timeless(change.previous)
                return wanted == _timeless(last.status) and not only_renews_a_clock
            case Update() as change, Update() as last if self.is_status:
                return change.reason == last.reason  # A parent's status is raw JSON, and that is its message.
        return True


@attrs.define
class LastWrite:
    write: _Write
    made_at: datetime
    repeats: int = 0
    is_undone: bool = False
    # Who undoes what, once that has been looked up.
    conflict: str | None = None

    @property
    def due_at(self) -> datetime:
        return self.made_at + timedelta(seconds=seconds_after(self.repeats + 1))

    @property
    def forgotten_at(self) -> datetime:
        if self.is_undone:
            return self.due_at + _A_WHILE
        return self.made_at + self.write.window


@attrs.define
class Repeats:
    """One workload's recent writes."""

    # What its owner wanted when they were made.
    _wanted: object = None
    _recent: dict[Hashable, LastWrite] = attrs.Factory(dict)

    def without_early_repeats(self, plan: Plan, wanted: object, now: datetime) -> Plan:
        self.expire(now)
        if wanted != self._wanted or any(each.code == "CommandTaken" for each in plan.actions):
            self._wanted = wanted
            self._recent.clear()
        writes = _writes_of(plan.actions)
        early = [each for each in writes if self._is_early(each, now)]
        if not early:
            return plan
        held = {id(action) for each in _to_hold(plan, writes, early) for action in each.actions}
        actions = tuple(each for each in plan.actions if id(each) not in held)
        return with_only(plan, actions)

    def note(self, written: Iterable[Action], now: datetime) -> None:
        for write in _writes_of(written):
            last = self._recent.get(write.slot)
            if last and last.is_undone and write.repeats(last.write):
                self._recent[write.slot] = LastWrite(write, now, last.repeats + 1, conflict=last.conflict)
            else:
                self._recent[write.slot] = LastWrite(write, now)

    def expire(self, now: datetime) -> None:
        for slot, last in list(self._recent.items()):
            if not last.made_at <= now < last.forgotten_at:
                del self._recent[slot]

    def unexplained(self) -> list[LastWrite]:
        """Those that are undone just now, and have been often enough to say so."""
        undone = [each for each in self._recent.values() if each.is_undone]
        return [each for each in undone if each.repeats >= _REPEATS_TO_TELL and each.conflict is None]

    def conflicts(self) -> list[str]:
        return sorted({each.conflict for each in self._recent.values() if each.conflict})

    def wake_at(self, now: datetime) -> datetime | None:
        """When a write is due, or a conflict has ended."""
        times = [each.due_at for each in self._recent.values() if each.is_undone]
        times += [each.forgotten_at for each in self._recent.values() if each.conflict]
        return min((time for time in times if time > now), default=None)

    def _is_early(self, write: _Write, now: datetime) -> bool:
        last = self._recent.get(write.slot)
        if last is None or not write.repeats(last.write):
            return False
        last.is_undone = True
        return now < last.due_at


def content_of(action: Action) -> Hashable:
    """Two applies of one name are equal, whatever their manifests."""
    return action.manifest if isinstance(action, Apply) else action


def _to_hold(plan: Plan, writes: list[_Write], early: list[_Write]) -> list[_Write]:
    if any(each.slot == _NEW_SET for each in early):  # The whole plan is about that set.
        return writes
    if plan.is_release and any(
        each.actions[0].target == plan.workload and not each.is_status for each in early
    ):
        return writes  # What is done to its children rests on its record, and on its finalizer.
    if all(each.is_status or each in early for each in writes):
        return early
    # A write that is new may rest on the repeat.
    return [each for each in early if each.is_status or is_independent(plan, each.actions[0].target)]


def _writes_of(actions: Iterable[Action]) -> list[_Write]:
    grouped: dict[tuple[Key, bool], list[Action]] = {}
    for action in actions:
        is_status = isinstance(action, SetStatus) or (isinstance(action, Update) and "status" in action.patch)
        grouped.setdefault((action.target.key, is_status), []).append(action)
    return [_Write(tuple(group), is_status) for (_, is_status), group in grouped.items()]


def _timeless(status: AnyStatus) -> object:
    conditions = {each.type: (each.status, each.reason, each.message) for each in status.conditions}
    conditions.pop(RECONCILED, None)  # Telling of the fight must not end it.
    return evolve(status, conditions=()), conditions
