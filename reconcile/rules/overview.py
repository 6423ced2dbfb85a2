"""Any kind's sets in one shape, for what reports on a rollout without deciding anything."""

from collections.abc import Sequence
from typing import NamedTuple

from reconcile.model.snapshot import AnySet
from reconcile.rules.budgets import Budget


class Overview(NamedTuple):
    sets: Sequence[AnySet]
    # The set that the workload is rolling towards, if it exists.
    current: AnySet | None
    budget: Budget
