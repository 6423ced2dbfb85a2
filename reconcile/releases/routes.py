"""A route as a release's child. A canary sets two of its weights, which are not the release's to put back.

To the server a route's rules are one field, which the canary's first write takes from us. So they are
compared by value.
"""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

from reconcile.model.annotations import OUTSTANDING, PREVIEW, SELECTED_BY, Outstanding
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.kinds import SERVICE
from reconcile.model.objects import Object
from reconcile.model.services import Service, pin_in
from reconcile.releases.readiness import DONE, Phase, Progress
from reconcile.rules.gateway import acceptance_of, rules_in, services_in, splits_in
from reconcile.wire.annotations import read_annotation

_EVERY_PATH = {"type": "PathPrefix", "value": "/"}
# What the CRDs fill in below `rules`, by the field's name.
_DEFAULTS: dict[str, list[object]] = {
    "matches": [[{"path": _EVERY_PATH}]],
    "path": [_EVERY_PATH],
    "type": ["PathPrefix", "Exact", "Cookie"],
    "value": ["/"],
    "group": [""],
    "kind": ["Service"],
    "weight": [1],
    "statusCode": [302],
    "denominator": [100],
    "maxAge": [5],
    "lifetimeType": ["Session"],
}


def progress_of_route(route: Object) -> Progress:
    acceptance = acceptance_of(route)
    if acceptance.refusal:
        return Progress(Phase.ROLLING, f"it is refused: {acceptance.refusal}")
    if acceptance.is_accepted:
        return DONE
    return Progress(Phase.UNREPORTED, "no gateway has accepted it yet")


def with_canaries_weights(manifest: Json, live: Json, index: Index) -> Json:
    """It changes the manifest. Where the live route has no rule to go by, a canary gets nothing for now."""
    namespace = manifest["metadata"]["namespace"]
    with suppress(InvalidInput):  # The server will say what is wrong with it.
        rules = rules_in(manifest)
        for stable, canary in _pairs_in(rules, namespace, index):
            present = splits_in(rules_in(live), namespace, stable, canary)
            finest = max(present, key=lambda each: each.total, default=None)
            for split in splits_in(rules, namespace, stable, canary):
                if finest and not (finest.has_other_backends or split.has_other_backends):
                    split.stable["weight"] = finest.stable.get("weight", 1)
                    split.canary["weight"] = finest.canary.get("weight", 1)
                else:
                    split.give(finest.share if finest else Fraction(0))
    return manifest


def has_its_rules(manifest: Json, live: Json, index: Index) -> bool:
    namespace = manifest["metadata"]["namespace"]
    try:
        wanted = rules_in(manifest)
        present = rules_in(live)
        for pair in _pairs_in(wanted, namespace, index):
            for split in splits_in([*wanted, *present], namespace, *pair):
                # Beside other backends, the sum of the two still counts.
                split.stable["weight"] = split.total if split.has_other_backends else 1
                split.canary["weight"] = 0
    except InvalidInput:
        return False
    return _is_defaulted(wanted, present)


def holds_a_canary_up(manifest: Json, live: Object | None, index: Index) -> bool:
    """Whether a canary would wait for this manifest of a route, which must then not wait for the canary."""
    namespace = manifest["metadata"]["namespace"]
    try:
        pairs = _pairs_in(rules_in(manifest), namespace, index)
        present = rules_in(live.extra.thaw()) if live else []
        splits = [splits_in(present, namespace, *pair) for pair in pairs]
    except InvalidInput:
        return False
    if live is None or not all(splits):
        return bool(pairs)
    acceptance = acceptance_of(live)
    is_too_coarse = any(each.rounds_to_nothing(Fraction(1, 100)) for of_pair in splits for each in of_pair)
    return bool(pairs and (acceptance.refusal or acceptance.unresolved or is_too_coarse))


def carries_a_weight(manifest: Json, index: Index) -> bool:
    """Whether another router's resource names the Service of a canary that has a weight just now."""
    namespace = manifest["metadata"]["namespace"]
    # A host's name begins with its Service's.
    for name in sorted({text.partition(".")[0] for text in _texts_in(manifest.get("spec"))}):
        with suppress(InvalidInput):
            service = index.get(Service, SERVICE, namespace, name)
            holder = _holder_of(service, index) if service else None
            outstanding = holder and read_annotation(Outstanding, holder, OUTSTANDING)
            if outstanding and outstanding.weighted:
                return True
    return False


def _pairs_in(rules: list[Json], namespace: str, index: Index) -> list[tuple[str, str]]:
    """The names of each canary's stable Service, and of its own."""
    names = dict.fromkeys(str(ref.get("name")) for rule in rules for ref in services_in(rule, namespace))
    services = list(filter(None, (index.get(Service, SERVICE, namespace, name) for name in names)))
    previews = [each for each in services if PREVIEW in each.metadata.annotations]
    others = [each for each in services if each not in previews]
    return [
        (stable.name, canary.name) for canary in previews for stable in others if _is_partner(stable, canary)
    ]


def _is_partner(stable: Service, canary: Service) -> bool:
    holder = stable.metadata.annotations.get(SELECTED_BY)
    if holder is None:  # It is pinned only once a first version is up.
        return stable.spec.selector | pin_in(canary) == canary.spec.selector
    return holder == canary.metadata.annotations.get(SELECTED_BY)


def _holder_of(service: Service, index: Index) -> Object | None:
    resource, _, name = service.metadata.annotations.get(SELECTED_BY, "").partition("/")
    holder = index.objects.get((service.metadata.namespace, name, resource))
    # Asked for again, so that a fleet plans anew when it changes.
    return holder and index.get(Object, holder.kind, service.metadata.namespace, name)


def _is_defaulted(wanted: Any, live: Any) -> bool:
    """Whether the live value is the wanted one, with nothing added but defaults."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        added = [name for name in live if name not in wanted and live[name] not in _DEFAULTS.get(name, ())]
        return not added and all(_is_defaulted(value, live.get(name)) for name, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(wanted) == len(live) and all(map(_is_defaulted, wanted, live))
    return bool(wanted == live)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
