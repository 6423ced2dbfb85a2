"""The model cluster's gateway. It takes each route at once, unless the dump shows that it refuses that."""

from reconcile.applying import patch
from reconcile.model.index import Index
from reconcile.model.kinds import is_route
from reconcile.model.objects import Key, Object
from reconcile.rules.gateway import acceptance_of, parent_refs_in


class Gateway:
    def __init__(self, index: Index) -> None:
        self._index = index
        routes = [each for each in index.objects.values() if is_route(each.kind)]
        self._at_start = {each.key: acceptance_of(each) for each in routes}
        for route in routes:
            self.report_on(route.key)

    def report_on(self, key: Key) -> None:
        route = self._index.objects.get(key)
        if route and not acceptance_of(route).is_accepted:
            conditions = self._conditions_for(route)
            parents = [
                {"parentRef": ref, "conditions": conditions} for ref in parent_refs_in(route.extra.thaw())
            ]
            patch(self._index, route, {"status": {"parents": parents}}, "status")

    def _conditions_for(self, route: Object) -> list[dict[str, object]]:
        before = self._at_start.get(route.key)
        denials = {"Accepted": before and before.refusal, "ResolvedRefs": before and before.unresolved}
        return [
            {
                "type": name,
                "status": str(not why),
                "message": why or "",
                "observedGeneration": route.metadata.generation,
            }
            for name, why in denials.items()
        ]
