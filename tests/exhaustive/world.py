"""A cluster small enough to search exhaustively: the real planners, and a model of everything else.

Objects are numbered, and every step on one is remembered, so that a state is a few integers.
"""

import json
from datetime import datetime, timedelta
from functools import cache, reduce
from typing import NamedTuple

from attrs import evolve

import reconcile
from reconcile import InvalidInput, waits
from reconcile.applying import execute, patch
from reconcile.model import deploymentconfig, kinds, machinedeployment
from reconcile.model.index import Index
from reconcile.model.kinds import is_route
from reconcile.model.machinedeployment import Machine, MachineSet, MachineStatus
from reconcile.model.objects import Metadata
from reconcile.model.pods import Pod, PodStatus
from reconcile.model.services import Service
from reconcile.model.sets import PodSetStatus
from reconcile.planners import plan_workload
from reconcile.planners.policies import context_for
from reconcile.rules.ownership import controller_reference
from reconcile.testing import NOON
from reconcile.testing.builders import service
from reconcile.wire.requests import addressed_requests
from tests.progressive import gateway

READY, STARTING, TERMINATING = range(3)
BROKEN = "broken"


class Group(NamedTuple):
    """A set, by number, and its members as pairs of a state and the number of their labels."""

    set: int
    members: tuple


class World(NamedTuple):
    workload: int
    groups: tuple
    # The pods of hooks, Services and routes.
    hooks: tuple
    policy: int
    now: datetime
    changes_left: int
    # The version whose pods have stopped coming up, and the Service that has yet to be made again.
    sick: str | None = None
    missing: str | None = None
    # The weight that the gateway has in force.
    routed: int = 0


def version_of(found):
    spec = found.spec.template.spec
    return spec.images[0] if hasattr(spec, "images") else spec.infrastructure_ref.name


def count(members, *states):
    return sum(state in states for state, _ in members)


class Model:
    def __init__(self, *, lingering, born_as=STARTING, planner=plan_workload):
        # Where the planner never looks at terminating pods, they may as well go at once.
        self.lingering, self.born_as, self.planner = lingering, born_as, planner
        self.values, self._numbers, self.gates = [], {}, {}
        self.requests, self._request_numbers = [], {}
        for name in (
            "plan",
            "_control",
            "sync",
            "changed",
            "_written",
            "_member",
            "_reported",
            "_with_counters",
        ):
            setattr(self, name, cache(getattr(self, name)))

    def number(self, value):
        if value not in self._numbers:
            self._numbers[value] = len(self.values)
            self.values.append(value)
        return self._numbers[value]

    def world_of(self, snapshot, policy, changes):
        groups = []
        for found in sorted(snapshot.sets, key=lambda each: each.metadata.creation_timestamp):
            labels = self.number(found.spec.template.metadata.labels)
            groups.append(Group(self.number(_normal(found)), ((READY, labels),) * found.size))
        workload = self.number(_normal(snapshot.workloads[0]))
        services = tuple(self.number(_normal(each)) for each in snapshot.related)
        return World(workload, tuple(groups), services, self.number(policy), NOON, changes)

    def plan(self, world):
        """The numbers of the requests that the real planner makes, its waits' types, and its wake_at."""
        objects = [self.values[hook] for hook in world.hooks]
        for group in world.groups:
            objects.append(self.values[group.set])
            objects += [self._member(group.set, slot, member) for slot, member in enumerate(group.members)]
        workload = self._with_counters(world.workload, tuple(group.set for group in world.groups))
        plan = self.planner(
            workload, context_for(workload, Index(objects), world.now, self.values[world.policy])
        )
        self.gates[world] = [wait.id for wait in plan.waiting if isinstance(wait, waits.AtGate)]
        requests = tuple(self._request_number(*each) for each in addressed_requests(plan))
        return requests, frozenset(map(type, plan.waiting)), plan.wake_at

    def send(self, world, number):
        """The world after one request whose preconditions hold, or None if the server would refuse it."""
        target, request = self.requests[number]
        if target.key == self.values[world.workload].key:
            return world._replace(workload=self._written(number, world.workload, world.now))
        if request.method == "POST":
            return self._created(world, number)
        for position, hook in enumerate(world.hooks):
            if self.values[hook].key == target.key:
                written = self._written(number, hook, world.now)
                return world._replace(hooks=replaced(world.hooks, position, written))
        for position, group in enumerate(world.groups):
            found = self.values[group.set]
            if found.key == target.key:
                written = self._written(number, group.set, world.now)
                group = None if written is None else Group(written, group.members)
                return world._replace(groups=replaced(world.groups, position, group))
            name, _, slot = target.name.rpartition(".")
            if name == found.name and int(slot) < len(group.members):
                state, labels = group.members[int(slot)]
                member = state, self.number(self.values[labels].updated(request.body["metadata"]["labels"]))
                group = Group(group.set, replaced(group.members, int(slot), member))
                return world._replace(groups=replaced(world.groups, position, group))
        return None

    def cluster_steps(self, world):
        """Each thing that can happen by itself, with the world that follows."""
        # Under OnDelete, the operator deletes one old machine at a time.
        is_idle = not any(count(group.members, TERMINATING) for group in world.groups)
        for position, group in enumerate(world.groups):
            found = self.values[group.set]
            steps = [("syncs", self.sync(group))]
            for slot, (state, labels) in enumerate(group.members):
                if state == TERMINATING:
                    members = replaced(group.members, slot, None)
                    steps.append(("loses a terminating pod", Group(group.set, members)))
                elif state == STARTING and version_of(found) not in (BROKEN, world.sick):
                    members = tuple(sorted(replaced(group.members, slot, (READY, labels))))
                    steps.append(("has a pod become ready", Group(group.set, members)))
                if (
                    slot == 0
                    and is_idle
                    and found.metadata.annotations.get(machinedeployment.DISABLE_CREATE) == "true"
                ):
                    members = tuple(sorted(replaced(group.members, slot, (TERMINATING, labels))))
                    steps.append(("has a machine deleted by its operator", Group(group.set, members)))
            for after, what in {after: what for what, after in steps if after != group}.items():
                yield (found.name, what), world._replace(groups=replaced(world.groups, position, after))
        for position, hook in enumerate(world.hooks):
            found = self.values[hook]
            if isinstance(found, Pod) and not found.status.ended:
                ended = self.number(evolve(found, status=PodStatus(phase="Succeeded")))
                yield (found.name, "succeeds"), world._replace(hooks=replaced(world.hooks, position, ended))
            elif is_route(found.kind) and not gateway.has_taken(found):
                taken = self.changed(hook, json.dumps(gateway.verdict_on(found)))
                hooks = replaced(world.hooks, position, taken)
                yield (found.name, "is taken"), world._replace(hooks=hooks, routed=gateway.weight_in(found))
        if world.missing:
            made = self.number(_normal(*reconcile.load(service(world.missing)).related))
            yield (world.missing, "is made again"), world._replace(hooks=(*world.hooks, made), missing=None)

    def controlled(self, world, control, *arguments):
        """The world after a control from a fresh view, or None if that changes nothing."""
        numbers = self._control(
            control, arguments, world.workload, tuple(group.set for group in world.groups)
        )
        after = reduce(self.send, numbers, world)
        return None if after == world else after

    def _control(self, control, arguments, workload, sets):
        try:
            plan = control(self.values[workload], [self.values[each] for each in sets], *arguments)
        except InvalidInput:
            return []
        return [self._request_number(*each) for each in addressed_requests(plan)]

    def sync(self, group):
        """As the real set controllers do, report on the members as they were found, and then act."""
        found, members = self.values[group.set], group.members
        live = sorted(member for member in members if member[0] != TERMINATING)
        leaving = [member for member in members if member[0] == TERMINATING]
        counted = members if isinstance(found, MachineSet) else live
        wanted = found.spec.template.metadata.labels
        labelled = sum(wanted.items() <= self.values[labels].items() for _, labels in counted)
        ready = len(counted) if self.born_as == READY else count(members, READY)
        reported = self._reported(group.set, len(counted), ready, labelled)
        if self.lingering:
            leaving += [(TERMINATING, labels) for _, labels in live[found.size :]]
        may_create = found.metadata.annotations.get(machinedeployment.DISABLE_CREATE) != "true"
        born = [(self.born_as, self.number(wanted))] * (found.size - len(counted)) * may_create
        return Group(reported, tuple(sorted([*live[: found.size], *born, *leaving])))

    def changed(self, workload, patch_text):
        found = self.values[workload]
        index = Index([found])
        body = json.loads(patch_text)
        patch(index, found, body, "status" if "status" in body else None)
        return self.number(_normal(index.objects[found.key]))

    def _created(self, world, number):
        target, _ = self.requests[number]
        existing = [self.values[each] for each in (*world.hooks, *(group.set for group in world.groups))]
        if target.key in [each.key for each in existing]:
            return None
        if target.kind == kinds.POD:
            return world._replace(hooks=(*world.hooks, self._written(number, None, NOON)))
        # Each set is a second younger than the one before.
        born = max(
            [
                NOON,
                *(
                    each.metadata.creation_timestamp + timedelta(seconds=1)
                    for each in existing
                    if each.metadata.creation_timestamp
                ),
            ]
        )
        return world._replace(groups=(*world.groups, Group(self._written(number, None, born), ())))

    def _written(self, number, before, now):
        target, request = self.requests[number]
        index = Index([] if before is None else [self.values[before]])
        execute(index, target, request, now)
        return self.number(_normal(index.objects[target.key])) if index.objects else None

    def _request_number(self, target, request):
        key = request.method, request.path, repr(request.body)
        if key not in self._request_numbers:
            self._request_numbers[key] = len(self.requests)
            self.requests.append((target, request))
        return self._request_numbers[key]

    def _reported(self, number, members, ready, labelled):
        found = self.values[number]
        counts = {
            "observed_generation": 1,
            "replicas": members,
            "ready_replicas": ready,
            "available_replicas": ready,
        }
        is_machines = isinstance(found, MachineSet)
        status = (
            MachineStatus(**counts)
            if is_machines
            else PodSetStatus(**counts, fully_labeled_replicas=labelled)
        )
        return self.number(evolve(found, metadata=evolve(found.metadata, generation=1), status=status))

    def _member(self, number, slot, member):
        found, (state, labels) = self.values[number], member
        metadata = Metadata(
            name=f"{found.name}.{slot}",
            uid=f"{found.name}.{slot}",
            resource_version="1",
            labels=self.values[labels],
            owner_references=(controller_reference(found),),
            deletion_timestamp=NOON if state == TERMINATING else None,
        )
        if isinstance(found, MachineSet):
            return Machine(kind=kinds.MACHINE, metadata=metadata)
        return Pod(kind=kinds.POD, metadata=metadata, status=PodStatus(phase="Running", ready=state == READY))

    def _with_counters(self, number, sets):
        """The workload's own counters would multiply the states, so they are taken to be always current."""
        workload, sets = self.values[number], [self.values[each] for each in sets]
        if isinstance(workload.status, MachineStatus):
            return workload
        if workload.kind == kinds.DEPLOYMENT:
            updated = [each for each in sets if version_of(each) == version_of(workload)]
        else:
            updated = [each for each in sets if each.name.endswith(f"-{workload.status.latest_version}")]
        status = evolve(
            workload.status,
            replicas=sum(each.status.replicas for each in sets),
            updated_replicas=sum(each.status.replicas for each in updated),
            ready_replicas=sum(each.status.ready_replicas for each in sets),
            available_replicas=sum(each.status.available_replicas for each in sets),
        )
        return evolve(workload, status=status)


def replaced(items, position, item):
    return (*items[:position], *(() if item is None else (item,)), *items[position + 1 :])


def _normal(found):
    """The object without what only counts its history, such as how often it has been written."""
    metadata = evolve(found.metadata, resource_version="1")
    if isinstance(found, Pod | Service):
        return evolve(found, metadata=metadata)
    if is_route(found.kind):  # Its status is of generation 1, and any write since makes that 2.
        is_judged = gateway.conditions_of(found)[0]["observedGeneration"] == metadata.generation
        fields = found.extra.thaw()
        fields["status"]["parents"][0]["conditions"][0]["observedGeneration"] = 1
        metadata = evolve(metadata, generation=1 if is_judged else 2)
        return evolve(found, metadata=metadata, extra=type(found.extra)(fields))
    status = found.status
    if deploymentconfig.ENCODED_CONFIG in metadata.annotations:
        spec = json.loads(metadata.annotations[deploymentconfig.ENCODED_CONFIG])["spec"]
        encoded = {deploymentconfig.ENCODED_CONFIG: json.dumps({"spec": spec})}
        metadata = evolve(metadata, annotations=metadata.annotations.updated(encoded))
    if not hasattr(found, "size"):
        kept = {
            name: getattr(status, name)
            for name in ("latest_version", "details", "collision_count")
            if hasattr(status, name)
        }
        conditions = tuple(each for each in status.conditions if each.type == "Progressing")
        status = type(status)(observed_generation=status.observed_generation, conditions=conditions, **kept)
    is_behind = metadata.generation > status.observed_generation
    observed = min(status.observed_generation, 1)
    generation = min(metadata.generation, 2) if is_behind else 1
    return evolve(
        found,
        metadata=evolve(metadata, generation=generation),
        status=evolve(status, observed_generation=observed),
    )
