"""A DeploymentConfig's counters and conditions, in OpenShift's words. `Progressing` follows the latest rc."""

from reconcile.model.actions import SetStatus
from reconcile.model.annotations import HIGH_WATER_MARK
from reconcile.model.deploymentconfig import ConfigStatus, DeploymentConfig
from reconcile.model.objects import Conditions
from reconcile.model.sets import PodSet
from reconcile.planners.deploymentconfig.observed import (
    COMPLETE,
    FAILED,
    PENDING,
    RUNNING,
    ObservedConfig,
    Work,
    is_cancelled,
    phase_of,
)
from reconcile.rules import writes
from reconcile.rules.conditions import PROGRESSING, TIMED_OUT, renewed, with_condition, without
from reconcile.rules.explain import counted


def status_of(observed: ObservedConfig, work: Work) -> ConfigStatus:
    stored = observed.config.status
    sizes = writes.sizes_after(work.actions)
    asked = pods = ready = available = 0
    for rc in observed.owned:
        asked += sizes.get(rc.name, rc.size)
        pods += rc.status.replicas
        ready += rc.status.ready_replicas
        available += rc.status.available_replicas
    conditions = _note_availability(observed, available)
    if observed.latest:
        conditions = _note_progress(observed, observed.latest, conditions, work.moved)
    return ConfigStatus(
        observed_generation=observed.config.metadata.generation,
        latest_version=stored.latest_version,
        replicas=pods,
        updated_replicas=observed.latest.status.replicas if observed.latest else 0,
        ready_replicas=ready,
        available_replicas=available,
        unavailable_replicas=max(0, asked - available),
        details=stored.details,
        conditions=conditions,
        extra=stored.extra,
    )


def counters_advanced(observed: ObservedConfig, latest: PodSet) -> bool:
    if HIGH_WATER_MARK in latest.metadata.annotations:  # It has been rescaled, which moves the counters too.
        return False
    stored = observed.config.status
    updated = latest.status.replicas
    old = sum(each.status.replicas for each in observed.owned) - updated
    return updated > stored.updated_replicas or old < stored.replicas - stored.updated_replicas


def _note_availability(observed: ObservedConfig, available: int) -> Conditions:
    if available >= max(observed.limits.floor, 1):
        status = "True"
        message = "Deployment config has minimum availability."
    else:
        status = "False"
        message = "Deployment config does not have minimum availability."
    stored = observed.config.status.conditions
    return with_condition(stored, "Available", status, None, message, observed.context.now)


def _note_progress(
    observed: ObservedConfig, latest: PodSet, conditions: Conditions, moved: bool
) -> Conditions:
    phase = phase_of(latest)
    who = f'replication controller "{latest.name}"'
    now = observed.context.now
    if moved or (phase == RUNNING and counters_advanced(observed, latest)):
        others = without(conditions, PROGRESSING)
        message = f"{who} is progressing"
        return renewed(others, PROGRESSING, "True", "ReplicationControllerUpdated", message, now)
    verdict: tuple[str, str | None, str]
    if phase == COMPLETE:
        verdict = "True", "NewReplicationControllerAvailable", f"{who} successfully rolled out"
    elif phase == PENDING:
        verdict = "Unknown", None, f'{who} is waiting for pod "{latest.name}-deploy" to run'
    elif phase == FAILED and is_cancelled(latest):
        verdict = "False", "RolloutCancelled", f"rollout of {who} was cancelled"
    elif phase == FAILED:
        verdict = "False", TIMED_OUT, f"{who} has failed progressing"
    else:
        return conditions
    status, reason, message = verdict
    return with_condition(conditions, PROGRESSING, status, reason, message, now)


def set_status(config: DeploymentConfig, status: ConfigStatus) -> SetStatus:
    if status.latest_version == config.status.latest_version:
        reason = counted(status, status.updated_replicas, config.spec.replicas)
        return writes.set_status(config, status, reason, "StatusUpdated")
    reason = f"the latest version becomes {status.latest_version}"
    cause = status.details
    if cause and cause.message and cause is not config.status.details:
        reason += f", for a {cause.message}"
    return writes.set_status(config, status, reason, "VersionStarted")
