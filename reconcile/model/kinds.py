"""The kinds of object that the library reads and writes.

Two kinds can share a name, as the two MachineSets do. `resource` tells them apart, in any API version.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from reconcile.model.errors import expected

_SHAPES = (
    ("apiVersion", r"([a-z0-9][a-z0-9.-]*/)?[a-z][a-z0-9]*", "a group and version, such as 'example.com/v1'"),
    ("kind", r"[A-Za-z][A-Za-z0-9]*", "a kind, such as 'WebApp'"),
    ("plural", r"[a-z][a-z0-9-]*", "a lower-case plural, such as 'webapps'"),
)
_READ_BY_NAME = {"ConfigMap": "v1", "Secret": "v1", "Service": "v1", "Deployment": "apps/v1"}


def _kinds_read(given: Iterable["Kind | str"]) -> tuple["Kind", ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise expected("a list of kinds", given, "reads")
    read = []
    for each in given:
        if not (isinstance(each, Kind) or (isinstance(each, str) and each in _READ_BY_NAME)):
            raise expected(f"{', '.join(map(repr, _READ_BY_NAME))} or a reconcile.Kind", each, "reads")
        read.append(each if isinstance(each, Kind) else Kind(_READ_BY_NAME[each], each, f"{each.lower()}s"))
    return tuple(read)


@attrs.frozen(repr=False, cache_hash=True)
class Kind:
    """A kind of object, as the API server names it.

    Declare one to plan a custom resource as a Deployment. If its spec is not a Deployment's, `derive` takes
    the resource as a wire dict and returns the Deployment spec that it stands for.

    If that depends on other objects, name their kinds in `reads`. `derive` is then also given a function
    `get(kind_name, name)`, which returns one from the resource's namespace.
    """

    api_version: str
    name: str
    plural: str
    derive: Callable[..., Mapping[str, Any]] | None = attrs.field(default=None, eq=False, kw_only=True)
    reads: tuple["Kind", ...] = attrs.field(default=(), converter=_kinds_read, eq=False, kw_only=True)
    # `plural.group`: what stays the same from one API version to the next.
    resource: str = attrs.field(init=False, eq=False)

    def __attrs_post_init__(self) -> None:
        parts = self.api_version, self.name, self.plural
        for value, (path, shape, what) in zip(parts, _SHAPES, strict=True):
            if not (isinstance(value, str) and re.fullmatch(shape, value)):
                raise expected(what, value, path)
        object.__setattr__(self, "resource", f"{self.plural}.{self.api_version.rpartition('/')[0]}")

    def __repr__(self) -> str:
        return f"Kind({self.api_version!r}, {self.name!r}, {self.plural!r})"


SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
RESOURCE_QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
DISRUPTION_BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
LIMIT_RANGE = Kind("v1", "LimitRange", "limitranges")
AUTOSCALER = Kind("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
JOB = Kind("batch/v1", "Job", "jobs")
POD = Kind("v1", "Pod", "pods")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets")

DEPLOYMENT_CONFIG = Kind("apps.openshift.io/v1", "DeploymentConfig", "deploymentconfigs")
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


def undeclared(kind: Kind) -> Kind:
    """The kind as objects hold it. A function would make them hard to pickle."""
    return Kind(kind.api_version, kind.name, kind.plural) if kind.derive else kind


def in_version(kind: Kind, api_version: str) -> Kind:
    return kind if kind.api_version == api_version else Kind(api_version, kind.name, kind.plural)
