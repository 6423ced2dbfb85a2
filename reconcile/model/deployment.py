"""Kubernetes Deployments, and the custom kinds that roll out as they do.

A custom resource is held as a `Deployment` too, with the spec that was derived from its own.
"""

from typing import Literal

import attrs

from reconcile.model.annotations import OWN_ANNOTATIONS
from reconcile.model.frozen import Document
from reconcile.model.objects import KeepsUnknownFields, Limit, Object, ObjectStatus
from reconcile.model.selectors import Selector
from reconcile.model.templates import PodTemplate

REVISION = "deployment.kubernetes.io/revision"
REVISION_HISTORY = "deployment.kubernetes.io/revision-history"
DESIRED_REPLICAS = "deployment.kubernetes.io/desired-replicas"
MAX_REPLICAS = "deployment.kubernetes.io/max-replicas"
ROLLED_BACK = "reconcile-rollouts/rolled-back"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

# Annotations that describe one object, and so pass neither from a Deployment to its set nor back.
NOT_COPIED = OWN_ANNOTATIONS | {REVISION, REVISION_HISTORY, DESIRED_REPLICAS, MAX_REPLICAS, ROLLED_BACK}
NOT_COPIED |= {LAST_APPLIED, "deprecated.deployment.rollback.to"}


@attrs.frozen(kw_only=True)
class RollingUpdate(KeepsUnknownFields):
    max_surge: Limit = "25%"
    max_unavailable: Limit = "25%"


@attrs.frozen(kw_only=True)
class DeploymentStrategy(KeepsUnknownFields):
    type: Literal["RollingUpdate", "Recreate"] = "RollingUpdate"
    # None under Recreate, and only then.
    rolling_update: RollingUpdate | None = None


@attrs.frozen(kw_only=True)
class DeploymentSpec(KeepsUnknownFields):
    replicas: int = 1
    selector: Selector = Selector()
    template: PodTemplate
    strategy: DeploymentStrategy = DeploymentStrategy()
    min_ready_seconds: int = 0
    revision_history_limit: int = 10
    progress_deadline_seconds: int = 600
    paused: bool = False


@attrs.frozen(kw_only=True)
class DeploymentStatus(ObjectStatus):
    replicas: int = 0
    updated_replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    unavailable_replicas: int = 0
    terminating_replicas: int | None = None
    collision_count: int | None = None
    # A custom kind's, for its scale subresource. One that is no string is the caller's own.
    selector: str | Document | None = None


@attrs.frozen(kw_only=True, repr=False)
class Deployment(Object):
    """A Deployment, or a custom resource that is planned as one."""

    spec: DeploymentSpec
    status: DeploymentStatus = DeploymentStatus()
    # A custom resource's own spec, where `spec` was derived from it.
    own_spec: Document | None = None
    # The kind and the name of an object that deriving needs and does not have. `spec` then means nothing.
    awaits: tuple[str, ...] = ()
    # Where other objects go into the template. It can then change while the generation stays.
    template_digest: str = ""
