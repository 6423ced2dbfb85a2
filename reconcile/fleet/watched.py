"""An index that remembers what each plan asked it.

A plan is a pure function of the answers, so an event that changes none of them cannot change the plan.
"""

import contextlib
from collections.abc import Hashable, Iterator, Sequence
from typing import TypeVar

import attrs
from typing_extensions import override

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json, Labels
from reconcile.model.index import Index, topics_covering, topics_of
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Metadata, Object
from reconcile.model.selectors import Selector
from reconcile.wire.records import structure
from reconcile.wire.sources.clients import fields_of

_T = TypeVar("_T", bound=Object)


@attrs.frozen(kw_only=True, repr=False)
class Unreadable(Object):
    """Stands in for an object that could not be read, so that no plan takes it for absent."""

    error: InvalidInput = attrs.field(eq=str)


def stand_in(kind: Kind, data: Json, error: InvalidInput, index: Index) -> Unreadable:
    """As much of the metadata as can be read, over what was last known. Without a name, it raises."""
    given = fields_of(data.get("metadata")) or {}
    try:
        metadata = structure(Metadata, {name: given.get(name) for name in ("name", "namespace")})
    except InvalidInput:
        raise error from None
    held = index.objects.get((metadata.namespace, metadata.name, kind.resource))
    metadata = held.metadata if held else metadata
    labels = fields_of(given.get("labels")) or {}
    metadata = attrs.evolve(
        metadata,
        labels=Labels({k: v for k, v in labels.items() if type(k) is type(v) is str}) or metadata.labels,
    )
    for name, field in (
        ("uid", "uid"),
        ("resourceVersion", "resource_version"),
        ("ownerReferences", "owner_references"),
    ):
        with contextlib.suppress(InvalidInput):
            part = structure(Metadata, {"name": metadata.name, name: given.get(name)})
            metadata = attrs.evolve(metadata, **{field: getattr(part, field)})
    return Unreadable(kind=kind, metadata=metadata, error=error)


class WatchedIndex(Index):
    __slots__ = ("_asked", "_reader", "_readers")

    def __init__(self) -> None:
        super().__init__()
        # For each topic, who asked about it and with which selectors. None stands for all of it.
        self._readers: dict[Hashable, dict[Key, list[Selector | None]]] = {}
        self._asked: dict[Key, list[Hashable]] = {}
        self._reader: Key = ("", "", "")

    def begin_reading(self, workload: Key) -> None:
        self.forget(workload)
        self._reader = workload

    def forget(self, workload: Key) -> None:
        for topic in self._asked.pop(workload, ()):
            del self._readers[topic][workload]
            if not self._readers[topic]:
                del self._readers[topic]

    def readers_of(self, found: Object) -> Iterator[Key]:
        """The workloads whose last plan saw this object, or would have."""
        for topic in (found.key, *topics_of(found)):
            for workload, selectors in self._readers.get(topic, {}).items():
                if any(each is None or each.matches(found.metadata.labels) for each in selectors):
                    yield workload

    @override
    def get(self, cls: type[_T], kind: Kind, namespace: str, name: str) -> _T | None:
        self._note((namespace, name, kind.resource))
        found = super().get(Object, kind, namespace, name)
        return next(iter(_readable(cls, [found] if found else [])), None)

    @override
    def controlled_by(self, cls: type[_T], kind: Kind, owner: Object) -> list[_T]:
        self._note((kind.resource, owner.metadata.namespace, owner.metadata.uid))
        return _readable(cls, super().controlled_by(Object, kind, owner))

    @override
    def selected(self, cls: type[_T], kind: Kind, namespace: str, selector: Selector) -> list[_T]:
        for topic in topics_covering(kind, namespace, selector, self._readers):
            self._note(topic, selector)
        return _readable(cls, super().selected(Object, kind, namespace, selector))

    def _note(self, topic: Hashable, selector: Selector | None = None) -> None:
        selectors = self._readers.setdefault(topic, {}).setdefault(self._reader, [])
        if not selectors:
            self._asked.setdefault(self._reader, []).append(topic)
        if selector not in selectors:
            selectors.append(selector)


def _readable(cls: type[_T], objects: Sequence[Object]) -> list[_T]:
    for each in objects:
        if isinstance(each, Unreadable):
            raise InvalidInput(*each.error.args)
    return [each for each in objects if isinstance(each, cls)]
