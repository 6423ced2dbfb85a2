"""One object of a known kind, from the wire and back."""

from collections.abc import Callable
from typing import Any, TypeVar

import attrs

from reconcile.model import kinds
from reconcile.model.configs import DeploymentConfig
from reconcile.model.deployments import Deployment, DeploymentSpec
from reconcile.model.errors import InvalidInput, shown
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.machines import Cluster, Machine, MachineDeployment, MachineSet
from reconcile.model.objects import Metadata, Object
from reconcile.model.pods import Pod
from reconcile.model.sets import PodSet
from reconcile.model.streams import ImageStream
from reconcile.wire.kinds.checks import check_names, check_written_template
from reconcile.wire.kinds.configs import finish_config
from reconcile.wire.kinds.deployments import finish_deployment
from reconcile.wire.kinds.machines import default_replicas, finish_machine_deployment, finish_machine_set
from reconcile.wire.kinds.shapes import to_model_shape, to_wire_shape, wire_path
from reconcile.wire.patches import patch_between
from reconcile.wire.pod_status import read_machine_conditions
from reconcile.wire.records import structure, unstructure, with_own_fields
from reconcile.wire.sources.clients import as_dict, fields_of, plain_dict

_O = TypeVar("_O", bound=Object)

_CLASSES: dict[str, type[Object]] = {
    kinds.DEPLOYMENT.resource: Deployment,
    kinds.REPLICA_SET.resource: PodSet,
    kinds.POD.resource: Pod,
    kinds.DEPLOYMENT_CONFIG.resource: DeploymentConfig,
    kinds.REPLICATION_CONTROLLER.resource: PodSet,
    kinds.IMAGE_STREAM.resource: ImageStream,
    kinds.MACHINE_DEPLOYMENT.resource: MachineDeployment,
    kinds.MACHINE_SET.resource: MachineSet,
    kinds.MACHINE.resource: Machine,
    kinds.CLUSTER.resource: Cluster,
}
_DEFAULTS_AND_CHECKS: dict[type, Callable[[Any], Object]] = {
    Deployment: finish_deployment,
    DeploymentConfig: finish_config,
    MachineDeployment: finish_machine_deployment,
    MachineSet: finish_machine_set,
}
# In a dump of a custom resource, the Deployment spec that was derived from it.
_DERIVED_SPEC = "derivedSpec"


def class_of(kind: Kind) -> type[Object]:
    return _CLASSES.get(kind.resource, Deployment)


def is_custom(kind: Kind) -> bool:
    return kind.resource not in _CLASSES


def read_object(kind: Kind, data: Json) -> Object:
    return read_as(class_of(kind), kind, data)


def read_as(cls: type[_O], kind: Kind, data: Json) -> _O:
    try:
        shaped = to_model_shape(kind, data)
    except InvalidInput as error:
        raise InvalidInput(error.path, error.problem, describe(kind.name, data)) from None
    try:
        found: Any = structure(cls, _fields_to_read(cls, kind, shaped))
        check_names(found.metadata)
        if finish := _DEFAULTS_AND_CHECKS.get(cls):
            found = finish(found)
        if not found.metadata.uid and cls in (Deployment, DeploymentConfig):
            check_written_template(found.spec.template)
    except InvalidInput as error:
        raise InvalidInput(wire_path(kind, error.path), error.problem, describe(kind.name, data)) from None
    finished: _O = found
    return finished


def write_object(found: Object) -> Json:
    wire = {"apiVersion": found.kind.api_version, **unstructure(found)}
    if isinstance(found, Machine):
        conditions = wire.pop("conditions", {})
        wire["status"] = {"conditions": [{"type": name, "status": conditions[name]} for name in conditions]}
    elif "ownSpec" in wire:
        wire["spec"], wire[_DERIVED_SPEC] = wire.pop("ownSpec"), wire["spec"]
    return to_wire_shape(found.kind, wire)


def patch_for(before: Object, after: Object) -> Json:
    """The merge patch that turns one into the other, in the object's own API version."""
    return patch_between(write_object(before), write_object(after))


def describe(kind_name: str, data: Json) -> str:
    """The best name for an object that may be malformed."""
    meta = fields_of(data.get("metadata")) or {}
    parts = [meta[field] for field in ("namespace", "name") if meta.get(field)] if meta.get("name") else []
    name = "/".join(part[:253] if isinstance(part, str) else shown(part) for part in parts)
    return f"{kind_name} {name}".strip()


def _fields_to_read(cls: type[Object], kind: Kind, data: Json) -> Json:
    metadata = data.get("metadata")
    if cls is Pod:
        return {"kind": kind, "metadata": metadata, "status": data.get("status")}
    if cls is Machine:
        return {"kind": kind, "metadata": metadata, "conditions": read_machine_conditions(data.get("status"))}
    fields = {**data, "kind": kind}
    fields.pop("apiVersion", None)
    if is_custom(kind):
        return _custom_fields(kind, fields, data)
    if cls is MachineDeployment and (spec := as_dict(data.get("spec") or {}, "spec")).get("replicas") is None:
        annotations = structure(Metadata, metadata, "metadata").annotations
        fields["spec"] = {**spec, "replicas": default_replicas(annotations, None)}
    return fields


def _custom_fields(kind: Kind, fields: Json, data: Json) -> Json:
    derived = fields.pop(_DERIVED_SPEC, None)
    if kind.derive and derived is None:
        derived = kind.derive(plain_dict(data))
    if kind.derive:  # A function would make the value hard to pickle.
        fields["kind"] = attrs.evolve(kind, derive=None)
    if derived is not None:
        fields["spec"], fields["ownSpec"] = derived, data.get("spec") or {}
    elif data.get("spec") is not None:
        fields["spec"] = with_own_fields(DeploymentSpec, as_dict(data["spec"], "spec"))
    return with_own_fields(Deployment, fields)
