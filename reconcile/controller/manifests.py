"""The CRD of a custom kind, and the Role of its controller, from the `Kind` alone."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from reconcile.controller.lease import LEASE
from reconcile.controller.reporting import EVENT
from reconcile.controller.scope import Scope, owned_kinds
from reconcile.model.errors import InvalidInput, expected
from reconcile.model.frozen import Json
from reconcile.model.kinds import (
    IMAGE_STREAM_TAG,
    NODE,
    OPENSHIFT_MACHINE_SET,
    REPLICA_SET,
    REPLICATION_CONTROLLER,
    SERVICE,
    Kind,
)
from reconcile.wire.converter import structure
from reconcile.wire.kinds.checks import check_name
from reconcile.wire.kinds.table import is_custom
from reconcile.wire.sources.clients import as_dict, plain_dict

_COUNTERS = ["observedGeneration", "replicas", "updatedReplicas", "readyReplicas", "availableReplicas"]
_COUNTERS += ["unavailableReplicas", "terminatingReplicas", "collisionCount"]
_READ = ("list", "watch")


def crd(kind: Kind, spec: Mapping[str, Any] | None = None) -> Json:
    """`spec` is the OpenAPI schema of its spec. Without one, the server keeps whatever it is given."""
    group, _, version = kind.api_version.rpartition("/") if isinstance(kind, Kind) else ("", "", "")
    if "." not in group or not is_custom(kind):
        raise expected("a reconcile.Kind of your own, whose group has a dot in it", kind, "kind")
    schema = plain_dict(
        as_dict(spec or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}, "spec")
    )
    subresources: Json = {"status": {}}
    columns = [
        ("Up-to-date", "integer", ".status.updatedReplicas"),
        ("Available", "integer", ".status.availableReplicas"),
        ("Progress", "string", '.status.conditions[?(@.type=="Progressing")].reason'),
        ("Promoted", "string", '.status.conditions[?(@.type=="Promoted")].reason'),
        ("Stalled", "string", '.status.conditions[?(@.type=="Stalled")].reason'),
        ("Failed", "string", '.status.conditions[?(@.type=="Reconciled")].reason'),
        ("Age", "date", ".metadata.creationTimestamp"),
    ]
    if not kind.derive or "replicas" in schema.get("properties", ()):
        columns.insert(0, ("Desired", "integer", ".spec.replicas"))
        paths = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
        subresources["scale"] = {**paths, "labelSelectorPath": ".status.selector"}
    whole = {
        "type": "object",
        "required": ["spec"],
        "properties": {"spec": schema, "status": _status_schema()},
    }
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "subresources": subresources,
        "additionalPrinterColumns": [
            dict(zip(("name", "type", "jsonPath"), each, strict=True)) for each in columns
        ],
        "schema": {"openAPIV3Schema": whole},
    }
    names = {"kind": kind.name, "plural": kind.plural, "singular": kind.name.lower()}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.resource},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [served]},
    }


def _status_schema() -> Json:
    fields = {name: {"type": "string"} for name in ("type", "status", "reason", "message")}
    fields |= {
        name: {"type": "string", "format": "date-time"} for name in ("lastUpdateTime", "lastTransitionTime")
    }
    fields["observedGeneration"] = {"type": "integer"}
    conditions = {
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {"type": "object", "required": ["type", "status"], "properties": fields},
    }
    counters = {name: {"type": "integer"} for name in _COUNTERS}
    return {
        "type": "object",
        "properties": {**counters, "selector": {"type": "string"}, "conditions": conditions},
    }


def role(name: str, kinds: Iterable[Kind | str], *, namespace: str | None = None) -> Json:
    """What a `Controller` of these kinds needs: a Role in one `namespace`, or else a ClusterRole."""
    check_name(structure(str, name, "name"), "name")
    scope = Scope(kinds)
    if namespace and NODE in scope.watched:
        raise InvalidInput(
            "namespace", "leave it out: Nodes belong to no namespace, so that takes a ClusterRole"
        )
    verbs: dict[tuple[str, str], set[str]] = {}
    for kind, subresource, more in _rights(scope):
        group = kind.api_version.rpartition("/")[0]
        verbs.setdefault((group, kind.plural + subresource), set()).update(more)
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role" if namespace else "ClusterRole",
        "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
        "rules": [
            {"apiGroups": [group], "resources": [resource], "verbs": sorted(verbs[group, resource])}
            for group, resource in sorted(verbs)
        ],
    }


def _rights(scope: Scope) -> Iterator[tuple[Kind, str, tuple[str, ...]]]:
    """Whatever is written is also read by name, after an answer that was lost."""
    yield LEASE, "", ("get", "create", "update")
    yield EVENT, "", ("create",)
    yield from ((kind, "", _READ) for kind in scope.watched)
    for kind in scope.managed:
        sets, members = owned_kinds(kind)
        yield kind, "", ("get", "patch")
        yield members, "", ("get", "patch")
        if sets == OPENSHIFT_MACHINE_SET:
            yield members, "", ("delete",)
            continue
        yield kind, "/status", ("patch",)
        # An owner reference that blocks deletion needs this, on clusters that enforce it.
        yield kind, "/finalizers", ("update",)
        yield sets, "", ("get", "create", "patch", "delete")
        if sets == REPLICA_SET:
            yield SERVICE, "", ("get", "patch")
        elif sets == REPLICATION_CONTROLLER:  # For its hooks.
            yield members, "", ("create", "delete")
            yield IMAGE_STREAM_TAG, "", ("patch",)
        else:  # So does a change of its own owners.
            yield kind, "", ("delete",)
