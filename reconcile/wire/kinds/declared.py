"""How a kind that the caller declared is read: as a Deployment, through `derive` if it has one."""

from attrs import evolve

from reconcile.model.deployments import Deployment, DeploymentSpec
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.wire.kinds.deployments import DEPLOYMENTS
from reconcile.wire.kinds.reading import all_fields
from reconcile.wire.records import with_own_fields
from reconcile.wire.sources.clients import as_dict, plain_dict

# In a dump of a custom resource, the Deployment spec that was derived from it.
_DERIVED_SPEC = "derivedSpec"


def _fields(kind: Kind, data: Json) -> Json:
    resource = {name: value for name, value in data.items() if name != _DERIVED_SPEC}
    # A function would make the value hard to pickle, so only a catalogue's kinds keep theirs.
    fields = all_fields(evolve(kind, derive=None) if kind.derive else kind, resource)
    derived = _derived(kind, resource) if kind.derive else data.get(_DERIVED_SPEC)
    if derived is not None:
        fields["spec"], fields["ownSpec"] = derived, data.get("spec") or {}
    elif data.get("spec") is not None:
        fields["spec"] = with_own_fields(DeploymentSpec, as_dict(data["spec"], "spec"))
    return with_own_fields(Deployment, fields)


def _derived(kind: Kind, resource: Json) -> object:
    assert kind.derive
    return kind.derive(plain_dict(resource))


def _restore(wire: Json) -> Json:
    if "ownSpec" in wire:
        wire["spec"], wire[_DERIVED_SPEC] = wire.pop("ownSpec"), wire["spec"]
    return wire


DECLARED = evolve(DEPLOYMENTS, fields=_fields, restore=_restore, strange_fields=lambda _: ())
