"""The fleet of a long-running controller: a cache that knows which workloads each event concerns.

A workload is *due* once something that its last plan read has changed, or that plan's `wake_at` has come.
Events, lists and the answers to our own writes arrive in any order, so each object's resourceVersion decides.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from attrs import evolve

from reconcile import waits
from reconcile.fleet.events import Deletions, parts_of
from reconcile.fleet.watched import WatchedIndex
from reconcile.model.alarms import Alarms
from reconcile.model.deployment import Deployment
from reconcile.model.errors import InvalidInput, errors_name_object, expected
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.plan import Plan
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.model.snapshot import Workload
from reconcile.model.unreadable import Unreadable
from reconcile.planners.deployment.progressive.operations import answer
from reconcile.planners.policies import checked_choice, context_for
from reconcile.planning import plan_object
from reconcile.releases import operations as release_operations
from reconcile.releases.inputs import ReleaseInput, ReleaseMemory
from reconcile.releases.planning import plan_parent
from reconcile.wire.converter import structure
from reconcile.wire.duplicates import is_before, is_older
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.table import spec_for
from reconcile.wire.loading import derived_in, read_item
from reconcile.wire.requests import Request
from reconcile.wire.sources.items import Items
from reconcile.wire.times import read_now


class _Reply(NamedTuple):
    objects: list[Object]
    errors: list[InvalidInput]
    # Whether every item could at least be named.
    is_whole: bool
    # The list's resourceVersion, or nothing.
    version: str


class Fleet:
    """Takes watch events and lists, and tells which workloads need planning.

    It does no I/O and takes no locks: use it from one thread.
    """

    def __init__(self, *, policy: PolicyChoice = DEFAULT, kinds: Iterable[Kind] = ()) -> None:
        self._policy = checked_choice(policy)
        self._catalogue = Catalogue(kinds)
        self._index = WatchedIndex()
        self._changed: dict[Key, Ref] = {}
        # Those whose last plan had actions. Its requests hold resourceVersions, so a new one matters to them.
        self._writing: set[Key] = set()
        self._backing_off: set[Key] = set()
        self._alarms = Alarms()
        self._deletions = Deletions()
        # By resource and namespace, or None for all: the resourceVersion of the last list, or nothing.
        self._listed: dict[tuple[str, str | None], str] = {}
        # The resources of which an event has come, and the workloads that wait to hear of any set.
        self._heard: set[str] = set()
        self._awaiting_sets: set[Key] = set()
        self._releases: dict[Key, ReleaseMemory] = {}

    def observe(self, event: object, *, kind: Kind | str | None = None) -> list[InvalidInput]:
        """Take a watch event in any client's form. `kind` is for objects that do not name their own.

        It returns the errors of what it could not read, for the log.
        """
        event_type, source = parts_of(event)
        if event_type == "BOOKMARK" or self._is_undeclared(kind):
            return []
        reply = self._read([source], None if kind is None else self._catalogue.named(kind))
        for seen in reply.objects:
            self.take_event(seen, is_deleted=event_type == "DELETED")
        return reply.errors

    def sent(self, request: Request, answer: object) -> None:
        """Take the server's answer to a request that it accepted, so that no plan misses our own writes."""
        kind = self._catalogue.kind_of({"apiVersion": request.api_version, "kind": request.kind}, None)
        if kind is None:
            return
        key = request.namespace, request.name, kind.resource
        # A delete is answered with a Status, or with the object, which may or may not be gone.
        answered = [each for each in self._read(answer, kind).objects if each.key == key]
        if request.method == "DELETE" and not any(map(_lingers, answered)):
            known = self._index.objects.get(key)
            uid = request.body.get("preconditions", {}).get("uid")
            if known and uid in (None, known.metadata.uid):
                self._drop(known, None)
        elif answered:
            self.take_event(answered[0])
        else:
            raise expected(f"the server's answer to {request.method} {request.path}", answer, "answer")

    def relist(self, kind: Kind | str, source: object, *, namespace: str | None = None) -> list[InvalidInput]:
        """Take every object of one kind, in one namespace or in all. Any other that was known is gone.

        What is known to be newer than the list stays, unless the list is older than the last one, as after a
        restore of etcd. It returns the errors of what it could not read.
        """
        if self._is_undeclared(kind):
            return []
        kind = self._catalogue.named(kind)
        reply = self._read(source, kind)
        self.take_list(kind, reply.objects, reply.version, namespace, is_whole=reply.is_whole)
        return reply.errors

    def due(self, *, now: datetime) -> list[Ref]:
        """The workloads to plan now. Each stays due until `plan` is called for it."""
        now = read_now(now)
        while key := self._alarms.first_due(now):
            self._wake(key)
        # A new dict, since one that once held the whole fleet takes as long to list ever after.
        self._changed = dict(sorted(self._changed.items()))
        return list(self._changed.values())

    @property
    def next_due(self) -> datetime | None:
        """When time alone will next make a workload due."""
        return self._alarms.earliest

    def get(self, workload: Ref) -> Workload | None:
        """The workload as it was last seen, or None if it is gone.

        If it is unreadable, this raises InvalidInput.
        """
        seen = self._index.get(Object, workload.kind, workload.namespace, workload.name)
        if not isinstance(seen, Workload):
            return None
        return derived_in(self._index, seen, self._catalogue)

    def plan(self, workload: Ref, *, now: datetime) -> Plan:
        """Plan one workload. If it or an object that it needs is unreadable, this raises InvalidInput.

        Either way the workload is no longer due, until something changes for it.
        """
        key = workload.key
        now = read_now(now)
        seen = self.planned(key)
        if seen is None:
            raise InvalidInput("", "is not a workload of this fleet", str(workload))
        self._clear_due(key)
        plan = self._index.watching(key, lambda: self._plan(seen, now))
        if plan.actions:
            self._writing.add(key)
        if plan.wake_at:
            self.retry(workload, at=plan.wake_at)
        return plan

    def answer(self, workload: Ref, id: str, *, passed: bool = True, detail: str = "", now: datetime) -> Plan:
        """The plan that stores the answer to a gate, as `rollout.answer` gives it. A late one's is empty."""
        gate_id = structure(str, id, "id")
        passed = structure(bool, passed, "passed")
        detail = structure(str, detail, "detail")
        parent = self.planned(workload.key)
        if parent and _is_parent(parent):
            given = self._release_input(parent, read_now(now))
            return release_operations.answer(given, gate_id, passed=passed, detail=detail)
        seen = self.get(workload)
        if not isinstance(seen, Deployment):
            return Plan(workload)
        with errors_name_object(seen.ref):
            context = context_for(seen, self._index, read_now(now), self._policy)
            return answer(seen, context, gate_id, passed=passed, detail=detail)

    def retry(self, workload: Ref, *, at: datetime, ignore_events: bool = False) -> None:
        """Have a workload be due no later than `at`, such as after a failed request.

        To back off, pass `ignore_events`: then it is due no sooner either, whatever changes meanwhile.
        """
        key = workload.key
        at = read_now(at)
        if key not in self._index.objects:
            return
        if ignore_events:
            self._clear_due(key)
            self._backing_off.add(key)
        self._alarms.set_unless_earlier(key, at)

    # The methods from here to the private ones serve `reconcile.controller`, and are no public API.

    @property
    def objects(self) -> Mapping[Key, Object]:
        return self._index.objects

    @property
    def unlisted(self) -> dict[str, Exception]:
        """By resource, why a kind cannot be listed. A plan that asks for an object of it raises that."""
        return self._index.unlisted

    @property
    def not_listed_yet(self) -> set[str]:
        """The resources for which a plan raises NotListedYet."""
        return self._index.not_listed_yet

    @property
    def has_changes(self) -> bool:
        return bool(self._changed)

    def planned(self, key: Key) -> Object | None:
        """The workload or parent, readable or not."""
        seen = self._index.objects.get(key)
        if seen is None or isinstance(seen, Workload | Unreadable):
            return seen
        return seen if self._catalogue.is_parent(seen.kind) else None

    def take_due(self, now: datetime) -> list[Ref]:
        """Like `due`, but they are due no longer."""
        due = self.due(now=now)
        self._changed.clear()
        return due

    def take_event(self, seen: Object, *, is_deleted: bool = False) -> None:
        if seen.kind.resource not in self._heard:
            self._heard.add(seen.kind.resource)
            self._wake_those_awaiting_sets()
        known = self._index.objects.get(seen.key)
        if known and is_older(seen, known):
            return
        if not is_deleted:
            if known or not self._deletions.outdate(seen):
                self._replace(known, seen)
        elif self._ends(known, seen):
            self._replace(known, None)
            self._deletions.remember(seen, seen.metadata.resource_version)

    def take_list(
        self, kind: Kind, objects: Iterable[Object], version: str, namespace: str | None, *, is_whole: bool
    ) -> None:
        last = self._listed.get((kind.resource, namespace)) or self._listed.get((kind.resource, None), "")
        is_restored = is_before(version, last)
        if is_restored:
            self._deletions.forget_all(kind, namespace)
        self._listed[kind.resource, namespace] = version
        listed = {seen.key: seen for seen in objects}
        for key in self._index.keys_of(kind, namespace) - listed.keys():
            known = self._index.objects[key]
            is_newer = is_before(version, known.metadata.resource_version) and not is_restored
            # An item that could not even be named may be this one.
            if not is_newer and (is_whole or isinstance(known, Unreadable)):
                self._drop(known, version or known.metadata.resource_version)
        for key, seen in listed.items():
            present = self._index.objects.get(key)
            is_behind = is_older(seen, present) if present else self._deletions.outdate(seen)
            # A list that has no version of its own is believed, since nothing shows it to be behind.
            if is_restored or not (is_behind and version):
                self._deletions.forget(key)
                self._replace(present, seen)
        self._wake_those_awaiting_sets()

    def take_absence(self, key: Key) -> None:
        """The server has said that there is no such object."""
        if known := self._index.objects.get(key):
            self._drop(known, None)

    def _ends(self, known: Object | None, deleted: Object) -> bool:
        """Whether a deletion is news. A replayed one must not take the place of a later one."""
        if known is None:
            return not self._deletions.outdate(deleted)
        return is_older(known, deleted) or known.metadata.uid == deleted.metadata.uid

    def _plan(self, seen: Object, now: datetime) -> Plan:
        if isinstance(seen, Workload) and seen.status.replicas:
            set_kind = spec_for(seen).set_kind
            if set_kind and not self._has_heard_of(set_kind, seen):
                self._awaiting_sets.add(seen.key)
                return Plan(seen.ref, waiting=(waits.SetsUnseen(set_kind.name),))
        if _is_parent(seen):
            return plan_parent(self._release_input(seen, now))
        return plan_object(seen, self._index, now, self._policy, self._catalogue)

    def _release_input(self, parent: Object, now: datetime) -> ReleaseInput:
        if parent.key not in self._releases:
            self._releases[parent.key] = ReleaseMemory(parent.kind, self._catalogue)
        return self._releases[parent.key].input_for(parent, self._index, now, self._policy)

    def _has_heard_of(self, kind: Kind, workload: Workload) -> bool:
        scopes = (kind.resource, None), (kind.resource, workload.metadata.namespace)
        return kind.resource in self._heard or any(scope in self._listed for scope in scopes)

    def _wake_those_awaiting_sets(self) -> None:
        while self._awaiting_sets:
            key = self._awaiting_sets.pop()
            if key in self._index.objects:
                self._wake(key)

    def _is_undeclared(self, kind: Kind | str | None) -> bool:
        """A controller may watch more kinds than it rolls out, and hand them all over."""
        return isinstance(kind, Kind) and not self._catalogue.knows(kind)

    def _read(self, source: object, assumed: Kind | None) -> _Reply:
        errors: list[InvalidInput] = []
        items = Items(self._catalogue.declare, errors.append)
        read = [read_item(item, assumed, self._catalogue, self._index.objects) for item in items.of(source)]
        unreadable = [each for each in read if isinstance(each, Unreadable)]
        is_whole = not errors and all(each.is_named for each in unreadable)
        version = ""
        if items.versions:
            version = min(items.versions, key=lambda each: (len(each), each))
        errors += [each.error for each in unreadable]
        return _Reply([each for each in read if each], errors, is_whole, version)

    def _replace(self, known: Object | None, seen: Object | None) -> None:
        if known == seen or (either := seen or known) is None:
            return
        key = either.key
        affected = self._index.exchange(known, seen)
        if seen and (isinstance(seen, Workload) or self._catalogue.is_planned(seen.kind)):
            affected.add(key)
        elif seen is None or isinstance(known, Workload):  # It is gone, or has opted out.
            self._index.forget(key)
            self._releases.pop(key, None)
            self._clear_due(key)
            affected.discard(key)
        if key in self._changed:
            self._wake(key)  # For its reference to be the latest.
        # A new resourceVersion alone matters only to a plan whose requests hold the old one.
        if known and seen and affected and _differ_in_version_only(known, seen):
            affected &= self._writing
        for each in affected - self._backing_off:
            self._wake(each)

    def _drop(self, known: Object, as_of_version: str | None) -> None:
        self._replace(known, None)
        self._deletions.remember(known, as_of_version)

    def _wake(self, key: Key) -> None:
        self._alarms.set(key, None)
        self._changed[key] = self._index.objects[key].ref

    def _clear_due(self, key: Key) -> None:
        self._alarms.set(key, None)
        self._changed.pop(key, None)
        self._writing.discard(key)
        self._backing_off.discard(key)


def _is_parent(planned: Object) -> bool:
    return not isinstance(planned, Workload | Unreadable)


def _lingers(deleted: Object) -> bool:
    meta = deleted.metadata
    return bool(meta.deletion_timestamp and (meta.finalizers or meta.extra.get("deletionGracePeriodSeconds")))


def _differ_in_version_only(known: Object, seen: Object) -> bool:
    # Nearly every event changes the generation or the status, which is quick to see.
    if known.metadata.generation != seen.metadata.generation or _status(known) != _status(seen):
        return False
    metadata = evolve(known.metadata, resource_version=seen.metadata.resource_version)
    return seen == evolve(known, metadata=metadata)


def _status(observed: Object) -> object:
    return getattr(observed, "status", None)
