"""Saying what in the input goes unused, or is missing from it."""

from collections.abc import Iterator

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.snapshot import Snapshot, index_of
from reconcile.model.workers import STRATEGY, WorkerSet
from reconcile.planners import planner_of
from reconcile.rules.context import lookup_context
from reconcile.simulation.cluster import MEMBERS
from reconcile.wire.kinds.table import reading_for
from reconcile.wire.loading import Loader

_OTHER_WORKLOADS = ("StatefulSet", "DaemonSet", "Job", "CronJob", "Rollout", "MachinePool")


def notes_on(snapshot: Snapshot, loader: Loader) -> Iterator[object]:
    yield from loader.sightings.notes
    context = lookup_context(index_of(snapshot))
    for workload in snapshot.workloads:
        if not workload.metadata.uid:
            for path in reading_for(workload).strange_fields(workload):
                source = loader.origins.get(str(workload.ref), "")
                yield InvalidInput(path, "unknown field, kept but not read", str(workload.ref), source)
        elif count := workload.status.replicas:
            if isinstance(workload, WorkerSet):
                lacking = None if MEMBERS[type(workload)].members_of(workload, context.index) else "Machine"
            else:
                lacking = None if planner_of(workload).overview(workload, context).sets else "set"
            if lacking:
                problem = f"its status counts {count} replicas, but no {lacking} of it was given"
                yield f"{workload.ref}: {problem}, so the result is not what the cluster would do"


def note_on_skipped(item: Json) -> str | None:
    kind, spec = item.get("kind"), item.get("spec")
    if not isinstance(kind, str):
        return None
    if kind in ("ResourceQuota", "PodDisruptionBudget"):
        return "cannot be read, or is of an old API version, and is not used"
    has_template = (
        isinstance(spec, dict) and "template" in spec and ("replicas" in spec or "selector" in spec)
    )
    return "this kind is not planned" if kind in _OTHER_WORKLOADS or has_template else None


def notes_on_bystanders(snapshot: Snapshot) -> Iterator[str]:
    for each in snapshot.related:
        if isinstance(each, WorkerSet):
            yield f"{each.ref}: not planned, until it has the annotation {STRATEGY}=RollingUpdate"
