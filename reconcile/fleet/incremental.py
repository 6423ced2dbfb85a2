"""The fleet of a long-running controller."""

from collections import OrderedDict
from collections.abc import Iterable
from datetime import datetime

from attrs import evolve
from sortedcontainers import SortedList, SortedSet

from reconcile.fleet.watched import Unreadable, WatchedIndex, stand_in
from reconcile.model.errors import InvalidInput, expected
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.plan import Plan
from reconcile.model.policy import DEFAULT, Policy
from reconcile.model.snapshot import Workload
from reconcile.planners import context_for, plan_workload
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.loading import is_older
from reconcile.wire.objects import class_of, read_object
from reconcile.wire.sources.clients import fields_of
from reconcile.wire.sources.items import items_of
from reconcile.wire.times import read_now

# Enough to outlast any replay of a watch, which could otherwise bring a deleted object back.
_DELETIONS_REMEMBERED = 10_000


class Fleet:
    """Takes watch events and lists, and tells which workloads need planning.

    It is the library's one stateful object. It does no I/O and takes no locks: use it from one thread.
    """

    def __init__(self, *, policy: Policy = DEFAULT, kinds: Iterable[Kind] = ()) -> None:
        self._policy = policy
        self._catalogue = Catalogue(kinds)
        self._index = WatchedIndex()
        # A plain set that once held the whole fleet would take as long to list ever after.
        self._changed: SortedSet[Key] = SortedSet()
        # Those whose last plan had actions. Its requests hold resourceVersions, so a new one matters to them.
        self._writing: set[Key] = set()
        self._backing_off: set[Key] = set()
        self._alarms: SortedList[tuple[datetime, Key]] = SortedList()
        self._alarm_of: dict[Key, datetime] = {}
        self._deleted: OrderedDict[Key, Object] = OrderedDict()

    def observe(self, event: object, *, kind: Kind | str | None = None) -> None:
        """Take a watch event in any client's form. `kind` is for objects that do not name their own."""
        event_type, source = _parts_of(event)
        if event_type == "BOOKMARK":
            return
        for found in self._read(source, None if kind is None else self._catalogue.named(kind)):
            held = self._index.objects.get(found.key)
            if is_older(found, held) if held else self._was_deleted(found):
                continue  # An event that has been seen before.
            if event_type != "DELETED":
                self._replace(held, found)
            elif not held or is_older(held, found) or held.metadata.uid == found.metadata.uid:
                self._replace(held, None)
                self._remember_deletion(found)

    def relist(self, kind: Kind | str, source: object, *, namespace: str | None = None) -> None:
        """Take every object of one kind, in one namespace or in all. Any other that was known is gone."""
        kind = self._catalogue.named(kind)
        listed = {found.key: found for found in self._read(source, kind)}
        for key, held in list(self._index.objects.items()):
            if key[2] == kind.resource and namespace in (None, key[0]) and key not in listed:
                self._replace(held, None)
                self._remember_deletion(held)
        for key, found in listed.items():
            self._deleted.pop(key, None)
            self._replace(self._index.objects.get(key), found)

    def due(self, *, now: datetime) -> list[Ref]:
        """The workloads to plan now. Each stays due until `plan` is called for it."""
        now = read_now(now)
        while self._alarms and self._alarms[0][0] <= now:
            self._wake(self._alarms[0][1])
        return [self._index.objects[key].ref for key in self._changed]

    @property
    def next_due(self) -> datetime | None:
        """When time alone will next make a workload due."""
        return self._alarms[0][0] if self._alarms else None

    def plan(self, workload: Ref, *, now: datetime) -> Plan:
        """Plan one workload. If it or an object that it needs is unreadable, this raises InvalidInput.

        Either way the workload is no longer due, until something changes for it.
        """
        key, context = workload.key, context_for(self._index, now, self._policy)
        found = self._index.objects.get(key)
        if not isinstance(found, Workload | Unreadable):
            raise InvalidInput("", "is not a workload of this fleet", str(workload))
        self._put_to_rest(key)
        self._index.begin_reading(key)
        if isinstance(found, Unreadable):
            raise InvalidInput(*found.error.args)
        plan = plan_workload(found, context)
        if plan.actions:
            self._writing.add(key)
        if plan.wake_at:
            self.retry(workload, at=plan.wake_at)
        return plan

    def retry(self, workload: Ref, *, at: datetime, ignore_events: bool = False) -> None:
        """Have a workload be due no later than `at`, such as after a failed request.

        To back off, pass `ignore_events`: then it is due no sooner either, whatever changes meanwhile.
        """
        key, at = workload.key, read_now(at)
        if key not in self._index.objects:
            return
        if ignore_events:
            self._put_to_rest(key)
            self._backing_off.add(key)
        if at <= self._alarm_of.get(key, at):
            self._clear_alarm(key)
            self._alarm_of[key] = at
            self._alarms.add((at, key))

    def _read(self, source: object, assumed: Kind | None) -> Iterable[Object]:
        for item in items_of(source, self._catalogue.declare):
            if isinstance(item, Object):
                yield item
            elif kind := self._catalogue.kind_of(item, assumed):
                yield self._read_one(kind, item)

    def _read_one(self, kind: Kind, data: Json) -> Object:
        try:
            return read_object(kind, data)
        except InvalidInput as error:
            return stand_in(kind, data, InvalidInput(*error.args), self._index)

    def _replace(self, held: Object | None, found: Object | None) -> None:
        if held == found or (either := found or held) is None:
            return
        key = either.key
        affected = {reader for each in (held, found) if each for reader in self._index.readers_of(each)}
        if found is None:
            self._index.remove(key)
            self._index.forget(key)
            self._put_to_rest(key)
        else:
            self._index.put(found)
            if issubclass(class_of(found.kind), Workload):
                affected.add(key)
        if held and found and affected and _differ_in_version_only(held, found):
            affected &= self._writing
        for each in affected - self._backing_off:
            self._wake(each)

    def _wake(self, key: Key) -> None:
        self._clear_alarm(key)
        self._changed.add(key)

    def _put_to_rest(self, key: Key) -> None:
        self._clear_alarm(key)
        self._changed.discard(key)
        self._writing.discard(key)
        self._backing_off.discard(key)

    def _clear_alarm(self, key: Key) -> None:
        if at := self._alarm_of.pop(key, None):
            self._alarms.remove((at, key))

    def _remember_deletion(self, found: Object) -> None:
        self._deleted[found.key] = Object(kind=found.kind, metadata=found.metadata)
        if len(self._deleted) > _DELETIONS_REMEMBERED:
            self._deleted.popitem(last=False)

    def _was_deleted(self, found: Object) -> bool:
        last = self._deleted.get(found.key)
        if last is None or is_older(last, found):
            return False
        return is_older(found, last) or last.metadata.uid == found.metadata.uid != ""


def _parts_of(event: object) -> tuple[str, object]:
    fields = fields_of(event)
    if fields and "object" in fields:
        event = fields.get("type"), fields.get("raw_object") or fields["object"]
    if not (isinstance(event, tuple) and len(event) == 2):
        raise expected("a watch event: a mapping with `type` and `object`, or a pair of them", event)
    # kopf has no type for the objects of its first listing.
    if event[0] not in (None, "ADDED", "MODIFIED", "DELETED", "BOOKMARK"):
        raise expected("ADDED, MODIFIED, DELETED or BOOKMARK (after an ERROR, list again)", event[0], "type")
    return event[0] or "ADDED", event[1]


def _differ_in_version_only(held: Object, found: Object) -> bool:
    return held.metadata.generation == found.metadata.generation and found == evolve(
        held, metadata=evolve(held.metadata, resource_version=found.metadata.resource_version)
    )
