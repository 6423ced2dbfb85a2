"""Any kind's sets in one shape, for what reports on a rollout without deciding anything."""

from collections.abc import Sequence
from typing import NamedTuple

from reconcile.model.machines import MachineSet
from reconcile.model.sets import PodSet
from reconcile.rules.budgets import Budget


class Overview(NamedTuple):
    sets: Sequence[PodSet | MachineSet]
    # The set that the workload is rolling towards, if it exists.
    current: PodSet | MachineSet | None
    budget: Budget
