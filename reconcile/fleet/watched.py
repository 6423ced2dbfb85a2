"""An index that remembers what each plan asked it.

A plan is a pure function of the answers, so an event that changes none of them cannot change the plan.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NoReturn, TypeVar

from typing_extensions import override

from reconcile.model.index import Index, buckets_covering, buckets_of
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Object
from reconcile.model.selectors import Selector
from reconcile.model.unreadable import Unreadable

_T = TypeVar("_T", bound=Object)


class WatchedIndex(Index):
    __slots__ = ("_asked", "_keys", "_reader", "_readers")

    def __init__(self) -> None:
        super().__init__()
        # For each bucket, who asked about it and with which selectors. None stands for all of it.
        self._readers: dict[Hashable, dict[Key, list[Selector | None]]] = {}
        self._asked: dict[Key, list[Hashable]] = {}
        self._reader: Key | None = None
        # By resource and namespace.
        self._keys: dict[str, dict[str, set[Key]]] = {}

    @override
    def put(self, observed: Object) -> None:
        super().put(observed)
        namespace, _, resource = key = observed.key
        self._keys.setdefault(resource, {}).setdefault(namespace, set()).add(key)

    @override
    def remove(self, key: Key) -> None:
        super().remove(key)
        namespaces = self._keys[key[2]]
        namespaces[key[0]].remove(key)
        if not namespaces[key[0]]:
            del namespaces[key[0]]

    def keys_of(self, kind: Kind, namespace: str | None) -> set[Key]:
        namespaces = self._keys.get(kind.resource, {})
        chosen = (
            namespaces.values()
            if namespace is None
            else [namespaces.get(each, ()) for each in (namespace, "")]
        )
        return set(chain.from_iterable(chosen))

    @contextmanager
    def reading_for(self, workload: Key) -> Iterator[None]:
        """Note the questions of one plan, in place of those of the last."""
        self.forget(workload)
        self._reader = workload
        try:
            yield
        finally:
            self._reader = None

    def forget(self, workload: Key) -> None:
        for bucket in self._asked.pop(workload, ()):
            del self._readers[bucket][workload]
            if not self._readers[bucket]:
                del self._readers[bucket]

    def readers_of(self, observed: Object) -> Iterator[Key]:
        """The workloads whose last plan saw this object, or would have."""
        for bucket in (observed.key, *buckets_of(observed)):
            for workload, selectors in self._readers.get(bucket, {}).items():
                if any(each is None or each.matches(observed.metadata.labels) for each in selectors):
                    yield workload

    @override
    def get(self, cls: type[_T], kind: Kind, namespace: str, name: str) -> _T | None:
        self._note((namespace, name, kind.resource))
        return super().get(cls, kind, namespace, name)

    @override
    def controlled_by(self, cls: type[_T], kind: Kind, owner: Object) -> list[_T]:
        self._note((kind.resource, owner.metadata.namespace, owner.metadata.uid))
        return super().controlled_by(cls, kind, owner)

    @override
    def selected(self, cls: type[_T], kind: Kind, namespace: str, selector: Selector) -> list[_T]:
        for bucket in buckets_covering(kind, namespace, selector, self._readers):
            self._note(bucket, selector)
        return super().selected(cls, kind, namespace, selector)

    @override
    def _fail(self, stand_in: Unreadable) -> NoReturn:
        self._note(stand_in.key)
        stand_in.fail()

    def _note(self, bucket: Hashable, selector: Selector | None = None) -> None:
        if self._reader is None:
            return
        selectors = self._readers.setdefault(bucket, {}).setdefault(self._reader, [])
        if not selectors:
            self._asked.setdefault(self._reader, []).append(bucket)
        if selector not in selectors:
            selectors.append(selector)
