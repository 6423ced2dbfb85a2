"""One leader for each kind. A controller leads while it holds the Lease of every kind that it manages.

It takes them in order of name, and only once it has seen them all free. Say that one controller manages Carts
and Shops, and another Shops and Tills, and they start together. The first takes Carts, the second takes
Shops, and then Tills. The first finds Shops taken, so it lets Carts go, and waits without holding any.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime

from reconcile.controller.calls import NO_ANSWER, Reply, one_line
from reconcile.controller.lease import RETRY_PERIOD, Lease
from reconcile.controller.log import INFO, Log
from reconcile.controller.routines import Clock, Exchange, Routine, Routines, behind_barrier
from reconcile.model.kinds import Kind

_LONGEST_NAME = 253


def lease_names(kinds: Iterable[Kind], namespace: str | None, lease_namespace: str | None) -> list[str]:
    """Copies of different versions find each other by these, so they must never change."""
    suffix = ""
    if namespace and lease_namespace not in (None, namespace):
        suffix = f".{namespace}"
    stems = {f"reconcile.{kind.resource}"[: _LONGEST_NAME - len(suffix)].rstrip(".-") for kind in kinds}
    return sorted(stem + suffix for stem in stems)


class Election:
    """With no Leases, it always leads."""

    def __init__(self, clock: Clock, log: Log, leases: Sequence[Lease]) -> None:
        self._clock = clock
        self._log = log
        self._leases = leases
        self._is_resigning = False
        # How many Leases are still being renewed or given up.
        self._in_hand = 0
        self._awaited: str | None = None
        # Whether its last try failed for another reason than that somebody else leads.
        self.is_failing = False
        self.routines = Routines(clock)
        self.routines.start_in_next_step(self._campaign())

    @property
    def is_leading(self) -> bool:
        return all(lease.held_until for lease in self._leases)

    @property
    def is_urgent(self) -> bool:
        """Whether the answer to a renewal is awaited, and has little time left."""
        return bool(self.routines.waiting) and any(lease.is_running_out for lease in self._leases)

    @property
    def wake_at(self) -> datetime | None:
        times = [self.routines.wake_at, *(lease.held_until for lease in self._leases)]
        return min(filter(None, times), default=None)

    def resign(self) -> None:
        if not self._is_resigning:
            self._is_resigning = True
            self.routines.resume(at_once=True)

    def _campaign(self) -> Routine:
        while not self._is_resigning:
            reply = yield from behind_barrier(self._take_all(), self._log, "the election")
            self.is_failing = reply.is_failure
            if self.is_leading:
                self._awaited = None
                self._in_hand = len(self._leases)
                for lease in self._leases:
                    self.routines.start(self._keep(lease))
                return
            for lease in self._leases:
                yield from lease.give_up()
            yield from self._rest_until(self._clock.after(max(RETRY_PERIOD, reply.retry_after)))

    def _take_all(self) -> Exchange[Reply]:
        for lease in self._leases:
            reply = yield from lease.read()
            if not reply.is_success:
                return self._logged(lease, reply)
        for lease in self._leases:
            if holder := lease.other_holder:
                self._say_once(f"it waits for {lease}, which {one_line(holder)} holds")
                return Reply(200)
        for lease in self._leases:
            reply = yield from lease.claim()
            if not reply.is_success:
                return self._logged(lease, reply)
        if not self.is_leading:
            return self._logged(
                self._leases[0], Reply(NO_ANSWER, b"the server is too slow to take them all in time")
            )
        return Reply(200)

    def _keep(self, lease: Lease) -> Routine:
        """Each Lease has a routine of its own, so that many take no longer to renew than one."""
        yield from self._rest_until(lease.renew_at)
        while self.is_leading and not self._is_resigning:
            reply = yield from behind_barrier(lease.renew(), self._log, lease)
            self._logged(lease, reply)
            if self.is_leading or reply.retry_after:
                yield from self._rest_until(max(lease.renew_at, self._clock.after(reply.retry_after)))
        if lease.has_lapsed:
            self._log.warn(f"{lease} was not renewed in time: the server, or a step, was too slow")
        yield from behind_barrier(lease.give_up(), self._log, lease)
        self._in_hand -= 1
        if not self._in_hand:
            yield from self._campaign()

    def _rest_until(self, time: datetime) -> Routine:
        if not self._is_resigning and self._clock.now < time:
            yield time

    def _logged(self, lease: Lease, reply: Reply) -> Reply:
        if reply.is_failure:
            self._log.warn(f"{lease}: {reply.words}")
        return reply

    def _say_once(self, text: str) -> None:
        if text != self._awaited:
            self._awaited = text
            self._log.announce(INFO, text)
