"""`Stage`: what a caller's `stages` function returns a list of."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from reconcile.model.argo_syntax import read_gate
from reconcile.model.errors import InvalidInput, as_text, expected
from reconcile.model.frozen import Document, Json
from reconcile.model.kinds import SECRET
from reconcile.model.objects import Object
from reconcile.model.snapshot import Workload
from reconcile.wire.converter import structure
from reconcile.wire.kinds.custom import as_declared
from reconcile.wire.objects import describe, write_object
from reconcile.wire.sources.clients import plain_dict
from reconcile.wire.sources.items import Items


class _Manifests(tuple[Document, ...]):
    """So that a stage can be copied without its objects being read again."""

    __slots__ = ()


def _manifests_in(objects: object) -> _Manifests:
    if isinstance(objects, _Manifests):
        return objects
    if objects is None:  # As from a helper that lacks its `return`.
        raise expected("manifests, or [] for none", objects, "objects")
    return _Manifests(Document(_plain(item)) for item in _items_in(objects))


def _items_in(objects: object) -> list[Object | Json]:
    """A template that is switched off leaves a file of comments. A command that has failed leaves nothing."""
    empty_files: list[Any] = []
    items = list(Items(lambda _: None, on_empty=empty_files.append).of(objects))
    if not items and not all(each.strip() for each in empty_files):
        raise InvalidInput("objects", "has only a blank text: pass [] for a stage with no objects")
    return items


def _plain(item: Object | Json) -> Json:
    if isinstance(item, Object):
        if not isinstance(item, Workload):
            raise InvalidInput("", "is cut down to what plans read: pass its manifest", str(item.ref))
        return as_declared(write_object(item))
    try:
        return plain_dict(item)
    except InvalidInput as error:
        problem = "is no JSON value" if item.get("kind") == SECRET.name else error.problem
        raise InvalidInput(error.path, problem, describe(as_text(item.get("kind")), item)) from None


def _checked_gate(gate: Mapping[str, Any] | None) -> Document | None:
    if gate is None:
        return None
    frozen = structure(Document, gate, "gate")
    read_gate(frozen.thaw(), "gate")
    return frozen


@attrs.frozen
class Stage:
    """Objects that get a new version once every earlier stage is done, at most `at_once` at a time.

    The stages after it then wait for its `gate`, which is a canary's step: a `pause` or an `analysis`.
    """

    name: str
    objects: Sequence[Document] = attrs.field(converter=_manifests_in, repr=False)
    at_once: int | None = None
    gate: Document | None = attrs.field(default=None, converter=_checked_gate, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not structure(str, self.name, "name"):
            raise expected("a name for the stage", self.name, "name")
        if self.at_once is not None and not structure(int, self.at_once, "at_once"):
            raise expected("1 or more", self.at_once, "at_once")
