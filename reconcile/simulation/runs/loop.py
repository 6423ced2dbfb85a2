"""The simulation's loop: advance each run that is due, and move the clock on once none is.

The clock jumps to the next thing that is due, so an hour's wait costs no more than a second's. A run is
advanced only for news of its own, or for room that another has left, so time is linear in their number.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import cached_property
from typing import TypeAlias

from attrs import evolve

from reconcile.model.alarms import Alarms
from reconcile.model.annotations import KEPT_BY
from reconcile.model.errors import InvalidInput, expected
from reconcile.model.kinds import JOB, REPLICA_SET
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.openshift_machineset import OptedInMachineSet
from reconcile.model.policy import PolicyChoice
from reconcile.model.snapshot import Workload, snapshot_of
from reconcile.releases.manifests import keeper_name
from reconcile.simulation.cluster.world import RULES, Run, World
from reconcile.simulation.environment import Change
from reconcile.simulation.runs.job import JobRun
from reconcile.simulation.runs.release import ReleaseRun
from reconcile.simulation.runs.workload import WorkloadRun
from reconcile.simulation.timeline import Timeline
from reconcile.waits import listed
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.jobs import job_of
from reconcile.wire.times import read_now

# It is told the seconds that have passed, whenever the clock moves.
OnMoment: TypeAlias = Callable[[int], object]


class Simulation:
    """Only what is added runs. All else in the world stands still, and keeps what it uses."""

    def __init__(self, world: World, policy: PolicyChoice) -> None:
        self.world = world
        self._policy = policy
        self.runs: dict[Key, Run] = {}
        self._alarms = Alarms()
        self._by_name: dict[str, set[Key]] = defaultdict(set)
        # These are advanced once the others have been: releases whose children moved, and busy pools.
        self._stirred: set[Key] = set()
        self._awaiting_pools: set[Key] = set()
        self._parents: list[Key] = []
        # The same, by their uid and by what `kept-by` calls them in their namespace.
        self._parent_of: dict[tuple[str, str], Key] = {}
        # For each run that a release has had, even one that it has since deleted: the release's.
        self.parents: dict[Key, Key] = {}
        # It is told of each run that is added from then on.
        self.on_run: Callable[[Run], object] = lambda _: None

    def add(self, objects: Iterable[Object]) -> None:
        """Workloads, Jobs and parents. A parent's children run too, and so does a MachineSet's pool."""
        index = self.world.index
        for given in objects:
            keys = [given.key]
            if isinstance(given, OptedInMachineSet):
                keys += index.pool_of(given)
            for key in keys:
                if key not in self.runs:
                    self._start(index.objects[key])

    def _start(self, stored: Object) -> None:
        run = self.runs[stored.key] = self._run_of(stored)
        for name in names_of(run.ref):
            self._by_name[name].add(stored.key)
        self._note_parent_of(stored)
        self.on_run(run)
        if isinstance(run, ReleaseRun):
            children = [each for name in _names_as_owner(stored) for each in self._runnable_by_owner[name]]
            self.parents |= {each.key: stored.key for each in children}
            self.add(children)

    def _note_parent_of(self, stored: Object) -> None:
        if parent := self._parent_of.get(_owner_of(stored)):
            self.parents[stored.key] = parent

    @cached_property
    def _runnable_by_owner(self) -> dict[tuple[str, str], list[Object]]:
        found = defaultdict(list)
        for _, each in sorted(self.world.index.objects.items()):
            if is_to_run(each, self.world.catalogue):
                found[_owner_of(each)].append(each)
        return found

    def run(self, script: Sequence[Change] = (), on_moment: OnMoment | None = None) -> dict[Key, Timeline]:
        """Until nothing more happens."""
        world = self.world
        # Without this, the first change would be a first deploy, which skips every step.
        if script and (unstarted := [each for each in self.runs.values() if not each.is_up]):
            self._until_quiet(unstarted, [], None)
            world.start = world.now = world.now + timedelta(seconds=1)
            unended = (key for key in self.runs if is_to_run(world.index.objects[key], world.catalogue))
            self.runs = {key: self.runs[key] for key in unended}
        self._until_quiet(list(self.runs.values()), script, on_moment)
        self._require_failing_gates()
        final = snapshot_of(world.index.objects.values(), world.catalogue.declared)
        return {key: run.timeline(final) for key, run in self.runs.items()}

    def _run_of(self, stored: Object) -> Run:
        if isinstance(stored, Workload):
            return WorkloadRun(self.world, stored, self._policy)
        if stored.kind == JOB:
            return JobRun(self.world, stored)
        self._parents.append(stored.key)
        self._parent_of |= dict.fromkeys(_names_as_owner(stored), stored.key)
        return ReleaseRun(self.world, stored, self._policy, self._note_write)

    def _note_write(self, target: Ref) -> None:
        """A release has made, changed or deleted an object."""
        world = self.world
        run = self.runs.get(target.key)
        stored = world.index.objects.get(target.key)
        if run and stored is None:
            self.runs.pop(target.key).end()
            self._alarms.set(target.key, None)
        elif run and stored:
            self._note_parent_of(stored)  # It may just have been adopted.
            run.note_edit()
            self._alarms.set(target.key, world.now)
        elif stored and is_to_run(stored, world.catalogue):
            self.add([stored])
            self.runs[target.key].begin()
            self._alarms.set(target.key, world.now)
        elif target.kind in RULES:
            world.follow_rules(target.namespace)
            for key in [key for key in self.runs if key[0] == target.namespace]:
                self._alarms.set(key, world.now)
        elif stored and stored.kind != REPLICA_SET:
            for each in self._workload_runs():
                if each.ref.namespace == target.namespace and each.may_depend_on(stored):
                    each.note_edit()
                    self._alarms.set(each.ref.key, world.now)

    def _until_quiet(self, runs: Sequence[Run], script: Sequence[Change], on_moment: OnMoment | None) -> None:
        world = self.world
        pending = deque(sorted(script, key=lambda change: change.at))
        self._make_changes(pending)
        world.frames.clear()
        for run in runs:
            run.begin()
            self._alarms.set(run.ref.key, world.now)
        while True:
            self._advance_due()
            for key in sorted(self._awaiting_pools):
                self._advance(key)
            while self._stirred:
                key = min(self._stirred)
                self._stirred.remove(key)
                self._advance(key)
            next_change = world.start + timedelta(seconds=pending[0].at) if pending else None
            coming = [time for time in (self._alarms.earliest, next_change) if time]
            if not coming:
                return
            world.now = read_now(min(coming))
            if on_moment:
                on_moment(world.elapsed)
            self._make_changes(pending)

    def _advance_due(self) -> None:
        namespaces = set()
        while key := self._alarms.first_due(self.world.now):
            namespaces.add(key[0])
            self._advance(key)
        for namespace in sorted(namespaces):
            while refused := self.world.admission_in(namespace).quotas.next_with_room():
                self._advance(refused)

    def _advance(self, key: Key) -> None:
        run = self.runs.get(key)
        if run is None:
            return
        self._alarms.set(key, run.advance())
        self._awaiting_pools.discard(key)
        if isinstance(run, WorkloadRun) and run.waits_for_its_pool:
            self._awaiting_pools.add(key)
        stored = self.world.index.objects.get(key)
        if stored and (parent := self._parent_of.get(_owner_of(stored))):
            self._stirred.add(parent)

    def _make_changes(self, pending: deque[Change]) -> None:
        world = self.world
        while pending and pending[0].at <= world.elapsed:
            change = pending.popleft()
            broken_before = world.environment.broken_images
            if change.broken_images is not None:
                world.environment = evolve(world.environment, broken_images=change.broken_images)
                for each in self._workload_runs():
                    each.follow_broken_images(broken_before)
                    self._alarms.set(each.ref.key, world.now)
            if change.policy and change.name is None:
                self._policy = change.policy
            for run in self._subjects_of(change):
                run.make(change)
                self._alarms.set(run.ref.key, world.now)

    def _subjects_of(self, change: Change) -> list[WorkloadRun | ReleaseRun]:
        """Without a name, it is for the only release, or else for the only workload."""
        if change.name is not None:
            named = self._changeable(self._by_name[change.name])
        elif evolve(change, policy=None, broken_images=None) == Change(at=change.at):
            return self._changeable(self.runs)
        else:
            named = self._changeable(self._parents or self.runs)
        if len(named) != 1:
            names = listed([each.ref.name for each in self._changeable(self.runs)], 10)
            raise expected(f"one of {names}", change.name, "name")
        return named

    def _changeable(self, keys: Iterable[Key]) -> list[WorkloadRun | ReleaseRun]:
        return [run for run in map(self.runs.get, keys) if isinstance(run, WorkloadRun | ReleaseRun)]

    def _workload_runs(self) -> list[WorkloadRun]:
        return [each for each in self.runs.values() if isinstance(each, WorkloadRun)]

    def _require_failing_gates(self) -> None:
        """A run that was meant to show a failure must not pass for want of the gate."""
        runs = self._changeable(self.runs)
        failable = sorted(set().union(*(each.failable_steps for each in runs)))
        if runs and (unknown := self.world.environment.failing_gates.difference(failable)):
            known = ", ".join(map(str, failable)) or "none"
            problem = f"step {min(unknown)} has no gate that can fail (counting from 0, these have: {known})"
            raise InvalidInput("failing_gates", problem)


def _owner_of(child: Object) -> tuple[str, str]:
    meta = child.metadata
    if meta.controller:
        return meta.namespace, meta.controller.uid
    return meta.namespace, meta.annotations.get(KEPT_BY, "")


def _names_as_owner(parent: Object) -> list[tuple[str, str]]:
    return [(parent.metadata.namespace, name) for name in (parent.metadata.uid, keeper_name(parent))]


def names_of(ref: Ref) -> tuple[str, ...]:
    return ref.name, f"{ref.kind.name}/{ref.name}", f"{ref.namespace}/{ref.name}", str(ref)


def is_to_run(observed: Object, catalogue: Catalogue) -> bool:
    if observed.kind == JOB:
        return not job_of(observed).has_ended
    return isinstance(observed, Workload) or catalogue.is_parent(observed.kind)
