"""Whether a controller can work. One that cannot is best restarted, or at least seen."""

from datetime import datetime, timedelta

from reconcile.controller.calls import NO_ANSWER, Call, Reply
from reconcile.controller.routines import Clock

_GRACE = timedelta(minutes=1)
_PROBE_PERIOD = timedelta(seconds=10)


class _Outage:
    def __init__(self) -> None:
        self.since: datetime | None = None

    def note(self, is_failing: bool, now: datetime) -> None:
        self.since = min(self.since or now, now) if is_failing else None

    def has_lasted(self, now: datetime) -> bool:
        return self.since is not None and now >= self.since + _GRACE


class Health:
    def __init__(self, clock: Clock, probe_path: str | None) -> None:
        """A watch can be silent for minutes. So with no Lease to renew, it tries `probe_path`."""
        self._clock = clock
        self._probe_path = probe_path
        self._is_unanswered = False
        self._server = _Outage()
        self._election = _Outage()
        self._probe_at: datetime | None = None

    @property
    def is_healthy(self) -> bool:
        return not any(each.has_lasted(self._clock.now) for each in (self._server, self._election))

    @property
    def wake_at(self) -> datetime | None:
        ends = [each.since + _GRACE for each in (self._server, self._election) if each.since]
        return min(
            (time for time in (*ends, self._probe_at) if time and time > self._clock.now), default=None
        )

    def note_answer(self) -> None:
        self._is_unanswered = False
        self._server.since = None

    def note_reply(self, call: Call, reply: Reply) -> None:
        """A write's 5xx says nothing either way: it can come from a webhook that one workload needs."""
        if reply.status in (NO_ANSWER, 401) or (reply.status >= 500 and call.method == "GET"):
            self._is_unanswered = True
        elif reply.status < 500:
            self.note_answer()

    def step(self, *, is_election_failing: bool) -> list[Call]:
        now = self._clock.now
        self._server.note(self._is_unanswered, now)
        self._election.note(is_election_failing, now)
        if not (self._is_unanswered and self._probe_path):
            self._probe_at = None
            return []
        is_due = self._probe_at is not None and self._probe_at <= now
        if is_due or self._probe_at is None:
            self._probe_at = now + _PROBE_PERIOD
        if not is_due:
            return []
        return [Call("GET", self._probe_path, timeout=_PROBE_PERIOD.seconds)]
