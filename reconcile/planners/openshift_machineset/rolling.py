"""One step of a rollout: retire machines that are aside, clear broken ones, and start on others."""

from reconcile.model.actions import Action, Delete, Update
from reconcile.model.openshift_machineset import SET_ASIDE, SET_LABEL
from reconcile.planners.openshift_machineset.observed import Seen, Zone
from reconcile.waits import listed

_NO_SCALE_DOWN = "cluster-autoscaler.kubernetes.io/scale-down-disabled"


class Step:
    """Gathers the actions of one plan, and keeps the counts as they will be after them."""

    def __init__(self, zone: Zone) -> None:
        self.actions: list[Action] = []
        self._zone, self._slots, self._floor = zone, zone.settings.slots, zone.settings.budget.floor
        self._available, self._unproven = zone.available, len(zone.unproven)
        self._aside, self._leaving = len(zone.aside), len(zone.leaving)

    def retire(self) -> None:
        for seen in self._zone.aside:
            if self._leaving < self._slots and (seen.is_broken or self._can_spare(seen)):
                self._delete(seen, "it was set aside")
                self._aside -= 1

    def clear(self) -> None:
        for seen in self._zone.listed:
            if seen.is_broken and self._leaving < self._slots and self._unproven < self._slots:
                self._delete(seen, _why_outdated(seen))
                self._unproven += 1

    def start(self) -> None:
        for seen in self._zone.listed:
            if seen.is_broken:
                continue
            if self._aside + self._leaving >= self._slots or self._unproven >= self._slots:
                return
            if self._can_spare(seen):
                self._delete(seen, _why_outdated(seen))
            elif self._aside < self._zone.settings.surge:
                self._set_aside(seen)
            else:
                return
            self._unproven += 1

    def _can_spare(self, seen: Seen) -> bool:
        return self._available - seen.is_available >= self._floor

    def _delete(self, seen: Seen, why: str) -> None:
        self._available -= seen.is_available
        self._leaving += 1
        safe = "it is broken" if seen.is_broken else f"{self._available} stay available (floor {self._floor})"
        self.actions.append(
            Delete(seen.name, reason=f"{why}, and {safe}", code="MachineRetired", target=seen.machine.ref)
        )

    def _set_aside(self, seen: Seen) -> None:
        """It goes on serving, but the set's controller no longer counts it, and so makes its replacement."""
        self._aside += 1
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


def _why_outdated(seen: Seen) -> str:
    return f"it is outdated in {listed(seen.outdated_in)}"
