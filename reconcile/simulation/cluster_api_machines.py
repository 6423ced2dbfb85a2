"""Cluster API's MachineSets and Machines, in the model cluster."""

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
from reconcile.simulation.members import ReplicaCounts

LEAVING_COUNTS = True


def members_of(owner: MachineSet, index: Index) -> list[Machine]:
    return index.controlled_by(Machine, MACHINE, owner)


def new_member(owner: MachineSet, metadata: Metadata) -> Machine:
    return Machine(kind=in_version(MACHINE, owner.kind.api_version), metadata=metadata)


def ready_since(machine: Machine, long_ago: datetime) -> datetime | None:
    return long_ago if machine.conditions.get("Ready") == "True" else None


def is_stuck(machine: Machine) -> bool:
    return False


def running(machine: Machine, ready_at: datetime | None, *, ready: bool, is_current: bool) -> Machine:
    conditions = machine.conditions.updated({"Ready": str(ready), "UpToDate": str(is_current)})
    return machine if conditions == machine.conditions else evolve(machine, conditions=conditions)


def status_of(
    owner: MachineSet, counts: ReplicaCounts, labelled: int, refusal: str | None, *, is_current: bool
) -> MachineStatus:
    machines = counts.live + counts.terminating
    legacy = LegacyStatus(
        fully_labeled_replicas=labelled, ready_replicas=counts.ready, available_replicas=counts.available
    )
    return MachineStatus(
        observed_generation=owner.metadata.generation,
        replicas=machines,
        ready_replicas=counts.ready,
        available_replicas=counts.available,
        up_to_date_replicas=machines if is_current else 0,
        deprecated=Deprecated(v1beta1=legacy),
    )


def min_ready(owner: MachineSet) -> int:
    return owner.spec.template.spec.min_ready_seconds or 0


def images(owner: MachineSet) -> tuple[str, str]:
    return owner.spec.template.spec.infrastructure_ref.name, owner.spec.template.spec.version


def demand_of(owner: MachineSet) -> tuple[int, int]:
    return 0, 0


def container_names(workload: MachineDeployment) -> list[str]:
    return ["machine"]


def image_patch(workload: MachineDeployment, images: Mapping[str, str]) -> Json:
    return {"spec": {"template": {"spec": {"infrastructureRef": {"name": images["machine"]}}}}}
