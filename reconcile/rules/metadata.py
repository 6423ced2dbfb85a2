"""Writing only the keys that would change."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from reconcile.model.actions import Action, Annotate, Relabel
from reconcile.model.errors import InvalidInput
from reconcile.model.objects import MAX_INT32, Object
from reconcile.model.sets import Set
from reconcile.waits import Relabelling, StatusLagging, Wait


def changed(present: Mapping[str, str], wanted: Mapping[str, str | None]) -> dict[str, str | None]:
    return {key: value for key, value in wanted.items() if present.get(key) != value}


def annotate(target: Object, wanted: Mapping[str, str | None], reason: str, *, code: str) -> list[Action]:
    changes = changed(target.metadata.annotations, wanted)
    return [Annotate(target.name, changes, reason=reason, code=code, target=target.ref)] if changes else []


class RelabelResult(NamedTuple):
    """With neither actions nor waits, every member has the labels and the last step is safe."""

    actions: Sequence[Action] = ()
    waiting: Sequence[Wait] = ()

    @property
    def finished(self) -> bool:
        return not (self.actions or self.waiting)


def label_members(
    owner: Set, labels: Mapping[str, str], members: Sequence[Object], *, reported: int, labelled: int
) -> RelabelResult:
    """The next step. The set has `reported` members, of which `labelled` are known to have the labels."""
    if missing := _missing(labels, owner.spec.template.metadata.labels):
        reason = "so that no new member is born without the labels"
        return RelabelResult(
            [Relabel(owner.name, missing, "template", reason=reason, target=owner.ref, code="Relabelled")]
        )
    if owner.lagging:
        return RelabelResult(waiting=[StatusLagging(owner.name, owner.size, reported)])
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
    return RelabelResult(
        actions, [Relabelling(owner.name, labelled, reported)] if labelled < reported else []
    )


def _missing(wanted: Mapping[str, str], present: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in sorted(wanted.items()) if present.get(key) != value}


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
