"""How far a workload or a Job has come with whatever it was last given. Each kind has its own way to tell."""

from collections.abc import Callable

from attrs import evolve

from reconcile import waits
from reconcile.model.deployment import ROLLED_BACK, Deployment
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.kinds import (
    DAEMON_SET,
    DEPLOYMENT,
    DEPLOYMENT_CONFIG,
    JOB,
    MACHINE_DEPLOYMENT,
    STATEFUL_SET,
    Kind,
)
from reconcile.model.reports import Status
from reconcile.model.snapshot import Workload
from reconcile.planners import planner_of
from reconcile.releases.readiness import DONE, Phase, Progress, condition_in, in_words, is_true, number_in
from reconcile.rules.conditions import COMPLETE, PROGRESSING, find
from reconcile.rules.context import Context
from reconcile.wire.sources.clients import fields_of


def progress_of(kind: Kind, workload: Workload | None, fields: Json, context: Context) -> Progress | None:
    """None for a child that is neither."""
    if workload:
        return _of_workload(workload, context)
    if kind in _BY_KIND:
        return _BY_KIND[kind](fields)
    if kind in _ALWAYS_WORKLOADS:
        return Progress(Phase.ROLLING, "it cannot be read as a workload")
    return None


def _of_workload(child: Workload, context: Context) -> Progress:
    if isinstance(child, Deployment) and child.awaits:
        return Progress(Phase.ROLLING, str(waits.ObjectMissing(*child.awaits)))
    try:
        status = planner_of(child).status(child, context)
    except InvalidInput as error:
        return Progress(Phase.ROLLING, f"its progress cannot be told: {error}")
    phase = _phase_of(child, status, context)
    return Progress(phase, _detail_of(child, status, phase), status.available, status.desired)


def _phase_of(child: Workload, status: Status, context: Context) -> Phase:
    if status.state == "failed" or child.metadata.annotations.get(ROLLED_BACK):
        return Phase.FAILED
    if status.state == "done":
        return Phase.DONE
    if child.status.observed_generation < max(child.metadata.generation, 1):
        return Phase.UNSEEN
    if not (isinstance(child, Deployment) and _has_completed(child, context)):
        return Phase.ROLLING
    available = find(child.status.conditions, "Available")
    if available and available.status == "True" and status.available:
        return Phase.DONE
    return Phase.SICK


def _detail_of(child: Workload, status: Status, phase: Phase) -> str:
    if phase not in (Phase.FAILED, Phase.ROLLING):
        return ""
    refusal = find(child.status.conditions, "ReplicaFailure")
    if why := child.metadata.annotations.get(ROLLED_BACK):
        return why
    if status.state == "paused" and (path := planner_of(child).paused_by(child)):
        return f"it is {waits.Paused(path)}"
    if refusal and refusal.status == "True":
        return f"{refusal.message}; {status.message}"
    return status.message


def _has_completed(child: Deployment, context: Context) -> bool:
    """Whether it would be done, but for pods that it has lost or been asked for since."""
    status = child.status
    progressing = find(status.conditions, PROGRESSING)
    if not (
        progressing and progressing.reason == COMPLETE and status.updated_replicas == status.replicas > 0
    ):
        return False
    size = child.spec.replicas
    healed = evolve(
        child, status=evolve(status, replicas=size, updated_replicas=size, available_replicas=size)
    )
    return planner_of(child).status(healed, context).state == "done"


def progress_of_job(job: Json) -> Progress:
    status = part_of(job, "status")
    failure = condition_in(status, "Failed")
    if is_true(failure):
        return Progress(Phase.FAILED, f"{in_words(failure, 'it has failed')}; delete it to try again")
    if is_true(condition_in(status, "Complete")):
        return DONE
    if part_of(job, "spec").get("suspend"):
        return Progress(Phase.ROLLING, "it is suspended")
    if status and not count_in(status, "active"):
        return Progress(Phase.ROLLING, "it has no pod: if that lasts, its Events say why")
    return Progress(Phase.ROLLING, "it has not completed")


def _of_stateful_set(child: Json) -> Progress:
    if _is_unseen(child):
        return Progress(Phase.UNSEEN)
    spec = part_of(child, "spec")
    status = part_of(child, "status")
    strategy = part_of(spec, "updateStrategy")
    size = count_in(spec, "replicas", 1)
    available = count_in(status, "availableReplicas")
    updated = count_in(status, "updatedReplicas")
    is_one_version = status.get("currentRevision") == status.get("updateRevision")
    if strategy.get("type") == "OnDelete":  # Nothing rolls it, so there is no rollout to wait for.
        is_updated = True
    elif strategy.get("rollingUpdate") is not None:
        is_updated = updated >= size - count_in(part_of(strategy, "rollingUpdate"), "partition")
    else:
        is_updated = is_one_version
    phase = Phase.SICK if is_one_version else Phase.ROLLING
    if is_updated and available >= size:
        phase = Phase.DONE
    has_old_pods = updated < count_in(status, "replicas", size)
    return Progress(
        phase, f"{updated} of {size} updated, {available} available", available, size, has_old_pods
    )


def _of_daemon_set(child: Json) -> Progress:
    if _is_unseen(child):
        return Progress(Phase.UNSEEN)
    status = part_of(child, "status")
    size = count_in(status, "desiredNumberScheduled")
    available = count_in(status, "numberAvailable")
    updated = count_in(status, "updatedNumberScheduled")
    is_updated = (
        updated >= size or part_of(part_of(child, "spec"), "updateStrategy").get("type") == "OnDelete"
    )
    phase = Phase.DONE if is_updated and available >= size else Phase.ROLLING
    return Progress(
        phase, f"{updated} of {size} updated, {available} available", available, size, updated < size
    )


_BY_KIND: dict[Kind, Callable[[Json], Progress]] = {
    JOB: progress_of_job,
    STATEFUL_SET: _of_stateful_set,
    DAEMON_SET: _of_daemon_set,
}
_ALWAYS_WORKLOADS = DEPLOYMENT, DEPLOYMENT_CONFIG, MACHINE_DEPLOYMENT


def _is_unseen(child: Json) -> bool:
    seen = count_in(part_of(child, "status"), "observedGeneration")
    return seen < max(count_in(child["metadata"], "generation"), 1)


def part_of(fields: Json, name: str) -> Json:
    return fields_of(fields.get(name)) or {}


def count_in(fields: Json, name: str, default: int = 0) -> int:
    number = number_in(fields, name)
    return default if number is None else number
