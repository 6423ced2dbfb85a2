"""The fleet of one term as leader, with what a controller needs to ask of it besides."""

from collections.abc import Iterable
from datetime import datetime

from reconcile.controller.scope import Scope
from reconcile.fleet import Fleet
from reconcile.model.deployment import Deployment
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.plan import Plan
from reconcile.model.policy import PolicyChoice
from reconcile.planners.deployment.progressive.operations import answer
from reconcile.planners.policies import context_for
from reconcile.wire.loading import read_item


class Cache(Fleet):
    def __init__(self, scope: Scope, policy: PolicyChoice) -> None:
        super().__init__(policy=policy, kinds=scope.declared)
        self._scope = scope
        # The kinds of which the cache holds a whole list, and each later event.
        self.followed: set[Kind] = set()
        # Whether a list has shown that the store was restored. Every kind must then be listed again.
        self.is_void = False

    def ready_kinds(self) -> list[Kind]:
        """Those for which every kind that they need has been listed."""
        return [kind for kind, needs in self._scope.needs.items() if self.followed.issuperset(needs)]

    def knows(self, kind: Kind) -> bool:
        return kind in self._scope.watched

    @property
    def has_changes(self) -> bool:
        return bool(self._changed)

    def take_due(self, now: datetime) -> list[Ref]:
        """The managed workloads that have become due since it was last asked."""
        if not (self._changed or (self.next_due and self.next_due <= now)):
            return []
        due = self.due(now=now)
        self._changed.clear()
        return [each for each in due if each.kind in self._scope.needs]

    def stored(self, key: Key) -> Object | None:
        return self._index.objects.get(key)

    def plans(self, key: Key) -> bool:
        return self._is_planned(self.stored(key))

    def has_copy(self, kind: Kind, data: Json) -> bool:
        """Whether it has this very version. A watch and an answer both tell of our own write."""
        meta = data.get("metadata") or {}
        known = self.stored((meta.get("namespace", ""), meta.get("name", ""), kind.resource))
        return known is not None and known.metadata.resource_version == meta.get("resourceVersion")

    def read(self, kind: Kind, items: Iterable[Json]) -> list[Object]:
        read = (read_item(item, kind, self._catalogue, self._index.objects) for item in items)
        return [each for each in read if each]

    def lose(self, target: Ref) -> None:
        """The server has said that it is not there."""
        if known := self.stored(target.key):
            self._drop(known, None)

    def answer(self, workload: Ref, gate_id: str, passed: bool, detail: str, now: datetime) -> Plan:
        seen = self.get(workload)
        if not isinstance(seen, Deployment):
            return Plan(workload)
        context = context_for(seen, self._index, now, self._policy)
        return answer(seen, context, gate_id, passed=passed, detail=detail)
