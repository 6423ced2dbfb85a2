"""What was observed at one moment.

It is indexed once, when it is made, so planning each of its workloads scans nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeAlias

import attrs

from reconcile.model.deployment import Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.machinedeployment import Machine, MachineDeployment, MachineSet
from reconcile.model.objects import Member, Object
from reconcile.model.openshift_machineset import OpenShiftMachine, OpenShiftMachineSet, OptedInMachineSet
from reconcile.model.pods import Pod
from reconcile.model.sets import PodSet
from reconcile.model.unreadable import Unreadable

AnySet: TypeAlias = PodSet | MachineSet | OpenShiftMachineSet
# Plans write the status of these. An OpenShift MachineSet's is its own controller's.
WorkloadWithStatus: TypeAlias = Deployment | DeploymentConfig | MachineDeployment
Workload: TypeAlias = WorkloadWithStatus | OptedInMachineSet


@attrs.frozen(repr=False)
class Snapshot:
    """Observed objects by role, each in order of namespace and name. `load` makes one."""

    workloads: tuple[Workload, ...] = ()
    sets: tuple[PodSet | MachineSet, ...] = ()
    pods: tuple[Pod | Machine | OpenShiftMachine, ...] = ()
    related: tuple[Object, ...] = ()
    # In place of what `load` passed to its `on_error`.
    _unreadable: tuple[Unreadable, ...] = ()
    # The caller's own kinds, with their functions, which an object's kind does not have.
    _declared: tuple[Kind, ...] = attrs.field(default=(), eq=False)
    _index: Index = attrs.field(init=False, eq=False)

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "_index", Index(self))

    def __iter__(self) -> Iterator[Object]:
        for role in (self.workloads, self.sets, self.pods, self.related, self._unreadable):
            yield from role

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, (self.workloads, self.sets, self.pods, self.related, self._unreadable)

    def __repr__(self) -> str:
        return (
            f"<Snapshot of {len(self.workloads)} workloads, {len(self.sets)} sets, "
            f"{len(self.pods)} pods, {len(self.related)} related>"
        )


def snapshot_of(objects: Iterable[Object], declared: tuple[Kind, ...] = ()) -> Snapshot:
    members: list[Any] = []
    sets: list[Any] = []
    workloads = []
    related = []
    unreadable = []
    for observed in sorted(objects, key=attrgetter("key")):
        if isinstance(observed, Member):
            members.append(observed)
        elif isinstance(observed, Workload):
            workloads.append(observed)
        elif isinstance(observed, (PodSet, MachineSet)):
            sets.append(observed)
        elif isinstance(observed, Unreadable):
            unreadable.append(observed)
        else:
            related.append(observed)
    return Snapshot(
        tuple(workloads), tuple(sets), tuple(members), tuple(related), tuple(unreadable), declared
    )


def index_of(snapshot: Snapshot) -> Index:
    """The snapshot's own index, which must only be read."""
    return snapshot._index  # noqa: SLF001


def declared_in(snapshot: Snapshot) -> tuple[Kind, ...]:
    return snapshot._declared  # noqa: SLF001


def planned_in(snapshot: Snapshot) -> Sequence[Object]:
    """Its workloads and its releases' parents, in order of namespace and name."""
    parent_kinds = [kind for kind in declared_in(snapshot) if kind.stages]
    if not parent_kinds:
        return snapshot.workloads
    parents = [each for each in snapshot.related if each.kind in parent_kinds]
    return sorted([*snapshot.workloads, *parents], key=attrgetter("key"))
