"""An index for one workload's simulation, which copies from a large snapshot only what is asked for."""

from collections.abc import Hashable, Iterable
from datetime import datetime
from typing import TypeVar

from typing_extensions import override

from reconcile.applying import as_stored
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.model.selectors import Selector
from reconcile.model.snapshot import Workload

_T = TypeVar("_T", bound=Object)


class Excerpt(Index):
    """Other workloads are left out, since nothing would move them on."""

    __slots__ = ("_asked", "_now", "_whole")

    def __init__(self, whole: Index, workload: Workload, now: datetime) -> None:
        super().__init__([workload if workload.metadata.uid else as_stored(workload, now)])
        self._whole, self._now = whole, now
        # Questions that were put to the whole, and the keys of what it answered. Neither is taken twice.
        self._asked: set[Hashable] = set()

    @override
    def get(self, cls: type[_T], kind: Kind, namespace: str, name: str) -> _T | None:
        self._take(filter(None, [self._whole.get(cls, kind, namespace, name)]))
        return super().get(cls, kind, namespace, name)

    @override
    def controlled_by(self, cls: type[_T], kind: Kind, owner: Object) -> list[_T]:
        if self._is_new((kind.resource, owner.metadata.uid)):
            self._take(self._whole.controlled_by(Object, kind, owner))
        return super().controlled_by(cls, kind, owner)

    @override
    def selected(self, cls: type[_T], kind: Kind, namespace: str, selector: Selector) -> list[_T]:
        if self._is_new((kind.resource, namespace, selector)):
            self._take(self._whole.selected(Object, kind, namespace, selector))
        return super().selected(cls, kind, namespace, selector)

    def _is_new(self, question: Hashable) -> bool:
        is_new = question not in self._asked
        self._asked.add(question)
        return is_new

    def _take(self, objects: Iterable[Object]) -> None:
        for each in objects:
            if self._is_new(each.key) and each.key not in self.objects and not isinstance(each, Workload):
                self.put(each if each.metadata.uid else as_stored(each, self._now))
