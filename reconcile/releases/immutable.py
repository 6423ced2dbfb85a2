"""Changes to a workload that the server is sure to refuse. Found late, one would stop a version halfway."""

from typing import Any

from reconcile.model.errors import errors_name_object
from reconcile.model.frozen import Json
from reconcile.model.kinds import DAEMON_SET, DEPLOYMENT, STATEFUL_SET
from reconcile.releases.manifests import Wanted
from reconcile.wire.sources.clients import as_dict, fields_of
from reconcile.wire.templates.quantities import read_quantity

_REMEDY = "cannot change: put it back, give the child a new name, or delete it so that it is made anew"


def immutable_change(wanted: Wanted, live: Json) -> str | None:
    if wanted.ref.kind not in (DEPLOYMENT, STATEFUL_SET, DAEMON_SET):
        return None
    spec = _below(wanted.manifest.thaw(), "spec")
    with errors_name_object(wanted.ref):
        if _selector_of(spec) != _selector_of(_below(live, "spec")):
            return f"spec.selector {_REMEDY}"
        if _claims_of(spec) != _claims_of(_below(live, "spec")):
            return f"a name or a size in spec.volumeClaimTemplates {_REMEDY}"
    return None


def _selector_of(spec: Json) -> object:
    selector = _below(spec, "selector")
    terms = map(as_dict, _items(selector, "matchExpressions"))
    expressions = [(each.get("key"), each.get("operator"), each.get("values") or []) for each in terms]
    return _below(selector, "matchLabels"), expressions


def _claims_of(spec: Json) -> list[tuple[object, int]]:
    claims = []
    for claim in map(as_dict, _items(spec, "volumeClaimTemplates")):
        size = _below(claim, "spec", "resources", "requests").get("storage", 0)
        claims.append((_below(claim, "metadata").get("name"), read_quantity(size)))
    return claims


def _below(fields: Json, *names: str) -> Json:
    for name in names:
        fields = fields_of(fields.get(name)) or {}
    return fields


def _items(fields: Json, name: str) -> list[Any]:
    return fields[name] if isinstance(fields.get(name), list) else []
