"""The simulation's loop: advance each run that is due, and move the clock on once none is.

The clock jumps to the next thing that is due, so an hour's wait costs no more than a second's. A run is
advanced only for news of its own, or for room that another has left, so time is linear in their number.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta

from attrs import evolve
from sortedcontainers import SortedSet

from reconcile.model.errors import InvalidInput, expected
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.openshift_machineset import OptedInMachineSet
from reconcile.model.policy import PolicyChoice
from reconcile.model.snapshot import Workload, snapshot_of
from reconcile.simulation.environment import Change
from reconcile.simulation.jobs import JobRun
from reconcile.simulation.scene import Run, Scene
from reconcile.simulation.timeline import Timeline
from reconcile.simulation.workloads import WorkloadRun
from reconcile.waits import listed
from reconcile.wire.times import read_now


class Simulation:
    """Only what is added runs. All else in the scene stands still, and keeps what it uses."""

    def __init__(self, scene: Scene, policy: PolicyChoice) -> None:
        self.scene, self._policy = scene, policy
        self.runs: dict[Key, Run] = {}
        self._alarms: SortedSet[tuple[datetime, Key]] = SortedSet()
        self._alarm_of: dict[Key, datetime] = {}
        self._awaiting_pools: set[Key] = set()

    def add(self, objects: Iterable[Object]) -> None:
        """Workloads and Jobs. An OpenShift MachineSet takes turns with its pool, so all of that runs."""
        index = self.scene.index
        for given in objects:
            for key in (given.key, *(index.pool_of(given) if isinstance(given, OptedInMachineSet) else ())):
                if key in self.runs:
                    continue
                if isinstance(stored := index.objects[key], Workload):
                    self.runs[key] = WorkloadRun(self.scene, stored, self._policy)
                else:
                    self.runs[key] = JobRun(self.scene, stored)

    def run(
        self, script: Sequence[Change] = (), on_moment: Callable[[int], object] = int
    ) -> dict[Key, Timeline]:
        """Until nothing more happens. `on_moment` is told the seconds that have passed."""
        scene = self.scene
        # Without this, the first change would be a first deploy, which skips every step.
        if script and (unstarted := [each for each in self._workload_runs() if not each.has_sets]):
            self._until_quiet(unstarted, [], int)
            scene.start = scene.now = scene.now + timedelta(seconds=1)
        self._until_quiet(list(self.runs.values()), script, on_moment)
        self._require_failing_gates()
        final = snapshot_of(scene.index.objects.values())
        return {key: run.timeline(final) for key, run in self.runs.items()}

    def _until_quiet(
        self, runs: Sequence[Run], script: Sequence[Change], on_moment: Callable[[int], object]
    ) -> None:
        scene = self.scene
        pending = deque(sorted(script, key=lambda change: change.at))
        self._make_changes(pending)
        scene.frames.clear()
        for run in runs:
            run.begin()
            self._set_alarm(run.ref.key, scene.now)
        while True:
            self._advance_due()
            for key in sorted(self._awaiting_pools):
                self._advance(key)
            coming = [time for time, _ in self._alarms[:1]]
            coming += [scene.start + timedelta(seconds=pending[0].at)] if pending else []
            if not coming:
                return
            scene.now = read_now(min(coming))
            on_moment(scene.elapsed)
            self._make_changes(pending)

    def _advance_due(self) -> None:
        namespaces = set()
        while self._alarms and self._alarms[0][0] <= self.scene.now:
            namespaces.add((key := self._alarms[0][1])[0])
            self._advance(key)
        for namespace in sorted(namespaces):
            while refused := self.scene.admission_in(namespace).quotas.next_with_room():
                self._advance(refused)

    def _advance(self, key: Key) -> None:
        run = self.runs[key]
        self._set_alarm(key, run.advance())
        self._awaiting_pools.discard(key)
        if isinstance(run, WorkloadRun) and run.waits_for_its_pool:
            self._awaiting_pools.add(key)

    def _set_alarm(self, key: Key, at: datetime | None) -> None:
        if former := self._alarm_of.pop(key, None):
            self._alarms.remove((former, key))
        if at:
            self._alarm_of[key] = at
            self._alarms.add((at, key))

    def _make_changes(self, pending: deque[Change]) -> None:
        scene = self.scene
        while pending and pending[0].at <= scene.elapsed:
            change, broken_before = pending.popleft(), scene.environment.broken_images
            if change.broken_images is not None:
                scene.environment = evolve(scene.environment, broken_images=change.broken_images)
                for run in self._workload_runs():
                    run.follow_broken_images(broken_before)
                    self._set_alarm(run.ref.key, scene.now)
            for run in self._subjects_of(change):
                run.make(change)
                self._set_alarm(run.ref.key, scene.now)

    def _subjects_of(self, change: Change) -> list[WorkloadRun]:
        runs = self._workload_runs()
        named = [each for each in runs if change.name in (None, *names_of(each.ref))]
        is_for_all = change == Change(at=change.at, policy=change.policy, broken_images=change.broken_images)
        if len(named) != 1 and not is_for_all:
            raise expected(f"one of {listed([each.ref.name for each in runs], 10)}", change.name, "name")
        return named

    def _workload_runs(self) -> list[WorkloadRun]:
        return [each for each in self.runs.values() if isinstance(each, WorkloadRun)]

    def _require_failing_gates(self) -> None:
        """A run that was meant to show a failure must not pass for want of the gate."""
        runs = self._workload_runs()
        failable = sorted(set().union(*(each.failable_steps for each in runs)))
        if runs and (unknown := self.scene.environment.failing_gates.difference(failable)):
            known = ", ".join(map(str, failable)) or "none"
            problem = f"step {min(unknown)} has no gate that can fail (counting from 0, these have: {known})"
            raise InvalidInput("failing_gates", problem)


def names_of(ref: Ref) -> tuple[str, ...]:
    return ref.name, f"{ref.kind.name}/{ref.name}", f"{ref.namespace}/{ref.name}", str(ref)
