"""A cluster as it is, and as it would be once the manifests are applied."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from attrs import evolve

from reconcile.applying import next_version
from reconcile.model.needs import Name
from reconcile.model.objects import Key, Object
from reconcile.model.openshift_machineset import Node
from reconcile.model.snapshot import Workload
from reconcile.simulation.inputs.inventory import Inventory, name_of

_EPOCH = datetime(2026, 1, 1, tzinfo=UTC)


class Proposal:
    def __init__(self, inventory: Inventory, after: dict[Key, Object]) -> None:
        self.inventory = inventory
        self.before = inventory.live_objects()
        self.after = dict(after)
        # The workloads and parents that the command's flags choose for `simulate`. None is for all.
        self.chosen: Collection[Key] | None = None
        # By namespace.
        self.pruned: dict[str, set[Name]] = defaultdict(set)

    @property
    def workloads(self) -> list[Workload]:
        return sorted(
            (each for each in self.after.values() if isinstance(each, Workload)), key=lambda each: each.key
        )

    @property
    def parents(self) -> list[Object]:
        kinds = [kind for kind in self.inventory.catalogue.declared if kind.stages]
        return sorted((each for each in self.after.values() if each.kind in kinds), key=lambda each: each.key)

    def prune(self, namespaces: Iterable[str]) -> None:
        """Delete what an apply made there, and no manifest has. A workload's pods have yet to go."""
        for namespace in namespaces:
            kept = self.inventory.manifests_in(namespace)
            prunable = {name for name, was_applied in self.inventory.live[namespace].items() if was_applied}
            self.pruned[namespace] = prunable - kept.keys()
        for parent in self.parents:
            if self.is_pruned(parent):
                self._prune_children_of(parent)
        for key, each in list(self.after.items()):
            if self.is_pruned(each):
                if isinstance(each, Workload):
                    self.after[key] = resized(each, 0)
                else:
                    del self.after[key]

    def _prune_children_of(self, parent: Object) -> None:
        """The garbage collector takes them."""
        for child in self.after.values():
            controller = child.metadata.controller
            if controller and controller.uid == parent.metadata.uid and not self.is_pruned(child):
                self.pruned[child.metadata.namespace].add(name_of(child))
                if self.inventory.catalogue.is_parent(child.kind):
                    self._prune_children_of(child)

    def is_pruned(self, observed: Object) -> bool:
        return name_of(observed) in self.pruned.get(observed.metadata.namespace, ())

    def latest_time(self) -> datetime:
        """Just after the latest that any object tells of."""
        objects = self.after.values()
        times = [each.metadata.creation_timestamp for each in objects]
        times += [each.since for each in objects if isinstance(each, Node)]
        for workload in self.workloads:
            for condition in workload.status.conditions:
                times += [condition.last_update_time, condition.last_transition_time]
        return max(filter(None, times), default=_EPOCH) + timedelta(seconds=1)


def resized(workload: Any, replicas: int) -> Object:
    """As through its scale subresource, and so whatever its own spec looks like."""
    metadata = evolve(next_version(workload.metadata), generation=workload.metadata.generation + 1)
    changed: Object = evolve(workload, metadata=metadata, spec=evolve(workload.spec, replicas=replicas))
    return changed
