"""The `Progressing` condition, which is also the clock of the progress deadline."""

from datetime import datetime, timedelta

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
    existing = find(conditions, PROGRESSING)
    reason = existing and existing.reason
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


def rests_at_hold(state: State) -> bool:
    """Whether only the hold is in the way. A canary that does not come up still runs into the deadline."""
    hold, current = state.hold, state.current
    return bool(hold and current and hold.limit <= current.size == current.available)


def note_progress(
    state: State, conditions: Conditions, pods: int, updated: int, ready: int, available: int
) -> Conditions:
    if not has_deadline(state):
        return without(conditions, PROGRESSING)
    existing = find(conditions, PROGRESSING)
    if existing and existing.reason == COMPLETE and pods == updated:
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
        or (existing and existing.reason == _HELD)
        or _needs_own_deadline(state)
    ):
        return renewed(conditions, PROGRESSING, "True", _UPDATED, f"{who} is progressing.", now)
    if (deadline := deadline_of(state, existing)) and deadline < now:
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
