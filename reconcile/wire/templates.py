"""Pod templates as the server stores them: equality, differences and the hash all go by that form."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from reconcile.model.configs import DeploymentConfig
from reconcile.model.deployments import Deployment
from reconcile.model.errors import InvalidInput, about, expected, under
from reconcile.model.frozen import NOTHING, Json
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH, Difference, PodTemplate
from reconcile.wire.clients import as_dict, checked_key, plain
from reconcile.wire.pod_schema import TYPES
from reconcile.wire.quantities import MILLI, read_quantity, write_quantity
from reconcile.wire.scalars import read_flag, read_integer, read_labels, read_string

_HASH_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"


def stored_form(template: PodTemplate) -> Json:
    """The template with defaults filled in, zero values dropped and quantities spelled one way."""
    meta = template.metadata
    labels = meta.labels.updated({POD_TEMPLATE_HASH: None})
    metadata = {**meta.extra.thaw(), "labels": labels, "annotations": meta.annotations}
    whole = {**template.extra.thaw(), "metadata": metadata, "spec": template.spec.thaw()}
    stored: Json = stored_value(whole, "PodTemplateSpec", "spec.template")
    return stored


def stored_template(found: PodSet | Deployment | DeploymentConfig) -> Json:
    """The stored form of an object's template. A fault in it is reported with the object's name."""
    try:
        return stored_form(found.spec.template)
    except InvalidInput as error:
        raise about(found.ref, error) from None


def same_template(first: PodTemplate, second: PodTemplate) -> bool:
    """Whether the two are equal once stored, leaving pod-template-hash out."""
    if first.spec.fingerprint != second.spec.fingerprint:
        return False
    one, other = first.metadata, second.metadata
    if one.annotations != other.annotations:
        return False
    if {**one.labels, POD_TEMPLATE_HASH: ""} != {**other.labels, POD_TEMPLATE_HASH: ""}:
        return False
    if first.extra is second.extra is one.extra is other.extra is NOTHING:
        if first.spec.identical(second.spec):
            return True
        spec, other_spec = first.spec.thaw(), second.spec.thaw()
        if spec == other_spec:
            return True
        if _plainly_differ(spec, other_spec, "PodSpec"):
            return False
    return stored_form(first) == stored_form(second)


def differences(before: object, after: object, path: str = "spec.template") -> Iterator[Difference]:
    """Each field that differs between two stored forms. List items go by name where they have one."""
    if before == after:
        return
    if isinstance(before, dict | None) and isinstance(after, dict | None) and (before or after):
        before, after = before or {}, after or {}
        for key in sorted(before.keys() | after.keys()):
            step = f".{key}" if key.isidentifier() else f"[{key}]"
            yield from differences(before.get(key), after.get(key), path + step)
    elif isinstance(before, list) and isinstance(after, list) and (pairs := _paired(before, after)):
        for label, (one, other) in pairs.items():
            if one is None or other is None:
                yield Difference(f"{path}[{label}]", _as_text(one), _as_text(other))
            else:
                yield from differences(one, other, f"{path}[{label}]")
    else:
        yield Difference(path, _as_text(before), _as_text(after))


def digest(*parts: object, length: int = 10) -> str:
    """A name-safe hash of JSON values. It ends up in users' clusters, so it must never change."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    number = int.from_bytes(hashlib.sha256(text.encode()).digest())
    base = len(_HASH_ALPHABET)
    return "".join(_HASH_ALPHABET[number // base**place % base] for place in range(length))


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
        return _stored_leaf(value, type_name)
    except InvalidInput as error:
        raise under(path, error) from None


def _stored_list(value: object, item_type: str) -> list[object]:
    if not isinstance(value, list | tuple):
        raise expected("a list", value)
    return [stored_value(item, item_type, f"[{position}]") for position, item in enumerate(value)]


def _stored_leaf(value: object, type_name: str) -> object:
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
        stored.setdefault("imagePullPolicy", _pull_policy(stored.get("image", "")))
    elif type_name == "ImageVolume":
        stored.setdefault("pullPolicy", _pull_policy(stored.get("reference", "")))
    elif type_name == "Volume" and stored.keys() <= {"name"}:
        stored["emptyDir"] = {}
    elif type_name == "PodSpec" and (
        account := stored.get("serviceAccountName", stored.get("serviceAccount"))
    ):
        stored["serviceAccountName"] = stored["serviceAccount"] = account


def _pull_policy(image: str) -> str:
    name, _, image_digest = image.partition("@")
    repository, _, tag = name.rpartition("/")[2].partition(":")
    # The server finds no tag in a reference that it cannot parse.
    parses = repository and repository == repository.lower() and image.split() == [image]
    return "Always" if parses and (tag == "latest" or not (tag or image_digest)) else "IfNotPresent"


def _plainly_differ(one: Any, other: Any, type_name: str) -> bool:
    """Whether a field that both spell out differs: no default can make up for that."""
    if not (one and other) or one == other:
        return False
    if type_name in TYPES:
        return type(one) is type(other) is dict and any(
            _plainly_differ(value, other.get(name), field.type)
            for name, value in one.items()
            # serviceAccountName overrides serviceAccount.
            if value != other.get(name) and name != "serviceAccount" and (field := TYPES[type_name].get(name))
        )
    if type_name.startswith("["):
        return type(one) is type(other) is list and (
            len(one) != len(other)
            or any(_plainly_differ(a, b, type_name[1:-1]) for a, b in zip(one, other, strict=True))
        )
    if type_name == "{quantity}" and type(one) is type(other) is dict:
        return any(_plainly_differ(amount, other.get(name), "amount") for name, amount in one.items())
    try:
        if type_name == "amount":  # Spelling an amount out costs far more than reading it.
            return read_quantity(one, step=MILLI) != read_quantity(other, step=MILLI)
        return _stored_leaf(one, type_name) != _stored_leaf(other, type_name)
    except InvalidInput:
        return False  # The full comparison reports it, with its path.


def _paired(before: list[Any], after: list[Any]) -> dict[object, tuple[object, object]]:
    old, new = _by_name(before), _by_name(after)
    if old and new and [name for name in old if name in new] == [name for name in new if name in old]:
        return {name: (old.get(name), new.get(name)) for name in old | new}
    return dict(enumerate(zip(before, after, strict=True))) if len(before) == len(after) else {}


def _by_name(items: list[Any]) -> dict[str, object]:
    named: dict[str, object] = {
        item["name"]: item for item in items if isinstance(item, dict) and isinstance(item.get("name"), str)
    }
    return named if len(named) == len(items) else {}


def _as_text(value: object) -> str | None:
    return None if value is None else json.dumps(value, sort_keys=True)
