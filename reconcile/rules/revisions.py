"""Revisions: the numbers that order a workload's sets, and how many old sets to keep.

The current set has the highest. Going back to the template of revision 1 after revision 2 makes no new set:
the first one becomes revision 3, and keeps the "1" in its history annotation.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

from reconcile.model.errors import InvalidInput
from reconcile.model.objects import Object
from reconcile.model.sets import Set
from reconcile.rules.ownership import created_at
from reconcile.wire.annotations import whole_number

_S = TypeVar("_S", bound=Set)


class Revisions(NamedTuple):
    """One kind's annotations for revisions."""

    key: str
    history_key: str
    # The most characters that the history may have.
    history_length: int | None = None

    def of(self, annotated: Object) -> int | None:
        """Its revision: 0 if it has none, and None if that is not a number."""
        text = annotated.metadata.annotations.get(self.key)
        return whole_number(text) if text else 0

    def order(self, annotated: Object) -> int:
        """The sort key for the lowest revision first."""
        return self.of(annotated) or 0

    def after(self, old: Iterable[Object]) -> int:
        highest = 0
        for each in old:
            revision = self.of(each)
            if revision and revision > highest:
                highest = revision
        return next_number(highest, f"metadata.annotations[{self.key}]")

    def once_raised(self, current: Object, old: Iterable[Object]) -> int:
        """The revision that the current set has, or is about to get."""
        return max(self.order(current), self.after(old))

    def raising(self, current: Object, old: Iterable[Object]) -> dict[str, str]:
        """The annotations that make the current set's revision the highest. Empty if it already is."""
        own = self.of(current)
        wanted = self.after(old)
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

    def _birth(self, any_set: Set) -> tuple[datetime, int]:
        first = any_set.metadata.annotations.get(self.history_key, "").partition(",")[0]
        return created_at(any_set), whole_number(first) or self.order(any_set)


def next_number(number: int, path: str) -> int:
    if number >= 2**63 - 1:
        raise InvalidInput(path, f"has reached {number}, so the next would not fit in 64 bits: lower it")
    return number + 1


def beyond_limit(history: Sequence[_S], limit: int) -> Sequence[_S]:
    """Of the old sets in order of revision, all but the last `limit`."""
    return history[: max(0, len(history) - limit)]


def beyond_limit_while_unfinished(history: Sequence[_S], limit: int) -> Sequence[_S]:
    """The same in mid-rollout, when the last good version must stay and nothing may say which that is."""
    if any(each.available for each in history):
        # A set that still serves is a good version, and it is not empty, so it will not be deleted.
        return beyond_limit(history, limit + 1)
    # When the last good version completed, it left at most `limit` sets before it. So with a limit of 1 and
    # revisions 1 to 6, it is 1 or 2. Those stay, and so does 6, which `undo` returns to.
    return history[limit + 1 : -1]
