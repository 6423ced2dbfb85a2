"""Running routines. Each goes on only within a step, so it always has the time of that step."""

from datetime import datetime

from reconcile.controller.calls import Call, Desk, Reply, Routine


class Routines:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.waiting: dict[Call, Routine] = {}
        # Each with the time at which it fell asleep, and that at which it is to go on.
        self._asleep: dict[Routine, tuple[datetime, datetime]] = {}
        self._replied: list[tuple[Routine, Reply | None]] = []
        self._calls: list[Call] = []

    @property
    def wake_at(self) -> datetime | None:
        return min((until for _, until in self._asleep.values()), default=None)

    def start(self, routine: Routine) -> None:
        self._advance(routine, None)

    def start_later(self, routine: Routine) -> None:
        self._replied.append((routine, None))

    def reply(self, call: Call, reply: Reply) -> None:
        if routine := self.waiting.pop(call, None):
            self._replied.append((routine, reply))

    def resume(self, *, at_once: bool = False) -> None:
        """Go on with those that have a reply, or whose time has come or whose clock was set back."""
        now, ready, self._replied = self._desk.now, self._replied, []
        for routine, (since, until) in list(self._asleep.items()):
            if at_once or not since <= now < until:
                del self._asleep[routine]
                ready.append((routine, Reply(0)))
        for routine, reply in ready:
            self._advance(routine, reply)

    def take_calls(self) -> list[Call]:
        calls, self._calls = self._calls, []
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
            self._asleep[routine] = self._desk.now, wanted
