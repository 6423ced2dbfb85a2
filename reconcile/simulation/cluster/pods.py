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
from reconcile.planners.deploymentconfig.operations import push_images
from reconcile.simulation.admission.resources import requests_of
from reconcile.simulation.cluster.members import Members, ReplicaCounts
from reconcile.simulation.environment import TOLD_BROKEN
from reconcile.wire.templates.stored import stored_template

_BROKEN = BlockedContainer("app", "ImagePullBackOff", TOLD_BROKEN)
_CRASHED = BlockedContainer("app", "CrashLoopBackOff", TOLD_BROKEN)


class Pods(Members):
    def of(self, pod_set: PodSet, index: Index) -> list[Pod]:
        return [pod for pod in index.controlled_by(Pod, POD, pod_set) if not pod.status.ended]

    def new(self, pod_set: PodSet, metadata: Metadata) -> Pod:
        return Pod(kind=POD, metadata=metadata)

    def ready_since(self, pod: Pod, long_ago: datetime) -> datetime | None:
        return (pod.status.ready_since or long_ago) if pod.status.ready else None

    def is_stuck(self, pod: Pod) -> bool:
        return bool(pod.status.blocked) or pod.status.unschedulable is not None

    def running(self, pod: Pod, ready_at: datetime | None, *, ready: bool, is_current: bool) -> Pod:
        if ready == pod.status.ready and pod.status.phase:
            return pod
        if ready:
            return evolve(pod, status=PodStatus(phase="Running", ready=True, ready_since=ready_at))
        if pod.metadata.deletion_timestamp:
            return evolve(pod, status=PodStatus(phase="Running"))
        if pod.status.ready and ready_at is None:
            return evolve(pod, status=PodStatus(phase="Running", blocked=(_CRASHED,)))
        return evolve(pod, status=PodStatus(phase="Pending", blocked=() if ready_at else (_BROKEN,)))

    def status_of(
        self, pod_set: PodSet, counts: ReplicaCounts, labelled: int, refusal: str | None, *, is_current: bool
    ) -> PodSetStatus:
        failure = Condition(type="ReplicaFailure", status="True", reason="FailedCreate", message=refusal)
        return PodSetStatus(
            observed_generation=pod_set.metadata.generation,
            replicas=counts.live,
            fully_labeled_replicas=labelled,
            ready_replicas=counts.ready,
            available_replicas=counts.available,
            conditions=(failure,) if refusal else (),
        )

    def min_ready_seconds(self, pod_set: PodSet) -> int:
        return pod_set.spec.min_ready_seconds

    def images(self, pod_set: PodSet) -> list[object]:
        return [container.get("image") for container in all_containers(stored_template(pod_set)["spec"])]

    def requests_of(self, pod_set: PodSet) -> tuple[int, int]:
        return requests_of(stored_template(pod_set)["spec"])

    def container_names(self, workload: Deployment | DeploymentConfig) -> list[str]:
        return [container.get("name", "") for container in all_containers(stored_template(workload)["spec"])]

    def image_patch(self, workload: Deployment | DeploymentConfig, images: Mapping[str, str]) -> Json:
        if isinstance(workload, DeploymentConfig):
            return push_images(workload, images)
        return {"spec": {"template": {"spec": workload.spec.template.with_images(images).spec.thaw()}}}
