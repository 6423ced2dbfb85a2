"""A DeploymentConfig's counters and conditions."""

from reconcile.model.actions import SetStatus
from reconcile.model.annotations import BEST
from reconcile.model.deploymentconfig import ConfigStatus, DeploymentConfig
from reconcile.model.objects import Conditions
from reconcile.model.sets import PodSet
from reconcile.planners.deploymentconfig.observed import (
    COMPLETE,
    FAILED,
    PENDING,
    RUNNING,
    State,
    Work,
    is_cancelled,
    phase_of,
)
from reconcile.rules.conditions import renewed, with_condition, without
from reconcile.rules.explain import counted
from reconcile.rules.scaling import sizes_after

PROGRESSING = "Progressing"


def status_of(state: State, work: Work, *, observed: bool = True) -> ConfigStatus:
    stored, sizes = state.config.status, sizes_after(work.actions)
    asked = pods = ready = available = 0
    for controller in state.owned:
        asked += sizes.get(controller.metadata.name, controller.spec.replicas)
        pods += controller.status.replicas
        ready += controller.status.ready_replicas
        available += controller.status.available_replicas
    conditions = _note_availability(state, available)
    if state.latest:
        conditions = _note_progress(state, state.latest, conditions, work.moved)
    return ConfigStatus(
        observed_generation=state.config.metadata.generation if observed else stored.observed_generation,
        latest_version=stored.latest_version,
        replicas=pods,
        updated_replicas=state.latest.status.replicas if state.latest else 0,
        ready_replicas=ready,
        available_replicas=available,
        unavailable_replicas=max(0, asked - available),
        details=stored.details,
        conditions=conditions,
        extra=stored.extra,
    )


def counters_advanced(state: State, latest: PodSet) -> bool:
    if BEST in latest.metadata.annotations:  # It has been rescaled, which moves the counters too.
        return False
    stored, updated = state.config.status, latest.status.replicas
    old = sum(each.status.replicas for each in state.owned) - updated
    return updated > stored.updated_replicas or old < stored.replicas - stored.updated_replicas


def _note_availability(state: State, available: int) -> Conditions:
    if available >= max(state.budget.floor, 1):
        status, message = "True", "Deployment config has minimum availability."
    else:
        status, message = "False", "Deployment config does not have minimum availability."
    return with_condition(
        state.config.status.conditions, "Available", status, None, message, state.context.now
    )


def _note_progress(state: State, latest: PodSet, conditions: Conditions, moved: bool) -> Conditions:
    phase, who, now = phase_of(latest), f'replication controller "{latest.name}"', state.context.now
    if moved or (phase == RUNNING and counters_advanced(state, latest)):
        others, message = without(conditions, PROGRESSING), f"{who} is progressing"
        return renewed(others, PROGRESSING, "True", "ReplicationControllerUpdated", message, now)
    reason: str | None
    if phase == COMPLETE:
        status, reason, message = (
            "True",
            "NewReplicationControllerAvailable",
            f"{who} successfully rolled out",
        )
    elif phase == PENDING:
        status, reason, message = "Unknown", None, f'{who} is waiting for pod "{latest.name}-deploy" to run'
    elif phase == FAILED and is_cancelled(latest):
        status, reason, message = "False", "RolloutCancelled", f"rollout of {who} was cancelled"
    elif phase == FAILED:
        status, reason, message = "False", "ProgressDeadlineExceeded", f"{who} has failed progressing"
    else:
        return conditions
    return with_condition(conditions, PROGRESSING, status, reason, message, now)


def set_status(config: DeploymentConfig, status: ConfigStatus) -> SetStatus:
    if status.latest_version != config.status.latest_version:
        cause = (
            status.details.message if status.details and status.details is not config.status.details else ""
        )
        reason = f"the latest version becomes {status.latest_version}" + (f", for a {cause}" if cause else "")
    else:
        reason = counted(
            status.updated_replicas, config.spec.replicas, status.available_replicas, status.replicas
        )
    return SetStatus(
        config.name,
        status,
        previous=config.status,
        reason=reason,
        target=config.ref,
        code="StatusUpdated" if status.latest_version == config.status.latest_version else "VersionStarted",
    )
