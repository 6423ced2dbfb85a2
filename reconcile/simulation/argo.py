"""Argo Rollouts' own manifests, which are simulated by this library's rules, and never controlled."""

import attrs

from reconcile.model.argo_syntax import UNSUPPORTED, read_strategy
from reconcile.model.deployment import Deployment, DeploymentSpec
from reconcile.model.errors import ErrorHandler, InvalidInput, errors_name_object, reraise, with_object
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.wire.converter import wire_name
from reconcile.wire.objects import describe, read_as
from reconcile.wire.sources.clients import as_dict, fields_of, plain_dict

ROLLOUT = Kind("argoproj.io/v1alpha1", "Rollout", "rollouts")
NOTE = "by reconcile's rules, which differ from Argo's in some cases"
_SUPPORTED = {*map(wire_name, attrs.fields_dict(DeploymentSpec)), "progressDeadlineAbort"}


def is_rollout(item: Json) -> bool:
    return (item.get("apiVersion"), item.get("kind")) == (ROLLOUT.api_version, ROLLOUT.name)


def is_manifest(item: Json) -> bool:
    return not (fields_of(item.get("metadata")) or {}).get("uid")


def read_rollout(item: Json, on_unsupported: ErrorHandler = reraise) -> Deployment:
    """A field that `on_unsupported` lets pass is left out."""
    subject = describe(ROLLOUT.name, item)

    def leave_out(parent: Json, name: str, error: InvalidInput) -> None:
        on_unsupported(with_object(subject, error))
        del parent[name]

    with errors_name_object(subject):
        if not is_manifest(item):
            problem = "is set, but only a manifest can be simulated: Argo keeps progress its own way"
            raise InvalidInput("metadata.uid", problem)
        manifest = plain_dict(item) | {"status": None}
        spec = as_dict(manifest.get("spec") or {}, "spec")
        if spec.get("workloadRef"):
            raise InvalidInput("spec.workloadRef", f"{UNSUPPORTED}: give the Rollout its own template")
        for name in [name for name, value in spec.items() if value and name not in _SUPPORTED]:
            leave_out(spec, name, InvalidInput(f"spec.{name}", UNSUPPORTED))
        read_strategy(spec.get("strategy") or {}, "spec.strategy", leave_out)
        return read_as(Deployment, ROLLOUT, manifest)
