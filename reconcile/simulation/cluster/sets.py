"""A model of the set controllers, and of pods and machines as they start and stop.

Each `sync` does at once all that is due, and puts the moments at which more will be on the agenda.
"""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

from attrs import evolve
from sortedcontainers import SortedSet

from reconcile.applying import next_version
from reconcile.model.deploymentconfig import ROLLOUT_POD_FOR, ROLLOUT_POD_TYPE
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Labels
from reconcile.model.kinds import POD, REPLICATION_CONTROLLER
from reconcile.model.machinedeployment import DISABLE_CREATE
from reconcile.model.objects import Key, Member, Metadata, Object
from reconcile.model.pods import Pod, PodStatus
from reconcile.model.selectors import Requirement, Selector
from reconcile.model.sets import PodSet
from reconcile.model.snapshot import AnySet
from reconcile.rules.conditions import find
from reconcile.rules.ownership import by_age, controller_reference, created_at
from reconcile.simulation.cluster.members import Members, ReplicaCounts
from reconcile.simulation.cluster.world import World
from reconcile.simulation.environment import Environment

_T = TypeVar("_T", bound=Object)


_MOST_MEMBERS = 20_000
_NO_MEMBERS = ReplicaCounts(0, 0, 0, 0)
_OVER_QUOTA = "exceeded quota: limited to"


class SimulatedCluster:
    """The part of it that serves one workload. Its objects are in `index`, where the planner has them too."""

    def __init__(self, world: World, workload: Key, members: Members) -> None:
        self.members = members
        self.index = world.index
        self._world = world
        self._workload = workload
        self._namespace = workload[0]
        self._admission = world.admission_in(self._namespace)
        # The moments at which something is due to happen by itself.
        self.agenda: SortedSet[datetime] = SortedSet()
        self.writes = 0
        # Sets as a sync has left them. Whoever moves the clock or touches their pods must clear this.
        self.in_sync: dict[str, Object] = {}
        # It is told the labels of each pod that becomes ready, with 1, or stops being so, with -1.
        self.on_readiness: Callable[[Labels, int], None] | None = None
        # By uid: when a member is or was ready (None for never), and when one that is leaving will be gone.
        self._ready_at: dict[str, datetime | None] = {}
        self._gone_at: dict[str, datetime] = {}
        self._last_ready = self._after(-self.environment.spacing_seconds)
        self._born = 0
        self._sets: Sequence[AnySet] = ()
        # By its set's uid, how every new pod of that set fails, or why it is refused.
        self._failing: dict[str, PodStatus] = {}
        self._refused: dict[str, str] = {}

    @property
    def now(self) -> datetime:
        return self._world.now

    @property
    def environment(self) -> Environment:
        return self._world.environment

    def populate(self, any_set: AnySet, *, has_failed: bool) -> None:
        """Take over a set's observed members, or make up those that its status speaks of.

        Once a rollout `has_failed`, what has not become ready is not expected to.
        """
        self._sets = [*self._sets, any_set]
        if not self.members_of(any_set):
            self._invent_members(any_set, has_failed=has_failed)
        self._take_members_over(any_set, has_failed=has_failed)
        self._take_refusal_over(any_set)

    def _invent_members(self, any_set: AnySet, *, has_failed: bool) -> None:
        long_ago = self._after(-self.members.min_ready_seconds(any_set))
        available = any_set.available if isinstance(any_set, PodSet) else any_set.status.available
        for position in range(_checked_size(any_set, any_set.status.replicas or 0)):
            member = self._create_member(any_set)
            is_ready = position < available
            if is_ready or self._stays_unready(member, any_set, has_failed=has_failed):
                self.put(self.members.running(member, long_ago, ready=is_ready, is_current=False))

    def _take_members_over(self, any_set: AnySet, *, has_failed: bool) -> None:
        """If some are stuck and none is ready, the set's new pods will be stuck in the same way."""
        long_ago = self._after(-self.members.min_ready_seconds(any_set))
        is_any_ready = False
        stuck = []
        for member in self.members_of(any_set):
            since = self.members.ready_since(member, long_ago)
            if self.members.has_sick_node(member, self.index):
                self._ready_at[member.metadata.uid] = None
            elif since:
                self._ready_at[member.metadata.uid] = min(since, self.now)
                is_any_ready = True
            elif self._stays_unready(member, any_set, has_failed=has_failed):
                self._ready_at[member.metadata.uid] = None
                stuck.append(member)
        if stuck and not is_any_ready and isinstance(stuck[0], Pod):
            self._failing[any_set.metadata.uid] = stuck[0].status

    def _take_refusal_over(self, any_set: AnySet) -> None:
        failure = find(any_set.status.conditions, "ReplicaFailure")
        if failure and (failure.status, failure.reason) == ("True", "FailedCreate"):
            refusal = failure.message or "FailedCreate"
            if self._admission.goes_on(refusal) and not refusal.startswith(_OVER_QUOTA):
                self._refused[any_set.metadata.uid] = refusal

    def _stays_unready(self, member: Member, any_set: AnySet, *, has_failed: bool) -> bool:
        is_too_late = has_failed and not member.metadata.deletion_timestamp
        if not (is_too_late or self.members.is_stuck(member)):
            return False
        if isinstance(member, Pod) and isinstance(any_set, PodSet):
            return not self._admission.mends(member, any_set)
        return True

    def sync(self, sets: Sequence[AnySet], current: AnySet | None) -> None:
        self._sets = sets
        due = [each for each in sets if self.in_sync.get(each.name) is not each]
        for any_set in due:
            for member in self.members_of(any_set):
                if member.metadata.deletion_timestamp:
                    self._let_go(member, any_set)
        for any_set in due:
            refusal = self._resize(any_set, sets)
            min_ready_seconds = self.members.min_ready_seconds(any_set)
            is_broken = self._runs_any(any_set, self.environment.broken_images)
            for member in self.members_of(any_set):
                self._run(member, is_broken, min_ready_seconds, is_current=any_set is current)
            self._report(any_set, refusal, is_current=any_set is current)
            if isinstance(any_set, PodSet) and not refusal:
                self.in_sync[any_set.name] = self.index.objects[any_set.key]
        for pod in self._hook_and_deployer_pods(sets):
            self._run_to_end(pod)

    def _hook_and_deployer_pods(self, sets: Sequence[AnySet]) -> list[Pod]:
        names = tuple(each.name for each in sets if each.kind == REPLICATION_CONTROLLER)
        if not names:
            return []
        theirs = Requirement(key=ROLLOUT_POD_FOR, operator="In", values=names)
        return self.index.selected(Pod, POD, self._namespace, Selector(match_expressions=(theirs,)))

    def collect(self) -> None:
        """Remove the sets that it last saw, with their members."""
        for any_set in self._sets:
            for member in self.members_of(any_set):
                if self.on_readiness and is_healthy(member):
                    self.on_readiness(member.metadata.labels, -1)
                self._gone_at[member.metadata.uid] = self.now
                self._let_go(member, any_set)
            self._admission.note_deleted(any_set.kind)
            self.index.remove(any_set.key)

    def delete_oldest(self, sets: Sequence[AnySet], count: int) -> None:
        for member, any_set in self._oldest_first(sets)[:count]:
            self._delete(member, any_set)

    def crash_youngest(self, sets: Sequence[AnySet], count: int) -> None:
        ready = [member for member, _ in reversed(self._oldest_first(sets)) if self._is_ready(member)]
        self._stop(ready[:count])

    def follow_broken_images(self, sets: Sequence[AnySet], before: frozenset[str]) -> None:
        """After a change of them, crash the members that run one, and restart those that no longer do."""
        for any_set in sets:
            if self._runs_any(any_set, self.environment.broken_images):
                self._stop(self.members_of(any_set))
            elif self._runs_any(any_set, before):
                self._failing.pop(any_set.metadata.uid, None)
                for member in self.members_of(any_set):
                    if not self._is_ready(member):
                        self._ready_at.pop(member.metadata.uid, None)

    def _stop(self, members: Sequence[Member]) -> None:
        for member in members:
            if self._is_ready(member) and not self.members.can_fall_sick:
                raise InvalidInput(
                    "", "has been ready, and cannot be made to fail: delete it instead", str(member.ref)
                )
            self._ready_at[member.metadata.uid] = None

    def _runs_any(self, any_set: AnySet, images: frozenset[str]) -> bool:
        return bool(images) and not images.isdisjoint(self.members.images(any_set))

    def _oldest_first(self, sets: Sequence[AnySet]) -> list[tuple[Member, AnySet]]:
        live = [(member, any_set) for any_set in sets for member in _live(self.members_of(any_set))]
        # Our own uids end in a counter, which orders those that were made in one second.
        return sorted(
            live, key=lambda pair: (created_at(pair[0]), len(pair[0].metadata.uid), pair[0].metadata.uid)
        )

    def members_of(self, any_set: AnySet) -> Sequence[Member]:
        return self.members.of(any_set, self.index)

    def counts(self, any_set: AnySet, members: Sequence[Member]) -> ReplicaCounts:
        if not members:
            return _NO_MEMBERS
        times = [self._ready_at.get(each.metadata.uid) for each in _live(members)]
        ready = [time for time in times if time and time <= self.now]
        long_enough_ago = self._after(-self.members.min_ready_seconds(any_set))
        available = sum(time <= long_enough_ago for time in ready)
        return ReplicaCounts(len(ready), available, len(times), len(members) - len(times))

    def _resize(self, any_set: AnySet, sets: Sequence[AnySet]) -> str | None:
        """Create and delete members. If the server refuses any, this returns its words."""
        members = self.members.counted_by(any_set, self.index)
        live = _live(members)
        if len(live) > any_set.size:
            youngest_first = sorted(live, key=by_age, reverse=True)
            for member in sorted(youngest_first, key=self._is_ready)[: len(live) - any_set.size]:
                self._delete(member, any_set)
        counted = members if self.members.counts_terminating else live
        missing = _checked_size(any_set, any_set.size) - len(counted)
        if missing <= 0 or any_set.metadata.annotations.get(DISABLE_CREATE) == "true":
            return None
        quota = self.environment.quota
        allowed = missing
        if quota is not None:
            allowed = min(missing, max(0, quota - sum(len(self.members_of(each)) for each in sets)))
        refusal = self._create_members(any_set, allowed)
        if not refusal and allowed < missing:
            return f"{_OVER_QUOTA} {quota} pods"
        return refusal

    def _create_members(self, any_set: AnySet, count: int) -> str | None:
        if not isinstance(any_set, PodSet):
            for _ in range(count):
                self._create_member(any_set)
            return None
        if refusal := self._refused.get(any_set.metadata.uid):
            return refusal
        result = self._admission.result_for_set(any_set)
        if result.blocked:
            self._failing.setdefault(
                any_set.metadata.uid, PodStatus(phase="Pending", blocked=(result.blocked,))
            )
        admitted, refusal = self._admission.admit(result, count, self._workload)
        for _ in range(admitted):
            self._admission.note_created(self._create_member(any_set), result)
        return refusal

    def _create_member(self, any_set: AnySet) -> Member:
        self._born += 1
        metadata = Metadata(
            name=f"{any_set.name[:240]}-{self._born:04}",
            namespace=any_set.metadata.namespace,
            uid=f"{self.now:%Y%m%d%H%M%S}-{self._born}",
            creation_timestamp=self.now,
            labels=any_set.spec.template.metadata.labels,
            owner_references=(controller_reference(any_set),),
        )
        member = self.members.new(any_set, metadata)
        if failing := self._failing.get(any_set.metadata.uid):
            member = Pod(kind=POD, metadata=metadata, status=failing)
            self._ready_at[metadata.uid] = None
        if member.key in self.index.objects:
            return self._create_member(any_set)
        return self.put(member)

    def _delete(self, member: Member, any_set: AnySet) -> None:
        leaving = evolve(member, metadata=evolve(member.metadata, deletion_timestamp=self.now))
        self._let_go(self.put(leaving), any_set)

    def _let_go(self, member: Member, any_set: AnySet) -> None:
        after_grace = self._after(self.environment.termination_seconds)
        gone_at = self._gone_at.setdefault(member.metadata.uid, after_grace)
        if gone_at <= self.now:
            self.index.remove(member.key)
            if isinstance(any_set, PodSet):
                self._admission.note_gone(member, any_set)
            self.writes += 1
        else:
            self.agenda.add(gone_at)

    def _run(self, member: Member, is_broken: bool, min_ready_seconds: int, *, is_current: bool) -> None:
        uid = member.metadata.uid
        is_terminating = bool(member.metadata.deletion_timestamp)
        if uid not in self._ready_at:
            self._ready_at[uid] = None if is_broken or is_terminating else self._next_ready_time()
        ready_at = self._ready_at[uid]
        ready = False
        if ready_at and not is_terminating:
            ready = ready_at <= self.now
            available_at = ready_at + timedelta(seconds=min_ready_seconds)
            if available_at > self.now:
                self.agenda.add(available_at if ready else ready_at)
        updated = self.members.running(member, ready_at, ready=ready, is_current=is_current)
        if updated is not member:
            self.put(updated)
        if ready_at and (node := self.members.updated_node(updated, self.index, ready_at)):
            self.put(node)

    def _is_ready(self, member: Member) -> bool:
        return self.members.ready_since(member, self.now) is not None

    def _next_ready_time(self) -> datetime:
        spaced = self._last_ready + timedelta(seconds=self.environment.spacing_seconds)
        self._last_ready = max(self._after(self.environment.startup_seconds), spaced)
        return self._last_ready

    def _run_to_end(self, pod: Pod) -> None:
        """A hook's or a deployer's pod."""
        if pod.status.ended:
            return
        ends_at = self._gone_at.setdefault(pod.metadata.uid, self._after(self.environment.hook_seconds))
        hook = pod.metadata.labels.get(ROLLOUT_POD_TYPE, "").removeprefix("hook-")
        ending = "Failed" if hook in self.environment.failing_hooks else "Succeeded"
        phase = "Running" if self.now < ends_at else ending
        if phase != pod.status.phase:
            self.put(evolve(pod, status=PodStatus(phase=phase)))
            self.agenda.add(ends_at)

    def _report(self, any_set: AnySet, refusal: str | None, *, is_current: bool) -> None:
        members = self.members_of(any_set)
        wanted = any_set.spec.template.metadata.labels.items()
        counted = members if self.members.counts_terminating else _live(members)
        labelled = sum(wanted <= each.metadata.labels.items() for each in counted)
        counts = self.counts(any_set, self.members.counted_by(any_set, self.index))
        status: Any = self.members.status_of(any_set, counts, labelled, refusal, is_current=is_current)
        if status != any_set.status:
            self.put(evolve(any_set, status=status))

    def put(self, changed: _T) -> _T:
        self.writes += 1
        if self.on_readiness:
            step = is_healthy(changed) - is_healthy(self.index.objects.get(changed.key))
            if step:
                self.on_readiness(changed.metadata.labels, step)
        stored = evolve(changed, metadata=next_version(changed.metadata))
        self.index.put(stored)
        return stored

    def _after(self, seconds: int) -> datetime:
        return self.now + timedelta(seconds=seconds)


def _checked_size(any_set: AnySet, size: int) -> int:
    if size > _MOST_MEMBERS:
        problem = f"is above the {_MOST_MEMBERS:,} that can be simulated"
        raise InvalidInput("spec.replicas", problem, str(any_set.ref))
    return size


def _live(members: Sequence[Member]) -> list[Member]:
    return [each for each in members if not each.metadata.deletion_timestamp]


def is_healthy(observed: Object | None) -> bool:
    """Whether it is a pod that counts towards a disruption budget."""
    return isinstance(observed, Pod) and observed.status.ready and not observed.metadata.deletion_timestamp
