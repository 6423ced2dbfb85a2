"""JSON or YAML text, in the encodings that editors and shells save it in."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import NoReturn

from reconcile.model.errors import InvalidInput, expected
from reconcile.wire.sources.limits import check_size, too_deep

_BLANK = re.compile(r"[\s\ufeff]*")
_JSON_START = re.compile(r'[\s\ufeff]*(\[\s*)?(\{\s*["}]|\])')
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def parse_text(source: str | bytes | bytearray) -> list[object]:
    """The documents of a text, of which there must be at least one."""
    check_size(len(source))
    text = (source if isinstance(source, str) else _decode(source)).removeprefix("\ufeff")
    documents = [document for document in _parse(text) if document is not None]
    if not documents:
        raise InvalidInput("", "holds no objects")
    for document in documents:
        for item in document if isinstance(document, list) else [document]:
            if not isinstance(item, dict):
                raise expected("objects in JSON or YAML (the content of a file, not its name)", item)
    return documents


def _decode(data: bytes | bytearray) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    advice = "save it as UTF-8, or as UTF-16 with a byte-order mark"
    if encoding == "utf-8" and b"\0" in data[:4]:
        raise InvalidInput("", f"is not UTF-8: {advice}")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise InvalidInput("", f"is not {encoding.upper()} at byte {error.start}: {advice}") from None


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
    decoder = json.JSONDecoder(parse_constant=_refuse_constant)
    position = 0
    while (blank := _BLANK.match(text, position)) and blank.end() < len(text):
        document, position = decoder.raw_decode(text, blank.end())
        yield document


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


def _parse_yaml(text: str) -> list[object]:
    try:
        from reconcile.wire.sources.yaml_text import parse_yaml
    except ImportError:
        advice = "run `pip install PyYAML`, or install reconcile-rollouts with its extra `yaml`"
        raise InvalidInput("", f"is not JSON, and reading YAML needs PyYAML: {advice}") from None
    return parse_yaml(text)
