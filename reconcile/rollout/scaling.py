"""The scale subresource."""

from collections.abc import Iterable

import attrs

from reconcile.model.actions import Scale
from reconcile.model.configs import DeploymentConfig
from reconcile.model.errors import InvalidInput, about
from reconcile.model.kinds import Kind
from reconcile.model.objects import Ref
from reconcile.model.plan import Plan
from reconcile.model.snapshot import Workload
from reconcile.planners.deployment.rollback import require_own_spec
from reconcile.planners.overview import overview_of
from reconcile.rules.context import timeless
from reconcile.wire.arguments import read_arguments
from reconcile.wire.records import structure


@attrs.frozen
class ScaleState:
    """How many replicas are asked for, how many exist in all versions together, and how to select them."""

    workload: Ref
    desired: int
    existing: int
    selector: str


def read_scale(workload: object, sets: object = None, *, kinds: Iterable[Kind] = ()) -> ScaleState:
    """With `sets`, replicas are counted from them and not from the workload's status, which may be behind."""
    return _read(workload, sets, kinds)[1]


def scale(
    workload: object, replicas: int, *, expected: int | None = None, kinds: Iterable[Kind] = ()
) -> Plan:
    """Change `spec.replicas`. With `expected`, only if that is what it is now."""
    found, _ = read_arguments(workload, declared=kinds)
    require_own_spec(found)
    replicas, desired = _count(found, replicas, "replicas"), found.spec.replicas
    if expected is not None and _count(found, expected, "expected") != desired:
        raise InvalidInput(
            "spec.replicas", f"was expected to be {expected}, and is {desired}", str(found.ref)
        )
    change = Scale(found.name, replicas, reason=f"it was {desired}", target=found.ref)
    return Plan(found.ref, () if replicas == desired else (change,))


def scale_reached(
    workload: object, replicas: int, sets: object = None, *, kinds: Iterable[Kind] = ()
) -> bool:
    """Whether the workload asks for this many, its controller has seen that, and just this many exist."""
    found, state = _read(workload, sets, kinds)
    replicas = _count(found, replicas, "replicas")
    is_seen = found.status.observed_generation >= found.metadata.generation
    keeps_none = isinstance(found, DeploymentConfig) and found.spec.test
    return is_seen and state.desired == replicas and state.existing == (0 if keeps_none else replicas)


def _read(workload: object, sets: object, kinds: Iterable[Kind]) -> tuple[Workload, ScaleState]:
    found, index = read_arguments(workload, sets, declared=kinds)
    counted = [found] if sets is None else overview_of(found, timeless(index)).sets
    selector = found.spec.selector
    if isinstance(found, DeploymentConfig):
        selector = selector.narrowed({"deploymentconfig": found.name})
    existing = sum(each.status.replicas or 0 for each in counted)
    return found, ScaleState(found.ref, found.spec.replicas, existing, str(selector))


def _count(workload: Workload, value: object, name: str) -> int:
    try:
        return structure(int, value, name)
    except InvalidInput as error:
        raise about(workload.ref, error) from None
