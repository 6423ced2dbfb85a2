"""A release's parent in a simulation. Its children that are workloads or Jobs get runs of their own."""

from collections.abc import Callable
from datetime import datetime, timedelta

from attrs import evolve
from typing_extensions import override

from reconcile.applying import execute, patch
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import DAEMON_SET, STATEFUL_SET
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.plan import Plan
from reconcile.model.policy import PolicyChoice
from reconcile.model.snapshot import Snapshot
from reconcile.model.templates import all_containers
from reconcile.planning import plan_object
from reconcile.simulation.environment import Change
from reconcile.simulation.inventory import name_of
from reconcile.simulation.scene import Run, Scene
from reconcile.simulation.timeline import NO_PODS, Frame, Timeline
from reconcile.wire.requests import APPLY_PATCH, addressed_requests

# Far more than it takes to write all the stages that are done at once.
_MOST_PLANS_AT_ONCE = 1000


class ReleaseRun(Run):
    def __init__(
        self, scene: Scene, parent: Object, policy: PolicyChoice, on_write: Callable[[Ref], None]
    ) -> None:
        """`on_write` is told of each object that its plans have written or checked."""
        super().__init__(scene, parent.ref)
        self.policy, self._on_write = policy, on_write
        self._last_plan, self._last_write = Plan(parent.ref), scene.now
        # When each StatefulSet and DaemonSet will have rolled out. Their pods are not modelled.
        self._rolled_at: dict[Key, datetime] = {}

    @property
    @override
    def is_up(self) -> bool:
        parent = self.scene.index.objects[self.ref.key]
        kinds = self.scene.catalogue.deriving(parent.kind).owns
        return any(self.scene.index.controlled_by(Object, kind, parent) for kind in kinds)

    @override
    def advance(self) -> datetime | None:
        scene = self.scene
        if self._last_plan.actions:  # It never will settle.
            return None
        for key in [key for key, at in self._rolled_at.items() if at <= scene.now]:
            self._roll_out(key)
        for _ in range(_MOST_PLANS_AT_ONCE):
            parent = scene.index.objects[self.ref.key]
            self._last_plan = plan_object(parent, scene.index, scene.now, self.policy, scene.catalogue)
            if not self._last_plan.actions:
                break
            self._send(self._last_plan)
        return min(self._rolled_at.values(), default=None)

    def make(self, change: Change) -> None:
        if evolve(change, name=None, patch={}, policy=None, broken_images=None) != Change(at=change.at):
            raise InvalidInput(
                "name", "a parent takes only a patch: name the child that is meant", str(self.ref)
            )
        self.policy = change.policy or self.policy
        patch(self.scene.index, self.scene.index.objects[self.ref.key], change.patch.thaw())

    def _send(self, plan: Plan) -> None:
        scene, self._last_write = self.scene, self.scene.now
        for target, request in addressed_requests(plan):
            execute(scene.index, target, request, scene.now, scene.catalogue)
            if request.content_type == APPLY_PATCH:
                scene.admission_in(target.namespace).references.applied.add(name_of(target))
            if target.kind in (STATEFUL_SET, DAEMON_SET):
                self._rolled_at[target.key] = scene.now + timedelta(seconds=scene.environment.startup_seconds)
            if target != plan.workload:
                self._on_write(target)

    def _roll_out(self, key: Key) -> None:
        del self._rolled_at[key]
        if (child := self.scene.index.objects.get(key)) is None:
            return
        spec = child.extra["spec"]
        images = [each.get("image") for each in all_containers(spec.get("template", {}).get("spec", {}))]
        size = spec.get("replicas", 1)
        up = size if self.scene.environment.broken_images.isdisjoint(images) else 0
        counts = {
            "updatedReplicas": up,
            "readyReplicas": up,
            "updateRevision": "new",
            "currentRevision": "new" if up else "old",
        }
        if child.kind == DAEMON_SET:
            counts = {"desiredNumberScheduled": size, "updatedNumberScheduled": up, "numberAvailable": up}
        patch(
            self.scene.index,
            child,
            {"status": {"observedGeneration": child.metadata.generation, **counts}},
            "status",
        )

    @override
    def frame(self) -> Frame:
        return evolve(NO_PODS, at=self.scene.elapsed)

    @override
    def timeline(self, final: Snapshot) -> Timeline:
        plan = self._last_plan
        return Timeline(
            outcome="stuck" if plan.waiting or plan.actions else "complete",
            reason="the plans never settle" if plan.actions else "; ".join(map(str, plan.waiting)),
            waiting=plan.waiting,
            duration=max(0, int((self._last_write - self.scene.start).total_seconds())),
            frames=tuple(self.frames),
            final=final,
        )
