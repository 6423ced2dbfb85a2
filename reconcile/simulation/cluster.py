"""A model of the set controllers, and of pods and machines as they start and stop."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, TypeAlias, TypeVar

from attrs import evolve
from sortedcontainers import SortedSet

from reconcile.applying import next_version
from reconcile.model.configs import ROLLOUT_POD_FOR, ROLLOUT_POD_TYPE
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json, Labels
from reconcile.model.index import Index
from reconcile.model.kinds import MACHINE, POD, in_version
from reconcile.model.machines import (
    DISABLE_CREATE,
    Deprecated,
    LegacyStatus,
    Machine,
    MachineSet,
    MachineStatus,
)
from reconcile.model.objects import Condition, Metadata, Object
from reconcile.model.pods import BlockedContainer, Pod, PodStatus
from reconcile.model.selectors import Requirement, Selector
from reconcile.model.sets import PodSet, PodSetStatus
from reconcile.model.templates import all_containers
from reconcile.rules.ownership import by_age, controller_reference
from reconcile.simulation.environment import Environment
from reconcile.wire.templates.stored import stored_template

AnySet: TypeAlias = PodSet | MachineSet
Member: TypeAlias = Pod | Machine
_T = TypeVar("_T", bound=Object)

MOST_MEMBERS = 20_000
_ROLLOUT_PODS = Selector(match_expressions=(Requirement(key=ROLLOUT_POD_FOR, operator="Exists"),))


class Census(NamedTuple):
    ready: int
    available: int
    live: int
    terminating: int


class Cluster:
    """Lives for one simulation. Its objects are in `index`, where the planner reads and writes them too."""

    def __init__(self, index: Index, environment: Environment, now: datetime) -> None:
        self.index, self.environment, self.now = index, environment, now
        # The moments at which something is due to happen by itself.
        self.agenda: SortedSet[datetime] = SortedSet()
        self.writes = 0
        # By uid: when a member is or was ready (None for never), and when one that is leaving will be gone.
        self._ready_at: dict[str, datetime | None] = {}
        self._gone_at: dict[str, datetime] = {}
        self._last_ready = now - timedelta(seconds=environment.spacing_seconds)
        self._born = 0

    def populate(self, found: AnySet) -> None:
        """Take over a set's observed members, or make up those that its status speaks of."""
        members = self.members_of(found)
        long_ago = self.now - timedelta(seconds=_min_ready(found))
        for member in members:
            if _is_ready(member):
                since = member.status.ready_since if isinstance(member, Pod) else None
                self._ready_at[member.metadata.uid] = min(since or long_ago, self.now)
            elif isinstance(member, Pod) and (
                member.status.blocked or member.status.unschedulable is not None
            ):
                self._ready_at[member.metadata.uid] = None
        for position in range(0 if members else _checked_size(found, found.status.replicas or 0)):
            member = self._create_member(found)
            if position < found.available:
                self._ready_at[member.metadata.uid] = long_ago

    def sync(self, sets: Sequence[AnySet], current: AnySet | None) -> None:
        for found in sets:
            for member in self.members_of(found):
                if member.metadata.deletion_timestamp:
                    self._let_go(member)
        for found in sets:
            refused = self._resize(found, sets)
            is_broken = self._is_broken(found)
            for member in self.members_of(found):
                self._run(member, is_broken, _min_ready(found), is_current=found is current)
            self._report(found, refused, is_current=found is current)
        for pod in self.index.selected(Pod, POD, sets[0].metadata.namespace, _ROLLOUT_PODS) if sets else ():
            self._run_to_end(pod)

    def delete_oldest(self, sets: Sequence[AnySet], count: int) -> None:
        live = [
            each for found in sets for each in self.members_of(found) if not each.metadata.deletion_timestamp
        ]
        for member in sorted(
            live, key=lambda member: (by_age(member)[0], len(member.metadata.uid), member.metadata.uid)
        )[:count]:
            self._delete(member)

    def members_of(self, found: AnySet) -> Sequence[Member]:
        if isinstance(found, MachineSet):
            return self.index.controlled_by(Machine, MACHINE, found)
        return [pod for pod in self.index.controlled_by(Pod, POD, found) if not pod.status.ended]

    def census(self, found: AnySet) -> Census:
        members = self.members_of(found)
        times = [
            self._ready_at.get(each.metadata.uid) for each in members if not each.metadata.deletion_timestamp
        ]
        proven = self.now - timedelta(seconds=_min_ready(found))
        ready = [time for time in times if time and time <= self.now]
        return Census(
            len(ready), sum(time <= proven for time in ready), len(times), len(members) - len(times)
        )

    def _resize(self, found: AnySet, sets: Sequence[AnySet]) -> bool:
        """Create and delete members, and say whether the quota refused any."""
        members = self.members_of(found)
        live = [member for member in members if not member.metadata.deletion_timestamp]
        if len(live) > found.size:
            youngest_first = sorted(live, key=by_age, reverse=True)
            for member in sorted(youngest_first, key=_is_ready)[: len(live) - found.size]:
                self._delete(member)
        # A draining machine is replaced only once it is gone, and a pod at once.
        missing = _checked_size(found, found.size) - len(members if isinstance(found, MachineSet) else live)
        if missing <= 0 or found.metadata.annotations.get(DISABLE_CREATE) == "true":
            return False
        quota = self.environment.quota
        allowed = missing if quota is None else quota - sum(len(self.members_of(each)) for each in sets)
        for _ in range(min(missing, allowed)):
            self._create_member(found)
        return allowed < missing

    def _create_member(self, found: AnySet) -> Member:
        self._born += 1
        metadata = Metadata(
            name=f"{found.name[:240]}-{self._born:04}",
            namespace=found.metadata.namespace,
            uid=f"{self.now:%Y%m%d%H%M%S}-{self._born}",
            creation_timestamp=self.now,
            labels=found.spec.template.metadata.labels,
            owner_references=(controller_reference(found),),
        )
        member: Member = Pod(kind=POD, metadata=metadata)
        if isinstance(found, MachineSet):
            member = Machine(kind=in_version(MACHINE, found.kind.api_version), metadata=metadata)
        return self._create_member(found) if member.key in self.index.objects else self._put(member)

    def _delete(self, member: Member) -> None:
        self._let_go(self._put(evolve(member, metadata=evolve(member.metadata, deletion_timestamp=self.now))))

    def _let_go(self, member: Member) -> None:
        gone_at = self._gone_at.setdefault(
            member.metadata.uid, self._after(self.environment.termination_seconds)
        )
        if gone_at <= self.now:
            self.index.remove(member.key)
            self.writes += 1
        else:
            self.agenda.add(gone_at)

    def _run(self, member: Member, is_broken: bool, min_ready: int, *, is_current: bool) -> None:
        uid, leaving = member.metadata.uid, bool(member.metadata.deletion_timestamp)
        if uid not in self._ready_at:
            self._ready_at[uid] = None if is_broken or leaving else self._next_ready_time()
        ready_at = self._ready_at[uid]
        if ready_at and not leaving and (proven_at := ready_at + timedelta(seconds=min_ready)) > self.now:
            self.agenda.add(ready_at if ready_at > self.now else proven_at)
        ready = ready_at is not None and ready_at <= self.now and not leaving
        if isinstance(member, Machine):
            conditions = Labels({**member.conditions, "Ready": str(ready), "UpToDate": str(is_current)})
            if conditions != member.conditions:
                self._put(evolve(member, conditions=conditions))
        elif ready != member.status.ready or not member.status.phase:
            failure = BlockedContainer("app", "ImagePullBackOff", "the simulation was told that it is broken")
            blocked = (failure,) if ready_at is None and not leaving else ()
            status = PodStatus(
                phase="Running" if ready or leaving else "Pending",
                ready=ready,
                ready_since=ready_at if ready else None,
                blocked=blocked,
            )
            self._put(evolve(member, status=status))

    def _next_ready_time(self) -> datetime:
        spaced = self._last_ready + timedelta(seconds=self.environment.spacing_seconds)
        self._last_ready = max(self._after(self.environment.startup_seconds), spaced)
        return self._last_ready

    def _run_to_end(self, pod: Pod) -> None:
        if pod.status.ended:
            return
        ends_at = self._gone_at.setdefault(pod.metadata.uid, self._after(self.environment.hook_seconds))
        fails = (
            pod.metadata.labels.get(ROLLOUT_POD_TYPE, "").removeprefix("hook-")
            in self.environment.failing_hooks
        )
        phase = "Running" if self.now < ends_at else "Failed" if fails else "Succeeded"
        if phase != pod.status.phase:
            self._put(evolve(pod, status=PodStatus(phase=phase)))
            self.agenda.add(ends_at)

    def _report(self, found: AnySet, refused: bool, *, is_current: bool) -> None:
        census, wanted = self.census(found), found.spec.template.metadata.labels.items()
        counted = [
            each
            for each in self.members_of(found)
            if isinstance(each, Machine) or not each.metadata.deletion_timestamp
        ]
        labelled = sum(wanted <= each.metadata.labels.items() for each in counted)
        shared: Json = {"ready_replicas": census.ready, "available_replicas": census.available}
        reported: AnySet
        if isinstance(found, MachineSet):
            legacy = Deprecated(v1beta1=LegacyStatus(fully_labeled_replicas=labelled, **shared))
            shared |= {"up_to_date_replicas": len(counted) if is_current else 0, "deprecated": legacy}
            reported = evolve(
                found,
                status=MachineStatus(
                    observed_generation=found.metadata.generation, replicas=len(counted), **shared
                ),
            )
        else:
            message = f"exceeded quota: limited to {self.environment.quota} pods"
            failure = Condition(type="ReplicaFailure", status="True", reason="FailedCreate", message=message)
            shared |= {"fully_labeled_replicas": labelled, "conditions": (failure,) if refused else ()}
            reported = evolve(
                found,
                status=PodSetStatus(
                    observed_generation=found.metadata.generation, replicas=len(counted), **shared
                ),
            )
        if reported.status != found.status:
            self._put(reported)

    def _is_broken(self, found: AnySet) -> bool:
        if not (broken := self.environment.broken_images):
            return False
        if isinstance(found, MachineSet):
            machine = found.spec.template.spec
            return not broken.isdisjoint((machine.infrastructure_ref.name, machine.version))
        return any(each.get("image") in broken for each in all_containers(stored_template(found)["spec"]))

    def _put(self, changed: _T) -> _T:
        self.writes += 1
        self.index.put(stored := evolve(changed, metadata=next_version(changed.metadata)))
        return stored

    def _after(self, seconds: int) -> datetime:
        return self.now + timedelta(seconds=seconds)


def _is_ready(member: Member) -> bool:
    return member.status.ready if isinstance(member, Pod) else member.conditions.get("Ready") == "True"


def _min_ready(found: AnySet) -> int:
    return (
        found.spec.min_ready_seconds
        if isinstance(found, PodSet)
        else found.spec.template.spec.min_ready_seconds or 0
    )


def _checked_size(found: AnySet, size: int) -> int:
    if size > MOST_MEMBERS:
        raise InvalidInput(
            "spec.replicas", f"is above the {MOST_MEMBERS:,} that can be simulated", str(found.ref)
        )
    return size
