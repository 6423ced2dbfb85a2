"""The CRD of a custom kind, and the Role of its controller, from the `Kind` alone."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from reconcile.controller.election import lease_names
from reconcile.controller.events import EVENT
from reconcile.controller.lease import LEASE
from reconcile.controller.scope import Scope, check_namespaces, may_have_canaries
from reconcile.model.errors import InvalidInput, expected
from reconcile.model.frozen import Json
from reconcile.model.kinds import (
    IMAGE_STREAM_TAG,
    NODE,
    OPENSHIFT_MACHINE_SET,
    REPLICA_SET,
    REPLICATION_CONTROLLER,
    ROUTE_KINDS,
    SERVICE,
    Kind,
)
from reconcile.wire.converter import structure
from reconcile.wire.kinds.checks import check_name
from reconcile.wire.kinds.table import is_custom, spec_of_kind
from reconcile.wire.sources.clients import as_dict, plain_dict

_COUNTERS = ["observedGeneration", "replicas", "updatedReplicas", "readyReplicas", "availableReplicas"]
_COUNTERS += ["unavailableReplicas", "terminatingReplicas", "collisionCount"]
_READ = ("list", "watch")
_WRITE = ("get", "create", "patch", "delete")
# A kind, a subresource and verbs.
_Right: TypeAlias = tuple[Kind, str, tuple[str, ...]]
_WORKLOAD_COLUMNS = [
    ("Up-to-date", "integer", ".status.updatedReplicas"),
    ("Available", "integer", ".status.availableReplicas"),
    ("Progress", "string", '.status.conditions[?(@.type=="Progressing")].reason'),
    ("Promoted", "string", '.status.conditions[?(@.type=="Promoted")].reason'),
    ("Stalled", "string", '.status.conditions[?(@.type=="Stalled")].reason'),
]
_PARENT_COLUMNS = [
    ("Ready", "string", '.status.conditions[?(@.type=="Ready")].status'),
    ("Status", "string", '.status.conditions[?(@.type=="Ready")].message'),
]


def crd(kind: Kind, spec: Mapping[str, Any] | None = None) -> Json:
    """`spec` is the OpenAPI schema of its spec. Without one, the server keeps whatever it is given."""
    api_version = kind.api_version if isinstance(kind, Kind) else ""
    group, _, version = api_version.rpartition("/")
    if "." not in group or not is_custom(kind):
        raise expected("a reconcile.Kind of your own, whose group has a dot in it", kind, "kind")
    schema = plain_dict(
        as_dict(spec or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}, "spec")
    )
    if not (kind.stages or kind.derive):
        schema = _with_default_replicas(schema)
    subresources: Json = {"status": {}}
    own_columns = _PARENT_COLUMNS if kind.stages else _WORKLOAD_COLUMNS
    columns = [
        *own_columns,
        ("Failed", "string", '.status.conditions[?(@.type=="Reconciled")].reason'),
        ("Age", "date", ".metadata.creationTimestamp"),
    ]
    if not kind.stages and (not kind.derive or "replicas" in schema.get("properties", ())):
        columns.insert(0, ("Desired", "integer", ".spec.replicas"))
        paths = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
        subresources["scale"] = {**paths, "labelSelectorPath": ".status.selector"}
    whole = {
        "type": "object",
        "required": ["spec"],
        "properties": {"spec": schema, "status": _status_schema(kind)},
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


def _with_default_replicas(schema: Json) -> Json:
    """Without the field, the server answers a read of `/scale` with a 500. Plans take its absence for 1."""
    properties = as_dict(schema.get("properties") or {}, "spec.properties")
    given = as_dict(properties.get("replicas") or {"type": "integer"}, "spec.properties.replicas")
    # The server refuses a default that the schema does not allow.
    replicas = {"default": max(1, given.get("minimum") or 0), **given}
    return {**schema, "properties": {**properties, "replicas": replicas}}


def _status_schema(kind: Kind) -> Json:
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
    if kind.stages:  # The rest of a parent's status is the caller's.
        known = {"observedGeneration": {"type": "integer"}, "conditions": conditions}
        return {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": known}
    counters = {name: {"type": "integer"} for name in _COUNTERS}
    return {
        "type": "object",
        "properties": {**counters, "selector": {"type": "string"}, "conditions": conditions},
    }


def role(
    name: str,
    kinds: Iterable[Kind | str],
    *,
    namespace: str | None = None,
    lease_namespace: str | None = None,
) -> Json:
    """What a `Controller` with these arguments needs: a Role in one `namespace`, or else a ClusterRole."""
    check_name(structure(str, name, "name"), "name")
    check_namespaces(namespace, lease_namespace)
    scope = Scope(kinds)
    leases = lease_names(scope.managed, namespace, lease_namespace)
    if NODE in scope.watched:
        if namespace and not lease_namespace:
            problem = "leave it out: Nodes belong to no namespace, so that takes a ClusterRole"
            raise InvalidInput("namespace", problem)
        namespace = None
    verbs: dict[tuple[str, str], set[str]] = {}
    for kind, subresource, more in _rights(scope):
        verbs.setdefault((_group_of(kind), kind.plural + subresource), set()).update(more)
    rules = [_rule(group, resource, verbs[group, resource]) for group, resource in sorted(verbs)]
    # No right to create can be limited by name.
    rules.append(_rule(_group_of(LEASE), LEASE.plural, ["get", "update"]) | {"resourceNames": leases})
    metadata = {"name": name}
    if namespace:
        metadata["namespace"] = namespace
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role" if namespace else "ClusterRole",
        "metadata": metadata,
        "rules": rules,
    }


def _group_of(kind: Kind) -> str:
    return kind.api_version.rpartition("/")[0]


def _rule(group: str, resource: str, verbs: Iterable[str]) -> Json:
    return {"apiGroups": [group], "resources": [resource], "verbs": sorted(verbs)}


def _rights(scope: Scope) -> Iterator[_Right]:
    """Whatever is written is also read by name, after an answer that was lost."""
    yield LEASE, "", ("create",)
    yield EVENT, "", ("create",)
    yield from ((kind, "", _READ) for kind in scope.watched)
    for kind in scope.managed:
        yield kind, "", ("get", "patch")
        if spec_of_kind(kind).has_our_status:
            yield kind, "/status", ("patch",)
            # An owner reference that blocks deletion needs this, on clusters that enforce it.
            yield kind, "/finalizers", ("update",)
        yield from _rights_over_children(kind) if kind.stages else _rights_over_sets(kind)


def _rights_over_children(parent: Kind) -> Iterator[_Right]:
    yield from ((child, "", _WRITE) for child in parent.owns)
    if may_have_canaries(parent):
        yield REPLICA_SET, "", ("get", "patch")


def _rights_over_sets(workload: Kind) -> Iterator[_Right]:
    sets, members, *_ = spec_of_kind(workload).watched
    yield members, "", ("get", "patch")
    if sets == OPENSHIFT_MACHINE_SET:
        yield members, "", ("delete",)
        return
    yield sets, "", _WRITE
    if sets == REPLICA_SET:
        yield SERVICE, "", ("get", "patch")
        yield from ((kind, "", (*_READ, "get", "patch")) for kind in ROUTE_KINDS.values())
    elif sets == REPLICATION_CONTROLLER:  # For its hooks.
        yield members, "", ("create", "delete")
        yield IMAGE_STREAM_TAG, "", ("create", "patch")  # A patch makes a stream that is missing.
    else:  # To change its own owners, on clusters that enforce that.
        yield workload, "", ("delete",)
