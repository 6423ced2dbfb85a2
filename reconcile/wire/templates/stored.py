"""The stored form of a template: defaults filled in, zero values dropped, quantities spelled one way.

A manifest with `cpu: 0.5` and a ReplicaSet with `cpu: 500m` have one template. Compared as they are
written, they would differ in every plan, and each would make another set.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from reconcile.model.deployment import Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput, expected, with_object, with_path
from reconcile.model.frozen import Json
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH, PodTemplate
from reconcile.wire.scalars import read_flag, read_integer, read_labels, read_string
from reconcile.wire.sources.clients import as_dict, checked_key, plain
from reconcile.wire.templates.images import pull_policy
from reconcile.wire.templates.quantities import MILLI, read_quantity, write_quantity
from reconcile.wire.templates.schema import TYPES


def stored_form(template: PodTemplate) -> Json:
    """The template with defaults filled in, zero values dropped and quantities spelled one way."""
    meta = template.metadata
    labels = meta.labels.updated({POD_TEMPLATE_HASH: None})
    metadata = {**meta.extra.thaw(), "labels": labels, "annotations": meta.annotations}
    whole = {**template.extra.thaw(), "metadata": metadata, "spec": template.spec.thaw()}
    stored: Json = stored_value(whole, "PodTemplateSpec", "spec.template")
    return stored


def stored_template(templated: PodSet | Deployment | DeploymentConfig) -> Json:
    """The stored form of an object's template. A fault in it is reported with the object's name."""
    try:
        return stored_form(templated.spec.template)
    except InvalidInput as error:
        raise with_object(templated.ref, error) from None


class UnknownField(NamedTuple):
    name: str
    # The record that has it, with its path and its type.
    parent: Json
    path: str
    type_name: str


def unknown_fields(
    value: Any, type_name: str = "PodTemplateSpec", path: str = "spec.template"
) -> Iterator[UnknownField]:
    """The fields that the schema lacks, in a template whose known fields have the right types."""
    if type_name.startswith("["):
        for position, item in enumerate(value or ()):
            yield from unknown_fields(item, type_name[1:-1], f"{path}[{position}]")
    elif type_name in TYPES:
        for name, item in (value or {}).items():
            if field := TYPES[type_name].get(name):
                yield from unknown_fields(item, field.type, f"{path}.{name}")
            elif type_name != "ObjectMeta":  # Only a few of its fields matter in a template.
                yield UnknownField(name, value, path, type_name)


def stored_value(value: object, type_name: str, path: str) -> Any:
    try:
        if type_name in TYPES:
            return _stored_record(as_dict(value), type_name)
        if type_name.startswith("["):
            return _stored_list(value, type_name[1:-1])
        return stored_leaf(value, type_name)
    except InvalidInput as error:
        raise with_path(path, error) from None


def _stored_list(value: object, item_type: str) -> list[object]:
    if not isinstance(value, list | tuple):
        raise expected("a list", value)
    return [stored_value(item, item_type, f"[{position}]") for position, item in enumerate(value)]


def stored_leaf(value: object, type_name: str) -> object:
    match type_name:
        case "bool":
            return read_flag(value)
        case "int" | "port" if type_name == "int" or not isinstance(value, str):
            return read_integer(value, -(2**63), 2**63 - 1)
        case "quantity":
            return write_quantity(read_quantity(value))
        case "{str}":
            return dict(read_labels(value))
        case "{quantity}":
            return {checked_key(k): stored_value(v or 0, "amount", k) for k, v in as_dict(value).items()}
        case "amount":
            return write_quantity(read_quantity(value, step=MILLI))
    return read_string(value)


def _stored_record(given: Json, type_name: str) -> Json:
    fields = TYPES[type_name]
    stored = {name: field.default for name, field in fields.items() if field.default is not None}
    for name, value in given.items():
        if value is None:
            continue
        if field := fields.get(name):
            value = stored_value(value, field.type, name)
            if value or field.optional:
                stored[name] = value
        elif value != []:
            # An unknown field's zero value may mean something, so it stays.
            stored.update(as_dict(plain({name: value})))
    _fill_dependent_defaults(stored, type_name)
    return stored


def _fill_dependent_defaults(stored: Json, type_name: str) -> None:
    if type_name == "Container":
        stored.setdefault("imagePullPolicy", pull_policy(stored.get("image", "")))
    elif type_name == "ImageVolume":
        stored.setdefault("pullPolicy", pull_policy(stored.get("reference", "")))
    elif type_name == "Volume" and stored.keys() <= {"name"}:
        stored["emptyDir"] = {}
    elif type_name == "PodSpec" and (name := stored.get("serviceAccountName", stored.get("serviceAccount"))):
        stored["serviceAccountName"] = stored["serviceAccount"] = name
