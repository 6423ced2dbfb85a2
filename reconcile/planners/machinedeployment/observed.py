"""A MachineDeployment's sets as one step sees them."""

from datetime import datetime
from typing import NamedTuple

from reconcile.model.actions import Action
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import MACHINE, MACHINE_SET
from reconcile.model.machinedeployment import (
    DEPLOYMENT_NAME,
    DESIRED_REPLICAS,
    MACHINE_TEMPLATE_HASH,
    REVISION,
    REVISION_HISTORY,
    Machine,
    MachineDeployment,
    MachineSet,
)
from reconcile.rules.context import Context, Fault
from reconcile.rules.hold import NO_HOLD, CanarySplit, HoldState, hold_state, may_have_hold
from reconcile.rules.limits import RolloutLimits, no_leeway, rollout_limits
from reconcile.rules.metadata import recorded_count
from reconcile.rules.ownership import adopt, by_age
from reconcile.rules.revisions import Revisions
from reconcile.rules.stable import newest
from reconcile.wire.templates.digest import digest

REVISIONS = Revisions(REVISION, REVISION_HISTORY)


class ObservedMachineDeployment(NamedTuple):
    deployment: MachineDeployment
    context: Context
    budget: RolloutLimits
    # Both lists are oldest first. `sets` is the old ones and the current one together.
    sets: list[MachineSet]
    old: list[MachineSet]
    current: MachineSet | None
    holding: HoldState = NO_HOLD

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
    def hold(self) -> CanarySplit | None:
        return self.holding.hold

    @property
    def current_or_newest(self) -> MachineSet | None:
        """The current set. While a pause keeps that from being made, the newest stands in."""
        return self.current or (newest(self.sets, REVISIONS) if self.deployment.spec.paused else None)

    @property
    def room(self) -> int:
        return max(0, self.budget.cap - self.occupied)

    def reports_lost_machines(self, machine_set: MachineSet) -> bool:
        """Grown before it has reported a scale-down, a set would seem to have its lost machines back."""
        if machine_set.available <= machine_set.size or self.context.reproduces(Fault.REVIVED_STATUS):
            return False
        return any(each.size for each in self.sets if each is not machine_set)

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

    def with_new(self, created: MachineSet) -> "ObservedMachineDeployment":
        return self._replace(sets=[*self.sets, created], current=created)


def observe(
    deployment: MachineDeployment, context: Context
) -> tuple[ObservedMachineDeployment, list[Action]]:
    """The claimed sets, and the adoptions that make them so. A set is never released."""
    spec, index = deployment.spec, context.index
    orphans = sorted(
        index.selected(MachineSet, MACHINE_SET, deployment.metadata.namespace, spec.selector), key=by_age
    )
    if orphans and not context.reproduces(Fault.ADOPTS_FROM_SIBLING):
        orphans = [
            each
            for each in orphans
            if each.metadata.labels.get(DEPLOYMENT_NAME, deployment.name) == deployment.name
        ]
    # Adopting for a deployment that is going would delete the machines.
    if orphans and not context.reproduces(Fault.ADOPTS_WHILE_DELETING):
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
        rollout_limits(spec.replicas, limits.max_surge, limits.max_unavailable)
        if limits
        else no_leeway(spec.replicas)
    )
    identity, forced = spec.template.spec.identity, forced_at(deployment, context.now)
    up_to_date = [
        each
        for each in sets
        if each.spec.template.spec.identity == identity and not (forced and _predates(each, forced))
    ]
    current = max(up_to_date, key=lambda each: each.spec.replicas, default=None)
    observed = ObservedMachineDeployment(
        deployment, context, budget, sets, [each for each in sets if each is not current], current
    )
    if limits and may_have_hold(context.policy, current):
        observed = observed._replace(holding=_holding(observed))
    return observed, [adopt(deployment, each, spec.selector) for each in orphans]


def _holding(observed: ObservedMachineDeployment) -> HoldState:
    current_or_newest = observed.current_or_newest
    old = [each for each in observed.sets if each is not current_or_newest]
    sized_for = (
        recorded_count(current_or_newest, DESIRED_REPLICAS)
        if current_or_newest and current_or_newest.size
        else None
    )
    return hold_state(
        observed.context.policy,
        observed.budget.replicas,
        current_or_newest,
        old,
        REVISIONS,
        sized_for=sized_for,
    )


def _predates(machine_set: MachineSet, forced: datetime) -> bool:
    """The server's clock may be behind ours, so a set that was made for this rollout is known by its hash."""
    if by_age(machine_set)[0] >= forced:
        return False
    number, _ = hash_parts(machine_set.spec.template.spec.identity, forced, 0)
    return not machine_set.metadata.labels.get(MACHINE_TEMPLATE_HASH, "").startswith(f"{number}-")


def hash_parts(identity: object, forced: datetime | None, attempt: int) -> tuple[int, str]:
    """The two halves of a hash label in Cluster API's format. Only the second changes with the attempt."""
    seed = identity, forced and forced.isoformat()
    number = sum(ord(letter) * 31**place for place, letter in enumerate(digest(seed))) % 2**32
    return number, digest(seed, attempt, length=5)


def forced_at(deployment: MachineDeployment, now: datetime) -> datetime | None:
    """The time of the forced rollout, once that has come."""
    after = deployment.spec.rollout.after
    # Creation times are whole seconds, and a set made just after `after` must not seem older.
    return after.replace(microsecond=0) if after and after <= now else None
