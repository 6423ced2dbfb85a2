"""Writes that somebody undoes. Nothing fails in such a fight, so no other back-off would slow it down.

A write is *undone* if a plan wants the very same one again within a minute, although the spec is the same. It
then waits 1 s from when it was last made, and 2 s the next time, up to 128 s. Others may have come between,
as when a set that somebody keeps scaling to 5 is taken to 4 and then to 3.
"""

from collections.abc import Hashable, Iterable
from datetime import datetime, timedelta
from typing import TypeAlias

import attrs

from reconcile.controller.backoff import seconds_after
from reconcile.model.actions import Action, SetStatus, Update
from reconcile.model.objects import Key
from reconcile.model.plan import Plan

_A_WHILE = timedelta(minutes=1)
_REPEATS_TO_TELL = 3
# An object, and whether it is the status that is written.
_Part: TypeAlias = tuple[Key, bool]


@attrs.define
class LastWrite:
    actions: tuple[Action, ...]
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
        return (self.due_at if self.is_undone else self.made_at) + _A_WHILE


@attrs.define
class Repeats:
    """One workload's recent writes."""

    generation: int = 0
    _writes: dict[Hashable, LastWrite] = attrs.Factory(dict)

    def without_early_repeats(self, plan: Plan, generation: int, now: datetime) -> Plan:
        self.expire(now)
        if generation != self.generation:
            self.generation = generation
            self._writes.clear()
        if not self._writes:
            return plan
        parts = _by_part(plan.actions)
        early = set()
        for part, actions in parts.items():
            last = self._writes.get(_identity(part, actions))
            if last and last.actions == actions:
                last.is_undone = True
                if now < last.due_at:
                    early.add(part)
        # Only a release's children are independent. Elsewhere, a write that is new may rest on the repeat.
        if not plan.is_release and any(not is_status for _, is_status in parts.keys() - early):
            early = {(key, is_status) for key, is_status in early if is_status}
        if not early:
            return plan
        actions = tuple(each for each in plan.actions if _part_of(each) not in early)
        return attrs.evolve(plan, actions=actions, guards=plan.guards if actions or plan.gates else ())

    def note(self, written: Iterable[Action], now: datetime) -> None:
        for part, actions in _by_part(written).items():
            identity = _identity(part, actions)
            last = self._writes.get(identity)
            if last and last.is_undone and last.actions == actions:
                self._writes[identity] = LastWrite(actions, now, last.repeats + 1, conflict=last.conflict)
            else:
                self._writes[identity] = LastWrite(actions, now)

    def expire(self, now: datetime) -> None:
        for identity, last in list(self._writes.items()):
            if not last.made_at <= now < last.forgotten_at:
                del self._writes[identity]

    def unexplained(self) -> list[LastWrite]:
        """Those that are undone just now, and have been often enough to say so."""
        undone = [each for each in self._writes.values() if each.is_undone]
        return [each for each in undone if each.repeats >= _REPEATS_TO_TELL and each.conflict is None]

    def conflicts(self) -> list[str]:
        return sorted({each.conflict for each in self._writes.values() if each.conflict})

    def wake_at(self, now: datetime) -> datetime | None:
        """When a write is due, or a conflict has ended."""
        times = [each.due_at for each in self._writes.values() if each.is_undone]
        times += [each.forgotten_at for each in self._writes.values() if each.conflict]
        return min((time for time in times if time > now), default=None)


def _identity(part: _Part, actions: tuple[Action, ...]) -> Hashable:
    """A status goes to and fro with the pods, so only the last one counts."""
    _, is_status = part
    return part if is_status else (part, actions)


def _by_part(actions: Iterable[Action]) -> dict[_Part, tuple[Action, ...]]:
    parts: dict[_Part, tuple[Action, ...]] = {}
    for action in actions:
        part = _part_of(action)
        parts[part] = (*parts.get(part, ()), action)
    return parts


def _part_of(action: Action) -> _Part:
    is_status = isinstance(action, SetStatus) or (isinstance(action, Update) and "status" in action.patch)
    return action.target.key, is_status
