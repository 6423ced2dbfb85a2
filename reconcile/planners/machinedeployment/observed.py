"""A MachineDeployment as one plan sees it: its MachineSets by role, its limits and its hold.

The current set is the largest that is up to date. A forced rollout (`rollout.after`) outdates every set that
was made before its time, whatever its template.
"""

from datetime import datetime
from typing import NamedTuple, Self

from reconcile.model import machinedeployment as keys
from reconcile.model.actions import Action
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import MACHINE, MACHINE_SET
from reconcile.model.machinedeployment import MACHINE_TEMPLATE_HASH, Machine, MachineDeployment, MachineSet
from reconcile.rules.context import Context, Fault
from reconcile.rules.hold import HoldState, hold_state, may_have_hold
from reconcile.rules.limits import RolloutLimits, no_leeway, rollout_limits
from reconcile.rules.ownership import adopt, by_age, created_at
from reconcile.rules.revisions import Revisions
from reconcile.rules.stable import newest
from reconcile.wire.annotations import recorded_count
from reconcile.wire.templates.digest import digest

REVISIONS = Revisions(keys.REVISION, keys.REVISION_HISTORY)


class ObservedMachineDeployment(NamedTuple):
    deployment: MachineDeployment
    context: Context
    limits: RolloutLimits
    # Both lists are oldest first. `sets` is the old ones and the current one together.
    sets: list[MachineSet]
    old: list[MachineSet]
    current: MachineSet | None
    hold: HoldState = HoldState()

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
    def surge_room(self) -> int:
        return max(0, self.limits.cap - self.occupied)

    @property
    def current_or_newest(self) -> MachineSet | None:
        """The current set. While a pause keeps that from being made, the newest takes its place."""
        return self.current or (newest(self.sets, REVISIONS) if self.deployment.spec.paused else None)

    def members_of(self, machine_set: MachineSet) -> list[Machine]:
        """The machines that it controls and selects, and the orphans that it is about to adopt."""
        index = self.context.index
        selector = machine_set.spec.selector
        matching = index.selected(Machine, MACHINE, machine_set.metadata.namespace, selector)
        orphans = [each for each in matching if not each.metadata.controller]
        controlled = index.controlled_by(Machine, MACHINE, machine_set)
        return orphans + [each for each in controlled if selector.matches(each.metadata.labels)]

    def with_new(self, created: MachineSet | None) -> Self:
        if not created:
            return self
        return self._replace(sets=[*self.sets, created], current=created)


def observe(
    deployment: MachineDeployment, context: Context
) -> tuple[ObservedMachineDeployment, list[Action]]:
    """The deployment with its sets, and the adoptions that make them its own. A set is never disowned."""
    spec = deployment.spec
    version = deployment.kind.api_version
    orphans = _adoptable(deployment, context)
    sets = sorted([*context.index.controlled_by(MachineSet, MACHINE_SET, deployment), *orphans], key=by_age)
    for machine_set in sets:
        if machine_set.kind.api_version != version:
            problem = f"must be that of its deployment, {version}: read both in one version"
            raise InvalidInput("apiVersion", problem, str(machine_set.ref))
    if rolling := spec.rollout.strategy.rolling:
        limits = rollout_limits(spec.replicas, rolling.max_surge, rolling.max_unavailable)
    else:
        limits = no_leeway(spec.replicas)
    current = _current_of(deployment, sets, context.now)
    old = [each for each in sets if each is not current]
    observed = ObservedMachineDeployment(deployment, context, limits, sets, old, current)
    if rolling and may_have_hold(context.policy, current):
        observed = observed._replace(hold=_hold_state(observed))
    return observed, [adopt(deployment, each, spec.selector) for each in orphans]


def _adoptable(deployment: MachineDeployment, context: Context) -> list[MachineSet]:
    name = deployment.name
    meta = deployment.metadata
    orphans = context.index.selected(MachineSet, MACHINE_SET, meta.namespace, deployment.spec.selector)
    if not orphans:
        return []
    if not context.reproduces(Fault.ADOPTS_FROM_SIBLING):
        orphans = [each for each in orphans if each.metadata.labels.get(keys.DEPLOYMENT_NAME, name) == name]
    # Adopting for a deployment that is being deleted would delete the machines.
    if not context.reproduces(Fault.ADOPTS_WHILE_DELETING):
        orphans = [
            each for each in orphans if not (meta.deletion_timestamp or each.metadata.deletion_timestamp)
        ]
    return sorted(orphans, key=by_age)


def _current_of(deployment: MachineDeployment, sets: list[MachineSet], now: datetime) -> MachineSet | None:
    identity = deployment.spec.template.spec.identity
    up_to_date = [each for each in sets if each.spec.template.spec.identity == identity]
    if forced := forced_at(deployment, now):
        up_to_date = [each for each in up_to_date if not _predates(each, forced)]
    return max(up_to_date, key=lambda each: each.size, default=None)


def _hold_state(observed: ObservedMachineDeployment) -> HoldState:
    canary = observed.current_or_newest
    policy = observed.context.policy
    old = [each for each in observed.sets if each is not canary]
    sized_for = None
    if canary and canary.size:
        sized_for = recorded_count(canary, keys.DESIRED_REPLICAS)
    return hold_state(policy, observed.limits.replicas, canary, old, REVISIONS, sized_for=sized_for)


def _predates(machine_set: MachineSet, forced: datetime) -> bool:
    """The server's clock may be behind ours, so a set that was made for this rollout is known by its hash."""
    if created_at(machine_set) >= forced:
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
