"""The one table that says how each kind is read."""

from reconcile.model.frozen import Json
from reconcile.model.kinds import DEPLOYMENT, USUAL_KINDS, Kind
from reconcile.model.objects import Object, ReferencedObject
from reconcile.wire.kinds import deployment, deploymentconfig, machinedeployment, openshift_machineset
from reconcile.wire.kinds.custom import DECLARED, REFERENCED
from reconcile.wire.kinds.spec import KindSpec

# Of two API versions the newer comes first, and of two kinds with one name, the one that the name means.
KIND_SPECS = (
    *deployment.KIND_SPECS,
    *deploymentconfig.KIND_SPECS,
    *machinedeployment.KIND_SPECS,
    *openshift_machineset.KIND_SPECS,
)

WORKLOAD_NAMES = tuple({each.kind.name: None for each in KIND_SPECS if each.set_kind})
_BY_KIND = {(each.kind.api_version, each.kind.name): each for each in KIND_SPECS}
_BUILT_IN = frozenset(each.kind.resource for each in KIND_SPECS if not each.is_optional)


def spec_of_kind(kind: Kind) -> KindSpec:
    """The kind's row. Any kind without one of its own has been declared by the caller."""
    if kind.derive:
        return DECLARED
    return _BY_KIND.get((kind.api_version, kind.name), DECLARED)


def is_custom(kind: Kind) -> bool:
    """Whether a caller may declare it, which then overrides any optional row."""
    return kind.resource not in _BUILT_IN


def may_roll_as_deployment(kind: Kind) -> bool:
    """Whether it is the Deployment, or a caller's own kind, which may have a spec like that."""
    return kind == DEPLOYMENT or (is_custom(kind) and kind not in USUAL_KINDS.values())


def names_built_in(item: Json) -> bool:
    """Whether the item is of a kind that no declaration can change."""
    version = item.get("apiVersion")
    name = item.get("kind")
    row = _BY_KIND.get((version, name)) if type(version) is type(name) is str else None
    return row is not None and not row.is_optional


def spec_for(observed: Object) -> KindSpec:
    """The row by which an object was read. A caller's declaration can have overridden its kind's."""
    kind_spec = spec_of_kind(observed.kind)
    if isinstance(observed, kind_spec.cls):
        return kind_spec
    return REFERENCED if isinstance(observed, ReferencedObject) else DECLARED


def is_declared(observed: Object) -> bool:
    return spec_for(observed) is DECLARED
