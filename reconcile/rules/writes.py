"""Making actions. Each takes its object as it was observed, so that a stale write is refused."""

from collections.abc import Iterable, Mapping

from reconcile.model.actions import (
    Action,
    Annotate,
    AnyStatus,
    Create,
    Delete,
    Part,
    Relabel,
    Scale,
    SetStatus,
    Update,
)
from reconcile.model.frozen import NO_LABELS, Document, Json, Labels
from reconcile.model.objects import Object
from reconcile.model.snapshot import AnySet, Workload, WorkloadWithStatus
from reconcile.model.templates import Difference
from reconcile.wire.objects import write_object


def create_set(created: AnySet, reason: str, changes: tuple[Difference, ...] = ()) -> Create:
    manifest = Document(write_object(created))
    target = created.ref
    return Create(
        created.name,
        created.size,
        manifest=manifest,
        changes=changes,
        reason=reason,
        code="SetCreated",
        target=target,
    )


def scale(target: AnySet | Workload, size: int, reason: str, annotations: Labels = NO_LABELS) -> Scale:
    previous = target.spec.replicas
    code = "ScaledUp" if size > previous else "ScaledDown"
    return Scale(
        target.name,
        size,
        annotations=annotations,
        previous=previous,
        reason=reason,
        code=code,
        target=target.ref,
    )


def resize(target: AnySet, size: int, reason: str) -> list[Action]:
    """Scale it, unless it has this size already."""
    return [] if size == target.spec.replicas else [scale(target, size, reason)]


def annotate(target: Object, wanted: Mapping[str, str | None], reason: str, code: str) -> list[Action]:
    """Write those of the annotations that would change, if any would."""
    changes = changed(target.metadata.annotations, wanted)
    if not changes:
        return []
    return [Annotate(target.name, changes, reason=reason, code=code, target=target.ref)]


def relabel(target: Object, labels: Mapping[str, object], reason: str, part: Part = "labels") -> Relabel:
    return Relabel(target.name, labels, part, reason=reason, code="Relabelled", target=target.ref)


def update(target: Object, patch: Json, reason: str, code: str) -> Update:
    return Update(target.name, patch, reason=reason, code=code, target=target.ref)


def delete(target: Object, reason: str, code: str) -> Delete:
    return Delete(target.name, reason=reason, code=code, target=target.ref)


def set_status(workload: WorkloadWithStatus, status: AnyStatus, reason: str, code: str) -> SetStatus:
    previous = workload.status
    return SetStatus(workload.name, status, previous=previous, reason=reason, code=code, target=workload.ref)


def changed(present: Mapping[str, str], wanted: Mapping[str, str | None]) -> dict[str, str | None]:
    """The keys that would change. None stands for absence."""
    return {key: value for key, value in wanted.items() if present.get(key) != value}


def sizes_after(actions: Iterable[Action]) -> dict[str, int]:
    """The new size of each set that these actions scale, by name."""
    return {action.name: action.replicas for action in actions if isinstance(action, Scale)}
