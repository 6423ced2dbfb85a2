"""Whether one machine serves, is beyond hope, or is out of date.

Health comes from its Node, since a Machine stays Running however sick that is.
"""

from datetime import datetime, timedelta

import attrs

from reconcile.model.kinds import NODE
from reconcile.model.openshift_machineset import Node, OpenShiftMachine, OpenShiftMachineSet
from reconcile.planners.openshift_machineset.annotations import Settings
from reconcile.planners.openshift_machineset.provider_spec import differing_paths
from reconcile.rules.conditions import just_after
from reconcile.rules.context import Context

_DELETE_FIRST = "machine.openshift.io/delete-machine"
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

    @property
    def node_name(self) -> str:
        return self.machine.status.node_ref.name

    @property
    def is_tainted(self) -> bool:
        """Whether the autoscaler has begun to remove its Node. It gives that up if the drain fails."""
        return self.node is not None and self.node.to_be_deleted

    @property
    def is_unschedulable(self) -> bool:
        return self.node is not None and self.node.unschedulable

    @property
    def is_down(self) -> bool:
        """Whether it is known to be out of order just now."""
        return self.is_broken or (self.node is not None and not self.node.ready)

    @property
    def is_marked(self) -> bool:
        """Whether somebody has asked for it to go first when the set shrinks."""
        return bool(self.machine.metadata.annotations.get(_DELETE_FIRST))


def health_of(
    machine: OpenShiftMachine, machine_set: OpenShiftMachineSet, settings: Settings, context: Context
) -> MachineHealth:
    phase = machine.status.phase
    node_name = machine.status.node_ref.name
    node = context.index.get(Node, NODE, "", node_name) if node_name else None
    is_ready = bool(node and node.ready)
    # A Node's readiness, or its lack, counts only once it has lasted.
    if is_ready:
        must_last = timedelta(seconds=machine_set.spec.min_ready_seconds)
    else:
        must_last = _BROKEN_AFTER
    lasts_at = node.since + must_last if node and node.since and must_last else None
    has_lasted = context.now > lasts_at if lasts_at else not must_last
    is_tainted = bool(node and node.to_be_deleted)
    return MachineHealth(
        machine,
        node,
        is_available=phase == "Running" and is_ready and has_lasted and not is_tainted,
        is_broken=phase == "Failed" or not node_name or (has_lasted and not is_ready),
        changes_at=just_after(lasts_at) if lasts_at and not has_lasted else None,
        outdated_in=outdated_in(machine, machine_set, settings, context.now),
    )


def outdated_in(
    machine: OpenShiftMachine, machine_set: OpenShiftMachineSet, settings: Settings, now: datetime
) -> tuple[str, ...]:
    template = machine_set.spec.template.spec.provider_spec.value
    paths = differing_paths(template, machine.spec.provider_spec.value, settings.ignored)
    born = machine.metadata.creation_timestamp
    limit = settings.replace_before
    if born and limit and born < limit <= now:
        return (*paths, "creationTimestamp")
    return paths
