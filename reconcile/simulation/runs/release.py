"""A release's parent in a simulation. Its children that are workloads or Jobs get runs of their own."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta

from attrs import evolve
from typing_extensions import override

from reconcile.applying import execute, patch
from reconcile.model.annotations import COMMAND
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Document
from reconcile.model.kinds import DAEMON_SET, STATEFUL_SET, is_route
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.plan import Plan
from reconcile.model.policy import PolicyChoice
from reconcile.model.snapshot import Snapshot, Workload
from reconcile.model.strategy import Gate
from reconcile.model.templates import all_containers
from reconcile.releases.child_kinds import is_third_party
from reconcile.releases.inputs import ReleaseInput, ReleaseMemory
from reconcile.releases.observed import written_children
from reconcile.releases.operations import answer
from reconcile.releases.planning import plan_parent
from reconcile.releases.progress import count_in
from reconcile.releases.record import stored_record
from reconcile.simulation.cluster.world import Run, World
from reconcile.simulation.environment import Change
from reconcile.simulation.inputs.inventory import name_of
from reconcile.simulation.runs.gates import GateClock, is_told_to_fail, told_to_fail
from reconcile.simulation.timeline import NO_PODS, Frame, Outcome, Timeline
from reconcile.waits import AtGate, ChildPending, Wait
from reconcile.wire.kinds.custom import NotObserved
from reconcile.wire.merge_patch import merged
from reconcile.wire.requests import APPLY_PATCH, addressed_requests

# Far more than it takes to write all the stages that are done at once.
_MOST_PLANS_AT_ONCE = 1000


class ReleaseRun(Run):
    def __init__(
        self, world: World, parent: Object, policy: PolicyChoice, on_write: Callable[[Ref], None]
    ) -> None:
        """`on_write` is told of each object that its plans have written or checked."""
        super().__init__(world, parent.ref)
        self.policy = policy
        self._on_write = on_write
        self._memory = ReleaseMemory(parent.kind, world.catalogue, is_simulated=True)
        self._last_plan = Plan(parent.ref)
        self._last_write = world.now
        self._gate_clock = GateClock()
        # The positions of the stages whose gates could be told to fail.
        self.failable_steps: set[int] = set()
        # When each StatefulSet and DaemonSet will have rolled out. Their pods are not modelled.
        self._rolled_at: dict[Key, datetime] = {}

    @property
    @override
    def is_up(self) -> bool:
        given = self._input()
        return stored_record(given.parent) is not None or bool(written_children(given, but_for=set()))

    @override
    def advance(self) -> datetime | None:
        if self._last_plan.actions:  # It never will settle.
            return None
        for key in [key for key, at in self._rolled_at.items() if at <= self.world.now]:
            self._roll_out(key)
        for _ in range(_MOST_PLANS_AT_ONCE):
            if self.ref.key not in self.world.index.objects:  # Its finalizer's gate has passed.
                self._last_plan = Plan(self.ref)
                return None
            self._last_plan = self._as_admitted(self._next_plan())
            if not self._last_plan.actions:
                break
            self._send(self._last_plan)
        self._note_failable_stages()
        answer_times = [self._answer_time(gate) for gate in self._last_plan.gates]
        return min(
            filter(None, [*self._rolled_at.values(), self._last_plan.wake_at, *answer_times]), default=None
        )

    def make(self, change: Change) -> None:
        for_a_child = evolve(change, name=None, patch={}, policy=None, broken_images=None, command=None)
        if for_a_child != Change(at=change.at):
            problem = "a parent takes only a patch or a command: name the child that is meant"
            raise InvalidInput("name", problem, str(self.ref))
        self.policy = change.policy or self.policy
        body = change.patch.thaw()
        if change.command is not None:
            body = merged(body, {"metadata": {"annotations": {COMMAND: change.command}}}, keep_nulls=True)
        patch(self.world.index, self.world.index.objects[self.ref.key], body)

    def _input(self) -> ReleaseInput:
        world = self.world
        return self._memory.input_for(world.index.objects[self.ref.key], world.index, world.now, self.policy)

    def _next_plan(self) -> Plan:
        """The release's own, or if that only waits, the answer to a gate."""
        given = self._input()
        plan = plan_parent(given)
        for gate in () if plan.actions else plan.gates:
            due = self._answer_time(gate)
            if due and due <= given.now:
                passed = not is_told_to_fail(gate, self.world.environment)
                return answer(given, gate.id, passed=passed, detail=told_to_fail(gate))
        return plan

    def _as_admitted(self, plan: Plan) -> Plan:
        """Without the children for which a quota has no room. Their waits then have the server's words."""
        admission = self.world.admission_in(self.ref.namespace)
        actions = []
        refusals = {}
        for action in plan.actions:
            child = action.target
            is_new = child.key not in self.world.index.objects
            if is_new and (refusal := admission.refusal_of_object(child.kind, self.ref.key)):
                refusals[child.kind.name, child.name] = refusal
            else:
                actions.append(action)
        waiting = [with_cause(each, refusals) for each in plan.waiting]
        return evolve(plan, actions=tuple(actions), waiting=tuple(waiting))

    def _answer_time(self, gate: Gate) -> datetime | None:
        if gate.until:
            return None
        return self._gate_clock.answer_time(gate, self.world.environment, self.world.now)

    def _note_failable_stages(self) -> None:
        if self.world.environment.failing_gates:
            with suppress(NotObserved):
                gates = [stage.gate for stage in self._input().read_stages() if stage.gate]
                self.failable_steps |= {gate.position for gate in gates if gate.key != "pause"}

    def _send(self, plan: Plan) -> None:
        world = self.world
        self._last_write = world.now
        for target, request in addressed_requests(plan):
            execute(world.index, target, request, world.now, world.catalogue)
            if request.content_type == APPLY_PATCH:
                world.admission_in(target.namespace).references.applied.add(name_of(target))
                self._forget_status_of(world.index.objects[target.key])
            if request.method == "DELETE":
                world.admission_in(target.namespace).note_deleted(target.kind)
            if is_route(target.kind):
                world.gateway.report_on(target.key)
            if target.kind in (STATEFUL_SET, DAEMON_SET) and "spec" in request.body:
                seconds = world.environment.startup_seconds + count_in(
                    request.body["spec"], "minReadySeconds"
                )
                self._rolled_at[target.key] = world.now + timedelta(seconds=seconds)
            if target != plan.workload:
                self._on_write(target)

    def _forget_status_of(self, child: Object) -> None:
        """Nobody here would report on its new manifest. Without a status, it is done at once."""
        is_rolled = isinstance(child, Workload) or self.world.catalogue.is_parent(child.kind)
        if is_third_party(child.kind) and not is_rolled:
            self.world.index.put(evolve(child, extra=Document(merged(child.extra.thaw(), {"status": None}))))

    def _roll_out(self, key: Key) -> None:
        del self._rolled_at[key]
        child = self.world.index.objects.get(key)
        if child is None:
            return
        spec = child.extra["spec"]
        images = [each.get("image") for each in all_containers(spec.get("template", {}).get("spec", {}))]
        size = spec.get("replicas", 1)
        up = size if self.world.environment.broken_images.isdisjoint(images) else 0
        counts = {"desiredNumberScheduled": size, "updatedNumberScheduled": up, "numberAvailable": up}
        if child.kind == STATEFUL_SET:
            counts = {"replicas": size, "updatedReplicas": up, "readyReplicas": up, "availableReplicas": up}
            counts |= {"updateRevision": "new", "currentRevision": "new" if up == size else "old"}
        status = {"observedGeneration": child.metadata.generation, **counts}
        patch(self.world.index, child, {"status": status}, "status")

    @override
    def frame(self) -> Frame:
        return evolve(NO_PODS, at=self.world.elapsed)

    @override
    def timeline(self, final: Snapshot) -> Timeline:
        plan = self._last_plan
        return Timeline(
            outcome=_outcome_of(plan),
            reason="the plans never settle" if plan.actions else "; ".join(map(str, plan.waiting)),
            waiting=plan.waiting,
            duration=max(0, int((self._last_write - self.world.start).total_seconds())),
            frames=tuple(self.frames),
            final=final,
        )


def with_cause(wait: Wait, causes: Mapping[tuple[str, str], str]) -> Wait:
    """`causes` are what a parent's plan cannot know of its children, by their kind and name."""
    if isinstance(wait, ChildPending) and (wait.kind, wait.name) in causes:
        return evolve(wait, detail=causes[wait.kind, wait.name])
    return wait


def _outcome_of(last: Plan) -> Outcome:
    if not (last.waiting or last.actions):
        return "complete"
    if all(isinstance(each, AtGate) for each in last.waiting) and not last.actions:
        return "paused"
    return "stuck"
