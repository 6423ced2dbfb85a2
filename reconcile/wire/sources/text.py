"""JSON or YAML text, in the encodings that editors and shells save it in."""

import json
import re
from collections.abc import Iterator

from reconcile.model.errors import InvalidInput
from reconcile.wire.sources.json_stream import DECODER, Text
from reconcile.wire.sources.limits import check_size, too_deep

_BLANK = re.compile(r"[\s\ufeff]*")
_JSON_START = re.compile(r'[\s\ufeff]*(\[\s*)?(\{\s*["}]|\])')


def parse_text(source: Text) -> list[object]:
    """The documents of a text, of which there must be at least one."""
    if not (documents := documents_of(source)):
        raise InvalidInput("", "holds no objects")
    return documents


def documents_of(source: Text) -> list[object]:
    check_size(len(source))
    text = source if isinstance(source, str) else _decode(source)
    return [document for document in _parse(text.removeprefix("\ufeff")) if document is not None]


def _decode(data: bytes | bytearray) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InvalidInput(
            "", f"is not {error.encoding.upper()} at byte {error.start}: save it as UTF-8"
        ) from None


def _parse(text: str) -> list[object]:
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
