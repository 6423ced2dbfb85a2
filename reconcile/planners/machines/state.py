"""A MachineDeployment's sets as one step sees them."""

from datetime import datetime
from typing import NamedTuple, TypeAlias

from reconcile.model.actions import Action
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import MACHINE, MACHINE_SET
from reconcile.model.machines import REVISION, REVISION_HISTORY, Machine, MachineDeployment, MachineSet
from reconcile.rules.budgets import Budget, budget_for, no_leeway
from reconcile.rules.context import Context
from reconcile.rules.faults import Fault
from reconcile.rules.holding import Hold, hold_for
from reconcile.rules.ownership import adopt, by_age
from reconcile.rules.revisions import Revisions

REVISIONS = Revisions(REVISION, REVISION_HISTORY)

# The sets whose size this step decides, each with the reason.
Targets: TypeAlias = dict[str, tuple[int, str]]


class State(NamedTuple):
    deployment: MachineDeployment
    context: Context
    budget: Budget
    # Both lists are oldest first. `sets` is the old ones and the current one together.
    sets: list[MachineSet]
    old: list[MachineSet]
    current: MachineSet | None

    @property
    def on_delete(self) -> bool:
        return self.deployment.spec.rollout.strategy.type == "OnDelete"

    @property
    def occupied(self) -> int:
        """The surge slots in use. A draining machine keeps its own."""
        return sum([max(each.size, each.machines, self._seen(each)) for each in self.sets])

    def _seen(self, machine_set: MachineSet) -> int:
        # A set's status can be behind the machines that it has just made, and upstream goes by that alone.
        if self.context.reproduces(Fault.UNREPORTED_MACHINE):
            return 0
        return len(self.context.index.controlled_by(Machine, MACHINE, machine_set))

    @property
    def hold(self) -> Hold | None:
        hold = hold_for(self.context.policy, self.budget.replicas, self.old)
        return None if hold and self.current and REVISIONS.is_going_back(self.current, self.old) else hold

    def machines_of(self, machine_set: MachineSet) -> list[Machine]:
        """Its members: what it controls, and the orphans that it is about to adopt."""
        index = self.context.index
        matching = index.selected(Machine, MACHINE, machine_set.metadata.namespace, machine_set.spec.selector)
        orphans = [machine for machine in matching if not machine.metadata.controller]
        controlled = index.controlled_by(Machine, MACHINE, machine_set)
        return [
            *orphans,
            *(each for each in controlled if machine_set.spec.selector.matches(each.metadata.labels)),
        ]

    def with_new(self, created: MachineSet) -> "State":
        return self._replace(sets=[*self.sets, created], current=created)


def survey(deployment: MachineDeployment, context: Context) -> tuple[State, list[Action]]:
    """The claimed sets, and the adoptions that make them so. A set is never released."""
    spec, index = deployment.spec, context.index
    orphans = sorted(
        index.selected(MachineSet, MACHINE_SET, deployment.metadata.namespace, spec.selector), key=by_age
    )
    if not context.reproduces(
        Fault.ADOPTS_WHILE_DELETING
    ):  # Adopting for a deployment that is going would delete the machines.
        going = deployment.metadata.deletion_timestamp
        orphans = [each for each in orphans if not (going or each.metadata.deletion_timestamp)]
    sets = sorted([*index.controlled_by(MachineSet, MACHINE_SET, deployment), *orphans], key=by_age)
    for machine_set in sets:
        if machine_set.kind.api_version != deployment.kind.api_version:
            problem = (
                f"must be that of its deployment, {deployment.kind.api_version}: read both in one version"
            )
            raise InvalidInput("apiVersion", problem, str(machine_set.ref))

    limits = spec.rollout.strategy.rolling
    budget = (
        budget_for(spec.replicas, limits.max_surge, limits.max_unavailable)
        if limits
        else no_leeway(spec.replicas)
    )
    identity, forced = spec.template.spec.identity, forced_at(deployment, context.now)
    up_to_date = [
        each
        for each in sets
        if each.spec.template.spec.identity == identity and not (forced and by_age(each)[0] < forced)
    ]
    current = max(up_to_date, key=lambda each: each.spec.replicas, default=None)
    state = State(deployment, context, budget, sets, [each for each in sets if each is not current], current)
    return state, [adopt(deployment, each, spec.selector) for each in orphans]


def forced_at(deployment: MachineDeployment, now: datetime) -> datetime | None:
    """The time of the forced rollout, once that has come."""
    after = deployment.spec.rollout.after
    # Creation times are whole seconds, and a set made just after `after` must not seem older.
    return after.replace(microsecond=0) if after and after <= now else None
