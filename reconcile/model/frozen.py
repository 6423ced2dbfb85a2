"""Immutable forms of the two mutable things in JSON: maps of strings, and whole documents."""

import json
import marshal
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, TypeAlias

from typing_extensions import override

Json: TypeAlias = dict[str, Any]

# The last marshal format whose bytes depend on the value alone, and not on how its parts are shared.
MARSHAL_FORMAT = 2


class Labels(dict[str, str]):
    """Labels or annotations. A real dict, so that lookups and subset tests run at C speed."""

    __slots__ = ()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("labels and annotations are frozen; copy them with dict()")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    @override
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    @override
    def __reduce__(self) -> tuple[type["Labels"], tuple[dict[str, str]]]:
        return Labels, (dict(self),)

    def updated(self, changes: Mapping[str, str | None]) -> "Labels":
        """A copy with these keys set, or removed where the value is None."""
        return Labels({key: value for key, value in {**self, **changes}.items() if value is not None})


class Document(Mapping[str, Any]):
    """A frozen JSON object. Whatever is read from it is a fresh copy.

    It is kept as bytes, which take a fraction of the memory of nested dicts and compare in one step.
    """

    __slots__ = ("_packed",)

    def __init__(self, content: Json) -> None:
        self._packed = marshal.dumps(content, MARSHAL_FORMAT)

    def thaw(self) -> Json:
        """The content, as plain dicts and lists that the caller may change."""
        content: Json = marshal.loads(self._packed)
        return content

    def identical(self, other: "Document") -> bool:
        """Equal, and with keys in the same order: the quick test for copies of one stored value."""
        return self._packed == other._packed  # noqa: SLF001

    @override
    def __getitem__(self, key: str) -> Any:
        return self.thaw()[key]

    @override
    def __iter__(self) -> Iterator[str]:
        return iter(self.thaw())

    @override
    def __len__(self) -> int:
        return len(self.thaw())

    @override
    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Document):
            return self.thaw() == other
        if self._packed == other._packed:
            return True
        return len(self._packed) == len(other._packed) and self.thaw() == other.thaw()

    @override
    def __hash__(self) -> int:
        # Unlike the bytes, their number is the same for any order of keys.
        return len(self._packed)

    @override
    def __reduce__(self) -> tuple[type["Document"], tuple[Json]]:
        return type(self), (self.thaw(),)

    @override
    def __repr__(self) -> str:
        text = json.dumps(self.thaw(), default=repr, skipkeys=True)
        return text if len(text) <= 80 else f"{text[:76]}...}}"


NO_LABELS = Labels()
NOTHING = Document({})
