"""Argo Rollouts' own manifests, which are simulated by this library's rules, and never controlled."""

import re
from functools import reduce
from typing import Any, cast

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


def is_rollout(item: Json) -> bool:
    return (item.get("apiVersion"), item.get("kind")) == (ROLLOUT.api_version, ROLLOUT.name)


def is_manifest(item: Json) -> bool:
    return not (fields_of(item.get("metadata")) or {}).get("uid")


def read_rollout(item: Json, on_unsupported: ErrorHandler = reraise) -> Deployment:
    """A field that `on_unsupported` lets pass is left out."""
    with errors_name_object(describe(ROLLOUT.name, item)):
        if not is_manifest(item):
            raise InvalidInput(
                "metadata.uid",
                "is set, but only a manifest can be simulated: Argo keeps progress its own way",
            )
        manifest = plain_dict(item) | {"status": None}
        spec = as_dict(manifest.get("spec") or {}, "spec")
        if spec.get("workloadRef"):
            raise InvalidInput("spec.workloadRef", f"{UNSUPPORTED}: give the Rollout its own template")
        while path := _unsupported(spec):
            on_unsupported(with_object(describe(ROLLOUT.name, item), InvalidInput(path, UNSUPPORTED)))
            *parents, name = re.findall(r"[^.\[\]]+", path)
            del reduce(
                lambda part, step: part[int(step) if isinstance(part, list) else step],
                parents,
                cast(Any, manifest),
            )[name]
        return read_as(Deployment, ROLLOUT, manifest)


def _unsupported(spec: Json) -> str | None:
    known = {*map(wire_name, attrs.fields_dict(DeploymentSpec)), "progressDeadlineAbort"}
    if strange := [name for name, value in spec.items() if name not in known and value]:
        return f"spec.{strange[0]}"
    try:
        read_strategy(spec.get("strategy") or {}, "spec.strategy")
    except InvalidInput as error:
        if error.problem != UNSUPPORTED or not re.fullmatch(r"(\.?\w+(\[[0-9]+\])?)+", error.path):
            raise
        return error.path
    return None
