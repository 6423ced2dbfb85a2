"""What a leader knows of the cluster: a fleet, and which kinds it has whole."""

from collections.abc import Iterable
from datetime import datetime

from reconcile.controller.budget import Budget
from reconcile.controller.log import Log, about, first_cause, in_words
from reconcile.controller.routines import Clock, Routine
from reconcile.controller.scope import Scope
from reconcile.fleet import Fleet
from reconcile.model.annotations import MANIFEST
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.kinds import ROUTE_KINDS, Kind, is_route
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.plan import Plan
from reconcile.model.policy import PolicyChoice
from reconcile.model.unreadable import Unreadable
from reconcile.releases.child_kinds import CLUSTER_SCOPED
from reconcile.wire.kinds.custom import REFERENCED
from reconcile.wire.kinds.spec import slim_metadata
from reconcile.wire.loading import read_item, unreadable_item
from reconcile.wire.objects import read_object


class KindUnlisted(Exception):
    """The server does not let a kind be listed."""


class Cache:
    def __init__(self, scope: Scope, policy: PolicyChoice, clock: Clock, log: Log) -> None:
        self.scope = scope
        self.budget = Budget(clock, scope, has_policy_function=callable(policy))
        self.fleet = Fleet(policy=policy, kinds=scope.declared)
        self.fleet.not_listed_yet.update(kind.resource for kind in ROUTE_KINDS.values() if scope.with_routes)
        # Those of them that a plan has asked for.
        self.asked_for: set[Kind] = set()
        self._log = log
        # The kinds of which it holds a whole list, and each later event.
        self._listed: set[Kind] = set()
        # The kinds of children whose objects have turned out to have no namespace.
        self._cluster_scoped: set[Kind] = set()
        # Whether a list has shown that the store was restored. Every kind must then be listed again.
        self.is_void = False
        # Whether a workload may have gone since this was last reset.
        self.has_removals = False

    def ready_kinds(self) -> list[Kind]:
        """The managed kinds for which all that they need has been listed, or is known not to be listable."""
        return [
            kind
            for kind, needs in self.scope.needs.items()
            if kind in self._listed and all(each in self._listed or self.is_unlisted(each) for each in needs)
        ]

    def is_unlisted(self, kind: Kind) -> bool:
        return kind.resource in self.fleet.unlisted

    def is_gone(self, workload: Ref) -> bool:
        return workload.kind in self._listed and self.fleet.planned(workload.key) is None

    def stored(self, key: Key) -> Object | None:
        return self.fleet.objects.get(key)

    def has_copy(self, kind: Kind, data: Json) -> bool:
        """Whether it has this very version. A watch and an answer both tell of our own write."""
        meta = data.get("metadata") or {}
        known = self.stored((meta.get("namespace", ""), meta.get("name", ""), kind.resource))
        return known is not None and known.metadata.resource_version == meta.get("resourceVersion")

    def take_due(self, now: datetime) -> list[Ref]:
        """The managed workloads that have become due since it was last asked."""
        next_due = self.fleet.next_due
        if not (self.fleet.has_changes or (next_due and next_due <= now)):
            return []
        return [each for each in self.fleet.take_due(now) if each.kind in self.scope.needs]

    def plan(self, workload: Ref, now: datetime) -> Plan:
        for kind in self.scope.essential[workload.kind] if self.fleet.unlisted else ():
            if cause := self.fleet.unlisted.get(kind.resource):
                raise InvalidInput("", f"is not planned, since {cause}", str(workload)) from cause
        return self.fleet.plan(workload, now=now)

    def read(self, kind: Kind, item: Json) -> Object | None:
        """Whatever the item holds, it stops only what needs it."""
        try:
            if kind in self.scope.owned and not item["metadata"].get("namespace"):
                self._cluster_scoped.add(kind)
                self._refuse_if_cluster_scoped(kind)
                return None
            if kind in self.scope.only_owned and not self._may_be_a_child(item):
                return read_object(kind, {"metadata": slim_metadata(item)}, REFERENCED)
            seen = read_item(item, kind, self.scope.catalogue, self.fleet.objects)
        except Exception as error:
            problem = InvalidInput("", f"cannot be read: {in_words(error)}")
            problem.__cause__ = error
            seen = unreadable_item(kind, item, problem, self.fleet.objects)
        if isinstance(seen, Unreadable):
            self.log_error(seen.ref, seen.error)
        return seen

    def log_error(self, subject: Ref, error: Exception) -> None:
        """With a traceback, unless the fault is known to be in the data, or with the server."""
        if isinstance(first_cause(error), InvalidInput | KindUnlisted):
            self._log.warn(about(subject, in_words(error)))
        else:
            self._log.exception(subject, error)

    def take_event(self, kind: Kind, item: Json, *, is_deleted: bool = False) -> None:
        if not is_deleted and self.has_copy(kind, item):
            return
        if seen := self.read(kind, item):
            self.fleet.take_event(seen, is_deleted=is_deleted)
            self.has_removals |= kind in self.scope.needs and self.fleet.planned(seen.key) is None

    def take_answer(self, kind: Kind, item: Json) -> Routine:
        """The object that the server has answered with, in this step or in one that has time for it."""
        if item and not self.has_copy(kind, item):
            yield from self.budget.wait_to_read(kind)
            self.take_event(kind, item)

    def take_absence(self, target: Ref) -> None:
        self.fleet.take_absence(target.key)
        self.has_removals = True

    def begin_list(self, kind: Kind) -> None:
        self._listed.discard(kind)

    def take_list(self, kind: Kind, objects: Iterable[Object], version: str, now: datetime) -> None:
        self.fleet.take_list(kind, objects, version, None, is_whole=True)
        self._listed.add(kind)
        self.has_removals = True
        if self.fleet.unlisted.pop(kind.resource, None) or kind.resource in self.fleet.not_listed_yet:
            self.fleet.not_listed_yet.discard(kind.resource)
            self._wake_those_that_may_need(kind, now)
        self._refuse_if_cluster_scoped(kind)

    def take_refusal(self, kind: Kind, words: str, now: datetime) -> None:
        if not self.is_unlisted(kind):
            self._wake_those_that_may_need(kind, now)
        self.fleet.unlisted[kind.resource] = KindUnlisted(f"{kind.plural} cannot be listed: {words}")

    def _refuse_if_cluster_scoped(self, kind: Kind) -> None:
        if kind in self._cluster_scoped:
            self.fleet.unlisted[kind.resource] = InvalidInput("", f"a {kind.name} {CLUSTER_SCOPED}")

    def _wake_those_that_may_need(self, kind: Kind, now: datetime) -> None:
        for each in self.fleet.objects.values():
            may_name_it = is_route(kind) and each.kind in self.scope.with_routes
            if may_name_it or kind in self.scope.needs.get(each.kind, ()):
                self.fleet.retry(each.ref, at=now)

    def _may_be_a_child(self, item: Json) -> bool:
        """One that has lost its annotation is applied again, and that must keep its size and its selector."""
        meta = item["metadata"]
        owners = {each.get("kind") for each in meta.get("ownerReferences") or () if each.get("controller")}
        has_our_parent = any(kind.name in owners for kind in self.scope.managed if kind.stages)
        return has_our_parent or MANIFEST in (meta.get("annotations") or ())
