"""The Gateway API's routes, as plain JSON: the weights of a canary's two Services, and what gateways say.

A rule's weights are parts of their sum. A canary's share is of what the two Services have between them:

    stable  canary  another   for 20%, that becomes
    1       1                 80  20
    4       1                 4   1       since it has that ratio
    90      0       10        72  18  10  so that the other keeps its tenth
    1       1       1         2   0   1   which gives the canary nothing
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from reconcile.model.errors import InvalidInput, as_text, expected
from reconcile.model.frozen import Json
from reconcile.model.kinds import HTTP_ROUTE
from reconcile.model.objects import Object
from reconcile.wire.conditions import find_raw
from reconcile.wire.converter import structure
from reconcile.wire.sources.clients import fields_of

_GATEWAY_GROUP = HTTP_ROUTE.api_version.partition("/")[0]


class Split(NamedTuple):
    """The two Services' entries in one rule. They are parts of that rule, so `give` changes it."""

    stable: Json
    canary: Json
    has_other_backends: bool

    @property
    def total(self) -> int:
        return _weight_of(self.stable) + _weight_of(self.canary)

    @property
    def share(self) -> Fraction:
        return Fraction(_weight_of(self.canary), self.total or 1)

    def has(self, share: Fraction) -> bool:
        if self.has_other_backends:
            return _weight_of(self.canary) == int(self.total * share)
        return self.total > 0 and self.share == share

    def rounds_to_nothing(self, share: Fraction) -> bool:
        return self.has_other_backends and share > 0 and int(self.total * share) == 0

    def give(self, share: Fraction) -> None:
        if not self.has(share):
            total = self.total if self.has_other_backends else 100
            self.canary["weight"] = int(total * share)
            self.stable["weight"] = total - self.canary["weight"]


class Acceptance(NamedTuple):
    """What its gateways say of a route as it now is."""

    is_accepted: bool
    refusal: str | None = None
    # Why a reference of it is not resolved.
    unresolved: str | None = None


def rules_in(route: Json) -> list[Json]:
    return _records((fields_of(route.get("spec")) or {}).get("rules"), "spec.rules")


def services_in(rule: Json, namespace: str) -> Iterator[Json]:
    """Its backends that are Services of this namespace."""
    for ref in _records(rule.get("backendRefs"), "spec.rules.backendRefs"):
        is_service = not ref.get("group") and (ref.get("kind") or "Service") == "Service"
        if is_service and (ref.get("namespace") or namespace) == namespace:
            yield ref


def splits_in(rules: list[Json], namespace: str, stable: str, canary: str) -> list[Split]:
    """One for each rule that has both Services. It raises InvalidInput if one cannot be read."""
    splits = []
    for rule in rules:
        refs = list(services_in(rule, namespace))
        to_stable = [each for each in refs if each.get("name") == stable]
        to_canary = [each for each in refs if each.get("name") == canary]
        if not (to_stable and to_canary):
            continue
        if len(to_stable) + len(to_canary) > 2:
            raise InvalidInput("spec.rules.backendRefs", f"has {stable} or {canary} twice")
        for ref in (*to_stable, *to_canary):
            structure(int, _weight_of(ref), "spec.rules.backendRefs.weight")
        splits.append(Split(to_stable[0], to_canary[0], len(rule["backendRefs"]) > 2))
    return splits


def acceptance_of(route: Object) -> Acceptance:
    """A status is the gateway's, so what cannot be read of it says nothing."""
    fields = route.extra.thaw()
    meta = route.metadata
    named = [_gateway_id(each, meta.namespace) for each in parent_refs_in(fields)]
    reports = [
        _conditions_for(each, meta.generation)
        for each in _mappings_in(fields.get("status"), "parents")
        if _gateway_id(fields_of(each.get("parentRef")) or {}, meta.namespace) in named
    ]
    accepted = [find_raw(each, "Accepted") for each in reports]
    is_accepted = bool(accepted) and all(each.get("status") == "True" for each in accepted)
    return Acceptance(
        is_accepted, _denial(accepted), _denial([find_raw(each, "ResolvedRefs") for each in reports])
    )


def parent_refs_in(route: Json) -> list[Json]:
    return _mappings_in(route.get("spec"), "parentRefs")


def _gateway_id(ref: Json, namespace: str) -> list[object]:
    defaults = {"group": _GATEWAY_GROUP, "kind": "Gateway", "namespace": namespace}
    given = defaults | {name: value for name, value in ref.items() if value is not None}
    return [given.get(name) for name in ("group", "kind", "namespace", "name", "sectionName", "port")]


def _conditions_for(parent: Json, generation: int) -> list[object]:
    return [
        each for each in _mappings_in(parent, "conditions") if each.get("observedGeneration") == generation
    ]


def _denial(conditions: list[Json]) -> str | None:
    for each in conditions:
        if each.get("status") == "False":
            return as_text(each.get("message") or each.get("reason") or "no reason is given")
    return None


def _weight_of(ref: Json) -> int:
    weight: int | None = ref.get("weight")
    return 1 if weight is None else weight


def _records(value: Any, path: str) -> list[Json]:
    if value is not None and not (isinstance(value, list) and all(isinstance(each, dict) for each in value)):
        raise expected("a list of mappings", value, path)
    return value or []


def _mappings_in(holder: object, name: str) -> list[Json]:
    items = (fields_of(holder) or {}).get(name)
    if not isinstance(items, list):
        return []
    return [each for each in items if isinstance(each, dict)]
