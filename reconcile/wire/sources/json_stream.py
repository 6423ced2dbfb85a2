"""Taking a JSON list apart while its text is still being parsed. The standard decoder reads each value.

The text comes a piece at a time. As one string, bytes would take their size again, or four times that if they
held a single emoji. An item is given early only if nothing later in its list can change what it means.
"""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NoReturn

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.wire.kinds.table import names_built_in
from reconcile.wire.sources.clients import fields_of

PIECE = 2**16
_COMMA = re.compile(r"[ \t\r\n]*,[ \t\r\n]*(?=\{)")
_NOT_BLANK = re.compile(r"[^ \t\r\n]")


class NotPlainJsonError(Exception):
    """Parsing the whole text will tell what is wrong with it, or that it is YAML."""


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


class Cursor:
    """Steps through the outermost array or object of a JSON text."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        # What has been decoded and not yet dropped, and how much of that has been read.
        self._text = ""
        self._position = 0

    def peek(self) -> str:
        """The next character that is not blank, or nothing at the end."""
        while not (character := _NOT_BLANK.search(self._text, self._position)):
            self._position = len(self._text)
            if not self._decode_more():
                return ""
        self._position = character.start()
        return character[0]

    def value(self) -> Any:
        self.peek()
        return self._value_here()

    def elements(self) -> Iterator[Any]:
        for _ in self._parts("[", "]"):
            yield self.value()
            # Only where a piece ends does the comma need finding step by step.
            while comma := _COMMA.match(self._text, self._position):
                self._position = comma.end()
                yield self._value_here()

    def names(self) -> Iterator[str]:
        """Each name of an object. The caller reads its value before asking for the next."""
        for _ in self._parts("{", "}"):
            if not isinstance(name := self.value(), str):
                raise NotPlainJsonError
            self._take(":")
            yield name

    def _value_here(self) -> Any:
        if len(self._text) - self._position < PIECE // 4:  # Running out in mid-value is dear.
            self._decode_more()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._position)
            except (ValueError, RecursionError):
                if not self._decode_more():
                    raise NotPlainJsonError from None
            else:
                # A number may go on in the next piece.
                if end < len(self._text) or not self._decode_more():
                    self._position = end
                    return value

    def _parts(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._position += 1
                yield
        self._take(closing)

    def _take(self, character: str) -> None:
        if self.peek() != character:
            raise NotPlainJsonError
        self._position += 1

    def _decode_more(self) -> bool:
        """Double what is unread, so that a long value takes few attempts. False at the end of the text."""
        unread = len(self._text) - self._position
        if more := "".join(islice(self._pieces, 1 + unread // PIECE)):
            self._text = self._text[self._position :] + more
            self._position = 0
        return bool(more)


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


def one_at_a_time(
    cursor: Cursor, on_list: Callable[[Json], None], has_kinds: Callable[[], bool]
) -> Iterator[object]:
    """The documents of a JSON text. A list's items come first, each as it is parsed, and then the list."""
    if not cursor.peek():
        raise NotPlainJsonError
    while opening := cursor.peek():
        yield from cursor.elements() if opening == "[" else _parts_of_document(cursor, on_list, has_kinds)


def _parts_of_document(
    cursor: Cursor, on_list: Callable[[Json], None], has_kinds: Callable[[], bool]
) -> Iterator[Json]:
    fields: Json = {}
    has_given_items = False
    for name in cursor.names():
        if name == "items" and cursor.peek() == "[" and is_list({**fields, name: ()}):
            on_list(fields)
            for item in _early_items(cursor, fields, has_kinds):
                has_given_items = True
                yield item
        else:
            fields[name] = cursor.value()
    if has_given_items and not is_list(fields):
        problem = "holds objects, but what follows says that this is no list: put `kind` and `metadata` first"
        raise InvalidInput("items", problem, str(fields.get("kind"))[:63])
    yield fields


def _early_items(cursor: Cursor, fields: Json, has_kinds: Callable[[], bool]) -> Iterator[Json]:
    """The items that the rest of the list cannot give another meaning. The others stay in it."""
    held = fields["items"] = []
    for item in cursor.elements():
        if held or not _is_listed(item, fields):
            held.append(item)
            continue
        whole = as_item_of(fields, item)
        if "kinds" in fields or names_built_in(whole) or not has_kinds():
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
