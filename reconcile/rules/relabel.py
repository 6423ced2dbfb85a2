"""Giving a set new labels without its losing sight of a member. Each step is read from what is observed.

The template comes first, so that no member is born without the labels. The members come next. The set's own
labels and selector come last: narrowed any earlier, it would orphan its members and start replacements.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.objects import Object
from reconcile.model.sets import Set
from reconcile.rules import writes
from reconcile.waits import Wait


class RelabelResult(NamedTuple):
    """With neither actions nor waits, every member has the labels and the last step is safe."""

    actions: Sequence[Action] = ()
    waiting: Sequence[Wait] = ()

    @property
    def finished(self) -> bool:
        return not (self.actions or self.waiting)


def label_members(
    any_set: Set, labels: Mapping[str, str], members: Sequence[Object], *, reported: int, labelled: int
) -> RelabelResult:
    """The next step. The set has `reported` members, of which `labelled` are known to have the labels."""
    if missing := _missing(labels, any_set.spec.template.metadata.labels):
        reason = "so that no new member is born without the labels"
        return RelabelResult([writes.relabel(any_set, missing, reason, "template")])
    if any_set.lagging:
        return RelabelResult(waiting=[waits.StatusLagging(any_set.name, any_set.size, reported)])
    actions = [
        writes.relabel(member, missing, f"it is a member of {any_set.name}")
        for member in sorted(members, key=lambda member: member.name)
        if (missing := _missing(labels, member.metadata.labels))
    ]
    waiting = []
    if labelled < reported:
        waiting = [waits.Relabelling(any_set.name, labelled, reported)]
    return RelabelResult(actions, waiting)


def _missing(wanted: Mapping[str, str], present: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in sorted(wanted.items()) if present.get(key) != value}
