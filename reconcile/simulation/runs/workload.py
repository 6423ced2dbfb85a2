"""One workload in a simulation: its planner and the model cluster take turns, until neither writes."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from operator import is_not

from attrs import evolve
from typing_extensions import override

from reconcile import waits
from reconcile.applying import execute, patch
from reconcile.model.annotations import COMMAND, MANIFEST
from reconcile.model.deployment import ROLLED_BACK, Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json, Labels
from reconcile.model.kinds import POD, REPLICA_SET, SERVICE, is_route
from reconcile.model.machinedeployment import MachineDeployment, MachineSet
from reconcile.model.objects import Object, Ref
from reconcile.model.openshift_machineset import OptedInMachineSet
from reconcile.model.plan import Plan
from reconcile.model.policy import PolicyChoice
from reconcile.model.snapshot import Snapshot, Workload
from reconcile.planners import planner_of
from reconcile.planners.deployment.progressive.operations import failable_steps, is_in_steps, why_aborted
from reconcile.planners.deploymentconfig.operations import streams_behind
from reconcile.planners.policies import context_for
from reconcile.planning import plan_object
from reconcile.rules.conditions import PROGRESSING, TIMED_OUT, find
from reconcile.rules.context import Context
from reconcile.rules.operations import Overview
from reconcile.simulation.cluster.cluster_api_machines import ClusterApiMachines
from reconcile.simulation.cluster.members import Members
from reconcile.simulation.cluster.openshift_machines import OpenShiftMachines
from reconcile.simulation.cluster.pods import Pods
from reconcile.simulation.cluster.sets import SimulatedCluster
from reconcile.simulation.cluster.world import Run, World
from reconcile.simulation.environment import Change
from reconcile.simulation.inputs.proposal import resized
from reconcile.simulation.runs.cost_limit import CostLimit
from reconcile.simulation.runs.frames import FrameRecorder
from reconcile.simulation.runs.gates import GateAnswerer
from reconcile.simulation.timeline import Frame, Outcome, Timeline
from reconcile.waits import Wait
from reconcile.wire.kinds.table import spec_for
from reconcile.wire.loading import derived_in
from reconcile.wire.managed_fields import owns_size
from reconcile.wire.merge_patch import merged
from reconcile.wire.requests import Request, addressed_requests

MEMBERS: dict[type, Members] = {
    Deployment: Pods(),
    DeploymentConfig: Pods(),
    MachineDeployment: ClusterApiMachines(),
    OptedInMachineSet: OpenShiftMachines(),
}
# So that a simulation always ends: plans in one instant that bring no new pod up.
_MOST_IDLE_PLANS = 200
# How long an autoscaler takes to notice a size outside its range.
_AUTOSCALER_PERIOD = timedelta(seconds=15)
# What a rollout that is over can still have to say.
_ONLY_NOTES = (waits.OnlyNewMachines, waits.SelectorOverlap)


class WorkloadRun(Run):
    def __init__(self, world: World, workload: Workload, policy: PolicyChoice) -> None:
        super().__init__(world, workload.ref)
        self.policy = policy
        self.cluster = SimulatedCluster(world, workload.key, MEMBERS[type(workload)])
        self._admission = world.admission_in(workload.metadata.namespace)
        self._recorder = FrameRecorder(self.cluster)
        self._gate_answerer = GateAnswerer(world, self.cluster)
        self._last_write = world.now
        self._last_plan = Plan(workload.ref)
        self._last_context: tuple[tuple[object, ...], Context] | None = None
        # What the rollout last waited for while it ran. A failed one's pods do not stay to tell.
        self._last_waits: tuple[Wait, ...] = ()
        self._rolled_back_before: str | None = None
        self._autoscale_at: datetime | None = None
        self._cost_limit = CostLimit(workload.ref)
        # The steps whose gates could be told to fail, under any strategy that the workload has had.
        self.failable_steps = failable_steps(workload, self._context())
        plan = plan_object(workload, world.index, world.now, self._context().policy)
        refusals = (each.detail for each in plan.waiting if isinstance(each, waits.SetRefused))
        self._lasting_refusal = next(filter(self._admission.goes_on, refusals), None)
        progressing = find(workload.status.conditions, PROGRESSING)
        has_failed = _tells_of_failure(plan.waiting) or bool(progressing and progressing.reason == TIMED_OUT)
        for any_set in self._overview().sets:
            self.cluster.populate(any_set, has_failed=has_failed)

    @property
    @override
    def is_up(self) -> bool:
        return bool(self._overview().sets)

    @property
    def waits_for_its_pool(self) -> bool:
        return any(isinstance(each, waits.PoolBusy) for each in self._last_plan.waiting)

    def may_depend_on(self, other: Object) -> bool:
        is_read = other.kind in self.world.catalogue.deriving(self.ref.kind).reads
        return (
            is_read
            or is_route(other.kind)
            or (other.kind == SERVICE and waits.ServiceMissing(other.name) in self._last_plan.waiting)
        )

    @override
    def begin(self) -> None:
        self._last_write = self.world.now
        self._rolled_back_before = self._workload().metadata.annotations.get(ROLLED_BACK)
        super().begin()

    @override
    def advance(self) -> datetime | None:
        agenda = self.cluster.agenda
        now = self.world.now
        self.cluster.in_sync.clear()
        self._autoscale()
        plan = self._last_plan = self._settle()
        while agenda and agenda[0] <= now:
            agenda.pop(0)
        coming = filter(None, [*agenda[:1], plan.wake_at, self._autoscale_at])
        return None if plan.actions else min(coming, default=None)

    def make(self, change: Change) -> None:
        self.policy = change.policy or self.policy
        workload = self._workload()
        index = self.world.index
        body = merged(self._image_patch(change.images), change.patch.thaw(), keep_nulls=True)
        if change.replicas is not None:
            body = merged(body, {"spec": {"replicas": change.replicas}}, keep_nulls=True)
        if change.command is not None:
            body = merged(body, {"metadata": {"annotations": {COMMAND: change.command}}}, keep_nulls=True)
        kind = self.world.catalogue.deriving(workload.kind)
        # A patch is in the resource's own terms. The other changes are in a Deployment's.
        if change.images or change.replicas is not None or ("spec" in body and not kind.derive):
            planner_of(workload).require_own_spec(workload)
        if isinstance(workload, DeploymentConfig):
            for stream in streams_behind(workload, change.images, index):
                index.remove(stream.key)  # It still has the former image, and would bring that back.
        if "spec" in body:  # As on a server, a release no longer owns what somebody else has changed.
            body = merged(body, {"metadata": {"managedFields": None}}, keep_nulls=True)
        patch(index, workload, body, kind=kind)
        self.note_edit()
        self.cluster.delete_oldest(self._overview().sets, change.delete)
        self.cluster.crash_youngest(self._overview().sets, change.crash)

    @override
    def end(self) -> None:
        self.cluster.collect()
        super().end()

    @override
    def note_edit(self) -> None:
        self._last_write = self.world.now
        self.world.index.put(derived_in(self.world.index, self._workload(), self.world.catalogue))
        self.failable_steps |= failable_steps(self._workload(), self._context())

    def follow_broken_images(self, before: frozenset[str]) -> None:
        self.cluster.follow_broken_images(self._overview().sets, before)

    def _autoscale(self) -> None:
        workload = self._workload()
        autoscaler = self.world.autoscaler_of(workload)
        size = workload.spec.replicas
        if autoscaler is None or autoscaler.bounded(size) == size or _fights_a_release(autoscaler, workload):
            self._autoscale_at = None
        elif self._autoscale_at is None:
            self._autoscale_at = self.world.now + _AUTOSCALER_PERIOD
        elif self._autoscale_at <= self.world.now:
            self._autoscale_at = None
            self.world.index.put(resized(workload, autoscaler.bounded(size)))

    def _settle(self) -> Plan:
        """Plan and sync by turns until neither writes. A plan that still has actions never will settle."""
        cluster = self.cluster
        idle_plans = 0
        most_new = 0
        planned_at = 0
        plan = None
        while True:
            writes_before = cluster.writes
            overview = self._overview()
            cluster.sync(overview.sets, overview.current)
            if plan and not plan.actions and cluster.writes == planned_at:
                return plan
            planned_at = cluster.writes
            frame = self.record()
            plan = self._next_plan()
            if plan.waiting and not _tells_of_failure(plan.waiting):
                self._last_waits = plan.waiting
            idle_plans = idle_plans + 1 if frame.new <= most_new else 0
            most_new = max(most_new, frame.new)
            is_quiet = not plan.actions and cluster.writes == writes_before
            if is_quiet or idle_plans > _MOST_IDLE_PLANS:
                return plan
            if refusal := self._send(plan):
                return Plan(plan.workload, waiting=(waits.SetRefused(refusal),))
            self._last_write = self.world.now

    def _send(self, plan: Plan) -> str | None:
        """If the server refuses a set, this returns its words."""
        set_kind = spec_for(self._workload()).set_kind
        for target, request in addressed_requests(plan):
            if target.kind == set_kind and request.method == "POST":
                refusal = self._lasting_refusal or self._admission.refusal_of_object(
                    target.kind, self.ref.key
                )
                if refusal:
                    return refusal
            elif target.kind == set_kind and request.method == "DELETE":
                self._admission.note_deleted(target.kind)
            execute(self.world.index, target, request, self.world.now)
            if target.kind == POD:
                self.cluster.in_sync.clear()
            elif is_route(target.kind):
                self.world.gateway.report_on(target.key)
                self.record()
            elif "replicas" in request.body.get("spec", {}) or target.kind == SERVICE:
                self._record_write(target, request)
        return None

    def _record_write(self, target: Ref, request: Request) -> None:
        """Outside steps, scaling a ReplicaSet changes nothing in a frame but its size."""
        last = self.frames[-1]
        sizes = dict(self.frames[-1].sizes)
        if target.kind == REPLICA_SET and target.name in sizes and not is_in_steps(self._workload()):
            sizes[target.name] = request.body["spec"]["replicas"]
            self.keep(evolve(last, at=self.world.elapsed, sizes=tuple(sizes.items()), step=""))
        else:
            self.record()

    @override
    def frame(self) -> Frame:
        return self._recorder.frame(self.world.elapsed, self._workload(), self._context(), self._last_plan)

    @override
    def record(self) -> Frame:
        frame = super().record()
        self._cost_limit.note(frame, self._context().policy)
        return frame

    @override
    def timeline(self, final: Snapshot) -> Timeline:
        outcome, reason, waiting = self._ending(self._last_plan)
        return Timeline(
            outcome=outcome,
            reason=reason,
            waiting=waiting,
            duration=max(int((self._last_write - self.world.start).total_seconds()), self.frames[-1].at),
            frames=tuple(self.frames),
            final=final,
        )

    def _ending(self, plan: Plan) -> tuple[Outcome, str, tuple[Wait, ...]]:
        waiting = self._causes(plan)
        aborted = why_aborted(self._workload())
        words = "; ".join(map(str, waiting))
        obstacles = [each for each in waiting if not isinstance(each, _ONLY_NOTES)]
        rolled_back = self._workload().metadata.annotations.get(ROLLED_BACK)
        if plan.actions:
            return "stuck", "the plans never settle", waiting
        if aborted is not None and len(plan.waiting) == 1:
            return "rolled back", aborted, plan.waiting
        is_at_route_gate = any(gate.kind == "route" for gate in plan.gates)
        gate_waits = (waits.AtGate, waits.RoutePending) if is_at_route_gate else (waits.AtGate,)
        if obstacles and all(isinstance(each, gate_waits) for each in obstacles):
            return "paused", words, waiting
        if obstacles:
            return "stuck", words, waiting
        if rolled_back and rolled_back != self._rolled_back_before:
            return "rolled back", rolled_back, waiting
        if self.frames[-1].old:
            return "stuck", "the plans have come to rest, but the old version still runs", waiting
        return "complete", words, waiting

    def _next_plan(self) -> Plan:
        """The planner's, or if that only waits, the answer to a gate."""
        workload = self._workload()
        context = self._context()
        plan = self._last_plan = plan_object(workload, context.index, context.now, context.policy)
        if plan.actions or not plan.waiting or not isinstance(workload, Deployment):
            return plan
        self.record()
        answer = self._gate_answerer.respond(workload, plan, context)
        return answer if answer and answer.actions else plan

    def _image_patch(self, images: Labels) -> Json:
        if not images:
            return {}
        workload = self._workload()
        names = self.cluster.members.container_names(workload)
        if unknown := sorted(images.keys() - names):
            problem = f"there is no container {unknown[0]!r}, only {', '.join(names)}"
            raise InvalidInput("images", problem, str(workload.ref))
        return self.cluster.members.image_patch(workload, images)

    def _causes(self, plan: Plan) -> tuple[Wait, ...]:
        """What the last plan waits for, and what the simulation knows beyond that."""
        causes = list(plan.waiting)
        quota = self.world.environment.quota
        if len(causes) == 1 and _tells_of_failure(causes):
            causes += [each for each in self._last_waits if not isinstance(each, waits.StatusLagging)]
        for each in self._overview().sets:  # A MachineSet has no condition for this.
            if isinstance(each, MachineSet) and self.frames[-1].pods == quota and each.machines < each.size:
                missing = each.size - each.machines
                causes.append(waits.CreationRefused(each.name, missing, f"the quota is {quota}"))
        return tuple(causes)

    def _workload(self) -> Workload:
        workload = self.world.index.objects.get(self.ref.key)
        if not isinstance(workload, Workload):
            problem = "is set, so there is no rollout to simulate"
            raise InvalidInput("metadata.deletionTimestamp", problem, self.ref.name)
        return workload

    def _overview(self) -> Overview:
        return planner_of(self._workload()).overview(self._workload(), self._context())

    def _context(self) -> Context:
        """It is asked for far more often than it changes, and a policy function may be slow."""
        inputs = self._workload(), self.world.now, self.policy
        if self._last_context is None or any(map(is_not, inputs, self._last_context[0])):
            self._last_context = inputs, context_for(inputs[0], self.world.index, *inputs[1:])
        return self._last_context[1]


def _fights_a_release(autoscaler: Object, workload: Workload) -> bool:
    """The two would undo each other for ever. A release leaves the size only to an autoscaler of its own."""
    return owns_size(workload) and MANIFEST not in autoscaler.metadata.annotations


def _tells_of_failure(waiting: Sequence[Wait]) -> bool:
    return any(isinstance(wait, waits.RolloutFailed) for wait in waiting)
