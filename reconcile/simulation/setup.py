"""`simulate`: from a caller's objects to a model cluster that is ready to run.

Stored objects are taken as they are, and manifests are stored first, as a server would.
"""

from collections.abc import Hashable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from typing_extensions import override

from reconcile.applying import as_stored
from reconcile.model.deployment import Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput, expected
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.machinedeployment import MachineDeployment
from reconcile.model.objects import Object
from reconcile.model.openshift_machineset import Node, OptedInMachineSet
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.model.selectors import Selector
from reconcile.model.services import Service
from reconcile.model.snapshot import Snapshot, Workload, index_of, snapshot_of
from reconcile.planners.policies import checked_choice
from reconcile.simulation.argo import is_manifest, is_rollout, read_rollout
from reconcile.simulation.cluster import SimulatedCluster
from reconcile.simulation.cluster_api_machines import ClusterApiMachines
from reconcile.simulation.environment import Change, Environment
from reconcile.simulation.loop import Run
from reconcile.simulation.members import Members
from reconcile.simulation.openshift_machines import OpenShiftMachines
from reconcile.simulation.pods import Pods
from reconcile.simulation.timeline import Timeline
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.loading import Loader
from reconcile.wire.sources.clients import fields_of
from reconcile.wire.times import read_now

MEMBERS: dict[type, Members] = {
    Deployment: Pods(),
    DeploymentConfig: Pods(),
    MachineDeployment: ClusterApiMachines(),
    OptedInMachineSet: OpenShiftMachines(),
}
_T = TypeVar("_T", bound=Object)
_EPOCH = datetime(2026, 1, 1, tzinfo=UTC)


def simulate(
    source: object,
    changes: Iterable[Change] = (),
    *,
    environment: Environment = Environment(),
    policy: PolicyChoice = DEFAULT,
    now: datetime | None = None,
    kinds: Iterable[Kind] = (),
) -> Timeline:
    """Run the one workload in `source`, with whatever was observed of it, until nothing more happens.

    A bare manifest is first brought up, off the timeline, if there are changes to make to it. The clock
    starts at `now`, or else just after the latest time in the objects.
    """
    catalogue = Catalogue(kinds)
    snapshot = _load(source, catalogue)
    script = list(changes)
    for value, wanted in ((environment, Environment), *((change, Change) for change in script)):
        if not isinstance(value, wanted):
            raise expected(f"a reconcile.simulation.{wanted.__name__}", value)
    if len(snapshot.workloads) != 1:
        names = ", ".join(str(each.ref) for each in snapshot.workloads) or "none"
        raise InvalidInput("", f"expected one workload to simulate, got {names}")
    simulator = Simulator(snapshot, environment, checked_choice(policy), now, catalogue)
    timeline = simulator.run(snapshot.workloads[0], script, keeps_all=True)
    simulator.require_failing_gates()
    return timeline


class Simulator:
    """Simulates any of a snapshot's workloads, each as if the others stood still."""

    def __init__(
        self,
        snapshot: Snapshot,
        environment: Environment,
        policy: PolicyChoice,
        now: datetime | None,
        catalogue: Catalogue,
    ) -> None:
        self._snapshot, self._environment = snapshot, environment
        self._policy, self._catalogue = policy, catalogue
        self._failable_steps: list[set[int]] = []
        self._start = (_latest_time(snapshot) if now is None else read_now(now)).replace(microsecond=0)

    def run(self, workload: Workload, script: Sequence[Change] = (), *, keeps_all: bool = False) -> Timeline:
        """Unless it `keeps_all`, the final snapshot has only what the workload's plans looked at."""
        start = self._start
        if keeps_all:
            index = Index(each if each.metadata.uid else as_stored(each, start) for each in self._snapshot)
        else:
            index = LazyIndex(index_of(self._snapshot), workload, start)
        cluster = SimulatedCluster(index, MEMBERS[type(workload)], self._environment, start)
        run = Run(cluster, workload.key, self._policy, self._catalogue)
        if script and not workload.metadata.uid:
            run.until_quiet([])
            cluster.now += timedelta(seconds=1)
        timeline = run.until_quiet(sorted(script, key=lambda change: change.at))
        self._failable_steps.append(run.failable_steps)
        return timeline

    def require_failing_gates(self) -> None:
        """After the runs: one that was meant to show a failure must not pass for want of the gate."""
        failable = sorted(set().union(*self._failable_steps))
        if self._failable_steps and (unknown := self._environment.failing_gates.difference(failable)):
            known = ", ".join(map(str, failable)) or "none"
            problem = f"step {min(unknown)} has no gate that can fail (counting from 0, these have: {known})"
            raise InvalidInput("failing_gates", problem)


def _load(source: object, catalogue: Catalogue) -> Snapshot:
    loader = Loader(catalogue)
    loader.add(source)
    snapshot, rollouts = loader.snapshot(), list(filter(is_rollout, loader.skipped))
    # Beside a workload, an Argo Rollout is just another object, unless it stands for that very workload.
    if snapshot.workloads:
        manifests = filter(is_manifest, rollouts)
        rollouts = [each for each in manifests if (fields_of(each.get("spec")) or {}).get("workloadRef")]
    return snapshot_of([*snapshot, *map(read_rollout, rollouts)]) if rollouts else snapshot


def _latest_time(snapshot: Snapshot) -> datetime:
    times = [each.metadata.creation_timestamp for each in snapshot]
    times += [each.since for each in snapshot.related if isinstance(each, Node)]
    for workload in snapshot.workloads:
        for condition in workload.status.conditions:
            times += [condition.last_update_time, condition.last_transition_time]
    return max(filter(None, times), default=_EPOCH) + timedelta(seconds=1)


class LazyIndex(Index):
    """An index for one workload, which copies from a large snapshot only what is asked for.

    Other workloads are left out, since nothing would move them on.
    """

    __slots__ = ("_asked", "_now", "_whole")

    def __init__(self, whole: Index, workload: Workload, now: datetime) -> None:
        super().__init__([workload if workload.metadata.uid else as_stored(workload, now)])
        self._whole, self._now = whole, now
        # Questions that were put to the whole, and the keys of what it answered. Neither is taken twice.
        self._asked: set[Hashable] = set()

    @override
    def get(self, cls: type[_T], kind: Kind, namespace: str, name: str) -> _T | None:
        self._take(filter(None, [self._whole.get(cls, kind, namespace, name)]))
        return super().get(cls, kind, namespace, name)

    @override
    def controlled_by(self, cls: type[_T], kind: Kind, owner: Object) -> list[_T]:
        if self._is_new((kind.resource, owner.metadata.uid)):
            self._take(self._whole.controlled_by(Object, kind, owner))
        return super().controlled_by(cls, kind, owner)

    @override
    def services_of(self, workload: Object) -> list[Service]:
        self._take(self._whole.services_of(workload))
        return super().services_of(workload)

    @override
    def selected(self, cls: type[_T], kind: Kind, namespace: str, selector: Selector) -> list[_T]:
        if self._is_new((kind.resource, namespace, selector)):
            self._take(self._whole.selected(Object, kind, namespace, selector))
        return super().selected(cls, kind, namespace, selector)

    def _is_new(self, question: Hashable) -> bool:
        is_new = question not in self._asked
        self._asked.add(question)
        return is_new

    def _take(self, objects: Iterable[Object]) -> None:
        for each in objects:
            if self._is_new(each.key) and each.key not in self.objects and not isinstance(each, Workload):
                self.put(each if each.metadata.uid else as_stored(each, self._now))
