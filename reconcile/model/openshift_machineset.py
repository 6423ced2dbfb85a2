"""OpenShift's own MachineSets and Machines, which are unrelated to Cluster API's, and their Nodes."""

from datetime import datetime

import attrs

from reconcile.model.frozen import NOTHING, Document
from reconcile.model.objects import Conditions, KeepsUnknownFields, Member, Object
from reconcile.model.sets import ReplicaStatus, Set, SetSpec
from reconcile.model.templates import Template

SET_LABEL = "machine.openshift.io/cluster-api-machineset"
CONTROL_PLANE_NODE_LABELS = ("node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane")
_HIVE_POOL = "hive.openshift.io/machine-pool"

AUTOSCALER_MIN_SIZE = "machine.openshift.io/cluster-api-autoscaler-node-group-min-size"
AUTOSCALER_MAX_SIZE = "machine.openshift.io/cluster-api-autoscaler-node-group-max-size"
AUTOSCALER_TAINT = "ToBeDeletedByClusterAutoscaler"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

STRATEGY = "reconcile-rollouts/strategy"
MAX_SURGE = "reconcile-rollouts/max-surge"
MAX_UNAVAILABLE = "reconcile-rollouts/max-unavailable"
POOL_NAME = "reconcile-rollouts/pool"
REPLACE_BEFORE = "reconcile-rollouts/replace-before"
IGNORE = "reconcile-rollouts/ignore"
DEADLINE = "reconcile-rollouts/progress-deadline-seconds"
RECORD = "reconcile-rollouts/record"
SET_ASIDE = "reconcile-rollouts/set-aside"
SCALE_DOWN_DISABLED_BEFORE = "reconcile-rollouts/scale-down-disabled-before"


@attrs.frozen(kw_only=True)
class ProviderSpec(KeepsUnknownFields):
    value: Document = NOTHING


@attrs.frozen(kw_only=True)
class OpenShiftMachineSpec(KeepsUnknownFields):
    provider_spec: ProviderSpec = ProviderSpec()

    @property
    def scale_down_disabled(self) -> str | None:
        """The value that OpenShift copies to the Node."""
        match self.extra.get("metadata"):
            case {"annotations": {**annotations}} if SCALE_DOWN_DISABLED in annotations:
                return str(annotations[SCALE_DOWN_DISABLED])
        return None


@attrs.frozen(kw_only=True)
class OpenShiftMachineTemplate(Template):
    spec: OpenShiftMachineSpec


@attrs.frozen(kw_only=True)
class OpenShiftMachineSetSpec(SetSpec):
    template: OpenShiftMachineTemplate
    min_ready_seconds: int = 0


@attrs.frozen(kw_only=True)
class OpenShiftMachineSetStatus(ReplicaStatus):
    replicas: int = 0
    available_replicas: int = 0

    @property
    def available(self) -> int:
        return self.available_replicas


@attrs.frozen(kw_only=True, repr=False)
class OpenShiftMachineSet(Set):
    """A `machine.openshift.io` MachineSet."""

    spec: OpenShiftMachineSetSpec
    status: OpenShiftMachineSetStatus = OpenShiftMachineSetStatus()

    @property
    def is_autoscaled(self) -> bool:
        annotations = self.metadata.annotations
        return AUTOSCALER_MIN_SIZE in annotations and AUTOSCALER_MAX_SIZE in annotations

    @property
    def pool(self) -> str | None:
        """What the opted-in sets that take turns with it have in common."""
        if STRATEGY not in self.metadata.annotations:
            return None
        return self.metadata.annotations.get(POOL_NAME, self.metadata.labels.get(_HIVE_POOL))


@attrs.frozen(kw_only=True, repr=False)
class OptedInMachineSet(OpenShiftMachineSet):
    """One that has opted in, or still has its record. It is a workload, and its own only set."""


@attrs.frozen(kw_only=True)
class NodeReference(KeepsUnknownFields):
    name: str = ""


@attrs.frozen(kw_only=True)
class OpenShiftMachineStatus(KeepsUnknownFields):
    phase: str = ""
    node_ref: NodeReference = NodeReference()
    error_message: str = ""
    conditions: Conditions = ()


@attrs.frozen(kw_only=True, repr=False)
class OpenShiftMachine(Member):
    """A `machine.openshift.io` Machine."""

    spec: OpenShiftMachineSpec = OpenShiftMachineSpec()
    status: OpenShiftMachineStatus = OpenShiftMachineStatus()


@attrs.frozen(kw_only=True, repr=False)
class Node(Object):
    """A Node, cut down to its control-plane labels, and whether it is ready, takes pods and is to stay.

    Its namespace is empty.
    """

    ready: bool = False
    since: datetime | None = None
    # Whether it has the taint with which the autoscaler begins to remove a Node.
    to_be_deleted: bool = False
    # Whether it is cordoned, or the cloud or the network has yet to set it up.
    unschedulable: bool = False
