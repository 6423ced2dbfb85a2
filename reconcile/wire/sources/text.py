"""JSON or YAML text, as editors and shells save it. Three things are done twice here, on purpose.

*Parsing.* JSON is streamed, an item at a time, which takes a sixth of the memory. If that fails, the whole
text is parsed again, and the items already given are skipped. Only that tells YAML from JSON, or a fault's
line.

*Decoding.* Each way decodes as it reads: in pieces, or whole. The standard library tells UTF-8, 16 and 32
apart, and drops a byte-order mark from bytes. A string can still begin with one, and so can each file that
`cat` joined.

*Looking ahead.* A dump's `kinds` says how its custom kinds are read, and sorting its keys puts that after the
items. So before such an item is given early, the whole text is searched for that key, once.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import accumulate, chain, islice
from typing import TypeVar

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.wire.sources.json_stream import DECODER, PIECE, Cursor, NotPlainJsonError, one_at_a_time
from reconcile.wire.sources.limits import check_size, too_deep

_T = TypeVar("_T")
Text = str | bytes | bytearray
_BLANK = re.compile(r"[\s\ufeff]*")
_TABLE_HEADING = re.compile(r"[\s\ufeff]*(NAMESPACE|NAME) {2,}[A-Z]")
_JSON_START = re.compile(r'[\s\ufeff]*(\[\s*)?(\{\s*["}]|\])')


class NoObjects(InvalidInput):
    """A text is blank, or has only comments."""


def items_in(
    source: Text, items_of: Callable[[Iterable[object]], Iterator[_T]], on_list: Callable[[Json], None]
) -> Iterator[_T]:
    """What `items_of` makes of the text's documents. `on_list` hears of a list before its items come."""
    check_size(len(source))
    given = 0
    has_kinds = cache(partial(_mentions, source, '"kinds"'))
    with suppress(NotPlainJsonError):
        for item in items_of(one_at_a_time(Cursor(_pieces_of(source)), on_list, has_kinds)):
            yield item
            given += 1
        return
    documents = chain.from_iterable(each if isinstance(each, list) else [each] for each in parse_text(source))
    yield from islice(items_of(documents), given, None)


def _pieces_of(source: Text) -> Iterator[str]:
    if isinstance(source, str):
        yield source.removeprefix("\ufeff")
        return
    slices = (bytes(source[start : start + PIECE]) for start in range(0, len(source), PIECE))
    try:
        yield from codecs.iterdecode(slices, json.detect_encoding(source))
    except UnicodeError:
        raise NotPlainJsonError from None


def _mentions(source: Text, word: str) -> bool:
    overlapping = accumulate(_pieces_of(source), lambda last, piece: last[-len(word) :] + piece)
    return any(word in each for each in overlapping)


def parse_text(source: Text) -> list[object]:
    """The documents of a text, of which there must be at least one."""
    documents = documents_of(source)
    if not documents:
        raise NoObjects("", "holds no objects")
    return documents


def documents_of(source: Text) -> list[object]:
    check_size(len(source))
    text = source if isinstance(source, str) else _decode(source)
    return [document for document in _parse(text.removeprefix("\ufeff")) if document is not None]


def _decode(data: bytes | bytearray) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        problem = f"is not {error.encoding.upper()} at byte {error.start}: save it as UTF-8"
        raise InvalidInput("", problem) from None


def _parse(text: str) -> list[object]:
    if _TABLE_HEADING.match(text):
        raise InvalidInput("", "is one of kubectl's tables: add `-o json` to that command")
    if not _JSON_START.match(text):
        return _parse_yaml(text) if text.strip() else []
    try:
        return list(_parse_json(text))
    except RecursionError:
        raise too_deep() from None
    except json.JSONDecodeError as error:
        problem = InvalidInput("", f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}")
    except ValueError:
        raise InvalidInput("", "holds a number that is too long, or is not finite") from None
    try:
        return _parse_yaml(text)  # YAML in flow style can begin just as JSON does.
    except InvalidInput:
        raise problem from None


def _parse_json(text: str) -> Iterator[object]:
    position = 0
    while (blank := _BLANK.match(text, position)) and blank.end() < len(text):
        document, position = DECODER.raw_decode(text, blank.end())
        yield document


def _parse_yaml(text: str) -> list[object]:
    try:
        from reconcile.wire.sources.yaml_text import parse_yaml
    except ImportError:
        advice = "run `pip install PyYAML`, or install reconcile-rollouts with its extra `yaml`"
        raise InvalidInput("", f"is not JSON, and reading YAML needs PyYAML: {advice}") from None
    return parse_yaml(text)
