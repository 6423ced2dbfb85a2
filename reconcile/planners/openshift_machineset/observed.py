"""A MachineSet as one plan sees it: its machines by role, and the replacements that it is owed."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

import attrs
from attrs import evolve

from reconcile.model.frozen import NO_LABELS, Labels
from reconcile.model.kinds import OPENSHIFT_MACHINE
from reconcile.model.openshift_machineset import (
    CONTROL_PLANE_NODE_LABELS,
    SET_ASIDE,
    SET_LABEL,
    OpenShiftMachine,
    OpenShiftMachineSet,
)
from reconcile.planners.openshift_machineset.annotations import Settings, may_be_scaled_down, settings_of
from reconcile.planners.openshift_machineset.health import MachineHealth, health_of
from reconcile.planners.openshift_machineset.provider_spec import is_meant_when_false
from reconcile.planners.openshift_machineset.record import Record, digest_of, read_record
from reconcile.planners.openshift_machineset.replacements import Replacements, replacements_of
from reconcile.rules.context import Context
from reconcile.rules.ownership import by_age

_ROLE_LABELS = [f"machine.openshift.io/cluster-api-machine-{word}" for word in ("role", "type")]


@attrs.frozen
class ObservedMachineSet:
    """Each list of machines is in the order in which they are to be replaced."""

    machine_set: OpenShiftMachineSet
    settings: Settings
    record: Record
    digest: str
    # Those that the set's controller counts, those that we took out of its count, and those being deleted.
    members: list[MachineHealth]
    set_aside: list[MachineHealth]
    deleting: list[MachineHealth]
    # The names that the record has as outdated.
    listed: frozenset[str]
    replacements: Replacements = Replacements()

    @property
    def is_in_step(self) -> bool:
        """Whether the set's controller has done all that it will, and we have seen it."""
        has_all = self.machine_set.status.replicas == len(self.members) == self.machine_set.size
        has_adopted_all = all(each.machine.metadata.controller for each in self.members)
        return has_all and has_adopted_all and not (self.machine_set.lagging or self._misses_a_step())

    @property
    def left(self) -> int:
        return sum(each.name in self.listed for each in self.members)

    @property
    def lost(self) -> Sequence[str]:
        """The machines whose replacements have gone for good."""
        is_forgiven = not (self.is_recorded or self.machine_set.is_autoscaled)
        return self.replacements.lost if self.is_in_step and not is_forgiven else ()

    @property
    def being_scaled_away(self) -> list[MachineHealth]:
        """The members that the autoscaler is removing."""
        return [each for each in self.members if each.is_tainted or self._is_given_up(each)]

    @property
    def is_recorded(self) -> bool:
        """Whether the record of outdated machines is for the present template."""
        return self.record.template == self.digest

    @property
    def to_replace(self) -> list[MachineHealth]:
        """The members that are outdated and on record as such. No other is ever replaced."""
        return [each for each in self.members if self._is_to_replace(each)]

    @property
    def altered(self) -> list[MachineHealth]:
        """The members that differ from the template although they were made from it."""
        unlisted = [each for each in self.members if each.name not in self.listed]
        return [each for each in unlisted if not all(map(is_meant_when_false, each.outdated_in))]

    @property
    def pending_replacements(self) -> list[MachineHealth]:
        return [each for each in self.members if not (each.is_available or self._is_to_replace(each))]

    @property
    def available(self) -> int:
        """Nodes and the set's status can each be behind, so this believes the lesser."""
        members = min(sum(each.is_available for each in self.members), self.reported_available)
        return members + sum(each.is_available for each in self.set_aside)

    @property
    def reported_available(self) -> int:
        """The members that serve according to the set's status, which knows nothing of taints."""
        tainted = sum(each.is_tainted and not each.is_down for each in self.members)
        return max(self.machine_set.status.available - tainted, 0)

    def alarms(self, now: datetime) -> list[datetime]:
        """The moments at which time alone changes something."""
        times = [self.settings.replace_before, *(each.changes_at for each in self.members + self.set_aside)]
        times += self.due_times().values()
        return [time for time in times if time and time > now]

    def refusal(self) -> str | None:
        """Why its machines are not ours to replace, if they are not."""
        machine_set = self.machine_set
        everyone = self.members + self.set_aside + self.deleting
        if machine_set.metadata.deletion_timestamp:
            return "the set is being deleted"
        if SET_LABEL not in machine_set.spec.selector.match_labels:
            return f"spec.selector.matchLabels lacks {SET_LABEL}"
        template = machine_set.spec.template
        for part in (machine_set.status, template.spec, *(each.machine.status for each in everyone)):
            authority = part.extra.get("authoritativeAPI") or "MachineAPI"
            if authority != "MachineAPI":
                return f"authoritativeAPI is {authority}"
        if _has_control_plane_role(template.metadata.labels) or any(map(_is_control_plane, everyone)):
            return "the set is part of the control plane"
        return None

    def _misses_a_step(self) -> bool:
        """A member that is on record as taken out may have been put back by hand. A guard tells that."""
        untouched = self.listed.difference(self.record.replacing or ())
        count = sum(each.name in untouched for each in self.members)
        return self.record.left is not None and count > self.record.left

    def _is_given_up(self, member: MachineHealth) -> bool:
        """The autoscaler has nothing to taint or drain if a machine has no Node. It only marks it."""
        if not (member.is_broken and member.is_marked):
            return False
        return may_be_scaled_down(self.machine_set) and member.name not in self.record.spared

    def _is_to_replace(self, member: MachineHealth) -> bool:
        return bool(member.outdated_in) and member.name in self.listed

    def due_times(self) -> dict[str, datetime]:
        """By name, when each new machine that the rollout waits for must serve."""
        coming = [each for each in self.replacements.coming if not self._is_to_replace(each)]
        # One that was made for growth holds the rollout up as well. With a Node, it may have served before.
        blocking = self.pending_replacements if self.to_replace else ()
        nodeless = [each for each in blocking if not each.node_name]
        unproven = [each for each in (*coming, *nodeless) if each.machine.status.phase != "Failed"]
        # One that only has to last for `minReadySeconds` has come up.
        starting = [each for each in unproven if each.is_down or each.is_unschedulable or not each.node]
        births = {each.name: each.machine.metadata.creation_timestamp for each in starting}
        return {name: born + self.settings.deadline for name, born in births.items() if born}

    def overdue(self, now: datetime) -> tuple[str, ...]:
        return tuple(sorted(name for name, due in self.due_times().items() if due <= now))


def observe(machine_set: OpenShiftMachineSet, context: Context) -> ObservedMachineSet:
    settings = settings_of(machine_set)
    index = context.index
    selector = machine_set.spec.selector
    matching = index.selected(OpenShiftMachine, OPENSHIFT_MACHINE, machine_set.metadata.namespace, selector)
    orphans = [
        each for each in matching if not (each.metadata.controller or each.metadata.deletion_timestamp)
    ]
    machines = index.controlled_by(OpenShiftMachine, OPENSHIFT_MACHINE, machine_set) + orphans
    members = []
    set_aside = []
    deleting = []
    for health in sorted((health_of(each, machine_set, settings, context) for each in machines), key=_turn):
        meta = health.machine.metadata
        if meta.deletion_timestamp:
            deleting.append(health)
        elif selector.matches(meta.labels):
            members.append(health)
        elif SET_ASIDE in meta.annotations:
            set_aside.append(health)
    is_forced = settings.replace_before is not None and settings.replace_before <= context.now
    record = read_record(machine_set)
    digest = digest_of(machine_set, is_forced=is_forced)
    observed = ObservedMachineSet(
        machine_set, settings, record, digest, members, set_aside, deleting, frozenset(record.outdated)
    )
    return _with_replacements(observed)


def _with_replacements(observed: ObservedMachineSet) -> ObservedMachineSet:
    if not (observed.machine_set.size or observed.machine_set.is_autoscaled):
        return observed  # Only the autoscaler empties a set by mistake.
    find = partial(replacements_of, observed.record, observed.settings, set_aside=observed.set_aside)
    # An old Node that is cordoned still serves the pods that it has. A replacement has none.
    closed = {each.name for each in find(observed.members).members if each.is_unschedulable}
    members = [evolve(each, is_available=False) if each.name in closed else each for each in observed.members]
    return evolve(observed, members=members, replacements=find(members))


def _turn(health: MachineHealth) -> tuple[object, ...]:
    # Whoever marked a machine is about to scale it away, so it is replaced last.
    return health.is_available, health.is_marked, by_age(health.machine)


def _is_control_plane(health: MachineHealth) -> bool:
    node_labels = health.node.metadata.labels if health.node else NO_LABELS
    has_node_role = any(key in node_labels for key in CONTROL_PLANE_NODE_LABELS)
    return has_node_role or _has_control_plane_role(health.machine.metadata.labels)


def _has_control_plane_role(labels: Labels) -> bool:
    return any(labels.get(key) in ("master", "control-plane") for key in _ROLE_LABELS)
