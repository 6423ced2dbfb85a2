"""A cluster in which everything lags: set controllers, pods, and each kind's watch by itself.

The controller under test is a `Fleet` that is fed events late, and its own writes at once.
"""

from collections import defaultdict, deque
from datetime import timedelta
from functools import partial

from attrs import evolve

import reconcile
from reconcile import InvalidInput
from reconcile.applying import execute, patch
from reconcile.fleet import Fleet
from reconcile.model import kinds
from reconcile.model.index import Index
from reconcile.model.machinedeployment import DISABLE_CREATE, Machine, MachineSet, MachineStatus
from reconcile.model.objects import Metadata
from reconcile.model.pods import Pod, PodStatus
from reconcile.model.sets import PodSetStatus, Set
from reconcile.rules.ownership import controller_reference
from reconcile.testing import NOON
from reconcile.wire.requests import addressed_requests
from tests.exhaustive.world import version_of


class Server(Index):
    """Numbers every write, and queues it for its kind's watch."""

    def __init__(self):
        super().__init__()
        self.version, self.watches = 0, defaultdict(deque)

    def put(self, observed):
        if observed.key in self.objects:
            super().remove(observed.key)
        super().put(self._announce("MODIFIED", observed))

    def remove(self, key):
        self._announce("DELETED", self.objects[key])
        super().remove(key)

    def _announce(self, event, observed):
        self.version += 1
        observed = evolve(observed, metadata=evolve(observed.metadata, resource_version=str(self.version)))
        self.watches[observed.kind.name].append((event, observed))
        return observed


def is_ready(member):
    return member.status.ready if isinstance(member, Pod) else member.conditions.get("Ready") == "True"


def is_broken(owner):
    return version_of(owner).startswith("broken")


class Cluster:
    def __init__(self, objects, policy, watcher):
        self.server, self.policy, self.watcher, self.now = Server(), policy, watcher, NOON
        self.fleet = Fleet(policy=lambda _: self.policy)
        snapshot = reconcile.load(objects)
        self.key = snapshot.workloads[0].key
        for observed in snapshot:
            self.server.put(observed)
        # By set: the version at which each loss of readiness was reported, or None while it is not.
        self.losses = defaultdict(list)
        # By set: the version of it that the controller has seen.
        self.seen = {}
        # By version, for those that are sick: the most pods that can be ready.
        self.sick = {}
        self.catch_up()

    @property
    def workload(self):
        return self.server.objects[self.key]

    @property
    def sets(self):
        return sorted(
            (each for each in self.server.objects.values() if isinstance(each, Set)),
            key=lambda each: each.metadata.creation_timestamp,
        )

    def members(self, owner):
        kind = kinds.MACHINE if isinstance(owner, MachineSet) else kinds.POD
        return self.server.controlled_by(Pod | Machine, kind, owner)

    def live(self, owner):
        return [each for each in self.members(owner) if not each.metadata.deletion_timestamp]

    def unseen_losses(self, owner):
        return sum(at is None or at > self.seen.get(owner.name, 0) for at in self.losses[owner.name])

    def change(self, body):
        patch(self.server, self.workload, body)

    def deliver(self, kind, count=None):
        watch = self.server.watches[kind]
        for _ in range(len(watch) if count is None else min(count, len(watch))):
            self._note(watch[0][1])
            self.fleet.observe(watch.popleft())

    def catch_up(self):
        for kind in list(self.server.watches):
            self.deliver(kind)

    def reconcile(self, most=None):
        """Plan, and send at most this many requests."""
        self.now += timedelta(seconds=1)
        plan = self.fleet.plan(self.workload.ref, now=self.now)
        self.send(plan, most)
        return plan

    def send(self, plan, most=None):
        for target, request in list(addressed_requests(plan))[:most]:
            with self.watcher.judging(self, request):
                try:
                    execute(self.server, target, request, self.now)
                except InvalidInput as error:
                    if "stale" not in error.problem:
                        raise
                    return False
            answer = self.server.objects.get(target.key)
            self.fleet.sent(request, answer or {"kind": "Status", "status": "Success"})
            if answer:
                self._note(answer)
        return True

    def sync(self, owner):
        """As the real set controllers do, report on the members as they were found, and then act."""
        members, live, is_machines = self.members(owner), self.live(owner), isinstance(owner, MachineSet)
        counted, ready = len(members if is_machines else live), sum(map(is_ready, live))
        status = (MachineStatus if is_machines else partial(PodSetStatus, fully_labeled_replicas=counted))(
            observed_generation=owner.metadata.generation,
            replicas=counted,
            ready_replicas=ready,
            available_replicas=ready,
        )
        if status != owner.status:
            self.server.put(evolve(owner, status=status))
        self.losses[owner.name] = [
            at or int(self.server.objects[owner.key].metadata.resource_version)
            for at in self.losses[owner.name]
        ]
        for member in sorted(live, key=is_ready, reverse=True)[owner.size :]:
            self.evict(member)
        if owner.metadata.annotations.get(DISABLE_CREATE) != "true":
            for _ in range(owner.size - counted):
                self._create(owner)

    def start(self, owner, most=None):
        live = self.live(owner)
        starting = [each for each in live if not is_ready(each)]
        limit = 0 if is_broken(owner) else self.sick.get(version_of(owner), len(live))
        room = max(0, limit - (len(live) - len(starting)))
        for member in starting[:room][:most]:
            self._set_ready(member, True)

    def sicken(self, owner, most=None):
        self.fail(owner, most)
        self.sick[version_of(owner)] = sum(map(is_ready, self.live(owner)))

    def delete(self, found):
        """With its members, as the garbage collector would."""
        for each in (*self.members(found), found):
            self.server.remove(each.key)
        self.losses.pop(found.name, None)

    def fail(self, owner, most):
        for member in list(filter(is_ready, self.live(owner)))[:most]:
            self._set_ready(member, False)
            self.losses[owner.name].append(None)

    def evict(self, member):
        self.server.put(evolve(member, metadata=evolve(member.metadata, deletion_timestamp=self.now)))

    def reap(self, owner, most=None):
        for member in [each for each in self.members(owner) if each.metadata.deletion_timestamp][:most]:
            self.server.remove(member.key)

    def end_hooks(self):
        for hook in list(self.server.objects.values()):
            if isinstance(hook, Pod) and not hook.metadata.controller and not hook.status.ended:
                self.server.put(evolve(hook, status=PodStatus(phase="Succeeded")))

    def _note(self, observed):
        if isinstance(observed, Set):
            self.seen[observed.name] = max(
                self.seen.get(observed.name, 0), int(observed.metadata.resource_version)
            )

    def _create(self, owner):
        name = f"{owner.name}.{self.server.version}"
        metadata = Metadata(
            name=name,
            uid=name,
            labels=owner.spec.template.metadata.labels,
            owner_references=(controller_reference(owner),),
        )
        is_machine = isinstance(owner, MachineSet)
        self.server.put(
            Machine(kind=kinds.MACHINE, metadata=metadata)
            if is_machine
            else Pod(kind=kinds.POD, metadata=metadata)
        )

    def _set_ready(self, member, ready):
        if isinstance(member, Pod):
            self.server.put(evolve(member, status=PodStatus(phase="Running", ready=ready)))
        else:
            self.server.put(evolve(member, conditions=member.conditions.updated({"Ready": str(ready)})))
