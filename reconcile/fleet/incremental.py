"""The fleet of a long-running controller."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from datetime import datetime

from attrs import evolve
from sortedcontainers import SortedList, SortedSet

from reconcile.fleet.watched import WatchedIndex
from reconcile.model.errors import InvalidInput, expected
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.plan import Plan
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.model.snapshot import Workload
from reconcile.model.unreadable import Unreadable
from reconcile.planners import plan_workload
from reconcile.planners.policies import checked_choice, context_for
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.table import is_workload
from reconcile.wire.loading import is_older
from reconcile.wire.reading_items import read_item
from reconcile.wire.sources.clients import fields_of
from reconcile.wire.sources.items import Items
from reconcile.wire.times import read_now

# Enough to outlast any replay of a watch, which could otherwise bring a deleted object back.
_DELETIONS_REMEMBERED = 10_000


class Fleet:
    """Takes watch events and lists, and tells which workloads need planning.

    It is the library's one stateful object. It does no I/O and takes no locks: use it from one thread.
    """

    def __init__(self, *, policy: PolicyChoice = DEFAULT, kinds: Iterable[Kind] = ()) -> None:
        self._policy = checked_choice(policy)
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
        for seen in self._read(source, None if kind is None else self._catalogue.named(kind)):
            known = self._index.objects.get(seen.key)
            if is_older(seen, known) if known else self._was_deleted(seen):
                continue  # An event that has been seen before.
            if event_type != "DELETED":
                self._replace(known, seen)
            elif not known or is_older(known, seen) or known.metadata.uid == seen.metadata.uid:
                self._replace(known, None)
                self._remember_deletion(seen)

    def relist(self, kind: Kind | str, source: object, *, namespace: str | None = None) -> None:
        """Take every object of one kind, in one namespace or in all. Any other that was known is gone."""
        kind = self._catalogue.named(kind)
        listed = {seen.key: seen for seen in self._read(source, kind)}
        for key, known in list(self._index.objects.items()):
            if key[2] == kind.resource and namespace in (None, key[0]) and key not in listed:
                self._replace(known, None)
                self._remember_deletion(known)
        for key, seen in listed.items():
            self._deleted.pop(key, None)
            self._replace(self._index.objects.get(key), seen)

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
        key, now = workload.key, read_now(now)
        seen = self._index.objects.get(key)
        if not isinstance(seen, Workload | Unreadable):
            raise InvalidInput("", "is not a workload of this fleet", str(workload))
        self._put_to_rest(key)
        self._index.begin_reading(key)
        if isinstance(seen, Unreadable):
            seen.fail()
        plan = plan_workload(seen, context_for(seen, self._index, now, self._policy))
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

    def _read(self, source: object, assumed: Kind | None) -> Iterator[Object]:
        for item in Items(self._catalogue.declare).of(source):
            if observed := read_item(item, assumed, self._catalogue, self._index.objects):
                yield observed

    def _replace(self, known: Object | None, seen: Object | None) -> None:
        if known == seen or (either := seen or known) is None:
            return
        key = either.key
        affected = {reader for each in (known, seen) if each for reader in self._index.readers_of(each)}
        if seen is None:
            self._index.remove(key)
            self._index.forget(key)
            self._put_to_rest(key)
        else:
            self._index.put(seen)
            if is_workload(seen.kind):
                affected.add(key)
        if known and seen and affected and _differ_in_version_only(known, seen):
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

    def _remember_deletion(self, seen: Object) -> None:
        self._deleted[seen.key] = Object(kind=seen.kind, metadata=seen.metadata)
        if len(self._deleted) > _DELETIONS_REMEMBERED:
            self._deleted.popitem(last=False)

    def _was_deleted(self, seen: Object) -> bool:
        last = self._deleted.get(seen.key)
        if last is None or is_older(last, seen):
            return False
        return is_older(seen, last) or last.metadata.uid == seen.metadata.uid != ""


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


def _differ_in_version_only(known: Object, seen: Object) -> bool:
    return known.metadata.generation == seen.metadata.generation and seen == evolve(
        known, metadata=evolve(known.metadata, resource_version=seen.metadata.resource_version)
    )
