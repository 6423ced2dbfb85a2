"""One step of a rollout: which machines to delete, and which to set aside.

The surge and the unavailability together are the *slots*. A replacement takes one until its old machine is
gone and its new one is available. A machine that the floor can spare is deleted outright, and any other is
set aside.
"""

from reconcile.model.actions import Action
from reconcile.model.openshift_machineset import SET_ASIDE, SET_LABEL
from reconcile.planners.openshift_machineset.observed import MachineHealth, ObservedMachineSet
from reconcile.rules import writes
from reconcile.waits import listed

_NO_SCALE_DOWN = "cluster-autoscaler.kubernetes.io/scale-down-disabled"


class Replacer:
    """Gathers the actions of one plan, and keeps the counts as they will be after them."""

    def __init__(self, observed: ObservedMachineSet) -> None:
        self.actions: list[Action] = []
        self._observed = observed
        self._slots, self._floor = observed.settings.slots, observed.settings.limits.floor
        self._available = observed.available
        self._pending = len(observed.pending_replacements)
        self._set_aside_count = len(observed.set_aside)
        self._deleting = len(observed.deleting)

    def delete_replaced(self) -> None:
        for health in self._observed.set_aside:
            if self._deleting < self._slots and (health.is_broken or self._can_spare(health)):
                self._delete(health, "it was set aside")
                self._set_aside_count -= 1

    def delete_broken(self) -> None:
        for health in self._observed.to_replace:
            if health.is_broken and self._deleting < self._slots and self._pending < self._slots:
                self._delete(health, _why_outdated(health))
                self._pending += 1

    def start_on_others(self) -> None:
        for health in self._observed.to_replace:
            if health.is_broken:
                continue
            if self._set_aside_count + self._deleting >= self._slots or self._pending >= self._slots:
                return
            if self._can_spare(health):
                self._delete(health, _why_outdated(health))
            elif self._set_aside_count < self._observed.settings.surge:
                self._set_aside(health)
            else:
                return
            self._pending += 1

    def _can_spare(self, health: MachineHealth) -> bool:
        return self._available - health.is_available >= self._floor

    def _delete(self, health: MachineHealth, why: str) -> None:
        self._available -= health.is_available
        self._deleting += 1
        remaining = f"{self._available} stay available (floor {self._floor})"
        safe = "it is broken" if health.is_broken else remaining
        self.actions.append(writes.delete(health.machine, f"{why}, and {safe}", "MachineRetired"))

    def _set_aside(self, health: MachineHealth) -> None:
        self._set_aside_count += 1
        set_name = health.machine.metadata.labels[SET_LABEL]
        patch = {
            "metadata": {"labels": {SET_LABEL: None}, "annotations": {SET_ASIDE: set_name}},
            # For its Node, so that the autoscaler does not remove it and lower the set's replicas.
            "spec": {"metadata": {"annotations": {_NO_SCALE_DOWN: "true"}}},
        }
        reason = f"{_why_outdated(health)}, so it is set aside, to serve until its replacement does"
        self.actions.append(writes.update(health.machine, patch, reason, "MachineSetAside"))


def _why_outdated(health: MachineHealth) -> str:
    return f"it is outdated in {listed(health.outdated_in)}"
