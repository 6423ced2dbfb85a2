"""A model cluster in which one set holds both old and new machines, and each machine has a Node."""

from collections.abc import Sequence
from datetime import timedelta

from typing_extensions import override

from reconcile.model.kinds import NODE
from reconcile.model.objects import Member, Metadata
from reconcile.model.openshift_machineset import Node, OpenShiftMachine, OpenShiftMachineSet
from reconcile.model.snapshot import AnySet
from reconcile.planners.openshift_machineset.annotations import settings_of
from reconcile.planners.openshift_machineset.observed import outdated_in
from reconcile.simulation.cluster import SimulatedCluster


class OpenShiftCluster(SimulatedCluster):
    @override
    def populate(self, owner: AnySet, *, has_failed: bool) -> None:
        super().populate(owner, has_failed=has_failed)
        for machine in self.members_of(owner):
            if (node := self._node_of(machine)) and not node.ready:
                self._ready_at[machine.metadata.uid] = None

    @override
    def counted_by(self, owner: AnySet) -> Sequence[Member]:
        return [each for each in self.members_of(owner) if owner.spec.selector.matches(each.metadata.labels)]

    @override
    def outdated_in(self, owner: AnySet) -> Sequence[Member]:
        assert isinstance(owner, OpenShiftMachineSet)
        settings = settings_of(owner)
        machines = (each for each in self.members_of(owner) if isinstance(each, OpenShiftMachine))
        return [each for each in machines if outdated_in(each, owner, settings, self.now)]

    @override
    def _run(self, member: Member, is_broken: bool, min_ready: int, *, is_current: bool) -> None:
        super()._run(member, is_broken, min_ready, is_current=is_current)
        machine, ready_at = self.index.objects[member.key], self._ready_at[member.metadata.uid]
        assert isinstance(machine, OpenShiftMachine)
        if ready_at and (name := machine.status.node_ref.name) and not self._node_of(machine):
            # The planner wants it ready for longer than the minimum, where the model counts it on the second.
            since = ready_at - timedelta(seconds=1)
            self.put(
                Node(kind=NODE, metadata=Metadata(name=name, namespace="", uid=name), ready=True, since=since)
            )

    def _node_of(self, machine: Member) -> Node | None:
        assert isinstance(machine, OpenShiftMachine)
        return self.index.get(Node, NODE, "", machine.status.node_ref.name)
