"""How a kind that the caller declared is read: as a Deployment, through `derive` if it has one.

The caller's own spec is kept beside the derived one, and is what is written back.
"""

from base64 import b64encode
from collections.abc import Callable
from typing import NoReturn

from attrs import evolve

from reconcile.model.annotations import KEPT_BY, MANIFEST
from reconcile.model.deployment import Deployment, DeploymentSpec
from reconcile.model.errors import InvalidInput, as_text, expected
from reconcile.model.frozen import Json
from reconcile.model.kinds import SECRET, UNKNOWN, Kind, undeclared
from reconcile.model.objects import ReferencedObject
from reconcile.wire.converter import with_own_fields
from reconcile.wire.kinds.deployment import DEPLOYMENTS, finish_deployment
from reconcile.wire.kinds.spec import KindSpec, all_fields
from reconcile.wire.sources.clients import as_dict, fields_of, plain_dict
from reconcile.wire.templates.digest import digest

# In a dump of a custom resource: the Deployment spec that was derived from it, or what that awaits.
_DERIVED_SPEC = "derivedSpec"
_AWAITS = "derivedSpecAwaits"
_DIGEST = "derivedTemplateDigest"
_NO_SPEC: Json = {"replicas": 0, "template": {"spec": {}}}


class NotObserved(LookupError):
    """What `get` raises, with the kind and the name. `derive` may catch it, where the object is optional."""


def require_derived(deployment: Deployment) -> Deployment:
    if deployment.awaits:
        problem = f"is derived from {' '.join(deployment.awaits)}: pass that too"
        raise InvalidInput("spec", problem, str(deployment.ref))
    return deployment


def as_declared(dumped: Json) -> Json:
    """The resource as its owner knows it, without what was derived."""
    return {name: value for name, value in dumped.items() if name not in (_DERIVED_SPEC, _AWAITS, _DIGEST)}


def _fields(kind: Kind, data: Json) -> Json:
    resource = as_declared(data)
    fields = all_fields(undeclared(kind), resource)
    awaits = None
    if not kind.derive:
        derived = data.get(_DERIVED_SPEC)
        awaits = data.get(_AWAITS)
        fields["templateDigest"] = data.get(_DIGEST)
    else:
        try:
            derived = _derived(kind.derive, resource, (_nothing_yet,) if kind.reads else ())
        except NotObserved as missing:
            derived = _NO_SPEC
            awaits = missing.args
    if derived is not None:
        fields |= {"spec": derived, "ownSpec": data.get("spec") or {}, "awaits": awaits}
    elif data.get("spec") is not None:
        fields["spec"] = with_own_fields(DeploymentSpec, as_dict(data["spec"], "spec"))
    return with_own_fields(Deployment, fields)


def _derived(derive: Callable[..., object], resource: Json, more: tuple[object, ...]) -> Json:
    copy = plain_dict(resource)
    try:
        derived = derive(copy, *more)
    except NotObserved:
        raise
    except InvalidInput as error:
        raise InvalidInput(error.path, error.problem) from error
    except Exception as error:
        raise InvalidInput("spec", f"derive raised {type(error).__name__}: {error}") from error
    spec = fields_of(derived)
    if spec is None:
        raise expected("derive to return a Deployment's spec", derived, "spec")
    return spec


def _nothing_yet(kind_name: str, name: str) -> NoReturn:
    """Objects come in any order, so a kind that reads others is derived again once all have come."""
    raise NotObserved(kind_name, name)


def _restore(wire: Json) -> Json:
    if "ownSpec" in wire:
        wire[_DERIVED_SPEC] = wire["spec"]
        wire["spec"] = wire.pop("ownSpec")
    if "awaits" in wire:
        wire[_AWAITS] = wire.pop("awaits")
    if "templateDigest" in wire:
        wire[_DIGEST] = wire.pop("templateDigest")
    return wire


def _referenced_fields(kind: Kind, data: Json) -> Json:
    kept = _without_secrets(data) if kind == SECRET else data
    return with_own_fields(ReferencedObject, all_fields(undeclared(kind), kept))


def _without_secrets(secret: Json) -> Json:
    """A digest of each value is all that is kept, so nothing later can leak one.

    Annotations can hold them too.
    """
    metadata = as_dict(secret.get("metadata") or {}, "metadata")
    annotations = fields_of(metadata.get("annotations")) or {}
    metadata = {
        **metadata,
        "annotations": {name: annotations[name] for name in annotations.keys() & {MANIFEST, KEPT_BY}},
    }
    given = {name: fields_of(secret.get(name) or {}) for name in ("digests", "data", "stringData")}
    digests, data, typed = given.values()
    if digests is None or data is None or typed is None:
        raise InvalidInput(next(name for name in given if given[name] is None), "must be a mapping")
    data |= encoded(typed)
    # Digests go into pod templates, which many may read. Trying passwords against one takes the uid.
    uid = as_text(metadata.get("uid") or "")
    digests |= {key: digest(uid, str(key), str(value), length=20) for key, value in data.items()}
    return {"metadata": metadata, "type": secret.get("type"), "digests": digests}


def encoded(string_data: Json) -> Json:
    """A Secret's `stringData` as its `data`."""
    return {
        key: b64encode(str(value).encode(errors="replace")).decode() for key, value in string_data.items()
    }


DECLARED = evolve(
    DEPLOYMENTS,
    fields=_fields,
    finish=lambda resource: resource if resource.awaits else finish_deployment(resource),
    restore=_restore,
    unknown_paths=lambda _: (),
)
REFERENCED = KindSpec(kind=UNKNOWN, cls=ReferencedObject, fields=_referenced_fields)
