"""One leader at a time, by a Lease, with the timings of client-go.

The leader renews every 2 s, and stops writing 10 s after it sent the last renewal that succeeded. Others take
the lease once they have seen it unchanged for 15 s. No clock is ever compared with another machine's.
"""

from datetime import datetime, timedelta

from reconcile.controller.calls import Call, Desk, Reply, Routine, Steps, write
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.wire.duplicates import is_before
from reconcile.wire.requests import path_of

LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
_DURATION, _RENEW_DEADLINE, _RETRY_PERIOD = 15, 10, 2


class Lease:
    def __init__(self, desk: Desk, namespace: str, name: str, identity: str) -> None:
        self._desk, self._namespace, self._name, self._identity = desk, namespace, name, identity
        # As it was last read or written, and when that was first seen.
        self._stored: Json = {}
        self._changed_at = desk.now
        self._renewed_at: datetime | None = None
        # It rises whenever another may have led, or the store has been restored.
        self.term = 0
        self.is_giving_up = False

    @property
    def held_until(self) -> datetime | None:
        """None unless it leads now. A clock that was set back proves nothing."""
        if self._renewed_at is None or self._desk.now < self._renewed_at:
            return None
        until = self._renewed_at + timedelta(seconds=_RENEW_DEADLINE)
        return until if self._desk.now < until else None

    def keep(self) -> Routine:
        while not self.is_giving_up:
            reply = yield from self._try()
            if not (reply.is_success or reply.status == 409):
                self._desk.warn(f"the Lease {self._namespace}/{self._name}: {reply.words}")
            if not self.is_giving_up:
                yield self._desk.after(max(_RETRY_PERIOD, reply.retry_after))
        if self.held_until:  # So that the next leader need not wait.
            self._renewed_at = None
            yield self._writing({"holderIdentity": "", "leaseDurationSeconds": 1})

    def _try(self) -> Steps[Reply]:
        if self.held_until and (reply := (yield from self._claim())).status not in (404, 409):
            return reply
        reply = yield Call("GET", path_of(LEASE, self._namespace, self._name), timeout=_RENEW_DEADLINE / 2)
        if not (reply.status == 404 or (reply.is_success and reply.json())):
            return reply
        self._see(reply.json() if reply.is_success else {})
        return (yield from self._claim()) if self._is_free() else reply

    def _see(self, stored: Json) -> None:
        is_restored = is_before(_version(stored), _version(self._stored))
        if is_restored or _spec(stored).get("holderIdentity") != self._identity:
            self._renewed_at = None
        # One that has been deleted is still its holder's, who cannot know that yet.
        if not stored and _spec(self._stored).get("holderIdentity") not in (None, "", self._identity):
            stored = {"spec": _spec(self._stored)}
        if stored != self._stored or self._desk.now < self._changed_at:
            self._stored, self._changed_at = stored, self._desk.now

    def _is_free(self) -> bool:
        spec = _spec(self._stored)
        duration = timedelta(seconds=spec.get("leaseDurationSeconds") or _DURATION)
        return (
            spec.get("holderIdentity") in (None, "", self._identity)
            or self._desk.now >= self._changed_at + duration
        )

    def _claim(self) -> Steps[Reply]:
        spec, sent_at = _spec(self._stored), self._desk.now
        stamp = f"{sent_at:%Y-%m-%dT%H:%M:%S.%fZ}"
        claim: Json = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": _DURATION,
            "renewTime": stamp,
        }
        if spec.get("holderIdentity") != self._identity:
            claim |= {"acquireTime": stamp, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        reply = yield self._writing(claim)
        if reply.is_success:
            self.term += self.held_until is None
            self._stored, self._renewed_at = reply.json(), sent_at
        return reply

    def _writing(self, changes: Json) -> Call:
        body = {"apiVersion": LEASE.api_version, "kind": LEASE.name, "metadata": {"name": self._name}}
        body |= {**self._stored, "spec": _spec(self._stored) | changes}
        method, name = ("PUT", [self._name]) if _version(self._stored) else ("POST", [])
        return write(method, path_of(LEASE, self._namespace, *name), body, timeout=_RENEW_DEADLINE / 2)


def _spec(lease: Json) -> Json:
    return lease.get("spec") or {}


def _version(lease: Json) -> str:
    return str(lease.get("metadata", {}).get("resourceVersion", ""))
