"""Our own entry in the `managedFields` of a release's child: the fields that we applied and still own.

A field that somebody else changes or removes leaves that entry. So it tells drift with no schema, and with no
knowledge of defaults or of how the server spells a value. In it, `f:name` is a field, `k:{...}` an item of a
list by its keys, and `v:...` one by its value. A part that is owned whole has nothing below it.
"""

import json
from collections.abc import Iterator

from attrs import evolve

from reconcile.model.annotations import MANAGER
from reconcile.model.frozen import Document, Json
from reconcile.model.objects import Object
from reconcile.wire.sources.clients import fields_of, plain_dict

# The server tracks no owner of these.
_IDENTITY = "apiVersion", "kind", "metadata.name", "metadata.namespace"


def with_our_entry(read: Object, item: Json) -> Object:
    """The object with our entry from the item that it was read from. Others' entries are never kept."""
    entries = (fields_of(item.get("metadata")) or {}).get("managedFields")
    given = (fields_of(each) or {} for each in (entries if isinstance(entries, list) else ()))
    ours = [plain_dict(each) for each in given if _is_ours(each)]
    extra = Document({**read.metadata.extra.thaw(), "managedFields": ours})
    return evolve(read, metadata=evolve(read.metadata, extra=extra)) if ours else read


def _is_ours(entry: Json) -> bool:
    return (entry.get("manager"), entry.get("operation")) == (MANAGER, "Apply") and not entry.get(
        "subresource"
    )


def our_fields(child: Object) -> Json:
    entries = child.metadata.extra.get("managedFields")
    return (fields_of(entries[0].get("fieldsV1")) or {}) if entries else {}


def owns_size(child: Object) -> bool:
    return "f:replicas" in our_fields(child).get("f:spec", ())


def unowned(value: object, owned: Json, path: str = "") -> Iterator[str]:
    """The paths in a manifest that the `owned` fields do not cover."""
    for step, item, below in _parts(value, owned):
        place = f"{path}{step}".removeprefix(".")
        if below:
            yield from unowned(item, below, place)
        elif below is None and _says_something(item) and place not in _IDENTITY:
            yield place


def _parts(value: object, owned: Json) -> Iterator[tuple[str, object, Json | None]]:
    """Each with its step in a path, and what is owned of it."""
    if isinstance(value, dict):
        yield from ((f".{name}", item, fields_of(owned.get(f"f:{name}"))) for name, item in value.items())
    elif isinstance(value, list):
        keys = [(json.loads(step[2:]), below) for step, below in owned.items() if step[:2] in ("k:", "v:")]
        for position, item in enumerate(value):
            fitting = [below for key, below in keys if _has_key(item, key)]
            if len(fitting) > 1:  # A port that leaves its protocol to the default fits that of each protocol.
                fitting = [below for below in fitting if not any(unowned(item, below))]
            yield f"[{position}]", item, next(iter(fitting), None)


def _has_key(item: object, key: object) -> bool:
    if isinstance(item, dict) and isinstance(key, dict):
        return all(item.get(name, value) == value for name, value in key.items())
    return item == key


def _says_something(value: object) -> bool:
    """Nobody need own an empty list, or a map with nothing else in it."""
    return any(map(_says_something, value.values())) if isinstance(value, dict) else value not in (None, [])
