"""A manifest as its author means it, where the server would take it otherwise.

A digest is taken before any of this, so that no child gets a new version for it.
"""

from typing import Any

from reconcile.model.deployment import LAST_APPLIED, REVISION
from reconcile.model.errors import as_text
from reconcile.model.frozen import Json
from reconcile.model.job_names import JOB_NAME
from reconcile.model.kinds import JOB, NETWORK_POLICY, Kind
from reconcile.wire.merge_patch import merged

# An export has these. The server drops the fields, and others would fight us for the annotations.
_EXPORTED = {
    "selfLink": None,
    "clusterName": None,
    "annotations": dict.fromkeys([REVISION, LAST_APPLIED, "deprecated.daemonset.template.generation"]),
}
_LABELS_OF_ONE_JOB = [
    prefix + name for prefix in ("", "batch.kubernetes.io/") for name in ("controller-uid", JOB_NAME)
]


def as_meant(manifest: Json, kind: Kind) -> Json:
    manifest = merged(manifest, {"metadata": _EXPORTED})
    spec = manifest.get("spec", {})
    if kind == JOB and "selector" in spec and not spec.get("manualSelector"):
        # The server gave these to the Job that was exported, and refuses them for any other.
        unlabelled = {"metadata": {"labels": dict.fromkeys(_LABELS_OF_ONE_JOB)}}
        manifest = merged(manifest, {**unlabelled, "spec": {"selector": None, "template": unlabelled}})
    if kind == NETWORK_POLICY:
        # To leave the rules out is to allow nothing. Unless we own that, anybody could add some.
        directions = [
            each.lower() for each in ("Ingress", "Egress") if each in (spec.get("policyTypes") or ["Ingress"])
        ]
        manifest = merged(manifest, {"spec": {each: spec.get(each, []) for each in directions}})
    meant: Json = _with_each_variable_once(manifest)
    return meant


def _with_each_variable_once(value: Any, name: str = "") -> Any:
    """A server-side apply refuses a variable that is given twice, where kubectl lets the later count."""
    if isinstance(value, dict):
        return {field: _with_each_variable_once(item, field) for field, item in value.items()}
    if not isinstance(value, list):
        return value
    if name != "env" or not all(map(_is_variable, value)):
        return [_with_each_variable_once(item) for item in value]
    variables: Json = {}
    for variable in value:
        # It stays ahead of those that refer to it, unless it may itself refer to one of them.
        if "$(" in as_text(variable.get("value")):
            variables.pop(variable["name"], None)
        variables[variable["name"]] = variable
    return list(variables.values())


def _is_variable(item: object) -> bool:
    return isinstance(item, dict) and isinstance(item.get("name"), str)
