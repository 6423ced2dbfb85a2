"""One step of a rollout: which machines to delete, and which to set aside.

The surge and the unavailability together are the *slots*. A replacement takes one until its old machine is
gone and its new one is available. A machine that the floor can spare is deleted outright, and any other is
set aside.
"""

from reconcile.model.actions import Action
from reconcile.model.objects import Ref
from reconcile.model.openshift_machineset import SET_ASIDE, SET_LABEL
from reconcile.planners.openshift_machineset.health import MachineHealth
from reconcile.planners.openshift_machineset.observed import ObservedMachineSet
from reconcile.planners.openshift_machineset.protection import protecting_aside, unprotecting_aside
from reconcile.rules import writes
from reconcile.rules.ownership import by_age
from reconcile.waits import listed
from reconcile.wire.merge_patch import merged


class Replacer:
    """Gathers the actions of one plan, and keeps the counts as they will be after them."""

    def __init__(self, observed: ObservedMachineSet) -> None:
        self.actions: list[Action] = []
        # The members that these actions take out, and for which the controller will make others.
        self.starting: list[str] = []
        # The machines that must be as they were seen, although no action writes them.
        self.relies_on: list[Ref] = []
        self._observed = observed
        self._slots = observed.settings.slots
        # What was lowered along with a lost replacement is no licence.
        self._floor = observed.settings.limits.floor + len(observed.lost)
        self._available = observed.available
        self._pending = len(observed.pending_replacements) + len(observed.lost)
        self._set_aside_count = len(observed.set_aside)
        self._deleting = len(observed.deleting)

    def delete_replaced(self) -> None:
        for health in self._observed.set_aside:
            if self._deleting < self._slots and (health.is_broken or self._can_spare(health)):
                self._delete(health, "it was set aside")
                self._set_aside_count -= 1

    def delete_broken(self) -> None:
        for health in self._observed.to_replace:
            # A replacement that an earlier template made would otherwise hold the aside machine's slot.
            is_in_the_way = health.is_down and self._set_aside_count > 0 and self._can_spare(health)
            if (health.is_broken or is_in_the_way) and max(self._deleting, self._pending) < self._slots:
                self._delete(health, _why_outdated(health))
                self._start(health)

    def _start(self, health: MachineHealth) -> None:
        self.starting.append(health.name)
        self._pending += 1

    def _rejoin(self, health: MachineHealth) -> None:
        machine_set = self._observed.machine_set
        set_name = machine_set.spec.selector.match_labels[SET_LABEL]
        relabelling = {"metadata": {"labels": {SET_LABEL: set_name}, "annotations": {SET_ASIDE: None}}}
        patch = merged(relabelling, unprotecting_aside(health, machine_set), keep_nulls=True)
        reason = "it is up to date again, so it rejoins the set"
        self.actions.append(writes.update(health.machine, patch, reason, "MachineTakenBack"))

    def start_on_others(self) -> None:
        for health in self._observed.to_replace:
            if health.is_broken or health.name in self.starting:
                continue
            if self._set_aside_count + self._deleting >= self._slots or self._pending >= self._slots:
                return
            if self._can_spare(health):
                self._delete(health, _why_outdated(health))
            elif self._set_aside_count < self._observed.settings.surge:
                self._set_aside(health)
            else:
                return
            self._start(health)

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
        relabelling = {"metadata": {"labels": {SET_LABEL: None}, "annotations": {SET_ASIDE: set_name}}}
        patch = merged(relabelling, protecting_aside(health), keep_nulls=True)
        reason = f"{_why_outdated(health)}, so it is set aside, to serve until its replacement does"
        self.actions.append(writes.update(health.machine, patch, reason, "MachineSetAside"))

    def take_back(self) -> bool:
        """Return one machine that is up to date again to the set. It tells whether it did."""
        observed = self._observed
        returning = next(
            (each for each in observed.set_aside if each.is_available and not each.outdated_in), None
        )
        # One member too many makes the controller delete one, first of all one with a mark or an error.
        serving = [each for each in observed.members + observed.set_aside if not each.is_down]
        would_lose_one = any(each.is_marked or each.machine.status.error_message for each in serving)
        if returning is None or would_lose_one or self._deleting >= self._slots:
            return False
        listed = [each for each in observed.to_replace if self._can_spare(each) or each.is_down]
        if surplus := next((each for each in observed.members if _goes_first(each, observed)), None):
            self.relies_on.append(surplus.machine.ref)
            self._rejoin(returning)
        elif listed and _delete_policy(observed) != "Oldest":
            # Should the controller make a machine between these two writes, that is the one it deletes again.
            self._delete(listed[0], _why_outdated(listed[0]))
            self._start(listed[0])
            self._rejoin(returning)
        return bool(self.actions)


def _why_outdated(health: MachineHealth) -> str:
    return f"it is outdated in {listed(health.outdated_in)}"


def _delete_policy(observed: ObservedMachineSet) -> object:
    return observed.machine_set.spec.extra.get("deletePolicy") or "Random"


def _goes_first(member: MachineHealth, observed: ObservedMachineSet) -> bool:
    """Whether it serves nothing, and the controller would delete it before any machine that does."""
    status = member.machine.status
    policy = _delete_policy(observed)
    if status.error_message:
        return member.is_down
    if policy == "Newest":
        return member.is_down and member is max(observed.members, key=lambda each: by_age(each.machine))
    return policy == "Random" and not status.node_ref.name
