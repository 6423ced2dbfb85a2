"""Which kinds a release's children may have."""

from collections.abc import Iterable

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.kinds import MACHINE_DEPLOYMENT, USUAL_KINDS, Kind, in_version, is_route, undeclared
from reconcile.model.objects import Member
from reconcile.model.sets import Set
from reconcile.model.snapshot import Workload
from reconcile.wire.converter import structure
from reconcile.wire.kinds.custom import DECLARED
from reconcile.wire.kinds.table import is_custom, spec_of_kind
from reconcile.wire.objects import read_object

CLUSTER_SCOPED = "belongs to no namespace, so it cannot be a child: install it with the operator"
# Kubernetes' own such kinds, by API group.
_CLUSTER_SCOPED_KINDS = {
    "": "ComponentStatus Namespace Node PersistentVolume",
    "admissionregistration.k8s.io": (
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration "
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration"
    ),
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io": "IngressClass IPAddress ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io": "DeviceClass DeviceTaintRule ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
}
_USUAL_RESOURCES = {kind.resource for kind in USUAL_KINDS.values()}


def is_usual(kind: Kind) -> bool:
    return kind.resource in _USUAL_RESOURCES


def is_third_party(kind: Kind) -> bool:
    """Whether we know nothing of it but what the caller has declared."""
    return is_custom(kind) and not is_usual(kind)


def has_known_schema(kind: Kind) -> bool:
    """Cluster API's kinds, and routes, are custom resources to the server."""
    return is_usual(kind) and kind.resource != MACHINE_DEPLOYMENT.resource and not is_route(kind)


class ChildKinds:
    def __init__(self, kinds: Iterable[Kind]) -> None:
        self._by_name: dict[str, list[Kind]] = {}
        self._by_resource: dict[str, Kind] = {}
        for kind in kinds:
            self._by_name.setdefault(kind.name, []).append(kind)
            if kind.ready or kind.resource not in self._by_resource:
                self._by_resource[kind.resource] = kind

    @property
    def all(self) -> list[Kind]:
        return list(self._by_resource.values())

    def declared(self, kind: Kind) -> Kind:
        """An object's kind with its `ready`, if it was given one."""
        return self._by_resource[kind.resource]

    def kind_of(self, manifest: Json) -> Kind:
        name = structure(str, manifest.get("kind"), "kind")
        namesakes = self._by_name.get(name, [])
        if (
            manifest.get("apiVersion") is None and len(set(namesakes)) == 1
        ):  # A typed client's object has none.
            version = namesakes[0].api_version
        else:
            version = structure(str, manifest.get("apiVersion"), "apiVersion")
        if name in _CLUSTER_SCOPED_KINDS.get(version.rpartition("/")[0], "").split():
            raise InvalidInput("kind", CLUSTER_SCOPED)
        for kind in namesakes:
            # Some built-in kinds are read in several versions.
            other = in_version(undeclared(kind), version)
            if other == kind or (other.resource == kind.resource and spec_of_kind(other) is not DECLARED):
                return other
        if namesakes:
            known = f"only in {namesakes[0].api_version}"
        else:
            known = "not among the kinds of this release"
        raise InvalidInput("kind", f"is {known}: put its Kind into `kinds`, or into its parent's `owns`")


def refuse_part_of_workload(kind: Kind, manifest: Json) -> None:
    """Its stage would be done with the old pods or machines still running."""
    is_part = issubclass(spec_of_kind(kind).cls, Set | Member)
    # An OpenShift MachineSet that opts in is a workload too.
    if is_part and not isinstance(read_object(kind, manifest), Workload):
        raise InvalidInput("kind", "does not roll out by itself: release a workload or a Job instead")
