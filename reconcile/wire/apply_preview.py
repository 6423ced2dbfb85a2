"""What a live object would become if a manifest were applied to it.

An apply removes a field that the manifest lacks only if an earlier apply set it. The live object records that
in its last-applied annotation or its `managedFields`. With neither, the manifest replaces the spec, with a
note.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any

from reconcile.model.argo_syntax import read_strategy
from reconcile.model.deployment import LAST_APPLIED, Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput, errors_name_object, expected
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.model.policy import POLICY
from reconcile.waits import listed
from reconcile.wire.annotations import annotation_path, read_json_object
from reconcile.wire.apply_merge import client_side, server_side
from reconcile.wire.converter import wire_name
from reconcile.wire.kinds.table import is_declared, spec_for
from reconcile.wire.merge_patch import merged
from reconcile.wire.objects import read_object, write_object
from reconcile.wire.sources.clients import fields_of, plain_dict
from reconcile.wire.templates.equality import differences
from reconcile.wire.templates.stored import stored_template

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_HELM_RELEASE = "meta.helm.sh/release-name"
_REPLICAS = "spec", "replicas"

# Set by autoscalers and `kubectl rollout`, and so not undone by a manifest that replaces the spec.
_SET_BY_OTHERS = (
    _REPLICAS,
    ("spec", "paused"),
    ("spec", "template", "metadata", "annotations", RESTARTED_AT),
)


def managers_of(item: Json) -> list[object]:
    """The `managedFields`, still unread, of an object that Helm or a server-side apply wrote. Or nothing."""
    entries = (fields_of(item.get("metadata")) or {}).get("managedFields")
    if not isinstance(entries, list):
        return []
    writers = (fields_of(each) or {} for each in entries)
    tells_what_is_ours = any(
        each.get("operation") == "Apply" or each.get("manager") == "helm" for each in writers
    )
    return entries if tells_what_is_ours else []


def applied_over(
    live: Object,
    manifest: Object,
    as_written: Json,
    kind: Kind,
    managers: list[object],
    note: Callable[[str], object],
) -> Object:
    """The live object after the apply. `kind` is its kind as it was declared."""
    _refuse_immutable_changes(live, manifest)
    if isinstance(manifest, Deployment):
        _check_strategy(manifest)
    stored = write_object(live)
    wanted = plain_dict(as_written)
    wanted.pop("status", None)
    given = {name: value for name, value in wanted["metadata"].items() if value and name != "managedFields"}
    wanted["metadata"] = {"annotations": {}, **given, "namespace": live.metadata.namespace}
    has_pods = isinstance(live, Deployment | DeploymentConfig)
    result = None
    # Neither record of what was applied says anything of another API version's fields.
    if manifest.kind == live.kind:
        with errors_name_object(live.ref):
            result = _merged_in(live, stored, wanted, managers, has_schema=has_pods and not is_declared(live))
    whole = result or _replaced(live, manifest, stored, wanted)
    if not result and _dig(wanted, _REPLICAS) is None:
        if _is_sized_by_helm(managers):
            whole = merged(whole, {"spec": {"replicas": None}})
        elif _HELM_RELEASE in live.metadata.annotations and has_pods and not managers:
            note("its size is taken to stay, unless Helm set it: dump the cluster with --show-managed-fields")
    if spec_for(live).restored_size and _dig(whole, _REPLICAS) is None:
        whole = _replaced(live, manifest, stored, whole)
    identity = {name: stored["metadata"].get(name) for name in ("uid", "resourceVersion", "generation")}
    status = stored.get("status") if manifest.kind == live.kind else None
    whole = {**merged(whole, {"metadata": identity}), "status": status}
    applied = read_object(kind, whole, spec_for(manifest))
    if not result and (dropped := _dropped(live, applied)):
        note(
            f"the manifest drops {listed(dropped)}, which an apply keeps if somebody else set it: "
            "dump the cluster with --show-managed-fields, or pass the output of a server-side dry run"
        )
    return applied


def _merged_in(
    live: Object, stored: Json, wanted: Json, managers: list[object], has_schema: bool
) -> Json | None:
    """None where nothing tells which fields are ours."""
    last = None
    with suppress(InvalidInput):
        last = read_json_object(live.metadata.annotations.get(LAST_APPLIED, ""), "")
    if last is not None:
        record = {"metadata": {"annotations": {LAST_APPLIED: json.dumps(wanted)}}}
        # An exported manifest has these too, but no apply removes them.
        kept = dict.fromkeys(("creationTimestamp", "ownerReferences", "finalizers"))
        last = merged(last, {"metadata": kept})
        return merged(client_side(stored, wanted, last, has_schema=has_schema), record)
    entries = [plain_dict(each) for each in managers]
    appliers = [each for each in entries if each.get("operation") == "Apply" and not each.get("subresource")]
    if not appliers:
        return None
    ours = max(appliers, key=lambda each: _dig(each, ("fieldsV1", "f:spec", "f:selector")) is not None)
    theirs = [_field_set(each.get("fieldsV1") or {}) for each in entries if each is not ours]
    our_fields = _field_set(ours.get("fieldsV1") or {})
    result: Json = server_side(stored, wanted, our_fields, theirs, has_schema=has_schema)
    return result


def _is_sized_by_helm(managers: list[object]) -> bool:
    """Helm removes what its last release had and the next one lacks."""
    helms = [entry for entry in map(plain_dict, managers) if entry.get("manager") == "helm"]
    return any(_dig(each, ("fieldsV1", "f:spec", "f:replicas")) is not None for each in helms)


def _field_set(value: object) -> Json:
    if not isinstance(value, dict):
        raise expected("a mapping in fieldsV1", value, "metadata.managedFields")
    return {step: _field_set(below) for step, below in value.items()}


def _replaced(live: Object, manifest: Object, stored: Json, wanted: Json) -> Json:
    result = {**wanted, "metadata": merged(stored["metadata"], wanted["metadata"])}
    for path in _SET_BY_OTHERS:
        kept = _dig(stored, path)
        if kept is not None and _dig(wanted, path) is None:
            if path[-1] == "replicas" and (restored_size := spec_for(live).restored_size):
                annotations = live.metadata.annotations.updated(manifest.metadata.annotations)
                kept = restored_size(annotations, kept)
            for name in reversed(path):
                kept = {name: kept}
            result = merged(result, kept)
    return result


def _dropped(live: Object, applied: Object) -> list[str]:
    if not (isinstance(live, Deployment | DeploymentConfig) and isinstance(applied, type(live))):
        return []
    with suppress(InvalidInput):  # Planning reports a bad template, for that workload alone.
        changes = differences(stored_template(live), stored_template(applied))
        return [each.path for each in changes if each.after is None]
    return []


def _refuse_immutable_changes(live: Object, manifest: Object) -> None:
    for name in spec_for(live).immutable:
        value_of = attrgetter(f"spec.{name}")
        if value_of(live) != value_of(manifest):
            problem = "differs from the live object's, and cannot change"
            raise InvalidInput(f"spec.{wire_name(name)}", problem, str(live.ref))


def _dig(value: object, path: tuple[str, ...]) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _check_strategy(manifest: Deployment) -> None:
    """Stored, a bad one only makes its workload wait. A manifest can still be mended before it does."""
    with errors_name_object(manifest.ref):
        if manifest.spec.strategy.extra.keys() & {"canary", "blueGreen"}:
            read_strategy(manifest.spec.strategy.extra.thaw(), "spec.strategy")
        overrides = read_json_object(manifest.metadata.annotations.get(POLICY, "{}"), annotation_path(POLICY))
        if overrides.get("strategy") is not None:
            read_strategy(overrides["strategy"], f"{annotation_path(POLICY)}.strategy")
