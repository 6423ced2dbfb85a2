"""Lists of objects, and how to take one apart while its text is still being parsed."""

from collections.abc import Callable, Iterator

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.wire.kinds.table import names_built_in
from reconcile.wire.sources.clients import fields_of
from reconcile.wire.sources.cursor import Cursor, NotPlainJsonError


def is_list(fields: Json) -> bool:
    kind = fields.get("kind")
    if not (kind.endswith("List") if isinstance(kind, str) else "items" in fields):
        return False
    return not (fields_of(fields.get("metadata")) or {}).get("name")


def as_item_of(fields: Json, item: Json) -> Json:
    """A server's list leaves its kind out of its items."""
    if item.get("apiVersion") or not (kind_name := (fields.get("kind") or "").removesuffix("List")):
        return item
    return {**item, "kind": item.get("kind") or kind_name, "apiVersion": fields.get("apiVersion")}


def one_at_a_time(cursor: Cursor, on_list: Callable[[Json], None]) -> Iterator[object]:
    """The documents of a JSON text. A list's items come first, each as it is parsed, and then the list."""
    if not cursor.peek():
        raise NotPlainJsonError
    while opening := cursor.peek():
        yield from cursor.elements() if opening == "[" else _parts_of_document(cursor, on_list)


def _parts_of_document(cursor: Cursor, on_list: Callable[[Json], None]) -> Iterator[Json]:
    fields: Json = {}
    has_given_items = False
    for name in cursor.names():
        if name == "items" and cursor.peek() == "[" and is_list({**fields, name: ()}):
            on_list(fields)
            for item in _early_items(cursor, fields):
                has_given_items = True
                yield item
        else:
            fields[name] = cursor.value()
    if has_given_items and not is_list(fields):
        problem = "holds objects, but what follows says that this is no list: put `kind` and `metadata` first"
        raise InvalidInput("items", problem, str(fields.get("kind"))[:63])
    yield fields


def _early_items(cursor: Cursor, fields: Json) -> Iterator[Json]:
    """The items that the rest of the list cannot give another meaning. The others stay in it."""
    held = fields["items"] = []
    for item in cursor.elements():
        if held or not _is_listed(item, fields):
            held.append(item)
            continue
        whole = as_item_of(fields, item)
        # A dump's `kinds` says how custom kinds are read, and sorting its keys puts that after the items.
        if "kinds" in fields or names_built_in(whole) or not cursor.mentions('"kinds"'):
            yield whole
        else:
            held.append(item)


def _is_listed(item: object, fields: Json) -> bool:
    """Whether it is a whole object in a list, going by the fields that came before it."""
    if not (isinstance(item, dict) and "metadata" in item):
        return False
    if "kind" in fields and "apiVersion" in fields:
        return True
    # A list has its items' API version, or v1. A custom resource with objects in its `items` has another.
    version = item.get("apiVersion")
    return bool(version) and fields.get("apiVersion", "v1") in ("v1", version)
