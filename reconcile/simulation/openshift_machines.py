"""OpenShift's MachineSets and Machines, in the model cluster."""

from collections.abc import Mapping
from datetime import datetime

from attrs import evolve

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.kinds import OPENSHIFT_MACHINE
from reconcile.model.objects import Metadata
from reconcile.model.openshift_machineset import (
    NodeReference,
    OpenShiftMachine,
    OpenShiftMachineSet,
    OpenShiftMachineSetStatus,
)
from reconcile.planners.openshift_machineset.provider_spec import provider_of
from reconcile.simulation.members import ReplicaCounts

LEAVING_COUNTS = False


def members_of(owner: OpenShiftMachineSet, index: Index) -> list[OpenShiftMachine]:
    return index.controlled_by(OpenShiftMachine, OPENSHIFT_MACHINE, owner)


def new_member(owner: OpenShiftMachineSet, metadata: Metadata) -> OpenShiftMachine:
    held = evolve(metadata, finalizers=("machine.machine.openshift.io",))
    return OpenShiftMachine(kind=OPENSHIFT_MACHINE, metadata=held, spec=owner.spec.template.spec)


def ready_since(machine: OpenShiftMachine, long_ago: datetime) -> datetime | None:
    return long_ago if machine.status.phase == "Running" else None


def is_stuck(machine: OpenShiftMachine) -> bool:
    return machine.status.phase == "Failed"


def running(
    machine: OpenShiftMachine, ready_at: datetime | None, *, ready: bool, is_current: bool
) -> OpenShiftMachine:
    status = machine.status
    if status.phase in ("Running", "Failed") or machine.metadata.deletion_timestamp:
        return machine
    if ready:
        status = evolve(status, phase="Running", node_ref=NodeReference(name=machine.name))
    elif ready_at is None:
        status = evolve(status, phase="Failed", error_message="the simulation was told that it is broken")
    return machine if status is machine.status else evolve(machine, status=status)


def status_of(
    owner: OpenShiftMachineSet, counts: ReplicaCounts, labelled: int, refusal: str | None, *, is_current: bool
) -> OpenShiftMachineSetStatus:
    generation = owner.metadata.generation
    return evolve(
        owner.status,
        observed_generation=generation,
        replicas=counts.live,
        available_replicas=counts.available,
    )


def min_ready(owner: OpenShiftMachineSet) -> int:
    return owner.spec.min_ready_seconds


def images(owner: OpenShiftMachineSet) -> list[str]:
    value = owner.spec.template.spec.provider_spec.value.thaw()
    return [each for each in value.values() if isinstance(each, str)]


def demand_of(owner: OpenShiftMachineSet) -> tuple[int, int]:
    return 0, 0


def container_names(workload: OpenShiftMachineSet) -> list[str]:
    return ["machine"]


def image_patch(workload: OpenShiftMachineSet, images: Mapping[str, str]) -> Json:
    if not (field := provider_of(workload.spec.template.spec.provider_spec.value.thaw()).instance):
        problem = "this provider has no one field for the instance type: change the manifest instead"
        raise InvalidInput("images", problem, str(workload.ref))
    return {"spec": {"template": {"spec": {"providerSpec": {"value": {field: images["machine"]}}}}}}
