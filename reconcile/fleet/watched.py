"""An index that remembers what each plan asked it.

A plan is a pure function of the answers, so an event that changes none of them cannot change the plan. A
settled Deployment never asks for its pods, and so is not woken by them.
"""

from collections.abc import Callable, Hashable
from itertools import chain
from typing import NoReturn, TypeAlias, TypeVar

from typing_extensions import override

from reconcile.model.errors import InvalidInput
from reconcile.model.index import (
    Index,
    buckets_covering,
    buckets_of,
    pool_bucket,
    runs_bucket,
    service_buckets,
)
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Object
from reconcile.model.openshift_machineset import OpenShiftMachineSet
from reconcile.model.plan import Plan
from reconcile.model.selectors import Selector
from reconcile.model.services import Service
from reconcile.model.unreadable import Unreadable

_T = TypeVar("_T", bound=Object)
_Question: TypeAlias = tuple[Hashable, Selector | None]


class NotListedYet(Exception):
    """A plan has asked for an object of a kind that is listed only once one does."""

    def __init__(self, kind: Kind) -> None:
        super().__init__(kind)
        self.kind = kind


class WatchedIndex(Index):
    __slots__ = ("_asked", "_keys", "_questions", "_readers", "not_listed_yet", "unlisted")

    def __init__(self) -> None:
        super().__init__()
        # For each bucket, who asked about it and with which selectors. None stands for all of it.
        self._readers: dict[Hashable, dict[Key, list[Selector | None]]] = {}
        self._asked: dict[Key, list[_Question]] = {}
        # Those of the plan that is being made, if any.
        self._questions: list[_Question] | None = None
        # By resource, why its objects are not known. None of them may be taken for absent.
        self.unlisted: dict[str, Exception] = {}
        self.not_listed_yet: set[str] = set()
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

    def exchange(self, known: Object | None, seen: Object | None) -> set[Key]:
        """Put `seen` in place of `known`. It returns the workloads whose last plan either matters to."""
        if known and seen and _are_filed_alike(known, seen):  # As after nearly every event.
            key = seen.key
            self.objects[key] = seen
            for bucket in buckets_of(seen):
                self._filed[bucket][key] = seen
            return self._readers_of(seen)
        if seen:
            self.put(seen)
        elif known:
            self.remove(known.key)
        return {reader for each in (known, seen) if each for reader in self._readers_of(each)}

    def keys_of(self, kind: Kind, namespace: str | None) -> set[Key]:
        namespaces = self._keys.get(kind.resource, {})
        chosen = [namespaces.get(each, ()) for each in (namespaces if namespace is None else (namespace, ""))]
        return set(chain.from_iterable(chosen))

    def watching(self, workload: Key, make_plan: Callable[[], Plan]) -> Plan:
        """Note the questions of one plan, in place of those of the last, even if it fails."""
        questions = self._questions = []
        try:
            return make_plan()
        finally:
            self._questions = None
            if questions != self._asked.get(workload):
                self.forget(workload)
                self._asked[workload] = questions
                for bucket, selector in questions:
                    self._readers.setdefault(bucket, {}).setdefault(workload, []).append(selector)

    def forget(self, workload: Key) -> None:
        for bucket in {bucket for bucket, _ in self._asked.pop(workload, ())}:
            del self._readers[bucket][workload]
            if not self._readers[bucket]:
                del self._readers[bucket]

    @override
    def get(self, cls: type[_T], kind: Kind, namespace: str, name: str) -> _T | None:
        self._note((namespace, name, kind.resource))
        if kind.resource in self.unlisted:
            cause = self.unlisted[kind.resource]
            raise InvalidInput("", f"needs the {kind.name} {name}, but {cause}") from cause
        if kind.resource in self.not_listed_yet:
            raise NotListedYet(kind)
        return super().get(cls, kind, namespace, name)

    @override
    def controlled_by(self, cls: type[_T], kind: Kind, owner: Object) -> list[_T]:
        self._note((kind.resource, owner.metadata.namespace, owner.metadata.uid))
        return super().controlled_by(cls, kind, owner)

    @override
    def runs_of(self, namespace: str, job: str) -> list[Object]:
        self._note(runs_bucket(namespace, job))
        return super().runs_of(namespace, job)

    @override
    def services_of(self, workload: Object) -> list[Service]:
        for bucket in service_buckets(workload):
            self._note(bucket)
        return super().services_of(workload)

    @override
    def pool_of(self, machine_set: OpenShiftMachineSet) -> list[Key]:
        self._note(pool_bucket(machine_set))
        return super().pool_of(machine_set)

    @override
    def selected(self, cls: type[_T], kind: Kind, namespace: str, selector: Selector) -> list[_T]:
        for bucket in buckets_covering(kind, namespace, selector, self._readers):
            self._note(bucket, selector)
        return super().selected(cls, kind, namespace, selector)

    @override
    def _fail(self, unreadable: Unreadable) -> NoReturn:
        self._note(unreadable.key)
        unreadable.fail()

    def _readers_of(self, observed: Object) -> set[Key]:
        return {
            workload
            for bucket in (observed.key, *buckets_of(observed))
            if bucket in self._readers
            for workload, selectors in self._readers[bucket].items()
            for selector in selectors
            if selector is None or selector.matches(observed.metadata.labels)
        }

    def _note(self, bucket: Hashable, selector: Selector | None = None) -> None:
        if self._questions is not None:
            self._questions.append((bucket, selector))


def _are_filed_alike(one: Object, other: Object) -> bool:
    are_readable = not (isinstance(one, Unreadable) or isinstance(other, Unreadable))
    return are_readable and buckets_of(one) == buckets_of(other)
