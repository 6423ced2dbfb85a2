"""From whatever a caller holds to a flat run of items: typed objects, or dicts of wire fields.

Whatever is only a part of the truth is refused: one page of a list, a failed `Status`, a `Table`. Taken for
"no sets", it would make a plan create them all again.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from reconcile.model.errors import ErrorHandler, InvalidInput, as_text, expected, reraise, shown
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.wire.sources.clients import as_dict, fields_of, generated_kind
from reconcile.wire.sources.json_stream import as_item_of, is_list
from reconcile.wire.sources.limits import MAX_DEPTH, too_deep
from reconcile.wire.sources.text import NoObjects, Text, items_in

FORMAT_VERSION = 1

_EVENT_TYPES = ("ADDED", "MODIFIED", "DELETED", "BOOKMARK")
_OTHER_REPLIES = ("Status", "Table", "PartialObjectMetadata", "PartialObjectMetadataList")
_NOT_AN_OBJECT = "got a watch event, not an object: pass the event's object"


def check_format(dumped: Json) -> None:
    version = dumped.get("formatVersion", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise expected(f"{FORMAT_VERSION}, the newest that this release reads", version, "formatVersion")


def read_kind(value: object) -> Kind:
    fields = as_dict(value, "kinds")
    return Kind(fields.get("apiVersion", ""), fields.get("kind", ""), fields.get("plural", ""))


class Items:
    """Takes sources apart. Dumps name their custom kinds, which go to `declare`.

    An item that is no object goes to `on_error`. A source that cannot be read raises in any case, since
    nothing tells what it held. So does a text with no object, unless it is one of several and there is an
    `on_empty` to take it.
    """

    def __init__(
        self,
        declare: Callable[[Kind], None],
        on_error: ErrorHandler = reraise,
        on_empty: Callable[[Text], None] | None = None,
    ) -> None:
        self._declare = declare
        self._on_error = on_error
        self._on_empty = on_empty
        # The kind and resourceVersion of each list whose last page has yet to come.
        self._unfinished: list[tuple[object, object]] = []
        # The resourceVersion of each list.
        self.versions: list[str] = []

    def of(self, source: object) -> Iterator[Object | Json]:
        """Each item once, in order."""
        yield from self.of_part(source)
        self.require_last_pages()

    def require_last_pages(self) -> None:
        if self._unfinished:
            problem = "is set, so this is not the whole list: pass all its pages together, in order"
            raise InvalidInput("metadata.continue", problem, str(self._unfinished[0][0] or "List")[:63])

    def of_part(self, source: object, depth: int = 0) -> Iterator[Object | Json]:
        """The same for a source whose further pages may come in another."""
        if depth > MAX_DEPTH:
            raise too_deep()
        if isinstance(source, Object):
            yield source
        elif (fields := source if type(source) is dict else _client_fields(source)) is not None:
            if is_list(fields):
                yield from self._listed(fields, depth)
            elif self._is_object(fields):
                yield fields
        elif isinstance(source, Text):
            yield from self._of_text(source, depth)
        elif _is_event(source):
            raise InvalidInput("", _NOT_AN_OBJECT)
        elif isinstance(source, Iterable) and not hasattr(type(source), "read"):
            for part in source:
                if type(part) is not dict or is_list(part):
                    yield from self.of_part(part, depth + 1)
                elif self._is_object(part):  # Nearly every item, so it is spared a generator.
                    yield part
        elif source is not None:  # An empty YAML document is None.
            error = expected("objects, or JSON or YAML text (the content of a file, not the file)", source)
            (self._on_error if depth else reraise)(error)

    def _of_text(self, text: Text, depth: int) -> Iterator[Object | Json]:
        try:
            yield from items_in(text, partial(self._of_documents, depth=depth), self._open_list)
        except NoObjects:
            if not (depth and self._on_empty):
                raise
            self._on_empty(text)

    def _of_documents(self, documents: Iterable[object], depth: int) -> Iterator[Object | Json]:
        for item in documents:
            if not isinstance(item, dict):
                what = "objects in JSON or YAML (the content of a file, not its name)"
                self._on_error(expected(what, item))
            elif is_list(item):
                yield from self.of_part(item, depth + 1)
            elif self._is_object(item):
                yield item

    def _open_list(self, fields: Json) -> None:
        check_format(fields)
        _refuse_other_reply(fields)
        for name in ("kinds", "items"):
            if not isinstance(fields.get(name), list | tuple | None):
                raise expected("a list", fields[name], name)
        for kind in fields.get("kinds") or ():
            self._declare(read_kind(kind))

    def _listed(self, fields: Json, depth: int) -> Iterator[Object | Json]:
        self._open_list(fields)
        self._note_page(fields)
        for item in self.of_part(fields.get("items"), depth + 1):
            yield as_item_of(fields, item) if isinstance(item, dict) else item

    def _note_page(self, fields: Json) -> None:
        meta = fields_of(fields.get("metadata")) or {}
        kind = fields.get("kind")
        version = meta.get("resourceVersion") or None
        if isinstance(version, str):
            self.versions.append(version)
        # All the pages of one list have one resourceVersion.
        same_kind = [each for each in self._unfinished if each[0] == kind and not version]
        for page in [(kind, version), (kind, None), *same_kind]:
            if page in self._unfinished:
                self._unfinished.remove(page)
                break
        if meta.get("continue") or meta.get("remainingItemCount"):
            self._unfinished.append((kind, version))

    def _is_object(self, fields: Json) -> bool:
        if fields.get("kind") in _OTHER_REPLIES:
            _refuse_other_reply(fields)
        if "api_version" in fields:
            problem = "this is a client's to_dict(), in snake_case: pass the object itself"
            raise InvalidInput("api_version", problem)
        if "metadata" in fields or "kind" in fields:
            return True
        if "object" in fields and "type" in fields:
            raise InvalidInput("", _NOT_AN_OBJECT)
        what = "a whole object, with kind and metadata (in kopf, `body` and not `spec`)"
        self._on_error(expected(what, fields))
        return False


def _is_event(source: Any) -> bool:
    is_pair = isinstance(source, tuple) and len(source) == 2
    return is_pair and isinstance(source[0], str) and source[0] in _EVENT_TYPES


def _client_fields(source: object) -> Json | None:
    fields = fields_of(source)
    if fields is not None and not fields.get("kind") and (kind := generated_kind(source)):
        fields["kind"] = kind
    return fields


def _refuse_other_reply(fields: Json) -> None:
    """Skipped as a kind that plans do not use, such a reply would say that there are no objects."""
    kind = fields.get("kind")
    version = as_text(fields.get("apiVersion") or "")
    if kind not in _OTHER_REPLIES or ("/" in version and not version.startswith("meta.k8s.io/")):
        return
    if kind != "Status":
        raise InvalidInput("kind", "has only a part of each object: ask the server for plain JSON", str(kind))
    if fields.get("status") != "Success":
        said = " ".join(shown(fields[name]) for name in ("code", "reason", "message") if fields.get(name))
        raise InvalidInput("status", f"is the server's refusal, and not what was asked for: {said}", "Status")
