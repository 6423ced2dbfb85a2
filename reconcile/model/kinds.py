"""The kinds of object that the library reads and writes.

Two kinds can share a name, as the two MachineSets do. `resource` tells them apart, in any API version.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import attrs

from reconcile.model.errors import InvalidInput, expected

_FINALIZER = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_SHAPES = (
    ("apiVersion", r"([a-z0-9][a-z0-9.-]*/)?[a-z][a-z0-9]*", "a group and version, such as 'example.com/v1'"),
    ("kind", r"[A-Za-z][A-Za-z0-9]*", "a kind, such as 'WebApp'"),
    ("plural", r"[a-z][a-z0-9-]*", "a lower-case plural, such as 'webapps'"),
)
# The built-in kinds that a caller may give by name, with their API version and plural.
_USUAL = {
    "ConfigMap": ("v1", "configmaps"),
    "LimitRange": ("v1", "limitranges"),
    "PersistentVolumeClaim": ("v1", "persistentvolumeclaims"),
    "ResourceQuota": ("v1", "resourcequotas"),
    "Secret": ("v1", "secrets"),
    "Service": ("v1", "services"),
    "ServiceAccount": ("v1", "serviceaccounts"),
    "DaemonSet": ("apps/v1", "daemonsets"),
    "Deployment": ("apps/v1", "deployments"),
    "StatefulSet": ("apps/v1", "statefulsets"),
    "HorizontalPodAutoscaler": ("autoscaling/v2", "horizontalpodautoscalers"),
    "CronJob": ("batch/v1", "cronjobs"),
    "Job": ("batch/v1", "jobs"),
    "Ingress": ("networking.k8s.io/v1", "ingresses"),
    "HTTPRoute": ("gateway.networking.k8s.io/v1", "httproutes"),
    "GRPCRoute": ("gateway.networking.k8s.io/v1", "grpcroutes"),
    "NetworkPolicy": ("networking.k8s.io/v1", "networkpolicies"),
    "PodDisruptionBudget": ("policy/v1", "poddisruptionbudgets"),
    "Role": ("rbac.authorization.k8s.io/v1", "roles"),
    "RoleBinding": ("rbac.authorization.k8s.io/v1", "rolebindings"),
    "DeploymentConfig": ("apps.openshift.io/v1", "deploymentconfigs"),
    "MachineDeployment": ("cluster.x-k8s.io/v1beta2", "machinedeployments"),
}


def _kinds_in(field: str, given: Iterable["Kind | str"]) -> tuple["Kind", ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise expected("a list of kinds", given, field)
    kinds = []
    for each in given:
        if not (isinstance(each, Kind) or (isinstance(each, str) and each in _USUAL)):
            raise expected("a reconcile.Kind, or a usual kind's name such as 'ConfigMap'", each, field)
        kinds.append(each if isinstance(each, Kind) else USUAL_KINDS[each])
    return tuple(kinds)


def _kinds_read(given: Iterable["Kind | str"]) -> tuple["Kind", ...]:
    return _kinds_in("reads", given)


def _kinds_owned(given: Iterable["Kind | str"]) -> tuple["Kind", ...]:
    return _kinds_in("owns", given)


@attrs.frozen(repr=False, cache_hash=True)
class Kind:
    """A kind of object, as the API server names it.

    Declare one to plan a custom resource as a Deployment. If its spec is not a Deployment's, `derive` takes
    the resource as a wire dict and returns the Deployment spec that it stands for.

    If that depends on other objects, name their kinds in `reads`. `derive` is then also given a function
    `get(kind_name, name)`, which returns one from the resource's namespace.

    With `stages`, it is no workload but the parent of a release. That function takes the resource and returns
    its stages, whose objects are of the kinds in `owns`. It too is given `get` if the kind has `reads`.
    `status(parent, children)` returns fields for a parent's status, and a `finalizer` holds its deletion at a
    gate. For a kind of child, `ready` takes one as a dict and tells whether it is done, or is True for
    always.
    """

    api_version: str
    name: str
    plural: str
    derive: Callable[..., Mapping[str, Any]] | None = attrs.field(default=None, eq=False, kw_only=True)
    reads: tuple["Kind", ...] = attrs.field(default=(), converter=_kinds_read, eq=False, kw_only=True)
    stages: Callable[..., Iterable[Any]] | None = attrs.field(default=None, eq=False, kw_only=True)
    owns: tuple["Kind", ...] = attrs.field(default=(), converter=_kinds_owned, eq=False, kw_only=True)
    status: Callable[..., Mapping[str, Any]] | None = attrs.field(default=None, eq=False, kw_only=True)
    finalizer: str | None = attrs.field(default=None, eq=False, kw_only=True)
    ready: Callable[[Any], object] | Literal[True] | None = attrs.field(default=None, eq=False, kw_only=True)
    # `plural.group`: what stays the same from one API version to the next.
    resource: str = attrs.field(init=False, eq=False)

    def __attrs_post_init__(self) -> None:
        parts = self.api_version, self.name, self.plural
        for value, (path, shape, what) in zip(parts, _SHAPES, strict=True):
            if not (isinstance(value, str) and re.fullmatch(shape, value)):
                raise expected(what, value, path)
        self._check_release()
        object.__setattr__(self, "resource", f"{self.plural}.{self.api_version.rpartition('/')[0]}")

    def _check_release(self) -> None:
        for name in ("stages", "status"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                raise expected("a function", getattr(self, name), name)
        if not (self.ready is None or self.ready is True or callable(self.ready)):
            raise expected("a function, or True", self.ready, "ready")
        is_finalizer = isinstance(self.finalizer, str) and re.fullmatch(_FINALIZER, self.finalizer, re.ASCII)
        if not (self.finalizer is None or is_finalizer):
            raise expected("a name with a domain, such as 'example.com/bucket'", self.finalizer, "finalizer")
        if self.stages and not self.owns:
            raise InvalidInput("stages", "needs the children's kinds in `owns`")
        if self.derive and (self.stages or self.status or self.finalizer):
            raise InvalidInput("derive", "makes a workload, which has no `stages`, `status` or `finalizer`")

    def __repr__(self) -> str:
        return f"Kind({self.api_version!r}, {self.name!r}, {self.plural!r})"


USUAL_KINDS = {name: Kind(version, name, plural) for name, (version, plural) in _USUAL.items()}
SECRET = USUAL_KINDS["Secret"]
SERVICE = USUAL_KINDS["Service"]
SERVICE_ACCOUNT = USUAL_KINDS["ServiceAccount"]
NETWORK_POLICY = USUAL_KINDS["NetworkPolicy"]
CLAIM = USUAL_KINDS["PersistentVolumeClaim"]
RESOURCE_QUOTA = USUAL_KINDS["ResourceQuota"]
DISRUPTION_BUDGET = USUAL_KINDS["PodDisruptionBudget"]
LIMIT_RANGE = USUAL_KINDS["LimitRange"]
AUTOSCALER = USUAL_KINDS["HorizontalPodAutoscaler"]
JOB = USUAL_KINDS["Job"]
STATEFUL_SET = USUAL_KINDS["StatefulSet"]
DAEMON_SET = USUAL_KINDS["DaemonSet"]
DEPLOYMENT = USUAL_KINDS["Deployment"]
POD = Kind("v1", "Pod", "pods")
REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets")
HTTP_ROUTE = USUAL_KINDS["HTTPRoute"]
GRPC_ROUTE = USUAL_KINDS["GRPCRoute"]
ROUTE_KINDS = {kind.name: kind for kind in (HTTP_ROUTE, GRPC_ROUTE)}

DEPLOYMENT_CONFIG = USUAL_KINDS["DeploymentConfig"]
REPLICATION_CONTROLLER = Kind("v1", "ReplicationController", "replicationcontrollers")
IMAGE_STREAM = Kind("image.openshift.io/v1", "ImageStream", "imagestreams")
IMAGE_STREAM_TAG = Kind("image.openshift.io/v1", "ImageStreamTag", "imagestreamtags")

V1BETA1 = "cluster.x-k8s.io/v1beta1"
V1BETA2 = "cluster.x-k8s.io/v1beta2"
MACHINE_DEPLOYMENT = Kind(V1BETA2, "MachineDeployment", "machinedeployments")
MACHINE_SET = Kind(V1BETA2, "MachineSet", "machinesets")
MACHINE = Kind(V1BETA2, "Machine", "machines")
CLUSTER = Kind(V1BETA2, "Cluster", "clusters")
OPENSHIFT_MACHINE_SET = Kind("machine.openshift.io/v1beta1", "MachineSet", "machinesets")
OPENSHIFT_MACHINE = Kind("machine.openshift.io/v1beta1", "Machine", "machines")
NODE = Kind("v1", "Node", "nodes")

# What a pool's plans are for. No server stores one.
POOL = Kind("reconcile-rollouts/v1", "Pool", "pools")
# What the index files ReplicaSets under while they have an owner and a size.
RUNNING_SET = Kind("reconcile-rollouts/v1", "RunningSet", "runningsets")
# For an item whose kind cannot be read.
UNKNOWN = Kind("reconcile-rollouts/v1", "Unknown", "unknowns")


def is_route(kind: Kind) -> bool:
    return kind.resource in (HTTP_ROUTE.resource, GRPC_ROUTE.resource)


def undeclared(kind: Kind) -> Kind:
    """The kind as objects hold it. A function would make them hard to pickle."""
    is_declared = kind.derive or kind.owns or kind.status or kind.ready
    return Kind(kind.api_version, kind.name, kind.plural) if is_declared else kind


def in_version(kind: Kind, api_version: str) -> Kind:
    if kind.api_version == api_version:
        return kind
    return Kind(api_version, kind.name, kind.plural)
