"""Running routines. Each goes on only within a step, so it always has the time of that step."""

from collections.abc import Generator
from datetime import UTC, datetime, timedelta
from typing import TypeAlias, TypeVar

import attrs

from reconcile.controller.calls import NO_ANSWER, Call, Reply
from reconcile.controller.log import Log, in_words

_T = TypeVar("_T")
# It yields a call and is sent the reply, or yields a time and is sent an empty reply then.
Exchange: TypeAlias = Generator[Call | datetime, Reply, _T]
Routine: TypeAlias = Exchange[None]


@attrs.define
class Clock:
    """The time of the present step."""

    now: datetime = datetime.min.replace(tzinfo=UTC)

    def after(self, seconds: float) -> datetime:
        return self.now + timedelta(seconds=seconds)


def behind_barrier(steps: Exchange[Reply], log: Log, subject: object) -> Exchange[Reply]:
    """An exception becomes a line in the log, and a failure like any other."""
    try:
        return (yield from steps)
    except Exception as error:
        log.exception(subject, error)
        return Reply(NO_ANSWER, in_words(error).encode())


class Routines:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.waiting: dict[Call, Routine] = {}
        # Each with the time at which it fell asleep, and that at which it is to go on.
        self._asleep: dict[Routine, tuple[datetime, datetime]] = {}
        self._ready: list[tuple[Routine, Reply | None]] = []
        self._calls: list[Call] = []

    @property
    def wake_at(self) -> datetime | None:
        return min((until for _, until in self._asleep.values()), default=None)

    def start(self, routine: Routine) -> None:
        self._advance(routine, None)

    def start_in_next_step(self, routine: Routine) -> None:
        self._ready.append((routine, None))

    def reply(self, call: Call, reply: Reply) -> None:
        if routine := self.waiting.pop(call, None):
            self._ready.append((routine, reply))

    def resume(self, *, at_once: bool = False) -> None:
        """Go on with those that have a reply, or whose time has come or whose clock was set back."""
        ready = self._ready
        self._ready = []
        for routine, (since, until) in list(self._asleep.items()):
            if at_once or not since <= self._clock.now < until:
                del self._asleep[routine]
                ready.append((routine, Reply(NO_ANSWER)))
        for routine, reply in ready:
            self._advance(routine, reply)

    def take_calls(self) -> list[Call]:
        calls = self._calls
        self._calls = []
        return calls

    def _advance(self, routine: Routine, reply: Reply | None) -> None:
        try:
            wanted = next(routine) if reply is None else routine.send(reply)
        except StopIteration:
            return
        if isinstance(wanted, Call):
            self.waiting[wanted] = routine
            self._calls.append(wanted)
        else:
            self._asleep[routine] = self._clock.now, wanted
