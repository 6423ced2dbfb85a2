"""Cluster API objects. Both API versions are held in the shape of v1beta2.

So no planner asks which version it has. `wire/kinds/machinedeployment_versions.py` moves the fields.
"""

from datetime import datetime
from typing import Literal

import attrs

from reconcile.model.frozen import NO_LABELS, Labels
from reconcile.model.objects import Conditions, KeepsUnknownFields, Limit, Member, Object
from reconcile.model.selectors import Selector
from reconcile.model.sets import ReplicaStatus, Set, SetSpec
from reconcile.model.templates import Template

CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
DEPLOYMENT_NAME = "cluster.x-k8s.io/deployment-name"
MACHINE_TEMPLATE_HASH = "machine-template-hash"
FINALIZER = "cluster.x-k8s.io/machinedeployment"
PAUSED = "cluster.x-k8s.io/paused"
DISABLE_CREATE = "cluster.x-k8s.io/disable-machine-create"
DELETE_FIRST = "cluster.x-k8s.io/delete-machine"
# With these, sets hand machines over to each other and then wait for Cluster API's own controller.
IN_PLACE_MOVES = tuple(
    f"in-place-updates.internal.cluster.x-k8s.io/{name}"
    for name in ("move-machines-to-machineset", "receive-machines-from-machinesets", "acknowledged-move")
)
AUTOSCALER_MIN = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
AUTOSCALER_MAX = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
REVISION = "machinedeployment.clusters.x-k8s.io/revision"
REVISION_HISTORY = "machinedeployment.clusters.x-k8s.io/revision-history"
DESIRED_REPLICAS = "machinedeployment.clusters.x-k8s.io/desired-replicas"
MAX_REPLICAS = "machinedeployment.clusters.x-k8s.io/max-replicas"
COPIED_KEYS = "reconcile-rollouts/copied-keys"


@attrs.frozen(kw_only=True)
class TemplateReference(KeepsUnknownFields):
    api_group: str = ""
    api_version: str = ""
    kind: str = ""
    name: str = ""

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.api_group or self.api_version.rpartition("/")[0], self.kind, self.name


@attrs.frozen(kw_only=True)
class Bootstrap(KeepsUnknownFields):
    config_ref: TemplateReference | None = None
    data_secret_name: str | None = None


@attrs.frozen(kw_only=True)
class MachineSpec(KeepsUnknownFields):
    cluster_name: str = ""
    version: str = ""
    failure_domain: str = ""
    infrastructure_ref: TemplateReference = TemplateReference()
    bootstrap: Bootstrap = Bootstrap()
    min_ready_seconds: int | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        """What cannot change without replacing the machine."""
        config = self.bootstrap.config_ref
        secret = self.bootstrap.data_secret_name
        infrastructure = self.infrastructure_ref.identity
        return self.version, self.failure_domain, infrastructure, config and config.identity, secret


@attrs.frozen(kw_only=True)
class MachineTemplate(Template):
    spec: MachineSpec


@attrs.frozen(kw_only=True)
class Deletion(KeepsUnknownFields):
    order: Literal["Random", "Newest", "Oldest"] | None = None


@attrs.frozen(kw_only=True)
class MachineNaming(KeepsUnknownFields):
    template: str = ""


@attrs.frozen(kw_only=True)
class LegacyStatus(KeepsUnknownFields):
    updated_replicas: int | None = None
    fully_labeled_replicas: int | None = None
    ready_replicas: int | None = None
    available_replicas: int | None = None
    unavailable_replicas: int | None = None
    conditions: Conditions = ()


@attrs.frozen(kw_only=True)
class Deprecated(KeepsUnknownFields):
    v1beta1: LegacyStatus = LegacyStatus()


@attrs.frozen(kw_only=True)
class MachineStatus(ReplicaStatus):
    """The status of a MachineDeployment or a MachineSet."""

    replicas: int | None = None
    ready_replicas: int | None = None
    available_replicas: int | None = None
    up_to_date_replicas: int | None = None
    selector: str = ""
    phase: str = ""
    deprecated: Deprecated = Deprecated()

    @property
    def updated_replicas(self) -> int:
        """Old sets go on reporting their machines as up to date until they have heard of a new template."""
        counters = self.up_to_date_replicas, self.deprecated.v1beta1.updated_replicas
        return min((counter for counter in counters if counter is not None), default=0)

    @property
    def available(self) -> int:
        """The available machines, by the legacy counter where there is no other."""
        reported = self.available_replicas
        if reported is not None:
            return reported
        return self.deprecated.v1beta1.available_replicas or 0


@attrs.frozen(kw_only=True)
class MachineSetSpec(SetSpec):
    cluster_name: str = ""
    template: MachineTemplate
    deletion: Deletion = Deletion()
    machine_naming: MachineNaming = MachineNaming()


@attrs.frozen(kw_only=True, repr=False)
class MachineSet(Set):
    """A Cluster API MachineSet."""

    spec: MachineSetSpec
    status: MachineStatus = MachineStatus()

    @property
    def machines(self) -> int:
        """The machines that exist, draining ones included."""
        return self.status.replicas or 0


@attrs.frozen(kw_only=True)
class MachineRollingUpdate(KeepsUnknownFields):
    max_surge: Limit = 1
    max_unavailable: Limit = 0


@attrs.frozen(kw_only=True)
class MachineStrategy(KeepsUnknownFields):
    type: Literal["RollingUpdate", "OnDelete"] = "RollingUpdate"
    rolling_update: MachineRollingUpdate | None = None

    @property
    def rolling(self) -> MachineRollingUpdate | None:
        """The limits in force, or None under OnDelete."""
        if self.type == "OnDelete":
            return None
        return self.rolling_update or MachineRollingUpdate()


@attrs.frozen(kw_only=True)
class MachineRollout(KeepsUnknownFields):
    after: datetime | None = None
    strategy: MachineStrategy = MachineStrategy()


@attrs.frozen(kw_only=True)
class MachineDeploymentSpec(KeepsUnknownFields):
    cluster_name: str
    replicas: int = 1
    selector: Selector = Selector()
    template: MachineTemplate
    rollout: MachineRollout = MachineRollout()
    deletion: Deletion = Deletion()
    machine_naming: MachineNaming = MachineNaming()
    paused: bool = False


@attrs.frozen(kw_only=True, repr=False)
class MachineDeployment(Object):
    """A Cluster API MachineDeployment."""

    spec: MachineDeploymentSpec
    status: MachineStatus = MachineStatus()


@attrs.frozen(kw_only=True, repr=False)
class Machine(Member):
    """A Cluster API Machine, cut down to its metadata and the status of each of its conditions."""

    conditions: Labels = NO_LABELS


@attrs.frozen(kw_only=True)
class ClusterSpec(KeepsUnknownFields):
    paused: bool = False


@attrs.frozen(kw_only=True, repr=False)
class Cluster(Object):
    spec: ClusterSpec = ClusterSpec()
