"""What a live object would become if a manifest were applied to it."""

import json
from operator import attrgetter
from typing import Any

from reconcile.model.deployments import LAST_APPLIED
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.wire.kinds.table import reading_of
from reconcile.wire.objects import read_object, write_object
from reconcile.wire.patches import merged
from reconcile.wire.records import wire_name
from reconcile.wire.sources.clients import plain_dict

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"

# Set by autoscalers and `kubectl rollout`, and so not undone by a manifest that never spoke of them.
_SET_BY_OTHERS = (
    ("spec", "replicas"),
    ("spec", "paused"),
    ("spec", "template", "metadata", "annotations", RESTARTED_AT),
)


def applied_over(live: Object, manifest: Object, as_written: Json, kind: Kind) -> Object:
    """The manifest, with the live object's identity and status. `kind` is its kind as it was declared."""
    _refuse_immutable_changes(live, manifest)
    stored, wanted = write_object(live), plain_dict(as_written)
    metadata = {name: value for name, value in wanted["metadata"].items() if value}
    result = {**wanted, "metadata": merged(stored["metadata"], metadata)}
    if manifest.kind == live.kind:
        result["status"] = stored.get("status")
    last_applied = _last_applied(live)
    for path in _SET_BY_OTHERS:
        kept = _dig(stored, path)
        if kept is not None and _dig(wanted, path) is None and _dig(last_applied, path) is None:
            if path[-1] == "replicas":
                kept = reading_of(kind).kept_size(
                    live.metadata.annotations.updated(manifest.metadata.annotations), kept
                )
            for name in reversed(path):
                kept = {name: kept}
            result = merged(result, kept)
    return read_object(kind, result)


def _refuse_immutable_changes(live: Object, manifest: Object) -> None:
    for name in reading_of(live.kind).immutable:
        value_of = attrgetter(f"spec.{name}")
        if value_of(live) != value_of(manifest):
            raise InvalidInput(
                f"spec.{wire_name(name)}", "differs from the live object's, and cannot change", str(live.ref)
            )


def _last_applied(live: Object) -> object:
    try:
        return json.loads(live.metadata.annotations.get(LAST_APPLIED, "{}"))
    except (ValueError, RecursionError):
        return None


def _dig(value: object, path: tuple[str, ...]) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
