"""When each object is next due. Each has one alarm at most, and they stay in order under change."""

from datetime import datetime

from sortedcontainers import SortedList

from reconcile.model.objects import Key


class Alarms:
    def __init__(self) -> None:
        self._in_order: SortedList[tuple[datetime, Key]] = SortedList()
        self._time_of: dict[Key, datetime] = {}

    @property
    def earliest(self) -> datetime | None:
        return self._in_order[0][0] if self._in_order else None

    def first_due(self, now: datetime) -> Key | None:
        """It stays due until its alarm is set anew."""
        if self._in_order and self._in_order[0][0] <= now:
            return self._in_order[0][1]
        return None

    def set(self, key: Key, at: datetime | None) -> None:
        """In place of the one that it has. None only clears that."""
        if former := self._time_of.pop(key, None):
            self._in_order.remove((former, key))
        if at:
            self._time_of[key] = at
            self._in_order.add((at, key))

    def set_unless_earlier(self, key: Key, at: datetime) -> None:
        self.set(key, min(at, self._time_of.get(key, at)))
