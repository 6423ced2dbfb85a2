"""The one table that says how each kind is read."""

from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Input, Object
from reconcile.wire.kinds import deployment, deploymentconfig, machinedeployment, openshift_machineset
from reconcile.wire.kinds.custom import DECLARED, INPUT
from reconcile.wire.kinds.spec import Reading

# Of two API versions the newer comes first, and of two kinds with one name, the one that the name means.
READINGS = (
    *deployment.READINGS,
    *deploymentconfig.READINGS,
    *machinedeployment.READINGS,
    *openshift_machineset.READINGS,
)

WORKLOAD_NAMES = tuple({each.kind.name: None for each in READINGS if any(each.companions)})
_BY_KIND = {(each.kind.api_version, each.kind.name): each for each in READINGS}
_BUILT_IN = frozenset(each.kind.resource for each in READINGS if not each.is_optional)


def reading_of(kind: Kind) -> Reading:
    """The kind's row. Any kind without one of its own has been declared by the caller."""
    return DECLARED if kind.derive else _BY_KIND.get((kind.api_version, kind.name), DECLARED)


def is_custom(kind: Kind) -> bool:
    """Whether a caller may declare it, which then overrides any optional row."""
    return kind.resource not in _BUILT_IN


def names_built_in(item: Json) -> bool:
    """Whether the item is of a kind that no declaration can change."""
    version, name = item.get("apiVersion"), item.get("kind")
    row = _BY_KIND.get((version, name)) if type(version) is type(name) is str else None
    return row is not None and not row.is_optional


def reading_for(observed: Object) -> Reading:
    """The row by which an object was read. A caller's declaration can have overridden its kind's."""
    reading = reading_of(observed.kind)
    return (
        reading if isinstance(observed, reading.cls) else INPUT if isinstance(observed, Input) else DECLARED
    )


def is_declared(observed: Object) -> bool:
    return reading_for(observed) is DECLARED
