"""Jobs, in the model cluster. One takes what room it can get for its pods, runs once, and gives that back."""

from datetime import datetime, timedelta

import attrs
from typing_extensions import override

from reconcile import waits
from reconcile.applying import patch
from reconcile.model.frozen import Json
from reconcile.model.kinds import POD
from reconcile.model.objects import Object
from reconcile.model.pods import Pod
from reconcile.model.snapshot import Snapshot
from reconcile.model.templates import all_containers
from reconcile.rules.explain import troubles
from reconcile.simulation.admission.quotas import Charge
from reconcile.simulation.admission.resources import requests_of
from reconcile.simulation.cluster.world import Run, World
from reconcile.simulation.environment import TOLD_BROKEN
from reconcile.simulation.timeline import NO_PODS, Frame, Timeline
from reconcile.waits import Wait
from reconcile.wire.kinds.jobs import job_of
from reconcile.wire.templates.stored import stored_form


class JobRun(Run):
    def __init__(self, world: World, job: Object) -> None:
        super().__init__(world, job.ref)
        self._admission = world.admission_in(job.metadata.namespace)
        self._job = job_of(job)
        self._pod = stored_form(self._job.template)["spec"]
        # Those that were there from the start, and those that this run has made.
        self._observed = [each for each in world.index.controlled_by(Pod, POD, job) if not each.status.ended]
        self._made = 0
        self._charge: Charge | None = None
        self._ends_at: datetime | None = None
        self._has_ended = False
        self._waiting: tuple[Wait, ...] = ()

    @override
    def advance(self) -> datetime | None:
        if self._ends_at is None:
            self._start()
        if self._ends_at and self._ends_at <= self.world.now and not self._has_ended:
            self._finish()
        self.record()
        return None if self._has_ended else self._ends_at

    def _start(self) -> None:
        result = self._admission.result_for_pod(self._pod)
        wanted = self._job.pods_at_once
        self._waiting = ()
        if not wanted:
            self._waiting = (waits.Paused("spec.suspend" if self._job.suspend else "spec.parallelism"),)
        elif result.blocked and not self._observed:
            self._waiting = (waits.ContainerBlocked((self.ref.name,), result.blocked.message),)
        elif self._observed:
            is_mended = self._admission.references.is_newly_supplied(self._pod)
            self._waiting = () if is_mended else tuple(troubles(self._observed))
        else:
            self._made, refusal = self._admission.admit(result, wanted, self.ref.key)
            self._charge = result.charge
            if not self._made:
                self._waiting = (waits.CreationRefused(self.ref.name, wanted, refusal or ""),)
        if not self._waiting:
            self._ends_at = self.world.now + timedelta(seconds=self.world.environment.job_seconds)
            self._report({"active": self._made + len(self._observed)})

    def _report(self, status: Json) -> None:
        patch(self.world.index, self.world.index.objects[self.ref.key], {"status": status}, "status")

    @override
    def end(self) -> None:
        self._remove_pods()
        super().end()

    def _remove_pods(self) -> None:
        if self._charge:
            self._admission.quotas.add(self._charge, -self._made)
        for pod in self._observed:
            self._admission.note_gone(pod)
            self.world.index.remove(pod.key)
        self._made = 0
        self._observed = []
        self._has_ended = True

    def _finish(self) -> None:
        self._remove_pods()
        images = [each.get("image") for each in all_containers(self._pod)]
        ending = {"type": "Complete", "status": "True"}
        if not self.world.environment.broken_images.isdisjoint(images):
            ending |= {"type": "Failed", "message": TOLD_BROKEN}
            self._waiting = (waits.RolloutFailed(TOLD_BROKEN),)
        self._report({"active": None, "ready": None, "conditions": [ending]})

    @override
    def frame(self) -> Frame:
        pods = self._made + len(self._observed)
        cpu, memory = requests_of(self._pod)
        return attrs.evolve(
            NO_PODS,
            at=self.world.elapsed,
            unready=pods,
            cap=self._job.pods_at_once,
            cpu=pods * cpu,
            memory=pods * memory,
        )

    @override
    def timeline(self, final: Snapshot) -> Timeline:
        return Timeline(
            outcome="stuck" if self._waiting else "complete",
            reason="; ".join(map(str, self._waiting)),
            waiting=self._waiting,
            duration=self.frames[-1].at,
            frames=tuple(self.frames),
            final=final,
        )
