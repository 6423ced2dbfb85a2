"""YAML as kubectl reads it. PyYAML finds the structure, and scalars, anchors and merges get meaning here.

PyYAML's own meanings differ: it makes dates of unquoted times, and expands aliases without a limit.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from reconcile.model.errors import InvalidInput, shown
from reconcile.model.frozen import Json
from reconcile.wire.sources.limits import MAX_ALIAS_VALUES, MAX_DEPTH, too_deep

_WORDS: dict[str, object] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(?P<octal>0[0-7]*)|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_STRING_TAGS = ("!", "tag:yaml.org,2002:str", "tag:yaml.org,2002:timestamp")


def parse_yaml(text: str) -> list[object]:
    events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    try:
        return _Builder(events).documents()
    except yaml.MarkedYAMLError as error:
        # Spelled out, the line shows a tab or a no-break space that an editor would hide.
        lines = text.split("\n")[error.problem_mark.line :] if error.problem_mark else []
        excerpt = f", in {shown(lines[0])}" if lines and lines[0] else ""
        raise _at(error.problem_mark, f"not valid YAML: {error.problem}{excerpt}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise InvalidInput("", f"not valid YAML: {str(error).splitlines()[0]}") from None


def write_yaml(documents: list[Json]) -> str:
    """YAML that kubectl reads back as it was, which takes more quotes than PyYAML would use."""

    class Dumper(yaml.SafeDumper):
        def represent_str(self, data: str) -> yaml.ScalarNode:
            style = None if _plain_scalar(data) == data else '"'
            return self.represent_scalar("tag:yaml.org,2002:str", data, style=style)

    Dumper.add_representer(str, Dumper.represent_str)
    return yaml.dump_all(documents, Dumper=Dumper, sort_keys=False)


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        # Each anchor's value, and how many values it holds once its own aliases are expanded.
        self._anchors: dict[str, tuple[object, int]] = {}
        self._values = 0
        self._aliased_values = 0

    def documents(self) -> list[object]:
        return [self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]

    def _node(self, event: Any, depth: int) -> object:
        if depth > MAX_DEPTH:
            raise too_deep()
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        before = self._values
        self._values += 1
        value: object
        if isinstance(event, yaml.ScalarEvent):
            self._values += len(event.value) // 64
            if event.style or event.tag in _STRING_TAGS:
                value = event.value
            else:
                value = _plain_scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._node(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _alias(self, event: Any) -> object:
        if event.anchor not in self._anchors:
            raise _at(event.start_mark, f"the alias *{event.anchor} has no anchor that ends before it")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased_values += size
        if self._aliased_values > MAX_ALIAS_VALUES:
            problem = f"aliases expand to more than the limit of {MAX_ALIAS_VALUES:,} values"
            raise _at(event.start_mark, problem)
        return value

    def _mapping(self, depth: int) -> dict[str, object]:
        mapping: dict[str, object] = {}
        for event in self._children():
            key = self._node(event, depth)
            value = self._node(next(self._events), depth)
            if key == "<<" and not getattr(event, "style", None):
                for merged in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise _at(event.start_mark, "<< takes a mapping, or a list of mappings")
                    mapping.update(merged)
            elif key is None or isinstance(key, dict | list):
                raise _at(event.start_mark, "a key must be a string (is this a template, not yet rendered?)")
            else:
                mapping[key if isinstance(key, str) else json.dumps(key)] = value
        return mapping


def _plain_scalar(text: str) -> object:
    if not text or text in _WORDS:
        return _WORDS.get(text)
    if text[0] not in "+-.0123456789" or len(text) > 400:
        return text
    digits = text.replace("_", "")
    match = _INTEGER.fullmatch(digits)
    if match and len(digits) <= 66:
        return int(digits, 8 if match["octal"] else 0)
    if not _FLOAT.fullmatch(digits) or abs(number := float(digits)) == float("inf"):
        return text
    if number.is_integer() and abs(number) < 2**63:
        return int(number)
    return number


def _at(mark: Any, problem: str) -> InvalidInput:
    return InvalidInput("", f"line {mark.line + 1}, column {mark.column + 1}: {problem}" if mark else problem)
