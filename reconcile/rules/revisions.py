"""Revision numbers, which sets carry as annotations."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from reconcile.model.errors import InvalidInput
from reconcile.model.objects import MAX_INT32, Object
from reconcile.model.sets import Set
from reconcile.rules.ownership import by_age

_SIGNED = re.compile(r"[0-9+-][0-9]{1,19}")


def whole_number(text: str | None) -> int | None:
    """The 64-bit number in an annotation, or None if it holds anything else."""
    if not (text and text.isascii()):
        return None
    if text.isdigit() and len(text) < 19:  # Nearly every one, and too short to overflow.
        return int(text)
    return int(text) if _SIGNED.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None


def next_number(number: int, path: str) -> int:
    if number >= 2**63 - 1:
        raise InvalidInput(path, f"has reached {number}, so the next would not fit in 64 bits: lower it")
    return number + 1


def recorded_count(annotated: Object, key: str) -> int | None:
    """The replica count in an annotation, or None if it is absent or no count."""
    number = whole_number(annotated.metadata.annotations.get(key))
    return number if number is not None and 0 <= number <= MAX_INT32 else None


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
