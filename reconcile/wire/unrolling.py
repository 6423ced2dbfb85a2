"""A record's reader with its loop over the fields written out, as attrs and cattrs write their methods.

The source is made from our own classes' field names, and never from input.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs

from reconcile.model.errors import InvalidInput, under
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import MAX_INT32, Int64
from reconcile.wire.sharing import Reader

_READER = """
def read(data, recent):
    if type(data) is not dict or not known.issuperset(data):
        data = tidied(data)
    record = Thawed()
    {fields}
    record.__class__ = cls
    return record
"""
_FIELD = """
    if (value := data.get(key_{n})) is None:
        {if_absent}
    elif {is_ready}:
        record.{name} = value
    else:
        try:
            record.{name} = read_{n}(value, recent)
        except InvalidInput as error:
            raise under(key_{n}, error) from None
"""
# The values that need no reading, by the field's type. They are most of any object.
_COUNT = f"type(value) is int and 0 <= value <= {MAX_INT32}"
_READY: dict[Any, str] = {
    int: _COUNT,
    Int64: _COUNT,
    **{cls: f"type(value) is {cls.__name__}" for cls in (str, bool, Kind)},
}
_READY |= {annotation | None: test for annotation, test in _READY.items()}


class Slot(NamedTuple):
    field: "attrs.Attribute[Any]"
    key: object
    read: Reader


def thawed(cls: type) -> Any:
    """The same slots without the frost, since assigning them is far quicker than a frozen `__init__`.

    Fill every slot of an instance, and then freeze it by setting its `__class__` to `cls`.
    """
    plain = {name: getattr(object, name) for name in ("__init__", "__setattr__", "__delattr__")}
    return type(cls.__name__, (cls,), {"__slots__": (), **plain})


def unrolled_reader(
    cls: type, slots: Sequence[Slot], known: frozenset[str], tidied: Callable[[object], Json]
) -> Reader:
    """`tidied` is for all but a plain dict of `known` keys."""
    scope: dict[str, Any] = {
        "Thawed": thawed(cls),
        "cls": cls,
        "known": known,
        "tidied": tidied,
        "InvalidInput": InvalidInput,
        "Kind": Kind,
        "under": under,
    }
    fields = ""
    for n, (field, key, read) in enumerate(slots):
        scope |= {f"key_{n}": key, f"read_{n}": read, f"default_{n}": field.default}
        if_absent = (
            f'raise InvalidInput(key_{n}, "is required")'
            if field.default is attrs.NOTHING
            else f"record.{field.name} = default_{n}"
        )
        fields += _FIELD.format(
            n=n, name=field.name, if_absent=if_absent, is_ready=_READY.get(field.type, False)
        )
    exec(compile(_READER.format(fields=fields), f"<reader of {cls.__name__}>", "exec"), scope)
    reader: Reader = scope["read"]
    return reader
