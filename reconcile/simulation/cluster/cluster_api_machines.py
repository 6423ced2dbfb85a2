"""Cluster API's MachineSets and Machines, in the model cluster. An "image" is an infrastructure template."""

from collections.abc import Mapping
from datetime import datetime

from attrs import evolve

from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.kinds import MACHINE, in_version
from reconcile.model.machinedeployment import (
    Deprecated,
    LegacyStatus,
    Machine,
    MachineDeployment,
    MachineSet,
    MachineStatus,
)
from reconcile.model.objects import Metadata
from reconcile.simulation.cluster.members import Members, ReplicaCounts


class ClusterApiMachines(Members):
    counts_terminating = True

    def of(self, machine_set: MachineSet, index: Index) -> list[Machine]:
        return index.controlled_by(Machine, MACHINE, machine_set)

    def new(self, machine_set: MachineSet, metadata: Metadata) -> Machine:
        return Machine(kind=in_version(MACHINE, machine_set.kind.api_version), metadata=metadata)

    def ready_since(self, machine: Machine, long_ago: datetime) -> datetime | None:
        return long_ago if machine.conditions.get("Ready") == "True" else None

    def running(
        self, machine: Machine, ready_at: datetime | None, *, ready: bool, is_current: bool
    ) -> Machine:
        conditions = machine.conditions.updated({"Ready": str(ready), "UpToDate": str(is_current)})
        if conditions == machine.conditions:
            return machine
        return evolve(machine, conditions=conditions)

    def status_of(
        self,
        machine_set: MachineSet,
        counts: ReplicaCounts,
        labelled: int,
        _: str | None,
        *,
        is_current: bool,
    ) -> MachineStatus:
        machines = counts.live + counts.terminating
        ready = counts.ready
        available = counts.available
        legacy = LegacyStatus(
            fully_labeled_replicas=labelled, ready_replicas=ready, available_replicas=available
        )
        return MachineStatus(
            observed_generation=machine_set.metadata.generation,
            replicas=machines,
            ready_replicas=ready,
            available_replicas=available,
            up_to_date_replicas=machines if is_current else 0,
            deprecated=Deprecated(v1beta1=legacy),
        )

    def min_ready_seconds(self, machine_set: MachineSet) -> int:
        return machine_set.spec.template.spec.min_ready_seconds or 0

    def images(self, machine_set: MachineSet) -> tuple[str, str]:
        return machine_set.spec.template.spec.infrastructure_ref.name, machine_set.spec.template.spec.version

    def image_patch(self, workload: MachineDeployment, images: Mapping[str, str]) -> Json:
        return {"spec": {"template": {"spec": {"infrastructureRef": {"name": images["machine"]}}}}}
