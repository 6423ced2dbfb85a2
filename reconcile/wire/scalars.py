"""Strict readers for single values. Each takes a second argument, as a cattrs hook does."""

import re
from datetime import date

from reconcile.model.errors import InvalidInput, expected, shown, with_path
from reconcile.model.frozen import NO_LABELS, Labels
from reconcile.model.objects import MAX_INT32, Limit
from reconcile.wire.sources.clients import as_dict, checked_key
from reconcile.wire.times import write_time

_PERCENTAGE = re.compile(r"[0-9]{1,10}%")


def read_string(value: object, _: object = None) -> str:
    if type(value) is str:
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, date):  # What PyYAML makes of an unquoted time.
        return write_time(value)
    if isinstance(value, int | float):
        raise InvalidInput("", f"expected a string, got {shown(value)}: quote it")
    raise expected("a string", value)


def read_flag(value: object, _: object = None) -> bool:
    if type(value) is bool:
        return value
    raise expected("true or false", value)


def read_integer(value: object, least: int, most: int) -> int:
    # bool is an int, and YAML reads `replicas: yes` as True.
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if isinstance(value, int | float) and is_number and least <= value <= most and value == int(value):
        return int(value)
    raise expected(f"a whole number from {least} to {most}", value)


def read_count(value: object, _: object = None) -> int:
    if type(value) is int and 0 <= value <= MAX_INT32:
        return value
    return read_integer(value, 0, MAX_INT32)


def read_int64(value: object, _: object = None) -> int:
    if type(value) is int and 0 <= value < 2**63:
        return value
    return read_integer(value, 0, 2**63 - 1)


def read_limit(value: object, _: object = None) -> Limit:
    if not isinstance(value, str):
        return read_count(value)
    if _PERCENTAGE.fullmatch(value):
        return f"{int(value[:-1])}%"
    raise expected("a whole number, or a percentage such as '25%'", value)


def read_labels(value: object, _: object = None) -> Labels:
    labels = Labels(value if type(value) is dict else as_dict(value))
    for key, text in labels.items():
        if type(key) is not str or type(text) is not str:
            return Labels({checked_key(key): _read_label(key, text) for key, text in labels.items()})
    return labels or NO_LABELS


def _read_label(key: str, value: object) -> str:
    try:
        return "" if value is None else read_string(value)
    except InvalidInput as error:
        raise with_path(f"[{key}]", error) from None
