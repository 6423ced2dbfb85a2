"""Which sets are a workload's own, by Kubernetes' rules for controller references.

A workload keeps the sets that it controls and selects, disowns those that it controls and no longer selects,
and adopts orphans that it selects. One that is being deleted does neither.
"""

from datetime import UTC, datetime
from typing import TypeVar

from reconcile.model.actions import Action, Adopt, Release
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object, OwnerReference
from reconcile.model.selectors import Selector

_T = TypeVar("_T", bound=Object)

_NOT_YET_CREATED = datetime.max.replace(tzinfo=UTC)


def by_age(observed: Object) -> tuple[datetime, str]:
    """The sort key for oldest first."""
    meta = observed.metadata
    return meta.creation_timestamp or _NOT_YET_CREATED, meta.name


def created_at(observed: Object) -> datetime:
    return observed.metadata.creation_timestamp or _NOT_YET_CREATED


def claim(
    owner: Object, selector: Selector, cls: type[_T], kind: Kind, index: Index
) -> tuple[list[_T], list[Action]]:
    """The owner's sets, oldest first, and the changes of owner that make them so."""
    claimed = []
    strays = []
    for each in index.controlled_by(cls, kind, owner):
        if selector.matches(each.metadata.labels):
            claimed.append(each)
        else:
            strays.append(each)
    actions: list[Action] = []
    if not owner.metadata.deletion_timestamp:
        orphans = index.selected(cls, kind, owner.metadata.namespace, selector)
        if strays or orphans:
            orphans = sorted((each for each in orphans if not each.metadata.deletion_timestamp), key=by_age)
            actions += [_disown(owner, each, selector) for each in sorted(strays, key=by_age)]
            actions += [adopt(owner, each, selector) for each in orphans]
            claimed += orphans
    claimed.sort(key=by_age)
    return claimed, actions


def adopt(owner: Object, orphan: Object, selector: Selector) -> Adopt:
    owners = (*other_owners(owner, orphan), controller_reference(owner))
    reason = f"it has no controller, and its labels match {selector}"
    return Adopt(orphan.name, owners=owners, reason=reason, target=orphan.ref, code="Adopted")


def _disown(owner: Object, stray: Object, selector: Selector) -> Release:
    owners = other_owners(owner, stray)
    reason = f"its labels no longer match {selector}"
    return Release(stray.name, owners=owners, reason=reason, target=stray.ref, code="Released")


def other_owners(owner: Object, observed: Object) -> tuple[OwnerReference, ...]:
    return tuple(each for each in observed.metadata.owner_references if each.uid != owner.metadata.uid)


def reference_to(owner: Object, *, controller: bool | None = None) -> OwnerReference:
    return OwnerReference(
        api_version=owner.kind.api_version,
        kind=owner.kind.name,
        name=owner.name,
        uid=owner.metadata.uid,
        controller=controller,
        block_owner_deletion=controller,
    )


def controller_reference(owner: Object) -> OwnerReference:
    return reference_to(owner, controller=True)
