"""How long a workload waits after a failure."""

from datetime import datetime, timedelta

import attrs

from reconcile.model.objects import Ref

# A request that has met a 404 or a 409 for this long is no matter of a lagging view.
PATIENCE = timedelta(minutes=1)


def seconds_after(failures: int, longest: int = 128) -> int:
    """The wait after this many failures in a row: 1, 2, 4 and so on."""
    return min(1 << min(failures - 1, 16), longest)


@attrs.define
class BackOff:
    """A workload's failures since its last success."""

    failures: int = 0
    # It is not planned before this time, unless what its owner wants has changed from `wanted`.
    until: datetime | None = None
    wanted: object = None
    # The server's own wish, which nothing cuts short.
    not_before: datetime | None = None
    # A write that may have been stored. No plan is safe until the cache knows.
    in_doubt: Ref | None = None
    # The version of an object for which requests have met a 404 or a 409, and since when.
    stale: tuple[Ref, datetime] | None = None

    def ends_at(self, wanted: object, now: datetime) -> datetime | None:
        """None if it is over."""
        until = self.until if wanted == self.wanted else None
        return max((time for time in (until, self.not_before) if time and time > now), default=None)

    def fail(self, wanted: object, retry_after: int, now: datetime) -> datetime:
        """It returns when to try again."""
        self.failures = self.failures + 1 if wanted == self.wanted else 1
        self.wanted = wanted
        self.not_before = now + timedelta(seconds=retry_after)
        self.until = max(self.not_before, now + timedelta(seconds=seconds_after(self.failures)))
        return self.until

    def wait_for_view(self, target: Ref, now: datetime) -> datetime | None:
        """When to try again, unless the event that mends the view comes sooner. None if that is no use."""
        if self.stale is None or self.stale[0] != target:
            self.stale = target, now
        waited = now - self.stale[1]
        return now + max(waited, timedelta(seconds=1)) if waited < PATIENCE else None
