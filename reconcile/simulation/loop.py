"""The simulation's loop: plan, let the cluster answer, and move the clock on once both are quiet.

The clock jumps to the next thing that is due, so an hour's wait costs no more than a second's.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

from attrs import evolve

from reconcile import waits
from reconcile.applying import as_stored, execute, patch
from reconcile.model.deployment import ROLLED_BACK, Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json, Labels
from reconcile.model.kinds import SERVICE
from reconcile.model.machinedeployment import MachineSet
from reconcile.model.objects import Key, Metadata
from reconcile.model.plan import Plan
from reconcile.model.policy import PolicyChoice
from reconcile.model.services import Service
from reconcile.model.snapshot import Workload, snapshot_of
from reconcile.planners import plan_workload, planner_of
from reconcile.planners.deployment.progressive.operations import (
    answer,
    failable_steps,
    step_in_words,
    why_aborted,
)
from reconcile.planners.deploymentconfig.operations import streams_behind
from reconcile.planners.policies import context_for
from reconcile.rules.conditions import PROGRESSING, TIMED_OUT, find
from reconcile.rules.context import Context
from reconcile.rules.operations import Overview
from reconcile.simulation.cluster import SimulatedCluster
from reconcile.simulation.environment import Change
from reconcile.simulation.timeline import Frame, Timeline
from reconcile.waits import Wait
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.loading import derived_in
from reconcile.wire.merge_patch import merged
from reconcile.wire.requests import addressed_requests
from reconcile.wire.times import read_now

# So that a simulation always ends: plans in one instant that bring no new pod up, and members visited in all.
_MOST_IDLE_PLANS = 200
_MOST_VISITS = 5_000_000
_STEPS_TO_TELL = 5
# What a rollout that is over can still have to say.
_ONLY_NOTES = (waits.OnlyNewMachines, waits.SelectorOverlap)


class Run:
    def __init__(
        self, cluster: SimulatedCluster, key: Key, policy: PolicyChoice, catalogue: Catalogue
    ) -> None:
        self.cluster, self.key, self.policy, self._catalogue = cluster, key, policy, catalogue
        self._gate_answerer = GateAnswerer(cluster)
        self._frames: list[Frame] = []
        self._start = self._last_write = cluster.now
        self._last_plan: Plan | None = None
        # What the rollout last waited for while it ran. A failed one's pods do not stay to tell.
        self._last_waits: tuple[Wait, ...] = ()
        # What one member of each set requests, by the set's uid.
        self._requests: dict[str, tuple[int, int]] = {}
        # The work so far, and the work and the new members when old ones first served beside them.
        self._visits = 0
        self._pace_from = 0, 0
        # The steps whose gates could be told to fail, under any strategy that the workload has had.
        self.failable_steps = failable_steps(self._workload(), self._context())
        sets, has_failed = self._overview().sets, self._has_failed()
        for any_set in sets:
            cluster.populate(any_set, has_failed=has_failed)
        cluster.impose_quotas(key[0], sets)

    def _has_failed(self) -> bool:
        """Whether the rollout that was observed is past its deadline."""
        progressing = find(self._workload().status.conditions, PROGRESSING)
        if progressing and progressing.reason == TIMED_OUT:
            return True
        return _tells_of_failure(plan_workload(self._workload(), self._context()).waiting)

    def until_quiet(self, script: Sequence[Change]) -> Timeline:
        cluster = self.cluster
        self._frames, self._start, self._last_write = [], cluster.now, cluster.now
        rolled_back = self._workload().metadata.annotations.get(ROLLED_BACK)
        pending = [(self._start + timedelta(seconds=change.at), change) for change in script]
        while True:
            while pending and pending[0][0] <= cluster.now:
                self._make(pending.pop(0)[1])
            if not self._frames:
                self._record()
            plan = self._settle()
            while cluster.agenda and cluster.agenda[0] <= cluster.now:
                cluster.agenda.pop(0)
            coming = [*cluster.agenda[:1], *(time for time, _ in pending[:1]), *filter(None, [plan.wake_at])]
            if plan.actions or not coming:
                return self._timeline(plan, rolled_back)
            cluster.now = read_now(min(coming))

    def _settle(self) -> Plan:
        """Plan and sync by turns until neither writes. A plan that still has actions never will settle."""
        cluster, idle_plans, most_new = self.cluster, 0, 0
        while True:
            writes_before, overview = cluster.writes, self._overview()
            cluster.sync(overview.sets, overview.current)
            self._record()
            plan = self._next_plan()
            if plan.waiting and not _tells_of_failure(plan.waiting):
                self._last_waits = plan.waiting
            idle_plans = idle_plans + 1 if self._frames[-1].new <= most_new else 0
            most_new = max(most_new, self._frames[-1].new)
            is_quiet = not plan.actions and cluster.writes == writes_before
            if is_quiet or idle_plans > _MOST_IDLE_PLANS:
                return plan
            for target, request in addressed_requests(plan):
                execute(cluster.index, target, request, cluster.now)
                if "replicas" in request.body.get("spec", {}):
                    self._record()
            self._last_write = cluster.now

    def _next_plan(self) -> Plan:
        """The planner's, or if that only waits, the answer to a gate."""
        workload, context = self._workload(), self._context()
        plan = self._last_plan = plan_workload(workload, context)
        if plan.actions or not plan.waiting or not isinstance(workload, Deployment):
            return plan
        self._record()
        answer = self._gate_answerer.respond(workload, plan, context)
        return answer if answer and answer.actions else plan

    def _make(self, change: Change) -> None:
        self.policy, self._last_write = change.policy or self.policy, self.cluster.now
        workload, index = self._workload(), self.cluster.index
        body = merged(self._image_patch(change.images), change.patch.thaw(), keep_nulls=True)
        if change.replicas is not None:
            body = merged(body, {"spec": {"replicas": change.replicas}}, keep_nulls=True)
        kind = self._catalogue.deriving(workload.kind)
        # A patch is in the resource's own terms. The other changes are in a Deployment's.
        if change.images or change.replicas is not None or ("spec" in body and not kind.derive):
            planner_of(workload).require_own_spec(workload)
        if isinstance(workload, DeploymentConfig):
            for stream in streams_behind(workload, change.images, index):
                index.remove(stream.key)  # It still has the former image, and would bring that back.
        patch(index, workload, body, kind=kind)
        index.put(derived_in(index, self._workload(), self._catalogue))
        self.cluster.delete_oldest(self._overview().sets, change.delete)
        self.failable_steps |= failable_steps(self._workload(), self._context())

    def _image_patch(self, images: Labels) -> Json:
        if not images:
            return {}
        workload = self._workload()
        names = self.cluster.members.container_names(workload)
        if unknown := sorted(images.keys() - names):
            problem = f"there is no container {unknown[0]!r}, only {', '.join(names)}"
            raise InvalidInput("images", problem, str(workload.ref))
        return self.cluster.members.image_patch(workload, images)

    def _record(self) -> None:
        frame = self._frame()
        if not self._frames or evolve(self._frames[-1], at=frame.at) != frame:
            self._frames.append(frame)
        self._visits += frame.pods + 10
        if self._visits + self._visits_ahead(frame) > _MOST_VISITS:
            problem = "is too large to simulate in steps this small: try fewer replicas, or a larger surge"
            raise InvalidInput("spec.replicas", problem, str(self._workload().ref))

    def _frame(self) -> Frame:
        cluster, (sets, current, limits) = self.cluster, self._overview()
        old = new = unready = terminating = cpu = memory = 0
        for any_set in sets:
            counts = outdated = cluster.counts(any_set, cluster.members_of(any_set))
            if any_set is current:
                old_members = cluster.members.outdated_in(any_set, cluster.index, cluster.now)
                outdated = cluster.counts(any_set, old_members)
            if any_set.metadata.uid not in self._requests:
                self._requests[any_set.metadata.uid] = cluster.members.requests_of(any_set)
            each_cpu, each_memory = self._requests[any_set.metadata.uid]
            new += counts.available - outdated.available
            old += outdated.available
            unready += counts.live - counts.available
            terminating += counts.terminating
            cpu += each_cpu * (counts.live + counts.terminating)
            memory += each_memory * (counts.live + counts.terminating)
        return Frame(
            at=self._elapsed(cluster.now),
            old=old,
            new=new,
            unready=unready,
            terminating=terminating,
            cap=limits.cap,
            floor=limits.floor,
            cpu=cpu,
            memory=memory,
            sizes=tuple((each.name, each.size) for each in sets),
            step=step_of(self._workload(), self._last_plan),
        )

    def _visits_ahead(self, frame: Frame) -> int:
        """What the rest of a steady rollout will cost, going by its first steps."""
        if not frame.old or not frame.new:
            self._pace_from = self._visits, frame.new
            return 0
        visits, new = self._pace_from
        policy, replaced = self._context().policy, frame.new - new
        if replaced < _STEPS_TO_TELL * (frame.cap - frame.floor or 1) or policy.hold_at or policy.strategy:
            return 0
        return (self._visits - visits) * frame.old // replaced

    def _timeline(self, plan: Plan, rolled_back_before: str | None) -> Timeline:
        waiting, aborted = self._causes(plan), why_aborted(self._workload())
        rolled_back = self._workload().metadata.annotations.get(ROLLED_BACK)
        outcome: Literal["complete", "rolled back", "stuck"]
        if plan.actions:
            outcome, reason = "stuck", "the plans never settle"
        elif aborted is not None and len(plan.waiting) == 1:
            outcome, reason, waiting = "rolled back", aborted, plan.waiting
        elif waiting and not all(isinstance(each, _ONLY_NOTES) for each in waiting):
            outcome, reason = "stuck", "; ".join(map(str, waiting))
        elif rolled_back != rolled_back_before:
            outcome, reason = "rolled back", rolled_back or ""
        elif self._frames[-1].old:
            outcome, reason = "stuck", "the plans have come to rest, but the old version still runs"
        else:
            outcome, reason = "complete", "; ".join(map(str, waiting))
        return Timeline(
            outcome=outcome,
            reason=reason,
            waiting=waiting,
            duration=max(self._elapsed(self._last_write), self._frames[-1].at),
            frames=tuple(self._frames),
            final=snapshot_of(self.cluster.index.objects.values()),
        )

    def _causes(self, plan: Plan) -> tuple[Wait, ...]:
        """What the last plan waits for, and what the simulation knows beyond that."""
        causes, quota = list(plan.waiting), self.cluster.environment.quota
        if len(causes) == 1 and _tells_of_failure(causes):
            causes += [each for each in self._last_waits if not isinstance(each, waits.StatusLagging)]
        for each in self._overview().sets:  # A MachineSet has no condition for this.
            if isinstance(each, MachineSet) and self._frames[-1].pods == quota and each.machines < each.size:
                missing = each.size - each.machines
                causes.append(waits.CreationRefused(each.name, missing, f"the quota is {quota}"))
        return tuple(causes)

    def _workload(self) -> Workload:
        workload = self.cluster.index.objects.get(self.key)
        if not isinstance(workload, Workload):
            problem = "is set, so there is no rollout to simulate"
            raise InvalidInput("metadata.deletionTimestamp", problem, self.key[1])
        return workload

    def _overview(self) -> Overview:
        return planner_of(self._workload()).overview(self._workload(), self._context())

    def _context(self) -> Context:
        return context_for(self._workload(), self.cluster.index, self.cluster.now, self.policy)

    def _elapsed(self, time: datetime) -> int:
        return int((time - self._start).total_seconds())


def _tells_of_failure(waiting: Sequence[Wait]) -> bool:
    return any(isinstance(wait, waits.RolloutFailed) for wait in waiting)


class GateAnswerer:
    """The rest of the world of a canary or blue-green rollout: its Services, and who answers its gates."""

    def __init__(self, cluster: SimulatedCluster) -> None:
        self._cluster = cluster
        self._first_seen: dict[str, datetime] = {}

    def respond(self, workload: Deployment, plan: Plan, context: Context) -> Plan | None:
        """Make up missing Services, and return the first answer that is due."""
        for wait in plan.waiting:
            if isinstance(wait, waits.ServiceMissing):
                metadata = Metadata(name=wait.name, namespace=workload.metadata.namespace)
                self._cluster.put(as_stored(Service(kind=SERVICE, metadata=metadata), context.now))
        environment = self._cluster.environment
        if environment.gate_seconds is None:
            return None
        for gate in plan.gates:
            first_seen = self._first_seen.setdefault(gate.id, context.now)
            due = first_seen + timedelta(seconds=environment.gate_seconds)
            fails = gate.step in environment.failing_gates and gate.kind != "pause"
            is_awaited = waits.AtGate(gate.id, gate.kind) in plan.waiting and gate.until is None
            if not (fails or is_awaited):
                continue
            if due <= context.now:
                detail = f"the simulation was told that its {gate.kind} fails"
                return answer(workload, context, gate.id, passed=not fails, detail=detail)
            self._cluster.agenda.add(due)
        return None


def step_of(workload: Workload, plan: Plan | None) -> str:
    """Where the rollout stands, and the gates that it waits at, such as "step 2 of 4, weight 20: pause"."""
    step = step_in_words(workload)
    gates = [wait.kind for wait in plan.waiting if isinstance(wait, waits.AtGate)] if plan and step else []
    return ": ".join([step, *gates])
