"""From whatever a caller holds to a flat run of items: typed objects, or dicts of wire fields."""

from collections.abc import Callable, Iterable, Iterator

from reconcile.model.errors import InvalidInput, expected
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.wire.sources.clients import as_dict, fields_of, generated_kind
from reconcile.wire.sources.limits import MAX_DEPTH, too_deep
from reconcile.wire.sources.text import parse_text

FORMAT_VERSION = 1

_EVENT_TYPES = ("ADDED", "MODIFIED", "DELETED", "BOOKMARK")
_NOT_AN_OBJECT = "got a watch event, not an object: pass the event's object"


def check_format(dumped: Json) -> None:
    if (version := dumped.get("formatVersion", FORMAT_VERSION)) != FORMAT_VERSION:
        raise expected(f"{FORMAT_VERSION}, the newest that this release reads", version, "formatVersion")


def read_kind(value: object) -> Kind:
    fields = as_dict(value, "kinds")
    return Kind(fields.get("apiVersion", ""), fields.get("kind", ""), fields.get("plural", ""))


def items_of(source: object, declare: Callable[[Kind], None], depth: int = 0) -> Iterator[Object | Json]:
    """Each item once, in order. A dumped snapshot names its custom kinds, which go to `declare`."""
    if depth > MAX_DEPTH:
        raise too_deep()
    if isinstance(source, Object):
        yield source
    elif (fields := source if type(source) is dict else _client_fields(source)) is not None:
        if _is_list(fields):
            yield from _listed(fields, declare, depth)
        else:
            yield _checked(fields)
    elif isinstance(source, str | bytes | bytearray):
        for document in parse_text(source):
            yield from items_of(document, declare, depth + 1)
    elif (
        isinstance(source, tuple)
        and len(source) == 2
        and isinstance(source[0], str)
        and source[0] in _EVENT_TYPES
    ):
        raise InvalidInput("", _NOT_AN_OBJECT)
    elif isinstance(source, Iterable) and not hasattr(type(source), "read"):
        for each in source:
            if type(each) is dict and not _is_list(each):  # Nearly every item, so it is spared a generator.
                yield _checked(each)
            else:
                yield from items_of(each, declare, depth + 1)
    elif source is not None:  # An empty YAML document is None.
        raise expected("objects, or JSON or YAML text (the content of a file, not the file)", source)


def _client_fields(source: object) -> Json | None:
    fields = fields_of(source)
    if fields is not None and not fields.get("kind") and (kind := generated_kind(source)):
        fields["kind"] = kind
    return fields


def _is_list(fields: Json) -> bool:
    kind = fields.get("kind")
    if not (kind.endswith("List") if isinstance(kind, str) else "items" in fields):
        return False
    return not (fields_of(fields.get("metadata")) or {}).get("name")


def _listed(fields: Json, declare: Callable[[Kind], None], depth: int) -> Iterator[Object | Json]:
    check_format(fields)
    for name in ("kinds", "items"):
        if not isinstance(fields.get(name), list | tuple | None):
            raise expected("a list", fields[name], name)
    for kind in fields.get("kinds") or ():
        declare(read_kind(kind))
    kind_name = (fields.get("kind") or "").removesuffix("List")
    for item in items_of(fields.get("items"), declare, depth + 1):
        if kind_name and isinstance(item, dict) and not item.get("apiVersion"):
            yield {**item, "kind": item.get("kind") or kind_name, "apiVersion": fields.get("apiVersion")}
        else:
            yield item


def _checked(fields: Json) -> Json:
    if "api_version" in fields:
        raise InvalidInput(
            "api_version", "this is a client's to_dict(), in snake_case: pass the object itself"
        )
    if "metadata" not in fields and "kind" not in fields:
        if "object" in fields and "type" in fields:
            raise InvalidInput("", _NOT_AN_OBJECT)
        raise expected("a whole object, with kind and metadata (in kopf, `body` and not `spec`)", fields)
    return fields
