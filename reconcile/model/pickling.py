"""Pickles of earlier releases, which lack the fields that a class has gained since."""

from typing import Any, TypeVar

import attrs

_C = TypeVar("_C", bound=type)


def gains_fields(cls: _C) -> _C:
    """Have unpickling give a missing field its default.

    It goes above `attrs.frozen`, on each subclass too.
    """
    restore = cls.__setstate__  # type: ignore[attr-defined]
    defaults = {
        field.name: field.default for field in attrs.fields(cls) if field.default is not attrs.NOTHING
    }

    def restore_with_defaults(self: object, state: Any) -> None:
        restore(self, defaults | state)

    cls.__setstate__ = restore_with_defaults  # type: ignore[attr-defined]
    return cls
