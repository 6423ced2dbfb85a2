"""Revision numbers, which sets carry as annotations."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from reconcile.model.objects import Object
from reconcile.model.sets import Set
from reconcile.model.snapshot import AnySet
from reconcile.rules.metadata import next_number, whole_number
from reconcile.rules.ownership import by_age
from reconcile.rules.scaling import secured


class Revisions(NamedTuple):
    """One kind's way of recording revisions."""

    key: str
    history_key: str
    history_length: int | None = None

    def of(self, annotated: Object) -> int | None:
        """Its revision: 0 if it has none, and None if that is not a number."""
        text = annotated.metadata.annotations.get(self.key)
        return whole_number(text) if text else 0

    def after(self, old: Iterable[Object]) -> int:
        highest = 0
        for each in old:
            if (revision := self.of(each)) and revision > highest:
                highest = revision
        return next_number(highest, f"metadata.annotations[{self.key}]")

    def raising(self, current: Object, old: Iterable[Object]) -> dict[str, str]:
        """The annotations that make the current set's revision the highest. Empty if it already is."""
        own, wanted = self.of(current), self.after(old)
        if own is None or own >= wanted:
            return {}
        annotations = current.metadata.annotations
        if not annotations.get(self.key):
            return {self.key: str(wanted)}
        history = ",".join(filter(None, (annotations.get(self.history_key), annotations[self.key])))
        if self.history_length and len(history) > self.history_length:
            history = history[-self.history_length - 1 :].partition(",")[2]
        return {self.key: str(wanted), self.history_key: history}

    def is_older(self, one: Set, other: Set) -> bool:
        """Whether the one was there first."""
        return self._birth(one) < self._birth(other)

    def _birth(self, annotated: Object) -> tuple[object, int]:
        first = annotated.metadata.annotations.get(self.history_key, "").partition(",")[0]
        return by_age(annotated)[0], whole_number(first) or self.of(annotated) or 0


_S = TypeVar("_S", bound=AnySet)


def spare_while_unfinished(history: Sequence[_S], limit: int) -> Sequence[_S]:
    """Of the old sets in order of revision, those that keeping history does not call for.

    The last that completed must stay, and nothing need say which that is. While an old set still serves, it
    is at least as good. Otherwise it is among the first `limit + 1`, which is all that its own completion
    left.
    """
    if any(map(secured, history)):
        return history[: max(0, len(history) - limit - 1)]
    return history[limit + 1 : -1]
