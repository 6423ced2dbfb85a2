"""ReplicaSets, ReplicationControllers and their pods, in the model cluster."""

from collections.abc import Mapping
from datetime import datetime

from attrs import evolve

from reconcile.model.deployment import Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.kinds import POD
from reconcile.model.objects import Condition, Metadata
from reconcile.model.pods import BlockedContainer, Pod, PodStatus
from reconcile.model.sets import PodSet, PodSetStatus
from reconcile.model.templates import all_containers
from reconcile.planners.deploymentconfig.triggers import with_triggered
from reconcile.simulation.members import ReplicaCounts
from reconcile.simulation.quotas import demand_for
from reconcile.wire.objects import patch_for
from reconcile.wire.templates.quantities import MILLI, ONE
from reconcile.wire.templates.stored import stored_template

LEAVING_COUNTS = False


def members_of(owner: PodSet, index: Index) -> list[Pod]:
    return [pod for pod in index.controlled_by(Pod, POD, owner) if not pod.status.ended]


def new_member(owner: PodSet, metadata: Metadata) -> Pod:
    return Pod(kind=POD, metadata=metadata)


def ready_since(pod: Pod, long_ago: datetime) -> datetime | None:
    return (pod.status.ready_since or long_ago) if pod.status.ready else None


def is_stuck(pod: Pod) -> bool:
    return bool(pod.status.blocked) or pod.status.unschedulable is not None


def running(pod: Pod, ready_at: datetime | None, *, ready: bool, is_current: bool) -> Pod:
    if ready == pod.status.ready and pod.status.phase:
        return pod
    leaving = pod.metadata.deletion_timestamp
    failure = BlockedContainer("app", "ImagePullBackOff", "the simulation was told that it is broken")
    status = PodStatus(
        phase="Running" if ready or leaving else "Pending",
        ready=ready,
        ready_since=ready_at if ready else None,
        blocked=(failure,) if ready_at is None and not leaving else (),
    )
    return evolve(pod, status=status)


def status_of(
    owner: PodSet, counts: ReplicaCounts, labelled: int, refusal: str | None, *, is_current: bool
) -> PodSetStatus:
    failure = Condition(type="ReplicaFailure", status="True", reason="FailedCreate", message=refusal)
    return PodSetStatus(
        observed_generation=owner.metadata.generation,
        replicas=counts.live,
        fully_labeled_replicas=labelled,
        ready_replicas=counts.ready,
        available_replicas=counts.available,
        conditions=(failure,) if refusal else (),
    )


def min_ready(owner: PodSet) -> int:
    return owner.spec.min_ready_seconds


def images(owner: PodSet) -> list[object]:
    return [container.get("image") for container in all_containers(stored_template(owner)["spec"])]


def demand_of(owner: PodSet) -> tuple[int, int]:
    pod = stored_template(owner)["spec"]
    return demand_for(pod, "cpu") // MILLI, demand_for(pod, "memory") // ONE


def container_names(workload: Deployment | DeploymentConfig) -> list[str]:
    return [container.get("name", "") for container in all_containers(stored_template(workload)["spec"])]


def image_patch(workload: Deployment | DeploymentConfig, images: Mapping[str, str]) -> Json:
    if isinstance(workload, Deployment):
        return {"spec": {"template": {"spec": workload.spec.template.with_images(images).spec.thaw()}}}
    # As if the image had been pushed to the tag that a trigger follows.
    pushed = {
        each: images[name]
        for each in workload.spec.image_triggers
        for name in each.container_names
        if name in images
    }
    changed = evolve(
        workload, spec=evolve(workload.spec, template=workload.spec.template.with_images(images))
    )
    return patch_for(workload, with_triggered(changed, pushed))
