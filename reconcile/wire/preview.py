"""What a live object would become if a manifest were applied to it."""

import json
from typing import Any

from reconcile.model.deployments import LAST_APPLIED, Deployment
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.machines import MachineDeployment
from reconcile.model.objects import Object
from reconcile.wire.kinds.machines import default_replicas
from reconcile.wire.objects import read_object, write_object
from reconcile.wire.patches import merged
from reconcile.wire.sources.clients import plain_dict

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"

# Set by autoscalers and `kubectl rollout`, and so not undone by a manifest that never spoke of them.
_SET_BY_OTHERS = (
    ("spec", "replicas"),
    ("spec", "paused"),
    ("spec", "template", "metadata", "annotations", RESTARTED_AT),
)


def applied_over(live: Object, manifest: Object, as_written: Json) -> Object:
    """The manifest, with the live object's identity and status."""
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
            if path[-1] == "replicas" and isinstance(live, MachineDeployment):
                kept = default_replicas(
                    live.metadata.annotations.updated(manifest.metadata.annotations), kept
                )
            for name in reversed(path):
                kept = {name: kept}
            result = merged(result, kept)
    return read_object(manifest.kind, result)


def _refuse_immutable_changes(live: Object, manifest: Object) -> None:
    path = None
    if isinstance(live, Deployment) and isinstance(manifest, Deployment):
        path = "spec.selector" if live.spec.selector != manifest.spec.selector else None
    elif isinstance(live, MachineDeployment) and isinstance(manifest, MachineDeployment):
        path = "spec.clusterName" if live.spec.cluster_name != manifest.spec.cluster_name else None
    if path:
        raise InvalidInput(path, "differs from the live object's, and cannot change", str(live.ref))


def _last_applied(live: Object) -> object:
    try:
        return json.loads(live.metadata.annotations.get(LAST_APPLIED, "{}"))
    except (ValueError, RecursionError):
        return None


def _dig(value: object, path: tuple[str, ...]) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
