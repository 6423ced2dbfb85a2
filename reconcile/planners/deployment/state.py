"""A Deployment's sets as one pass sees them."""

from collections.abc import Sequence
from typing import NamedTuple

from reconcile.model.actions import Scale
from reconcile.model.deployments import (
    COMPLETED_REVISION,
    DESIRED_REPLICAS,
    MAX_REPLICAS,
    REVISION,
    REVISION_HISTORY,
    Deployment,
)
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Labels
from reconcile.model.sets import PodSet
from reconcile.rules.budgets import Budget, budget_for, leaving, no_leeway
from reconcile.rules.context import Context
from reconcile.rules.holding import Hold, cannot_hold, hold_for
from reconcile.rules.revisions import Revisions, whole_number
from reconcile.wire.templates.equality import same_template
from reconcile.wire.templates.stored import stored_template

REVISIONS = Revisions(REVISION, REVISION_HISTORY, history_length=2000)


class State(NamedTuple):
    deployment: Deployment
    context: Context
    budget: Budget
    # Both lists are oldest first. `sets` is the old ones and the current one together.
    sets: list[PodSet]
    old: list[PodSet]
    current: PodSet | None

    @property
    def recreates(self) -> bool:
        return self.deployment.spec.strategy.rolling_update is None

    @property
    def room(self) -> int:
        """How many more pods may be asked for."""
        # Pods asked for, not pods running: those of the last plan may not exist yet.
        asked = sum([each.spec.replicas for each in self.sets])
        return max(0, self.budget.cap - asked - leaving(self.sets, self.context))

    @property
    def hold(self) -> Hold | None:
        hold = hold_for(self.context.policy, self.budget.replicas, self.old)
        if hold and self.recreates:
            raise cannot_hold(self.deployment, "Recreate")
        # Holding a return to an earlier set would keep an abandoned canary running.
        if hold and (current := self.current):
            returning = REVISIONS.is_going_back(current, self.old) or current is self.last_completed
            return None if returning else hold
        return hold

    @property
    def last_completed(self) -> PodSet | None:
        def completed_as(found: PodSet) -> int:
            return whole_number(found.metadata.annotations.get(COMPLETED_REVISION)) or 0

        return max(filter(completed_as, self.sets), key=completed_as, default=None)

    @property
    def size_annotations(self) -> Labels:
        return Labels({DESIRED_REPLICAS: str(self.budget.replicas), MAX_REPLICAS: str(self.budget.cap)})

    def available(self, found: PodSet) -> int:
        # Upstream trusts a lagging status, and so spends pods that are already on their way out.
        return found.status.available_replicas if self.context.policy.upstream_faults else found.available

    def reports_lost_pods(self, found: PodSet) -> bool:
        """Whether a set that has just shrunk must report again before it may grow.

        Its status still has the pods that it lost. Grown, it would seem to have them back, and other sets
        would give up real pods for them.
        """
        if found.status.available_replicas <= found.size or self.context.policy.upstream_faults:
            return False
        return any(each.size for each in self.sets if each is not found)

    def scale(self, found: PodSet, size: int, reason: str) -> Scale:
        return Scale(found.name, size, annotations=self.size_annotations, reason=reason, target=found.ref)

    def with_new(self, created: PodSet) -> "State":
        return self._replace(sets=[*self.sets, created], current=created)


def survey(deployment: Deployment, sets: list[PodSet], context: Context) -> State:
    spec = deployment.spec
    limits = spec.strategy.rolling_update
    budget = (
        budget_for(spec.replicas, limits.max_surge, limits.max_unavailable)
        if limits
        else no_leeway(spec.replicas)
    )
    current = _current_of(deployment, sets)
    return State(deployment, context, budget, sets, [each for each in sets if each is not current], current)


def _current_of(deployment: Deployment, sets: Sequence[PodSet]) -> PodSet | None:
    template = deployment.spec.template
    for each in sets:
        try:
            if same_template(each.spec.template, template):
                return each
        except InvalidInput:
            stored_template(each)  # Raises with the set's name, if the fault is the set's.
            raise
    return None
