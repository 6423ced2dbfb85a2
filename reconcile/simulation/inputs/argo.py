"""Argo Rollouts' own manifests, which are simulated by this library's rules, and never controlled."""

from collections.abc import Iterable

import attrs

from reconcile.model.argo_syntax import UNSUPPORTED, read_strategy
from reconcile.model.deployment import Deployment, DeploymentSpec
from reconcile.model.errors import (
    ErrorHandler,
    InvalidInput,
    errors_name_file,
    errors_name_object,
    reraise,
    shown,
)
from reconcile.model.frozen import Json
from reconcile.model.kinds import DEPLOYMENT, Kind
from reconcile.model.objects import Key, Object
from reconcile.wire.converter import unstructure, wire_name
from reconcile.wire.objects import describe, read_as
from reconcile.wire.sources.clients import as_dict, fields_of, plain_dict

ROLLOUT = Kind("argoproj.io/v1alpha1", "Rollout", "rollouts")
NOTE = "by reconcile's rules, which differ from Argo's in some cases"
_SUPPORTED = {*map(wire_name, attrs.fields_dict(DeploymentSpec)), "progressDeadlineAbort"}


def is_rollout(item: Json) -> bool:
    return (item.get("apiVersion"), item.get("kind")) == (ROLLOUT.api_version, ROLLOUT.name)


def is_manifest(item: Json) -> bool:
    return not (fields_of(item.get("metadata")) or {}).get("uid")


def has_workload_ref(item: Json) -> bool:
    return bool((fields_of(item.get("spec")) or {}).get("workloadRef"))


def with_rollouts(
    objects: dict[Key, Object], rollouts: Iterable[tuple[Json, str]], on_unsupported: ErrorHandler = reraise
) -> dict[Key, Object]:
    """Each comes with its file, and takes the place of a Deployment that it refers to.

    A field that `on_unsupported` lets pass is left out.
    """
    result = dict(objects)
    for item, origin in rollouts:
        with errors_name_file(origin), errors_name_object(subject := describe(ROLLOUT.name, item)):
            if not is_manifest(item):
                problem = "is set, but only a manifest can be simulated: Argo keeps progress its own way"
                raise InvalidInput("metadata.uid", problem)
            manifest = plain_dict(item) | {"status": None}
            if has_workload_ref(manifest):
                result.pop(_take_template(manifest, objects), None)
            for error in _drop_unsupported(manifest.get("spec") or {}):
                on_unsupported(InvalidInput(error.path, error.problem, subject, origin))
            rollout = read_as(Deployment, ROLLOUT, manifest)
        result[rollout.key] = rollout
    return result


def _take_template(manifest: Json, objects: dict[Key, Object]) -> Key:
    spec = manifest["spec"]
    namespace = as_dict(manifest.get("metadata"), "metadata").get("namespace")
    reference = as_dict(spec.pop("workloadRef"), "spec.workloadRef")
    kind = reference.get("kind") or DEPLOYMENT.name
    name = reference.get("name")
    referred = objects.get((str(namespace or "default"), str(name), DEPLOYMENT.resource))
    if kind != DEPLOYMENT.name or not isinstance(referred, Deployment):
        raise InvalidInput("spec.workloadRef", f"names {shown(kind)} {shown(name)}: pass that Deployment too")
    spec["template"] = unstructure(referred.spec.template)
    spec["selector"] = spec.get("selector") or unstructure(referred.spec.selector)
    return referred.key


def _drop_unsupported(spec: Json) -> list[InvalidInput]:
    dropped = []

    def drop(parent: Json, name: str, error: InvalidInput) -> None:
        dropped.append(error)
        del parent[name]

    for name in [name for name, value in as_dict(spec, "spec").items() if value and name not in _SUPPORTED]:
        drop(spec, name, InvalidInput(f"spec.{name}", UNSUPPORTED))
    read_strategy(spec.get("strategy") or {}, "spec.strategy", drop)
    return dropped
