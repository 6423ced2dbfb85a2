"""Objects of the Python Kubernetes clients, recognised by shape so that none of them is imported.

Only types are probed: the dynamic client's instances claim to have every attribute.
"""

import math
import re
from collections.abc import Mapping
from datetime import date

from reconcile.model.errors import InvalidInput, expected, shown, with_path
from reconcile.model.frozen import Document, Json
from reconcile.wire.sources.limits import MAX_DEPTH, too_deep
from reconcile.wire.times import write_time

_GENERATED_CLASS = re.compile(r"V[0-9]+(?:(?:alpha|beta)[0-9]+)?([A-Z]\w*)")


def fields_of(value: object) -> Json | None:
    """The wire fields of a mapping or a client's object, one level deep. None for anything else."""
    cls = type(value)
    if isinstance(value, dict):  # Far quicker to ask than whether it is a Mapping.
        return dict(value)
    if isinstance(value, Document):
        return value.thaw()
    if isinstance(value, Mapping):
        return dict(value)
    if wire_names := getattr(cls, "attribute_map", None):
        return {
            wire: field for name, wire in wire_names.items() if (field := getattr(value, name)) is not None
        }
    if to_dict := getattr(cls, "to_dict", None):
        fields = to_dict(value)
        return dict(fields) if isinstance(fields, Mapping) else None
    return None


def as_dict(value: object, path: str = "") -> Json:
    if type(value) is dict:
        return value
    fields = fields_of(value)
    if fields is None:
        raise expected("a mapping", value, path)
    return fields


def generated_kind(value: object) -> str | None:
    """The kind in the name of a generated class, such as V1ReplicaSet."""
    match = _GENERATED_CLASS.fullmatch(type(value).__name__)
    return match[1] if match else None


def plain(value: object, depth: int = 0) -> object:
    """A deep copy made of JSON's own types."""
    if value is None or type(value) in (str, bool):
        return value
    if depth > MAX_DEPTH:
        raise too_deep()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int) and value.bit_length() <= 64:
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if isinstance(value, date):  # What PyYAML makes of an unquoted time.
        return write_time(value)
    if isinstance(value, list | tuple):
        return [_plain_under(f"[{position}]", item, depth) for position, item in enumerate(value)]
    fields = fields_of(value)
    if fields is None:
        raise expected("a JSON value", value)
    return {checked_key(key): _plain_under(key, item, depth) for key, item in fields.items()}


def plain_dict(value: object) -> Json:
    return as_dict(plain(as_dict(value)))


def checked_key(key: object) -> str:
    if not isinstance(key, str):
        raise InvalidInput("", f"the key {shown(key)} is not a string: quote it")
    return str.__str__(key)


def _plain_under(path: str, value: object, depth: int) -> object:
    try:
        return plain(value, depth + 1)
    except InvalidInput as error:
        raise with_path(path if depth < 12 else "", error) from None
