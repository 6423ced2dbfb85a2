"""How OpenShift's MachineSets, their Machines and Nodes are read.

Most clusters that have these never ask us to roll them. So a bad one is an error only if it has opted in.
"""

import attrs
from attrs import evolve, fields

from reconcile.model.frozen import Json
from reconcile.model.kinds import NODE, OPENSHIFT_MACHINE, OPENSHIFT_MACHINE_SET, Kind
from reconcile.model.objects import Condition, KeepsUnknownFields
from reconcile.model.openshift_machineset import (
    AUTOSCALER_TAINT,
    CONTROL_PLANE_NODE_LABELS,
    RECORD,
    SCALE_DOWN_DISABLED,
    STRATEGY,
    Node,
    OpenShiftMachine,
    OpenShiftMachineSet,
    OptedInMachineSet,
)
from reconcile.wire.converter import structure
from reconcile.wire.kinds.spec import KindSpec, slim_metadata
from reconcile.wire.sources.clients import as_dict, fields_of

# Any other taint may be meant, as on a Node with a GPU.
_NOT_SET_UP = "node.cloudprovider.kubernetes.io/uninitialized", "node.kubernetes.io/network-unavailable"


@attrs.frozen(kw_only=True)
class _Taint(KeepsUnknownFields):
    key: str = ""


def _metadata(data: Json) -> Json:
    return fields_of(data.get("metadata")) or {}


def _has_opted_in(data: Json) -> bool:
    annotations = fields_of(_metadata(data).get("annotations")) or {}
    return STRATEGY in annotations or RECORD in annotations


def _is_owned(data: Json) -> bool:
    return bool(_metadata(data).get("ownerReferences"))


def _finish_set(read: OpenShiftMachineSet) -> OpenShiftMachineSet:
    if read.metadata.annotations.keys().isdisjoint((STRATEGY, RECORD)):
        return read
    return OptedInMachineSet(
        **{field.name: getattr(read, field.name) for field in fields(OpenShiftMachineSet)}
    )


def _node_fields(kind: Kind, data: Json) -> Json:
    given = as_dict(data.get("status") or {}, "status").get("conditions") or ()
    conditions = structure(tuple[Condition, ...], given, "status.conditions")
    ready = next((each for each in conditions if each.type == "Ready"), Condition(type="Ready"))
    spec = as_dict(data.get("spec") or {}, "spec")
    taints = structure(tuple[_Taint, ...], spec.get("taints") or (), "spec.taints")
    return {
        "kind": kind,
        "metadata": slim_metadata(data, labels=CONTROL_PLANE_NODE_LABELS, annotations=[SCALE_DOWN_DISABLED]),
        "ready": ready.status == "True",
        "since": ready.last_transition_time,
        "toBeDeleted": any(each.key == AUTOSCALER_TAINT for each in taints),
        "unschedulable": any(each.key in _NOT_SET_UP for each in taints) or spec.get("unschedulable"),
    }


def _finish_node(node: Node) -> Node:
    return evolve(node, metadata=evolve(node.metadata, namespace=""))


def _restore_node(wire: Json) -> Json:
    del wire["metadata"]["namespace"]
    ready = {"type": "Ready", "status": str(wire.pop("ready", False))}
    if "since" in wire:
        ready["lastTransitionTime"] = wire.pop("since")
    spec: Json = {"unschedulable": True} if wire.pop("unschedulable", False) else {}
    if wire.pop("toBeDeleted", False):
        spec["taints"] = [{"key": AUTOSCALER_TAINT, "effect": "NoSchedule"}]
    return {**wire, **({"spec": spec} if spec else {}), "status": {"conditions": [ready]}}


KIND_SPECS = (
    KindSpec(
        kind=OPENSHIFT_MACHINE_SET,
        cls=OpenShiftMachineSet,
        finish=_finish_set,
        is_optional=True,
        is_needed=_has_opted_in,
        set_kind=OPENSHIFT_MACHINE_SET,
        member_kind=OPENSHIFT_MACHINE,
        related_kind=NODE,
        has_our_status=False,
        immutable=("selector",),
    ),
    KindSpec(kind=OPENSHIFT_MACHINE, cls=OpenShiftMachine, is_optional=True, is_needed=_is_owned),
    KindSpec(
        kind=NODE,
        cls=Node,
        fields=_node_fields,
        finish=_finish_node,
        restore=_restore_node,
        is_optional=True,
        is_shared=True,
    ),
)
