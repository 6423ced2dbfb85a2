"""One step of a rollout: retire machines that are aside, clear broken ones, and start on others."""

from reconcile.model.actions import Action, Delete, Update
from reconcile.model.openshift_machineset import SET_ASIDE, SET_LABEL
from reconcile.planners.openshift_machineset.observed import MachineHealth, ObservedMachineSet
from reconcile.waits import listed

_NO_SCALE_DOWN = "cluster-autoscaler.kubernetes.io/scale-down-disabled"


class Replacer:
    """Gathers the actions of one plan, and keeps the counts as they will be after them."""

    def __init__(self, observed: ObservedMachineSet) -> None:
        self.actions: list[Action] = []
        self._observed, self._slots, self._floor = (
            observed,
            observed.settings.slots,
            observed.settings.budget.floor,
        )
        self._available, self._pending = observed.available, len(observed.pending_replacements)
        self._set_aside_count, self._deleting = len(observed.set_aside), len(observed.deleting)

    def retire(self) -> None:
        for seen in self._observed.set_aside:
            if self._deleting < self._slots and (seen.is_broken or self._can_spare(seen)):
                self._delete(seen, "it was set aside")
                self._set_aside_count -= 1

    def clear(self) -> None:
        for seen in self._observed.to_replace:
            if seen.is_broken and self._deleting < self._slots and self._pending < self._slots:
                self._delete(seen, _why_outdated(seen))
                self._pending += 1

    def start(self) -> None:
        for seen in self._observed.to_replace:
            if seen.is_broken:
                continue
            if self._set_aside_count + self._deleting >= self._slots or self._pending >= self._slots:
                return
            if self._can_spare(seen):
                self._delete(seen, _why_outdated(seen))
            elif self._set_aside_count < self._observed.settings.surge:
                self._set_aside(seen)
            else:
                return
            self._pending += 1

    def _can_spare(self, seen: MachineHealth) -> bool:
        return self._available - seen.is_available >= self._floor

    def _delete(self, seen: MachineHealth, why: str) -> None:
        self._available -= seen.is_available
        self._deleting += 1
        safe = "it is broken" if seen.is_broken else f"{self._available} stay available (floor {self._floor})"
        self.actions.append(
            Delete(seen.name, reason=f"{why}, and {safe}", code="MachineRetired", target=seen.machine.ref)
        )

    def _set_aside(self, seen: MachineHealth) -> None:
        """It goes on serving, but the set's controller no longer counts it, and so makes its replacement."""
        self._set_aside_count += 1
        patch = {
            "metadata": {
                "labels": {SET_LABEL: None},
                "annotations": {SET_ASIDE: seen.machine.metadata.labels[SET_LABEL]},
            },
            "spec": {"metadata": {"annotations": {_NO_SCALE_DOWN: "true"}}},
        }
        reason = f"{_why_outdated(seen)}, so it is set aside, to serve until its replacement does"
        self.actions.append(
            Update(seen.name, patch, reason=reason, code="MachineSetAside", target=seen.machine.ref)
        )


def _why_outdated(seen: MachineHealth) -> str:
    return f"it is outdated in {listed(seen.outdated_in)}"
