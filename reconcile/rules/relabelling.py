"""Giving a set new labels without its losing sight of a member. Each step is read from what is observed.

The template comes first, so that no member is born without the labels. The members come next. The set's own
labels and selector come last: narrowed any earlier, it would orphan its members and start replacements.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from reconcile.model.actions import Action, Relabel
from reconcile.model.objects import Object
from reconcile.model.sets import Set
from reconcile.model.waits import Relabelling, StatusLagging, Wait


class Progress(NamedTuple):
    """With neither actions nor waits, every member has the labels and the last step is safe."""

    actions: Sequence[Action] = ()
    waiting: Sequence[Wait] = ()

    @property
    def finished(self) -> bool:
        return not (self.actions or self.waiting)


def label_members(
    owner: Set, labels: Mapping[str, str], members: Sequence[Object], *, reported: int, labelled: int
) -> Progress:
    """The next step. The set has `reported` members, of which `labelled` are known to have the labels."""
    if missing := _missing(labels, owner.spec.template.metadata.labels):
        reason = "so that no new member is born without the labels"
        return Progress(
            [Relabel(owner.name, missing, "template", reason=reason, target=owner.ref, code="Relabelled")]
        )
    if owner.lagging:
        return Progress(waiting=[StatusLagging(owner.name, owner.size, reported)])
    actions = [
        Relabel(
            member.name,
            missing,
            reason=f"it is a member of {owner.name}",
            target=member.ref,
            code="Relabelled",
        )
        for member in sorted(members, key=lambda member: member.name)
        if (missing := _missing(labels, member.metadata.labels))
    ]
    return Progress(actions, [Relabelling(owner.name, labelled, reported)] if labelled < reported else [])


def _missing(wanted: Mapping[str, str], present: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in sorted(wanted.items()) if present.get(key) != value}
