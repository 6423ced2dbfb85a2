"""How far a child has come with whatever it was last given. Each kind has its own way to tell."""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from attrs import evolve

from reconcile import waits
from reconcile.model.deployment import ROLLED_BACK, Deployment
from reconcile.model.errors import errors_name_object
from reconcile.model.frozen import Json
from reconcile.model.kinds import DAEMON_SET, JOB, STATEFUL_SET, Kind
from reconcile.model.objects import Object, ObjectStatus
from reconcile.model.snapshot import Workload
from reconcile.planners import planner_of
from reconcile.rules.conditions import COMPLETE, PROGRESSING, find
from reconcile.rules.context import Context
from reconcile.wire.converter import structure
from reconcile.wire.sources.clients import as_dict

READY = "Ready"


class Phase(Enum):
    UNSEEN = "its controller has yet to see its spec"
    ROLLING = "its rollout is under way"
    FAILED = "its rollout has failed"
    SICK = "its rollout has completed, and it is no longer available"
    DONE = "done"


class Progress(NamedTuple):
    phase: Phase
    detail: str = ""

    def __str__(self) -> str:
        return self.detail or self.phase.value


def progress_of(child: Object, context: Context) -> Progress:
    with errors_name_object(child.ref):
        if isinstance(child, Workload):
            return _of_workload(child, context)
        return _BY_KIND.get(child.kind, _by_ready_condition)(child)


def status_of(child: Object) -> ObjectStatus:
    """What every status may have, for a kind that is held as it came."""
    status = _part(child, "status")
    return structure(
        ObjectStatus, {name: status.get(name) for name in ("observedGeneration", "conditions")}, "status"
    )


def _of_workload(child: Workload, context: Context) -> Progress:
    if isinstance(child, Deployment) and child.awaits:
        return Progress(Phase.ROLLING, str(waits.ObjectMissing(*child.awaits)))
    if why := child.metadata.annotations.get(ROLLED_BACK):
        return Progress(Phase.FAILED, why)
    status, conditions = planner_of(child).status(child, context), child.status.conditions
    if status.state == "done":
        return Progress(Phase.DONE)
    refusal = find(conditions, "ReplicaFailure")
    detail = (
        f"{refusal.message}; {status.message}" if refusal and refusal.status == "True" else status.message
    )
    if status.state == "failed":
        return Progress(Phase.FAILED, detail)
    if child.status.observed_generation < max(child.metadata.generation, 1):
        return Progress(Phase.UNSEEN)
    if not (isinstance(child, Deployment) and _has_completed(child, context)):
        return Progress(Phase.ROLLING, detail)
    available = find(conditions, "Available")
    return Progress(
        Phase.DONE if available and available.status == "True" and status.available else Phase.SICK
    )


def _has_completed(child: Deployment, context: Context) -> bool:
    """Whether it would be done, but for pods that it has lost or been asked for since."""
    status, size = child.status, child.spec.replicas
    progressing = find(status.conditions, PROGRESSING)
    if not (
        progressing and progressing.reason == COMPLETE and status.updated_replicas == status.replicas > 0
    ):
        return False
    healed = evolve(
        child, status=evolve(status, replicas=size, updated_replicas=size, available_replicas=size)
    )
    return planner_of(child).status(healed, context).state == "done"


def _of_job(job: Object) -> Progress:
    true = {each.type: each for each in status_of(job).conditions if each.status == "True"}
    if failure := true.get("Failed"):
        return Progress(
            Phase.FAILED, f"{failure.message or failure.reason or 'it has failed'}; delete it to try again"
        )
    return Progress(Phase.DONE) if "Complete" in true else Progress(Phase.ROLLING, "it has not completed")


def _of_stateful_set(child: Object) -> Progress:
    if _is_unseen(child):
        return Progress(Phase.UNSEEN)
    spec, status = _part(child, "spec"), _part(child, "status")
    strategy = as_dict(spec.get("updateStrategy") or {}, "spec.updateStrategy")
    size, ready, updated = (
        _count(spec, "replicas", 1),
        _count(status, "readyReplicas"),
        _count(status, "updatedReplicas"),
    )
    is_one_version = status.get("currentRevision") == status.get("updateRevision")
    if strategy.get("type") == "OnDelete":  # Nothing rolls it, so there is no rollout to wait for.
        is_updated = True
    elif (rolling := strategy.get("rollingUpdate")) is not None:
        is_updated = updated >= size - _count(as_dict(rolling), "partition")
    else:
        is_updated = is_one_version
    if is_updated and ready >= size:
        return Progress(Phase.DONE)
    return Progress(
        Phase.SICK if is_one_version else Phase.ROLLING, f"{updated} of {size} updated, {ready} ready"
    )


def _of_daemon_set(child: Object) -> Progress:
    if _is_unseen(child):
        return Progress(Phase.UNSEEN)
    status, strategy = _part(child, "status"), as_dict(_part(child, "spec").get("updateStrategy") or {})
    size, updated = _count(status, "desiredNumberScheduled"), _count(status, "updatedNumberScheduled")
    available = _count(status, "numberAvailable")
    if available >= size and (updated >= size or strategy.get("type") == "OnDelete"):
        return Progress(Phase.DONE)
    return Progress(Phase.ROLLING, f"{updated} of {size} updated, {available} available")


def _by_ready_condition(child: Object) -> Progress:
    status = status_of(child)
    if (ready := find(status.conditions, READY)) is None:
        return Progress(Phase.DONE)
    if 0 < (ready.observed_generation or status.observed_generation) < child.metadata.generation:
        return Progress(Phase.UNSEEN)
    if ready.status == "True":
        return Progress(Phase.DONE)
    return Progress(Phase.ROLLING, ready.message or ready.reason or "it is not Ready")


_BY_KIND: dict[Kind, Callable[[Object], Progress]] = {
    JOB: _of_job,
    STATEFUL_SET: _of_stateful_set,
    DAEMON_SET: _of_daemon_set,
}


def has_running_pods(job: Object) -> bool:
    return _of_job(job).phase is Phase.ROLLING and _count(_part(job, "status"), "ready") > 0


def _is_unseen(child: Object) -> bool:
    return status_of(child).observed_generation < max(child.metadata.generation, 1)


def _part(child: Object, name: str) -> Json:
    return as_dict(child.extra.get(name) or {}, name)


def _count(fields: Json, name: str, default: int = 0) -> int:
    return default if fields.get(name) is None else structure(int, fields[name], name)
