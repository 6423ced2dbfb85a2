"""The `managedFields` of a release's child. Our own entry has the fields that we applied and still own.

In an entry, `f:name` is a field, `k:{...}` an item of a list by its keys, and `v:...` one by its value. A
part that is owned whole has nothing below it.
"""

from contextlib import suppress
from datetime import datetime

from attrs import evolve

from reconcile.model.annotations import MANAGER
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Document, Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.wire.sources.clients import fields_of, plain_dict
from reconcile.wire.times import read_time


def with_managers(read: Object, item: Json) -> Object:
    """The object with the entries of the item that it was read from, but for those of its status."""
    entries = (fields_of(item.get("metadata")) or {}).get("managedFields")
    given = map(fields_of, entries if isinstance(entries, list) else ())
    kept = [plain_dict(each) for each in given if each and each.get("subresource") != "status"]
    if not kept:
        return read
    extra = Document({**read.metadata.extra.thaw(), "managedFields": kept})
    return evolve(read, metadata=evolve(read.metadata, extra=extra))


def entry_of_ours(kind: Kind, fields: Json) -> Json:
    writer = {"manager": MANAGER, "operation": "Apply", "apiVersion": kind.api_version}
    return {**writer, "fieldsType": "FieldsV1", "fieldsV1": fields}


def our_entry(child: Object) -> Json:
    return next(filter(_is_ours, _entries(child)), {})


def our_fields(child: Object) -> Json:
    return _fields_of(our_entry(child))


def others_fields(child: Object) -> list[Json]:
    return [_fields_of(each) for each in _entries(child) if not _is_ours(each)]


def owns_size(child: Object) -> bool:
    return "f:replicas" in our_fields(child).get("f:spec", ())


def last_applied_at(child: Object) -> datetime | None:
    with suppress(InvalidInput):
        return read_time(our_entry(child).get("time"))
    return child.metadata.creation_timestamp


def _entries(child: Object) -> list[Json]:
    entries: list[Json] = child.metadata.extra.get("managedFields") or []
    return entries


def _is_ours(entry: Json) -> bool:
    is_our_apply = entry.get("manager") == MANAGER and entry.get("operation") == "Apply"
    return is_our_apply and not entry.get("subresource")


def _fields_of(entry: Json) -> Json:
    return fields_of(entry.get("fieldsV1")) or {}
