"""A MachineSet as one plan sees it: each of its machines with its role and its health.

Health comes from a machine's Node, since a Machine stays Running however sick that is.
"""

from datetime import datetime, timedelta

import attrs

from reconcile.model.frozen import NO_LABELS, Labels
from reconcile.model.kinds import NODE, OPENSHIFT_MACHINE
from reconcile.model.openshift_machineset import (
    CONTROL_PLANE_NODE_LABELS,
    SET_ASIDE,
    SET_LABEL,
    Node,
    OpenShiftMachine,
    OpenShiftMachineSet,
)
from reconcile.planners.openshift_machineset.annotations import (
    OutdatedMachines,
    Settings,
    digest_of,
    read_record,
    settings_of,
)
from reconcile.planners.openshift_machineset.provider_spec import differing_paths
from reconcile.rules.conditions import just_after
from reconcile.rules.context import Context
from reconcile.rules.ownership import by_age

_DELETE_FIRST = "machine.openshift.io/delete-machine"
_ROLE_LABELS = [f"machine.openshift.io/cluster-api-machine-{word}" for word in ("role", "type")]
_BROKEN_AFTER = timedelta(minutes=10)


@attrs.frozen
class MachineHealth:
    """A machine whose Node was not observed is neither available nor broken."""

    machine: OpenShiftMachine
    node: Node | None
    is_available: bool
    is_broken: bool
    # When time alone makes it available or broken.
    changes_at: datetime | None
    # The paths in which it is out of date.
    outdated_in: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.machine.name


@attrs.frozen
class ObservedMachineSet:
    """Each list of machines is in the order in which they are to be replaced."""

    machine_set: OpenShiftMachineSet
    settings: Settings
    record: OutdatedMachines
    digest: str
    # Those that the set's controller counts, those that we took out of its count, and those being deleted.
    members: list[MachineHealth]
    set_aside: list[MachineHealth]
    deleting: list[MachineHealth]

    @property
    def is_in_step(self) -> bool:
        """Whether the set's controller has done all that it will, and we have seen it."""
        has_all = self.machine_set.status.replicas == len(self.members) == self.machine_set.size
        has_adopted_all = all(each.machine.metadata.controller for each in self.members)
        return has_all and has_adopted_all and not self.machine_set.lagging

    @property
    def is_recorded(self) -> bool:
        """Whether the record of outdated machines is for the present template."""
        return self.record.digest == self.digest

    @property
    def to_replace(self) -> list[MachineHealth]:
        """The members that are outdated and on record as such. No other is ever replaced."""
        return [each for each in self.members if self._is_to_replace(each)]

    @property
    def altered(self) -> list[MachineHealth]:
        """The members that differ from the template although they were made from it."""
        return [each for each in self.members if each.outdated_in and not self._is_to_replace(each)]

    @property
    def pending_replacements(self) -> list[MachineHealth]:
        return [each for each in self.members if not (each.is_available or self._is_to_replace(each))]

    @property
    def available(self) -> int:
        """Nodes and the set's status can each be behind, so this believes the lesser."""
        members = min(sum(each.is_available for each in self.members), self.machine_set.status.available)
        return members + sum(each.is_available for each in self.set_aside)

    def alarms(self, now: datetime) -> list[datetime]:
        """The moments at which time alone changes something."""
        times = [self.settings.replace_before, *(each.changes_at for each in self.members + self.set_aside)]
        return [time for time in times if time and time > now]

    def refusal(self) -> str | None:
        """Why its machines are not ours to replace, if they are not."""
        machine_set, everyone = self.machine_set, self.members + self.set_aside + self.deleting
        if machine_set.metadata.deletion_timestamp:
            return "the set is being deleted"
        if SET_LABEL not in machine_set.spec.selector.match_labels:
            return f"spec.selector.matchLabels lacks {SET_LABEL}"
        template = machine_set.spec.template
        for part in (machine_set.status, template.spec, *(each.machine.status for each in everyone)):
            if (authority := part.extra.get("authoritativeAPI") or "MachineAPI") != "MachineAPI":
                return f"authoritativeAPI is {authority}"
        if _has_control_plane_role(template.metadata.labels) or any(map(_is_control_plane, everyone)):
            return "the set is part of the control plane"
        return None

    def _is_to_replace(self, member: MachineHealth) -> bool:
        return bool(member.outdated_in) and member.name in self.record.outdated


def observe(machine_set: OpenShiftMachineSet, context: Context) -> ObservedMachineSet:
    settings, index, selector = settings_of(machine_set), context.index, machine_set.spec.selector
    matching = index.selected(OpenShiftMachine, OPENSHIFT_MACHINE, machine_set.metadata.namespace, selector)
    orphans = [
        each for each in matching if not (each.metadata.controller or each.metadata.deletion_timestamp)
    ]
    machines = index.controlled_by(OpenShiftMachine, OPENSHIFT_MACHINE, machine_set) + orphans
    members, set_aside, deleting = [], [], []
    for health in sorted((_health_of(each, machine_set, settings, context) for each in machines), key=_turn):
        meta = health.machine.metadata
        if meta.deletion_timestamp:
            deleting.append(health)
        elif selector.matches(meta.labels):
            members.append(health)
        elif SET_ASIDE in meta.annotations:
            set_aside.append(health)
    is_forced = settings.replace_before is not None and settings.replace_before <= context.now
    record, digest = read_record(machine_set), digest_of(machine_set, is_forced=is_forced)
    return ObservedMachineSet(machine_set, settings, record, digest, members, set_aside, deleting)


def _health_of(
    machine: OpenShiftMachine, machine_set: OpenShiftMachineSet, settings: Settings, context: Context
) -> MachineHealth:
    phase, node_name = machine.status.phase, machine.status.node_ref.name
    node = context.index.get(Node, NODE, "", node_name) if node_name else None
    is_ready = bool(node and node.ready)
    # A Node's readiness, or its lack, counts only once it has lasted.
    must_last = timedelta(seconds=machine_set.spec.min_ready_seconds) if is_ready else _BROKEN_AFTER
    lasts_at = node.since + must_last if node and node.since and must_last else None
    has_lasted = context.now > lasts_at if lasts_at else not must_last
    return MachineHealth(
        machine,
        node,
        is_available=phase == "Running" and is_ready and has_lasted,
        is_broken=phase == "Failed" or not node_name or (has_lasted and not is_ready),
        changes_at=just_after(lasts_at) if lasts_at and not has_lasted else None,
        outdated_in=outdated_in(machine, machine_set, settings, context.now),
    )


def outdated_in(
    machine: OpenShiftMachine, machine_set: OpenShiftMachineSet, settings: Settings, now: datetime
) -> tuple[str, ...]:
    template = machine_set.spec.template.spec.provider_spec.value
    paths = differing_paths(template, machine.spec.provider_spec.value, settings.ignored)
    born, limit = machine.metadata.creation_timestamp, settings.replace_before
    return (*paths, "creationTimestamp") if born and limit and born < limit <= now else paths


def _turn(health: MachineHealth) -> tuple[object, ...]:
    # Whoever asked for a machine to be deleted first is about to scale it away, so it is replaced last.
    is_marked = bool(health.machine.metadata.annotations.get(_DELETE_FIRST))
    return health.is_available, is_marked, by_age(health.machine)


def _is_control_plane(health: MachineHealth) -> bool:
    node_labels = health.node.metadata.labels if health.node else NO_LABELS
    has_node_role = any(key in node_labels for key in CONTROL_PLANE_NODE_LABELS)
    return has_node_role or _has_control_plane_role(health.machine.metadata.labels)


def _has_control_plane_role(labels: Labels) -> bool:
    return any(labels.get(key) in ("master", "control-plane") for key in _ROLE_LABELS)
