"""Label selectors."""

from collections.abc import Mapping
from typing import Literal

import attrs

from reconcile.model.frozen import NO_LABELS, Labels
from reconcile.model.objects import KeepsUnknownFields


@attrs.frozen(kw_only=True)
class Requirement(KeepsUnknownFields):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("In", "NotIn"):
            return (labels.get(self.key) in self.values) == (self.operator == "In")
        return (self.key in labels) == (self.operator == "Exists")

    def __str__(self) -> str:
        if self.operator in ("In", "NotIn"):
            return f"{self.key} {self.operator.lower()} ({','.join(sorted(self.values))})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


@attrs.frozen(kw_only=True)
class Selector(KeepsUnknownFields):
    match_labels: Labels = NO_LABELS
    match_expressions: tuple[Requirement, ...] = ()

    @property
    def empty(self) -> bool:
        return not (self.match_labels or self.match_expressions)

    def matches(self, labels: Mapping[str, str]) -> bool:
        if not self.match_labels.items() <= labels.items():
            return False
        return not self.match_expressions or all(each.matches(labels) for each in self.match_expressions)

    def narrowed(self, labels: Mapping[str, str]) -> "Selector":
        return attrs.evolve(self, match_labels=self.match_labels.updated(labels))

    def __str__(self) -> str:
        """The form that `kubectl -l` takes and that a Scale reports, sorted by key."""
        terms = [(key, f"{key}={value}") for key, value in self.match_labels.items()]
        terms += [(each.key, str(each)) for each in self.match_expressions]
        return ",".join([text for _, text in sorted(terms)])
