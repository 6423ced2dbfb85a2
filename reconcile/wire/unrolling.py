"""A record's reader with its loop over the fields written out, as attrs and cattrs write their methods.

The source is made from our own classes' field names, and never from input.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs

from reconcile.model.errors import InvalidInput, under
from reconcile.model.frozen import Json

Reader = Callable[[Any, Any], Any]

_READER = """
def read(data, _):
    if type(data) is not dict or not known.issuperset(data):
        data = tidied(data)
    record = Thawed()
    try:
        {fields}
    except InvalidInput as error:
        raise under(key, error) from None
    record.__class__ = cls
    return record
"""
_FIELD = """
        if (value := data.get(key := key_{n})) is None:
            {absent}
        else:
            record.{name} = value if type(value) is type_{n} else read_{n}(value, None)
"""


class Slot(NamedTuple):
    name: str
    key: object
    # The type whose values need no reading, if any.
    ready_type: type | None
    read: Reader
    default: object


def unrolled_reader(
    cls: type, slots: Sequence[Slot], known: frozenset[str], tidied: Callable[[object], Json]
) -> Reader:
    """`tidied` is for all but a plain dict of `known` keys."""
    # The same slots without the frost, so that filling them is plain assignment.
    plain = {name: getattr(object, name) for name in ("__init__", "__setattr__", "__delattr__")}
    scope: dict[str, Any] = {
        "Thawed": type(cls.__name__, (cls,), {"__slots__": (), **plain}),
        "cls": cls,
        "known": known,
        "tidied": tidied,
        "InvalidInput": InvalidInput,
        "under": under,
    }
    fields = ""
    for n, (name, key, ready_type, read, default) in enumerate(slots):
        scope |= {f"key_{n}": key, f"type_{n}": ready_type, f"read_{n}": read, f"default_{n}": default}
        absent = (
            'raise InvalidInput("", "is required")'
            if default is attrs.NOTHING
            else f"record.{name} = default_{n}"
        )
        fields += _FIELD.format(n=n, name=name, absent=absent)
    exec(compile(_READER.format(fields=fields), f"<reader of {cls.__name__}>", "exec"), scope)
    reader: Reader = scope["read"]
    return reader
