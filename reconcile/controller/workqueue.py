"""The work queue. Workloads are served first come, first served, several at once, and none twice at once.

Events come in bursts, and one plan can answer a whole burst. So those that are due join the queue in rounds,
and the more a round has, the later the next one comes. That saves writes just when the server is busiest.
"""

from collections import Counter, OrderedDict
from collections.abc import Iterator
from datetime import datetime, timedelta

from reconcile.controller.cache import Cache
from reconcile.controller.routines import Clock
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Ref

MOST_IN_FLIGHT = 32
_GATHERING_FOR_EACH = timedelta(milliseconds=20)
_LONGEST_GATHERING = timedelta(seconds=1)


class WorkQueue:
    def __init__(self, clock: Clock, cache: Cache) -> None:
        self._clock = clock
        self._cache = cache
        self._queue: OrderedDict[Key, Ref] = OrderedDict()
        self._next_round = clock.now
        self._has_backlog = False
        self.in_flight: set[Key] = set()

    @property
    def wake_at(self) -> datetime | None:
        if self._has_backlog:
            return self._clock.now
        if self._cache.fleet.has_changes:
            return max(self._clock.now, self._next_round)
        due_at = self._cache.fleet.next_due
        return due_at and max(due_at, self._next_round)

    def depths(self) -> Counter[Kind]:
        return Counter(each.kind for each in self._queue.values())

    def add(self, workload: Ref) -> None:
        """Queue it without waiting for the next round."""
        self._queue[workload.key] = workload

    def take(self) -> Iterator[Ref]:
        """Those to serve now. Each must be in flight, or done, before the next is asked for."""
        self._begin_round()
        self._has_backlog = False
        ready = self._cache.ready_kinds() if self._queue else []
        while ready and len(self.in_flight) < MOST_IN_FLIGHT:
            key = self._next_of(ready)
            if key is None:
                return
            if not self._cache.budget.may_plan(self._queue[key].kind):
                self._has_backlog = True
                return
            yield self._queue.pop(key)

    def _begin_round(self) -> None:
        now = self._clock.now
        is_gathering = now < self._next_round <= now + _LONGEST_GATHERING
        if not is_gathering and (due := self._cache.take_due(now)):
            self._next_round = now + min(len(due) * _GATHERING_FOR_EACH, _LONGEST_GATHERING)
            self._queue.update((each.key, each) for each in due)

    def _next_of(self, kinds: list[Kind]) -> Key | None:
        waiting = (key for key, each in self._queue.items() if each.kind in kinds)
        return next((key for key in waiting if key not in self.in_flight), None)
