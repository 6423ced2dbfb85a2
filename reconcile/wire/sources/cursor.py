"""Stepping through the outermost array or object of a JSON text. The standard decoder reads each value."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

_BLANK = re.compile(r"[ \t\r\n]*")


class NotPlainJsonError(Exception):
    """Parsing the whole text will tell what is wrong with it, or that it is YAML."""


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


class Cursor:
    def __init__(self, text: str) -> None:
        self._text, self._position = text, 0

    def peek(self) -> str:
        """The next character that is not blank, or nothing at the end."""
        blank = _BLANK.match(self._text, self._position)
        assert blank
        self._position = blank.end()
        return self._text[self._position : self._position + 1]

    def has_ahead(self, text: str) -> bool:
        return self._text.find(text, self._position) >= 0

    def value(self) -> Any:
        self.peek()
        try:
            value, self._position = DECODER.raw_decode(self._text, self._position)
        except (ValueError, RecursionError):
            raise NotPlainJsonError from None
        return value

    def elements(self) -> Iterator[Any]:
        return (self.value() for _ in self._parts("[", "]"))

    def names(self) -> Iterator[str]:
        """Each name of an object. The caller reads its value before asking for the next."""
        for _ in self._parts("{", "}"):
            if not isinstance(name := self.value(), str):
                raise NotPlainJsonError
            self._take(":")
            yield name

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
