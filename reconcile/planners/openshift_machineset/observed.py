"""A set and its machines, each with its role and its health."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import attrs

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
from reconcile.rules.context import Context
from reconcile.rules.ownership import by_age

_DELETE_FIRST = "machine.openshift.io/delete-machine"
_ROLE_LABELS = (
    "machine.openshift.io/cluster-api-machine-role",
    "machine.openshift.io/cluster-api-machine-type",
)
_BROKEN_AFTER = timedelta(minutes=10)
_SECOND = timedelta(seconds=1)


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
    """Its machines are in the order in which they go."""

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
        machine_set = self.machine_set
        return (
            not machine_set.lagging
            and machine_set.status.replicas == len(self.members) == machine_set.size
            and all(each.machine.metadata.controller for each in self.members)
        )

    @property
    def is_recorded(self) -> bool:
        return self.record.digest == self.digest

    @property
    def to_replace(self) -> list[MachineHealth]:
        """The only members that are ever replaced."""
        return [each for each in self.members if self._is_to_replace(each)]

    @property
    def altered(self) -> list[MachineHealth]:
        return [each for each in self.members if each.outdated_in and not self._is_to_replace(each)]

    @property
    def pending_replacements(self) -> list[MachineHealth]:
        return [each for each in self.members if not (each.is_available or self._is_to_replace(each))]

    @property
    def available(self) -> int:
        """Nodes and the set's status can each be behind, so this believes the lesser."""
        members = sum(each.is_available for each in self.members)
        return sum(each.is_available for each in self.set_aside) + min(members, self.machine_set.available)

    def alarms(self, now: datetime) -> Iterator[datetime]:
        times = [
            self.settings.replace_before,
            *(each.changes_at for each in (*self.members, *self.set_aside)),
        ]
        return (time for time in times if time and time > now)

    def refusal(self) -> str | None:
        machine_set, everyone = self.machine_set, (*self.members, *self.set_aside, *self.deleting)
        machines = [each.machine for each in everyone]
        if machine_set.metadata.deletion_timestamp:
            return "the set is being deleted"
        if SET_LABEL not in machine_set.spec.selector.match_labels:
            return f"spec.selector.matchLabels lacks {SET_LABEL}"
        for part in (machine_set.status, machine_set.spec.template.spec, *(each.status for each in machines)):
            if (authority := part.extra.get("authoritativeAPI") or "MachineAPI") != "MachineAPI":
                return f"authoritativeAPI is {authority}"
        labels = [machine_set.spec.template.metadata.labels, *(each.metadata.labels for each in machines)]
        if any(
            each.get(key) in ("master", "control-plane") for each in labels for key in _ROLE_LABELS
        ) or any(
            key in each.node.metadata.labels
            for each in everyone
            if each.node
            for key in CONTROL_PLANE_NODE_LABELS
        ):
            return "the set is part of the control plane"
        return None

    def _is_to_replace(self, member: MachineHealth) -> bool:
        return bool(member.outdated_in) and member.name in self.record.outdated


def observe(machine_set: OpenShiftMachineSet, context: Context) -> ObservedMachineSet:
    settings, index, selector = settings_of(machine_set), context.index, machine_set.spec.selector
    is_forced = settings.replace_before is not None and settings.replace_before <= context.now
    observed = ObservedMachineSet(
        machine_set,
        settings,
        read_record(machine_set),
        digest_of(machine_set, is_forced=is_forced),
        [],
        [],
        [],
    )
    matching = index.selected(OpenShiftMachine, OPENSHIFT_MACHINE, machine_set.metadata.namespace, selector)
    orphans = [
        each for each in matching if not (each.metadata.controller or each.metadata.deletion_timestamp)
    ]
    machines = (*index.controlled_by(OpenShiftMachine, OPENSHIFT_MACHINE, machine_set), *orphans)
    for seen in sorted((_examined(each, machine_set, settings, context) for each in machines), key=_turn):
        meta = seen.machine.metadata
        if meta.deletion_timestamp:
            observed.deleting.append(seen)
        elif selector.matches(meta.labels):
            observed.members.append(seen)
        elif SET_ASIDE in meta.annotations:
            observed.set_aside.append(seen)
    return observed


def outdated_in(
    machine: OpenShiftMachine, machine_set: OpenShiftMachineSet, settings: Settings, now: datetime
) -> tuple[str, ...]:
    template = machine_set.spec.template.spec.provider_spec.value
    paths = differing_paths(template, machine.spec.provider_spec.value, settings.ignored)
    born, limit = machine.metadata.creation_timestamp, settings.replace_before
    return (*paths, "creationTimestamp") if born and limit and born < limit <= now else paths


def _examined(
    machine: OpenShiftMachine, machine_set: OpenShiftMachineSet, settings: Settings, context: Context
) -> MachineHealth:
    status = machine.status
    node = context.index.get(Node, NODE, "", status.node_ref.name) if status.node_ref.name else None
    is_ready = bool(node and node.ready)
    must_last = timedelta(seconds=machine_set.spec.min_ready_seconds) if is_ready else _BROKEN_AFTER
    lasts_at = node.since + must_last if node and node.since and must_last else None
    has_lasted = context.now > lasts_at if lasts_at else not must_last
    return MachineHealth(
        machine,
        node,
        is_available=status.phase == "Running" and is_ready and has_lasted,
        is_broken=status.phase == "Failed" or not status.node_ref.name or (has_lasted and not is_ready),
        changes_at=lasts_at + _SECOND if lasts_at and not has_lasted else None,
        outdated_in=outdated_in(machine, machine_set, settings, context.now),
    )


def _turn(seen: MachineHealth) -> tuple[object, ...]:
    # Whoever asked for a machine to be deleted first is about to scale it away, so it is replaced last.
    is_marked = bool(seen.machine.metadata.annotations.get(_DELETE_FIRST))
    return seen.is_available, is_marked, by_age(seen.machine)[0], seen.name
