"""What a dump lacks of a release. A simulation would make such children anew, and find nothing wrong."""

from collections.abc import Iterator
from contextlib import suppress

from reconcile.model.annotations import MANIFEST
from reconcile.model.errors import InvalidInput
from reconcile.model.index import Index
from reconcile.model.objects import Key, Object
from reconcile.model.sets import Set
from reconcile.releases.inputs import ReleaseMemory
from reconcile.releases.manifests import Wanted
from reconcile.releases.record import record_or_blank
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.custom import NotObserved


def undumped_children(live: dict[Key, Object], catalogue: Catalogue) -> Iterator[tuple[Object, Wanted]]:
    """For each parent that has completed a release, one child of each kind that the dump has none of."""
    parents = [each for each in live.values() if catalogue.is_parent(each.kind)]
    if not parents:
        return
    index = Index(live.values())
    dumped = {(each.metadata.namespace, each.kind) for each in live.values()}
    for parent in sorted(parents, key=lambda each: each.key):
        by_kind = {each.ref.kind: each for each in _children_it_should_have(parent, index, catalogue)}
        for kind, child in by_kind.items():
            if (parent.metadata.namespace, kind) not in dumped:
                yield parent, child


def lack_of(child: Wanted) -> str:
    kind = child.ref.kind
    return f"the dump has no {kind.name}, such as its child {child.ref.name}: dump {kind.plural} too"


def is_child(observed: Object) -> bool:
    """A set has a copy of its workload's annotations."""
    return MANIFEST in observed.metadata.annotations and not isinstance(observed, Set)


def unknown_parents(live: dict[Key, Object]) -> set[tuple[str, str, str]]:
    """The kind, namespace and name of each parent whose children were read, and that was not."""
    uids = {each.metadata.uid for each in live.values()}
    children = (each.metadata for each in live.values() if is_child(each))
    return {
        (child.controller.kind, child.namespace, child.controller.name)
        for child in children
        if child.controller and child.controller.uid not in uids
    }


def _children_it_should_have(parent: Object, index: Index, catalogue: Catalogue) -> list[Wanted]:
    with suppress(InvalidInput, NotObserved):  # Its plan will say so.
        record = record_or_blank(parent)
        if record.completed:
            stages = ReleaseMemory(parent.kind, catalogue).stages(parent, index)
            # A Job that has completed need not be there.
            return [child for stage in stages for child in stage.children if child.digest not in record.jobs]
    return []
