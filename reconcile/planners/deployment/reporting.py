"""A Deployment's counters, its conditions and its progress deadline."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from reconcile.model.deployments import DeploymentStatus
from reconcile.model.objects import MAX_INT32, Condition, Conditions
from reconcile.planners.deployment.state import REVISIONS, State
from reconcile.rules.conditions import find, renewed, with_condition, without

PROGRESSING = "Progressing"
COMPLETE = "NewReplicaSetAvailable"
TIMED_OUT = "ProgressDeadlineExceeded"
_UPDATED = "ReplicaSetUpdated"
_PAUSED = "DeploymentPaused"
_HELD = "RolloutHeld"


def has_deadline(state: State) -> bool:
    return state.deployment.spec.progress_deadline_seconds != MAX_INT32


def is_complete(state: State, status: DeploymentStatus) -> bool:
    return (
        state.budget.replicas == status.updated_replicas == status.replicas == status.available_replicas
        and status.observed_generation >= state.deployment.metadata.generation
    )


def deadline_of(state: State, progressing: Condition | None) -> datetime | None:
    """When the rollout times out, if its clock is running."""
    if (
        progressing is None
        or progressing.reason in (COMPLETE, TIMED_OUT, _PAUSED, _HELD)
        or not has_deadline(state)
    ):
        return None
    since = progressing.last_update_time or progressing.last_transition_time
    return since and since + timedelta(seconds=state.deployment.spec.progress_deadline_seconds)


def note_pause(state: State) -> Conditions:
    deployment = state.deployment
    conditions, now = deployment.status.conditions, state.context.now
    held = find(conditions, PROGRESSING)
    reason = held and held.reason
    if (reason == _PAUSED) == deployment.spec.paused or reason == TIMED_OUT:
        return conditions
    if deployment.metadata.deletion_timestamp or not has_deadline(state):
        return conditions
    if deployment.spec.paused:
        return renewed(conditions, PROGRESSING, "Unknown", _PAUSED, "Deployment is paused", now)
    return renewed(conditions, PROGRESSING, "Unknown", "DeploymentResumed", "Deployment is resumed", now)


def note_new_set(state: State, conditions: Conditions, verb: str, name: str) -> Conditions:
    if not has_deadline(state):
        return conditions
    reason = "NewReplicaSetCreated" if verb == "Created" else "FoundNewReplicaSet"
    # Upstream keeps the time of the set before, whose deadline may be about to pass.
    change = renewed if state.context.policy.auto_rollback else with_condition
    return change(
        conditions, PROGRESSING, "True", reason, f'{verb} new replica set "{name}"', state.context.now
    )


def status_of(
    state: State, sizes: Mapping[str, int], conditions: Conditions, *, rolling: bool
) -> DeploymentStatus:
    """The status once the sets have `sizes`. It is the stored one itself if nothing differs."""
    stored, generation = state.deployment.status, state.deployment.metadata.generation
    asked = pods = ready = available = 0
    terminating = None
    for each in state.sets:
        reported = each.status
        asked += sizes.get(each.metadata.name, each.spec.replicas)
        pods += reported.replicas
        ready += reported.ready_replicas
        available += reported.available_replicas
        if reported.terminating_replicas is not None:
            terminating = (terminating or 0) + reported.terminating_replicas
    updated = state.current.status.replicas if state.current else 0
    unavailable = asked - available if asked > available else 0

    conditions = _note_availability(state, conditions, available)
    if rolling:
        conditions = _mirror_failure(
            state, _note_progress(state, conditions, pods, updated, ready, available)
        )
    if (
        conditions is stored.conditions
        and (generation, pods, updated)
        == (stored.observed_generation, stored.replicas, stored.updated_replicas)
        and (ready, available) == (stored.ready_replicas, stored.available_replicas)
        and (unavailable, terminating) == (stored.unavailable_replicas, stored.terminating_replicas)
    ):
        return stored
    return DeploymentStatus(
        observed_generation=generation,
        replicas=pods,
        updated_replicas=updated,
        ready_replicas=ready,
        available_replicas=available,
        unavailable_replicas=unavailable,
        terminating_replicas=terminating,
        collision_count=stored.collision_count,
        conditions=conditions,
        extra=stored.extra,
    )


def rests_at_hold(state: State) -> bool:
    """Whether only the hold is in the way. A canary that does not come up still runs into the deadline."""
    hold, current = state.hold, state.current
    return bool(hold and current and hold.limit <= current.size == current.available)


def _note_availability(state: State, conditions: Conditions, available: int) -> Conditions:
    if available >= state.budget.floor:
        verdict = "True", "MinimumReplicasAvailable", "Deployment has minimum availability."
    else:
        verdict = "False", "MinimumReplicasUnavailable", "Deployment does not have minimum availability."
    return with_condition(conditions, "Available", *verdict, state.context.now)


def _note_progress(
    state: State, conditions: Conditions, pods: int, updated: int, ready: int, available: int
) -> Conditions:
    if not has_deadline(state):
        return without(conditions, PROGRESSING)
    held = find(conditions, PROGRESSING)
    if held and held.reason == COMPLETE and pods == updated:
        return conditions
    stored, now = state.deployment.status, state.context.now
    who = f'ReplicaSet "{state.current.name}"' if state.current else f'Deployment "{state.deployment.name}"'
    if state.budget.replicas == updated == pods == available:
        return with_condition(
            conditions, PROGRESSING, "True", COMPLETE, f"{who} has successfully progressed.", now
        )
    if rests_at_hold(state):
        return with_condition(
            conditions, PROGRESSING, "Unknown", _HELD, f"{who} is held at a canary size.", now
        )
    if (
        updated > stored.updated_replicas
        or pods - updated < stored.replicas - stored.updated_replicas
        or ready > stored.ready_replicas
        or available > stored.available_replicas
        or (held and held.reason == _HELD)
        or _needs_own_deadline(state)
    ):
        return renewed(conditions, PROGRESSING, "True", _UPDATED, f"{who} is progressing.", now)
    if (deadline := deadline_of(state, held)) and deadline < now:
        return renewed(conditions, PROGRESSING, "False", TIMED_OUT, f"{who} has timed out progressing.", now)
    return conditions


def _needs_own_deadline(state: State) -> bool:
    """A template that was only just applied must not be rolled back for the failure of the one before."""
    deployment, current = state.deployment, state.current
    if (
        not state.context.policy.auto_rollback
        or deployment.metadata.generation <= deployment.status.observed_generation
    ):
        return False
    return current is None or bool(REVISIONS.raising(current, state.old))


def _mirror_failure(state: State, conditions: Conditions) -> Conditions:
    for each in (state.current, *state.old):
        if each and each.status.conditions and (failure := find(each.status.conditions, "ReplicaFailure")):
            since = failure.last_transition_time or state.context.now
            return with_condition(
                conditions, failure.type, failure.status, failure.reason or None, failure.message, since
            )
    return without(conditions, "ReplicaFailure")
