"""One Lease, with the timings of client-go. No clock is ever compared with another machine's.

Its holder renews it every 2 s, and counts it as held for 10 s from sending the last renewal that succeeded.
Others take it once they have seen it unchanged for 15 s. So if a renewal is sent at 0 and answered at 4,
writing stops at 10. Nobody can have seen that renewal before 0, so nobody takes over before 15.
"""

from datetime import datetime, timedelta

from reconcile.controller.calls import NO_ANSWER, Call, Reply, write
from reconcile.controller.routines import Clock, Exchange
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.wire.duplicates import is_before
from reconcile.wire.requests import path_of

LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
RETRY_PERIOD = 2
_RENEW_DEADLINE = 10
_DURATION = 15
_TIMEOUT = _RENEW_DEADLINE / 2


class Lease:
    def __init__(self, clock: Clock, namespace: str, name: str, identity: str) -> None:
        self._clock = clock
        self._namespace = namespace
        self._name = name
        self._identity = identity
        # As it was last read or written, and when that was first seen.
        self._stored: Json = {}
        self._changed_at = clock.now
        # When the last claim was sent, and the last that succeeded.
        self._tried_at = clock.now
        self._renewed_at: datetime | None = None

    def __str__(self) -> str:
        return f"the Lease {self._namespace}/{self._name}"

    @property
    def held_until(self) -> datetime | None:
        """None unless it is ours now. A clock that was set back proves nothing."""
        if self._renewed_at is None or self._clock.now < self._renewed_at:
            return None
        until = self._renewed_at + timedelta(seconds=_RENEW_DEADLINE)
        return until if self._clock.now < until else None

    @property
    def renew_at(self) -> datetime:
        return self._tried_at + timedelta(seconds=RETRY_PERIOD)

    @property
    def is_running_out(self) -> bool:
        until = self.held_until
        return until is not None and until <= self._clock.after(_TIMEOUT)

    @property
    def has_lapsed(self) -> bool:
        """Whether it was ours, and has been lost to time alone."""
        return self._renewed_at is not None and self.held_until is None

    @property
    def other_holder(self) -> str | None:
        """None if it is free for us to take."""
        duration = timedelta(seconds=_spec(self._stored).get("leaseDurationSeconds") or _DURATION)
        has_expired = self._clock.now >= self._changed_at + duration
        holder = _holder(self._stored)
        return None if has_expired or holder in ("", self._identity) else holder

    def read(self) -> Exchange[Reply]:
        reply = yield Call("GET", path_of(LEASE, self._namespace, self._name), timeout=_TIMEOUT)
        if reply.status == 404:
            self._see({})
            return Reply(200)
        if reply.is_success and not reply.json():
            return Reply(NO_ANSWER, b"the answer is no Lease")
        if reply.is_success:
            self._see(reply.json())
        return reply

    def claim(self) -> Exchange[Reply]:
        sent_at = self._tried_at = self._clock.now
        stamp = f"{sent_at:%Y-%m-%dT%H:%M:%S.%fZ}"
        claim = {"holderIdentity": self._identity, "leaseDurationSeconds": _DURATION, "renewTime": stamp}
        if _holder(self._stored) != self._identity:
            transitions = _spec(self._stored).get("leaseTransitions", -1) + 1
            claim |= {"acquireTime": stamp, "leaseTransitions": transitions}
        reply = yield self._writing(claim)
        if reply.is_success:
            self._stored = reply.json()
            self._renewed_at = sent_at
        return reply

    def renew(self) -> Exchange[Reply]:
        reply = yield from self.claim()
        if not reply.is_stale_view:
            return reply
        # It is another's now, or else a renewal whose answer was lost has been stored.
        reply = yield from self.read()
        if reply.is_success and self.held_until:
            return (yield from self.claim())
        return reply

    def give_up(self) -> Exchange[Reply]:
        """So that the next leader need not wait."""
        is_held = self.held_until is not None
        self._renewed_at = None
        if not is_held:
            return Reply(200)
        return (yield self._writing({"holderIdentity": "", "leaseDurationSeconds": 1}))

    def _see(self, stored: Json) -> None:
        is_restored = is_before(_version(stored), _version(self._stored))
        if is_restored or _holder(stored) != self._identity:
            self._renewed_at = None
        # One that has been deleted is still its holder's, who cannot know that yet.
        if not stored and _holder(self._stored) not in ("", self._identity):
            stored = {"spec": _spec(self._stored)}
        if stored != self._stored or self._clock.now < self._changed_at:
            self._stored = stored
            self._changed_at = self._clock.now

    def _writing(self, changes: Json) -> Call:
        body = {"apiVersion": LEASE.api_version, "kind": LEASE.name, "metadata": {"name": self._name}}
        body |= {**self._stored, "spec": _spec(self._stored) | changes}
        if _version(self._stored):
            return write("PUT", path_of(LEASE, self._namespace, self._name), body, timeout=_TIMEOUT)
        return write("POST", path_of(LEASE, self._namespace), body, timeout=_TIMEOUT)


def _spec(lease: Json) -> Json:
    return lease.get("spec") or {}


def _holder(lease: Json) -> str:
    return str(_spec(lease).get("holderIdentity") or "")


def _version(lease: Json) -> str:
    return str(lease.get("metadata", {}).get("resourceVersion", ""))
