"""Values that annotations hold as JSON."""

import json
from contextlib import suppress
from typing import TypeVar

from reconcile.model.errors import concerning, expected
from reconcile.model.frozen import Json
from reconcile.model.objects import Object
from reconcile.wire.records import structure, unstructure

_T = TypeVar("_T")


def read_json_object(text: str, path: str) -> Json:
    """The JSON object in an annotation."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    raise expected("a JSON object", text, path)


def read_annotation(cls: type[_T], holder: Object, key: str) -> _T | None:
    if (text := holder.metadata.annotations.get(key)) is None:
        return None
    path = f"metadata.annotations[{key}]"
    with concerning(holder.ref):
        return structure(cls, read_json_object(text, path), path)


def write_annotation(value: object) -> str:
    return json.dumps(unstructure(value), sort_keys=True, separators=(",", ":"))
