"""The scale subresource: reading a replica count, changing it, and telling when it has been reached."""

from collections.abc import Iterable

import attrs

from reconcile.model.errors import InvalidInput, errors_name_object
from reconcile.model.kinds import Kind
from reconcile.model.objects import Ref
from reconcile.model.plan import Plan
from reconcile.model.snapshot import Workload
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners import planner_of
from reconcile.rules import writes
from reconcile.rules.context import lookup_context
from reconcile.wire.arguments import read_arguments
from reconcile.wire.converter import structure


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
    target, _ = read_arguments(workload, declared=kinds)
    planner_of(target).require_own_spec(target)
    planner_of(target).scale_of(target)  # A kind that is not ours to scale refuses.
    replicas = _count(target, replicas, "replicas")
    desired = target.spec.replicas
    if expected is not None and _count(target, expected, "expected") != desired:
        problem = f"was expected to be {expected}, and is {desired}"
        raise InvalidInput("spec.replicas", problem, str(target.ref))
    change = writes.scale(target, replicas, f"it was {desired}")
    return Plan(target.ref, () if replicas == desired else (change,))


def scale_reached(
    workload: object, replicas: int, sets: object = None, *, kinds: Iterable[Kind] = ()
) -> bool:
    """Whether the workload asks for this many, its controller has seen that, and just this many exist."""
    target, state = _read(workload, sets, kinds)
    replicas = _count(target, replicas, "replicas")
    is_seen = target.status.observed_generation >= target.metadata.generation
    _, at_rest = planner_of(target).scale_of(target)
    return is_seen and state.desired == replicas and state.existing == at_rest


def _read(workload: object, sets: object, kinds: Iterable[Kind]) -> tuple[Workload, ScaleState]:
    target, index = read_arguments(workload, sets, declared=kinds)
    selector, _ = planner_of(target).scale_of(target)
    existing = target.status.replicas or 0
    if sets is not None:
        counted = planner_of(target).overview(target, lookup_context(index)).sets
        if live := selector.match_labels.get(POD_TEMPLATE_HASH):
            counted = [each for each in counted if each.metadata.labels.get(POD_TEMPLATE_HASH) == live]
        existing = sum(each.status.replicas or 0 for each in counted)
    return target, ScaleState(target.ref, target.spec.replicas, existing, str(selector))


def _count(workload: Workload, value: object, name: str) -> int:
    with errors_name_object(workload.ref):
        return structure(int, value, name)
