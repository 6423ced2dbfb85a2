"""OpenShift's MachineSets and Machines, in the model cluster."""

from collections.abc import Mapping
from datetime import datetime

from attrs import evolve

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.kinds import WORKER
from reconcile.model.objects import Metadata
from reconcile.model.openshift_machineset import NodeReference, Worker, WorkerSet, WorkerSetStatus
from reconcile.planners.openshift_machineset.provider_spec import provider_of
from reconcile.simulation.members import Census

LEAVING_COUNTS = False


def members_of(owner: WorkerSet, index: Index) -> list[Worker]:
    return index.controlled_by(Worker, WORKER, owner)


def new_member(owner: WorkerSet, metadata: Metadata) -> Worker:
    held = evolve(metadata, finalizers=("machine.machine.openshift.io",))
    return Worker(kind=WORKER, metadata=held, spec=owner.spec.template.spec)


def ready_since(machine: Worker, long_ago: datetime) -> datetime | None:
    return long_ago if machine.status.phase == "Running" else None


def is_stuck(machine: Worker) -> bool:
    return machine.status.phase == "Failed"


def running(machine: Worker, ready_at: datetime | None, *, ready: bool, is_current: bool) -> Worker:
    status = machine.status
    if status.phase in ("Running", "Failed") or machine.metadata.deletion_timestamp:
        return machine
    if ready:
        status = evolve(status, phase="Running", node_ref=NodeReference(name=machine.name))
    elif ready_at is None:
        status = evolve(status, phase="Failed", error_message="the simulation was told that it is broken")
    return machine if status is machine.status else evolve(machine, status=status)


def status_of(
    owner: WorkerSet, census: Census, labelled: int, refusal: str | None, *, is_current: bool
) -> WorkerSetStatus:
    generation = owner.metadata.generation
    return evolve(
        owner.status,
        observed_generation=generation,
        replicas=census.live,
        available_replicas=census.available,
    )


def min_ready(owner: WorkerSet) -> int:
    return owner.spec.min_ready_seconds


def images(owner: WorkerSet) -> list[str]:
    value = owner.spec.template.spec.provider_spec.value.thaw()
    return [each for each in value.values() if isinstance(each, str)]


def demand_of(owner: WorkerSet) -> tuple[int, int]:
    return 0, 0


def container_names(workload: WorkerSet) -> list[str]:
    return ["machine"]


def image_patch(workload: WorkerSet, images: Mapping[str, str]) -> Json:
    if not (field := provider_of(workload.spec.template.spec.provider_spec.value.thaw()).instance):
        problem = "this provider has no one field for the instance type: change the manifest instead"
        raise InvalidInput("images", problem, str(workload.ref))
    return {"spec": {"template": {"spec": {"providerSpec": {"value": {field: images["machine"]}}}}}}
