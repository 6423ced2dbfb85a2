"""Holding a rollout at a canary size."""

from collections.abc import Sequence
from typing import NamedTuple

from reconcile.model.policy import Policy
from reconcile.model.sets import Set
from reconcile.rules.budgets import rounded_up


class Hold(NamedTuple):
    limit: int
    replicas: int

    def ceiling(self, size: int) -> int:
        """The most that a new set of this size may have. One that is past the hold stays as it is."""
        return max(size, self.limit)

    def rest(self, size: int) -> int:
        """How many must stay on old sets beside a new set of this size."""
        return max(0, self.replicas - self.ceiling(size))

    def rescaled(self, size: int, previous_replicas: int | None) -> int:
        """A new set's size once the workload has shrunk. Left as it was, it could end up as all there is."""
        if previous_replicas is None or previous_replicas <= self.replicas:
            return size
        return min(size, max(self.limit, size * self.replicas // previous_replicas), self.replicas - 1)


def hold_for(policy: Policy, replicas: int, old: Sequence[Set]) -> Hold | None:
    if policy.hold_at is None or not any(each.size for each in old):
        return None
    limit = rounded_up(policy.hold_at, replicas)
    if isinstance(policy.hold_at, str) and policy.hold_at != "100%" and replicas:
        limit = min(limit, replicas - 1)  # Rounding alone never promotes a canary.
    return Hold(limit, replicas) if limit < replicas else None
