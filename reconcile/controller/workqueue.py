"""Whose turn it is. Workloads are served first come, first served, several at once, and none twice at once.

Events come in bursts, and one plan can answer a whole burst. So those that are due join the line in rounds,
and the more a round has, the later the next one comes. That saves writes just when the server is busiest.
"""

from collections import OrderedDict
from collections.abc import Iterator
from datetime import datetime, timedelta

from reconcile.controller.cache import Cache
from reconcile.controller.calls import Desk
from reconcile.model.objects import Key, Ref

MOST_IN_FLIGHT = 32
_GATHERING_FOR_EACH, _LONGEST_GATHERING = timedelta(milliseconds=20), timedelta(seconds=1)
# So that the lease is renewed in time while a whole fleet is due.
_MOST_PLANS_IN_A_STEP = 200


class Turns:
    def __init__(self, desk: Desk, cache: Cache) -> None:
        self._desk, self._cache = desk, cache
        self._line: OrderedDict[Key, Ref] = OrderedDict()
        self._next_round = desk.now
        self._has_backlog = False
        self.in_flight: set[Key] = set()

    @property
    def wake_at(self) -> datetime | None:
        if self._has_backlog:
            return self._desk.now
        due_at = self._desk.now if self._cache.has_changes else self._cache.next_due
        return due_at and max(due_at, self._next_round)

    def begin_round(self) -> bool:
        """Line up those that are due, if it is time for that and there are any."""
        now = self._desk.now
        if now < self._next_round <= now + _LONGEST_GATHERING or not (due := self._cache.take_due(now)):
            return False
        self._next_round = now + min(len(due) * _GATHERING_FOR_EACH, _LONGEST_GATHERING)
        self._line.update((each.key, each) for each in due)
        return True

    def again(self, workload: Ref) -> None:
        """Send it to the end of the line, without waiting for the next round."""
        self._line[workload.key] = workload

    def take(self) -> Iterator[Ref]:
        """Those to serve now. Each must be in flight, or done, before the next is asked for."""
        self._has_backlog = False
        for _ in range(_MOST_PLANS_IN_A_STEP):
            if len(self.in_flight) >= MOST_IN_FLIGHT or (key := self._next_in_line()) is None:
                return
            yield self._line.pop(key)
        self._has_backlog = True

    def _next_in_line(self) -> Key | None:
        if not (self._line and (ready := self._cache.ready_kinds())):
            return None
        waiting = (key for key, each in self._line.items() if each.kind in ready)
        return next((key for key in waiting if key not in self.in_flight), None)
