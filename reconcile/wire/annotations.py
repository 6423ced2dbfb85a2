"""The values that annotations hold as text: JSON objects and numbers.

Anybody can edit an annotation. JSON that cannot be read is InvalidInput, since it holds a rollout's progress.
A number that cannot be read counts as none, as it does for the upstream controllers.
"""

import json
import re
from contextlib import suppress
from typing import TypeVar

from reconcile.model.errors import errors_name_object, expected
from reconcile.model.frozen import Json
from reconcile.model.objects import MAX_INT32, Object
from reconcile.wire.converter import structure, unstructure

_T = TypeVar("_T")
_SIGNED = re.compile(r"[0-9+-][0-9]{1,19}")


def annotation_path(key: str) -> str:
    return f"metadata.annotations[{key}]"


def read_json_object(text: str, path: str) -> Json:
    """The JSON object in an annotation."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    raise expected("a JSON object", text, path)


def read_annotation(cls: type[_T], annotated: Object, key: str) -> _T | None:
    text = annotated.metadata.annotations.get(key)
    if text is None:
        return None
    path = annotation_path(key)
    with errors_name_object(annotated.ref):
        return structure(cls, read_json_object(text, path), path)


def write_annotation(value: object) -> str:
    return json.dumps(unstructure(value), sort_keys=True, separators=(",", ":"))


def whole_number(text: str | None) -> int | None:
    """The 64-bit number in an annotation, or None if it holds anything else."""
    if not (text and text.isascii()):
        return None
    if text.isdigit() and len(text) < 19:  # Nearly every one, and too short to overflow.
        return int(text)
    if _SIGNED.fullmatch(text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return None


def recorded_count(annotated: Object, key: str) -> int | None:
    """The replica count in an annotation, or None if it is absent or no count."""
    number = whole_number(annotated.metadata.annotations.get(key))
    return number if number is not None and 0 <= number <= MAX_INT32 else None
