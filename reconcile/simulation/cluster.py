"""A model of the set controllers, and of pods and machines as they start and stop."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

from attrs import evolve
from sortedcontainers import SortedSet

from reconcile.applying import next_version
from reconcile.model.deployment import Deployment
from reconcile.model.deploymentconfig import ROLLOUT_POD_FOR, ROLLOUT_POD_TYPE, DeploymentConfig
from reconcile.model.errors import InvalidInput
from reconcile.model.index import Index
from reconcile.model.kinds import POD, RESOURCE_QUOTA
from reconcile.model.machinedeployment import DISABLE_CREATE, MachineDeployment
from reconcile.model.objects import Member, Metadata, Object
from reconcile.model.openshift_machineset import OptedInMachineSet
from reconcile.model.pods import Pod, PodStatus
from reconcile.model.quotas_and_pdbs import ResourceQuota
from reconcile.model.selectors import Requirement, Selector
from reconcile.model.sets import PodSet
from reconcile.model.snapshot import AnySet
from reconcile.rules.ownership import by_age, controller_reference
from reconcile.simulation import cluster_api_machines, openshift_machines, pods
from reconcile.simulation.environment import Environment
from reconcile.simulation.members import Members, ReplicaCounts
from reconcile.simulation.quotas import Quotas, Usage

_T = TypeVar("_T", bound=Object)


MEMBERS: dict[type, Members] = {
    Deployment: pods,
    DeploymentConfig: pods,
    MachineDeployment: cluster_api_machines,
    OptedInMachineSet: openshift_machines,
}

MOST_MEMBERS = 20_000
_ROLLOUT_PODS = Selector(match_expressions=(Requirement(key=ROLLOUT_POD_FOR, operator="Exists"),))


class SimulatedCluster:
    """Lives for one simulation. Its objects are in `index`, where the planner reads and writes them too."""

    def __init__(self, index: Index, members: Members, environment: Environment, now: datetime) -> None:
        self.members = members
        self.index, self.environment, self.now = index, environment, now
        # The moments at which something is due to happen by itself.
        self.agenda: SortedSet[datetime] = SortedSet()
        self.writes = 0
        # By uid: when a member is or was ready (None for never), and when one that is leaving will be gone.
        self._ready_at: dict[str, datetime | None] = {}
        self._gone_at: dict[str, datetime] = {}
        self._last_ready = now - timedelta(seconds=environment.spacing_seconds)
        self._born = 0
        # By its set's uid, a pod that shows how every pod of that set fails.
        self._failing: dict[str, Pod] = {}
        self._quotas: Quotas | None = None

    def populate(self, owner: AnySet, *, has_failed: bool) -> None:
        """Take over a set's observed members, or make up those that its status speaks of.

        Once a rollout `has_failed`, what has not become ready is not expected to.
        """
        long_ago = self.now - timedelta(seconds=self.members.min_ready(owner))
        if not self.members_of(owner):
            for position in range(_checked_size(owner, owner.status.replicas or 0)):
                member, is_ready = self._create_member(owner), position < owner.available
                if is_ready or has_failed:
                    self.put(self.members.running(member, long_ago, ready=is_ready, is_current=False))
        ready, stuck = 0, []
        for member in self.members_of(owner):
            if since := self.members.ready_since(member, long_ago):
                self._ready_at[member.metadata.uid] = min(since, self.now)
                ready += 1
            elif self.members.is_stuck(member) or (has_failed and not member.metadata.deletion_timestamp):
                self._ready_at[member.metadata.uid] = None
                stuck.append(member)
        if stuck and not ready and isinstance(stuck[0], Pod):
            self._failing[owner.metadata.uid] = stuck[0]

    def impose_quotas(self, namespace: str, sets: Sequence[AnySet]) -> None:
        """What the quotas count beyond these sets' pods is others', and stays."""
        if quotas := self.index.selected(ResourceQuota, RESOURCE_QUOTA, namespace, Selector()):
            self._quotas = Quotas(quotas, self._usage(sets))

    def _usage(self, sets: Sequence[AnySet]) -> Usage:
        return [(each, len(self.members_of(each))) for each in sets if isinstance(each, PodSet)]

    def sync(self, sets: Sequence[AnySet], current: AnySet | None) -> None:
        for owner in sets:
            for member in self.members_of(owner):
                if member.metadata.deletion_timestamp:
                    self._let_go(member)
        for owner in sets:
            refusal = self._resize(owner, sets)
            broken = self.environment.broken_images
            is_broken = bool(broken) and not broken.isdisjoint(self.members.images(owner))
            for member in self.members_of(owner):
                self._run(member, is_broken, self.members.min_ready(owner), is_current=owner is current)
            self._report(owner, refusal, is_current=owner is current)
        for pod in self.index.selected(Pod, POD, sets[0].metadata.namespace, _ROLLOUT_PODS) if sets else ():
            self._run_to_end(pod)

    def delete_oldest(self, sets: Sequence[AnySet], count: int) -> None:
        live = [
            each for owner in sets for each in self.members_of(owner) if not each.metadata.deletion_timestamp
        ]
        for member in sorted(
            live, key=lambda member: (by_age(member)[0], len(member.metadata.uid), member.metadata.uid)
        )[:count]:
            self._delete(member)

    def members_of(self, owner: AnySet) -> Sequence[Member]:
        return self.members.members_of(owner, self.index)

    def counted_by(self, owner: AnySet) -> Sequence[Member]:
        """The members that the set's controller counts."""
        return self.members_of(owner)

    def outdated_in(self, owner: AnySet) -> Sequence[Member]:
        """The members that were not made from their set's present template."""
        return ()

    def counts(self, owner: AnySet, members: Sequence[Member]) -> ReplicaCounts:
        times = [
            self._ready_at.get(each.metadata.uid) for each in members if not each.metadata.deletion_timestamp
        ]
        proven = self.now - timedelta(seconds=self.members.min_ready(owner))
        ready = [time for time in times if time and time <= self.now]
        return ReplicaCounts(
            len(ready), sum(time <= proven for time in ready), len(times), len(members) - len(times)
        )

    def _resize(self, owner: AnySet, sets: Sequence[AnySet]) -> str | None:
        """Create and delete members. If a quota refuses any, this returns its words."""
        members = self.counted_by(owner)
        live = [member for member in members if not member.metadata.deletion_timestamp]
        if len(live) > owner.size:
            youngest_first = sorted(live, key=by_age, reverse=True)
            for member in sorted(youngest_first, key=self._is_ready)[: len(live) - owner.size]:
                self._delete(member)
        missing = _checked_size(owner, owner.size) - len(members if self.members.LEAVING_COUNTS else live)
        if missing <= 0 or owner.metadata.annotations.get(DISABLE_CREATE) == "true":
            return None
        quota, refusal = self.environment.quota, None
        if self._quotas and isinstance(owner, PodSet):
            missing, refusal = self._quotas.admit(owner, missing, self._usage(sets))
        allowed = missing if quota is None else quota - sum(len(self.members_of(each)) for each in sets)
        for _ in range(min(missing, allowed)):
            self._create_member(owner)
        return f"exceeded quota: limited to {quota} pods" if allowed < missing else refusal

    def _create_member(self, owner: AnySet) -> Member:
        self._born += 1
        metadata = Metadata(
            name=f"{owner.name[:240]}-{self._born:04}",
            namespace=owner.metadata.namespace,
            uid=f"{self.now:%Y%m%d%H%M%S}-{self._born}",
            creation_timestamp=self.now,
            labels=owner.spec.template.metadata.labels,
            owner_references=(controller_reference(owner),),
        )
        member = self.members.new_member(owner, metadata)
        if failing := self._failing.get(owner.metadata.uid):
            member, self._ready_at[metadata.uid] = evolve(failing, metadata=metadata), None
        return self._create_member(owner) if member.key in self.index.objects else self.put(member)

    def _delete(self, member: Member) -> None:
        self._let_go(self.put(evolve(member, metadata=evolve(member.metadata, deletion_timestamp=self.now))))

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
        if (
            updated := self.members.running(member, ready_at, ready=ready, is_current=is_current)
        ) is not member:
            self.put(updated)

    def _is_ready(self, member: Member) -> bool:
        return self.members.ready_since(member, self.now) is not None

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
            self.put(evolve(pod, status=PodStatus(phase=phase)))
            self.agenda.add(ends_at)

    def _report(self, owner: AnySet, refusal: str | None, *, is_current: bool) -> None:
        wanted = owner.spec.template.metadata.labels.items()
        labelled = sum(
            wanted <= each.metadata.labels.items()
            for each in self.members_of(owner)
            if self.members.LEAVING_COUNTS or not each.metadata.deletion_timestamp
        )
        status: Any = self.members.status_of(
            owner, self.counts(owner, self.counted_by(owner)), labelled, refusal, is_current=is_current
        )
        if status != owner.status:
            self.put(evolve(owner, status=status))

    def put(self, changed: _T) -> _T:
        self.writes += 1
        self.index.put(stored := evolve(changed, metadata=next_version(changed.metadata)))
        return stored

    def _after(self, seconds: int) -> datetime:
        return self.now + timedelta(seconds=seconds)


def _checked_size(owner: AnySet, size: int) -> int:
    if size > MOST_MEMBERS:
        raise InvalidInput(
            "spec.replicas", f"is above the {MOST_MEMBERS:,} that can be simulated", str(owner.ref)
        )
    return size
