"""OpenShift's MachineSets, Machines and Nodes, in the model cluster. An "image" is an instance type."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from attrs import evolve

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.kinds import NODE, OPENSHIFT_MACHINE
from reconcile.model.objects import Member, Metadata
from reconcile.model.openshift_machineset import (
    SCALE_DOWN_DISABLED,
    Node,
    NodeReference,
    OpenShiftMachine,
    OpenShiftMachineSet,
)
from reconcile.model.sets import ReplicaStatus
from reconcile.planners.openshift_machineset.operations import instance_type_field, outdated
from reconcile.simulation.cluster.members import Members, ReplicaCounts
from reconcile.simulation.environment import TOLD_BROKEN


class OpenShiftMachines(Members):
    can_fall_sick = False

    def of(self, machine_set: OpenShiftMachineSet, index: Index) -> list[OpenShiftMachine]:
        return index.controlled_by(OpenShiftMachine, OPENSHIFT_MACHINE, machine_set)

    def counted_by(self, machine_set: OpenShiftMachineSet, index: Index) -> list[OpenShiftMachine]:
        selector = machine_set.spec.selector
        return [each for each in self.of(machine_set, index) if selector.matches(each.metadata.labels)]

    def outdated_in(self, machine_set: OpenShiftMachineSet, index: Index, now: datetime) -> Sequence[Member]:
        return outdated(machine_set, self.of(machine_set, index), now)

    def new(self, machine_set: OpenShiftMachineSet, metadata: Metadata) -> OpenShiftMachine:
        annotations = machine_set.spec.template.metadata.annotations
        metadata = evolve(metadata, annotations=annotations, finalizers=("machine.machine.openshift.io",))
        return OpenShiftMachine(
            kind=OPENSHIFT_MACHINE, metadata=metadata, spec=machine_set.spec.template.spec
        )

    def ready_since(self, machine: OpenShiftMachine, long_ago: datetime) -> datetime | None:
        return long_ago if machine.status.phase == "Running" else None

    def is_stuck(self, machine: OpenShiftMachine) -> bool:
        return machine.status.phase == "Failed"

    def has_sick_node(self, machine: OpenShiftMachine, index: Index) -> bool:
        node = index.get(Node, NODE, "", machine.status.node_ref.name)
        return node is not None and (node.to_be_deleted or not node.ready)

    def updated_node(self, machine: OpenShiftMachine, index: Index, ready_at: datetime) -> Node | None:
        name = machine.status.node_ref.name
        if not name:
            return None
        known = index.get(Node, NODE, "", name)
        # The planner wants it ready for longer than the minimum, where the model counts it on the second.
        since = ready_at - timedelta(seconds=1)
        metadata = Metadata(name=name, namespace="", uid=name)
        node = known or Node(kind=NODE, metadata=metadata, ready=True, since=since)
        if value := machine.spec.scale_down_disabled:
            annotations = node.metadata.annotations.updated({SCALE_DOWN_DISABLED: value})
            node = evolve(node, metadata=evolve(node.metadata, annotations=annotations))
        return None if node == known else node

    def running(
        self, machine: OpenShiftMachine, ready_at: datetime | None, *, ready: bool, is_current: bool
    ) -> Member:
        status = machine.status
        if status.phase in ("Running", "Failed") or machine.metadata.deletion_timestamp:
            return machine
        if ready:
            status = evolve(status, phase="Running", node_ref=NodeReference(name=machine.name))
        elif ready_at is None:
            status = evolve(status, phase="Failed", error_message=TOLD_BROKEN)
        return machine if status is machine.status else evolve(machine, status=status)

    def status_of(
        self, machine_set: OpenShiftMachineSet, counts: ReplicaCounts, *_: object, is_current: bool
    ) -> ReplicaStatus:
        status = evolve(machine_set.status, observed_generation=machine_set.metadata.generation)
        return evolve(status, replicas=counts.live, available_replicas=counts.available)

    def min_ready_seconds(self, machine_set: OpenShiftMachineSet) -> int:
        return machine_set.spec.min_ready_seconds

    def images(self, machine_set: OpenShiftMachineSet) -> list[str]:
        value = machine_set.spec.template.spec.provider_spec.value.thaw()
        return [each for each in value.values() if isinstance(each, str)]

    def image_patch(self, workload: OpenShiftMachineSet, images: Mapping[str, str]) -> Json:
        field = instance_type_field(workload)
        if not field:
            problem = "this provider has no one field for the instance type: change the manifest instead"
            raise InvalidInput("images", problem, str(workload.ref))
        return {"spec": {"template": {"spec": {"providerSpec": {"value": {field: images["machine"]}}}}}}
