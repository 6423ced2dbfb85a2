"""The simulation's loop: plan, let the cluster answer, and move the clock on once both are quiet."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import cast

from attrs import evolve

from reconcile import waits
from reconcile.applying import execute, patch
from reconcile.model.deployment import ROLLED_BACK, Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.machinedeployment import MachineSet
from reconcile.model.objects import Key
from reconcile.model.plan import Plan
from reconcile.model.policy import PolicyChoice
from reconcile.model.snapshot import Workload, snapshot_of
from reconcile.planners import plan_workload, planner_of
from reconcile.planners.deployment.observed import PROGRESSING, TIMED_OUT
from reconcile.planners.deployment.progressive.status import promotion_of
from reconcile.planners.deploymentconfig.triggers import stream_of
from reconcile.planners.policies import context_for
from reconcile.rules.conditions import find
from reconcile.rules.context import Context
from reconcile.rules.operations import Overview
from reconcile.simulation.cluster import MEMBERS, SimulatedCluster
from reconcile.simulation.environment import Change
from reconcile.simulation.gates import GateAnswerer, stage_of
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


class Run:
    def __init__(
        self, cluster: SimulatedCluster, key: Key, policy: PolicyChoice, catalogue: Catalogue
    ) -> None:
        self._catalogue = catalogue
        self.cluster, self.key, self.policy = cluster, key, policy
        self._frames: list[Frame] = []
        self._start = self._last_write = cluster.now
        # What the rollout last waited for while it ran. A failed one's pods do not stay to tell.
        self._last_waits: tuple[Wait, ...] = ()
        self._demands: dict[str, tuple[int, int]] = {}
        self._visits = 0
        self._pace_from = 0, 0
        self._gate_answerer, self._last_plan = GateAnswerer(cluster), cast(Plan | None, None)
        sets, has_failed = self._overview().sets, self._has_failed()
        for owner in sets:
            cluster.populate(owner, has_failed=has_failed)
        cluster.impose_quotas(key[0], sets)

    def _has_failed(self) -> bool:
        """Whether the rollout that was observed is past its deadline."""
        workload = self._workload()
        progressing = find(workload.status.conditions, PROGRESSING)
        return bool(progressing and progressing.reason == TIMED_OUT) or any(
            isinstance(wait, waits.RolloutFailed) for wait in plan_workload(workload, self._context()).waiting
        )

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
        cluster, idle, most_new = self.cluster, 0, 0
        while True:
            writes = cluster.writes
            overview = self._overview()
            cluster.sync(overview.sets, overview.current)
            self._record()
            plan = plan_workload(self._workload(), self._context())
            self._last_plan = plan
            if plan.waiting and not plan.actions and isinstance(workload := self._workload(), Deployment):
                self._record()
                answer = self._gate_answerer.respond(workload, plan, self._context())
                plan = answer if answer and answer.actions else plan
            if plan.waiting and not any(isinstance(wait, waits.RolloutFailed) for wait in plan.waiting):
                self._last_waits = plan.waiting
            idle = idle + 1 if self._frames[-1].new <= most_new else 0
            most_new = max(most_new, self._frames[-1].new)
            if (not plan.actions and cluster.writes == writes) or idle > _MOST_IDLE_PLANS:
                return plan
            for target, request in addressed_requests(plan):
                execute(cluster.index, target, request, cluster.now)
                if "replicas" in request.body.get("spec", {}):
                    self._record()
            self._last_write = cluster.now

    def _make(self, change: Change) -> None:
        self.policy = change.policy or self.policy
        self._last_write = self.cluster.now
        workload = self._workload()
        body = merged(_image_patch(workload, change), change.patch.thaw(), keep_nulls=True)
        if change.replicas is not None:
            body = merged(body, {"spec": {"replicas": change.replicas}}, keep_nulls=True)
        index, kind = self.cluster.index, self._catalogue.deriving(workload.kind)
        # A patch is in the resource's own terms. The other changes are in a Deployment's.
        if change.images or change.replicas is not None or ("spec" in body and not kind.derive):
            planner_of(workload).require_own_spec(workload)
        if change.images and isinstance(workload, DeploymentConfig):
            self._forget_streams(workload, change)
        patch(index, workload, body, kind=kind)
        index.put(derived_in(index, self._workload(), self._catalogue))
        self.cluster.delete_oldest(self._overview().sets, change.delete)

    def _forget_streams(self, config: DeploymentConfig, change: Change) -> None:
        """A stream that still had the former image would bring it back."""
        for trigger in config.spec.image_triggers:
            if change.images.keys() & trigger.container_names and (
                stream := stream_of(trigger, self.cluster.index)
            ):
                self.cluster.index.remove(stream.key)

    def _record(self) -> None:
        sets, current, budget = self._overview()
        old = new = unready = terminating = cpu = memory = 0
        for owner in sets:
            counts = self.cluster.counts(owner, self.cluster.members_of(owner))
            outdated = (
                self.cluster.counts(owner, self.cluster.outdated_in(owner)) if owner is current else counts
            )
            if owner.metadata.uid not in self._demands:
                self._demands[owner.metadata.uid] = self.cluster.members.demand_of(owner)
            each_cpu, each_memory = self._demands[owner.metadata.uid]
            new += counts.available - outdated.available
            old += outdated.available
            unready += counts.live - counts.available
            terminating += counts.terminating
            cpu += each_cpu * (counts.live + counts.terminating)
            memory += each_memory * (counts.live + counts.terminating)
        frame = Frame(
            at=self._elapsed(self.cluster.now),
            old=old,
            new=new,
            unready=unready,
            terminating=terminating,
            cap=budget.cap,
            floor=budget.floor,
            cpu=cpu,
            memory=memory,
            sizes=tuple((owner.name, owner.size) for owner in sets),
            step=stage_of(self._workload(), self._last_plan),
        )
        if not self._frames or evolve(self._frames[-1], at=frame.at) != frame:
            self._frames.append(frame)
        self._visits += frame.pods + 10
        if self._visits + self._visits_ahead(frame) > _MOST_VISITS:
            problem = "is too large to simulate in steps this small: try fewer replicas, or a larger surge"
            raise InvalidInput("spec.replicas", problem, str(self._workload().ref))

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
        waiting = plan.waiting
        if len(waiting) == 1 and isinstance(waiting[0], waits.RolloutFailed):
            waiting += tuple(each for each in self._last_waits if not isinstance(each, waits.StatusLagging))
        quota, last = self.cluster.environment.quota, self._frames[-1]
        for owner in self._overview().sets:  # A MachineSet has no condition for this.
            if isinstance(owner, MachineSet) and last.pods == quota and owner.machines < owner.size:
                waiting += (
                    waits.CreationRefused(owner.name, owner.size - owner.machines, f"the quota is {quota}"),
                )
        reason = "the plans never settle" if plan.actions else "; ".join(map(str, waiting))
        rolled_back = self._workload().metadata.annotations.get(ROLLED_BACK)
        went_back = rolled_back != rolled_back_before
        promoted = promotion_of(self._workload().status.conditions)
        if promoted and promoted.reason == "Aborted" and len(plan.waiting) == 1 and not plan.actions:
            went_back, rolled_back, reason, waiting = True, promoted.message, "", plan.waiting
        if not (reason or went_back) and last.old:
            reason = "the plans have come to rest, but the old version still runs"
        return Timeline(
            outcome="stuck" if reason else "rolled back" if went_back else "complete",
            reason=reason or (went_back and rolled_back) or "",
            waiting=waiting,
            duration=max(self._elapsed(self._last_write), last.at),
            frames=tuple(self._frames),
            final=snapshot_of(self.cluster.index.objects.values()),
        )

    def _workload(self) -> Workload:
        workload = self.cluster.index.objects.get(self.key)
        if not isinstance(workload, Workload):
            raise InvalidInput(
                "metadata.deletionTimestamp", "is set, so there is no rollout to simulate", self.key[1]
            )
        return workload

    def _overview(self) -> Overview:
        return planner_of(self._workload()).overview(self._workload(), self._context())

    def _context(self) -> Context:
        return context_for(self._workload(), self.cluster.index, self.cluster.now, self.policy)

    def _elapsed(self, time: datetime) -> int:
        return int((time - self._start).total_seconds())


def _image_patch(workload: Workload, change: Change) -> Json:
    if not change.images:
        return {}
    members = MEMBERS[type(workload)]
    names = members.container_names(workload)
    if unknown := sorted(change.images.keys() - names):
        raise InvalidInput(
            "images", f"there is no container {unknown[0]!r}, only {', '.join(names)}", str(workload.ref)
        )
    return members.image_patch(workload, change.images)
