"""The `Progressing` condition, which is also the clock of the progress deadline."""

from datetime import datetime, timedelta
from typing import NamedTuple

from reconcile.model.annotations import BEST
from reconcile.model.deployment import DeploymentStatus
from reconcile.model.objects import MAX_INT32, Condition, Conditions
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.observed import COMPLETE, PROGRESSING, REVISIONS, TIMED_OUT, State, Step
from reconcile.rules.conditions import Best, best_of, find, improved, renewed, with_condition, without
from reconcile.rules.context import Fault
from reconcile.wire.converter import write_annotation

_UPDATED = "ReplicaSetUpdated"
_PAUSED = "DeploymentPaused"
HELD = "RolloutHeld"
ABORTED = "RolloutAborted"


class Counters(NamedTuple):
    pods: int
    updated: int
    ready: int
    available: int


def has_deadline(state: State) -> bool:
    return state.deployment.spec.progress_deadline_seconds != MAX_INT32


def deadline_of(state: State, progressing: Condition | None) -> datetime | None:
    """When the rollout times out, if its clock is running."""
    if (
        progressing is None
        or progressing.reason in (COMPLETE, TIMED_OUT, _PAUSED, HELD, ABORTED)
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
    if (reason == _PAUSED) == deployment.spec.paused or reason in (TIMED_OUT, ABORTED):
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
    change = renewed if _starts_afresh(state) else with_condition
    return change(
        conditions, PROGRESSING, "True", reason, f'{verb} new replica set "{name}"', state.context.now
    )


def rests_at_hold(state: State) -> bool:
    """Whether only the hold is in the way. A canary that does not come up still runs into the deadline."""
    hold, current = state.hold, state.current
    return bool(hold and current and hold.goal <= current.size == current.available)


def note_new_template(state: State, step: Step, conditions: Conditions) -> Conditions:
    """A template that was only just applied has neither the verdict nor the deadline of the one before."""
    deployment, current, existing = state.deployment, state.current, find(conditions, PROGRESSING)
    if existing is None or step.created or (current and not REVISIONS.raising(current, state.old)):
        return conditions
    # Recreate has no new set for as long as it drains, and a change of scale meanwhile is no new template.
    is_seen = deployment.metadata.generation <= deployment.status.observed_generation
    is_draining = (
        not (current or deployment.status.updated_replicas)
        and existing.reason != COMPLETE
        and (is_seen or existing.reason == _UPDATED)
    )
    is_stopped = deployment.spec.paused or deployment.metadata.deletion_timestamp or not has_deadline(state)
    if is_draining or is_stopped or (current and not REVISIONS.of(current)) or not _starts_afresh(state):
        return conditions
    return renewed(
        conditions, PROGRESSING, "True", _UPDATED, f"{subject_of(state)} is progressing.", state.context.now
    )


def best_so_far(state: State, status: DeploymentStatus) -> str | None:
    """The annotation that goes with this status, in a rollout that has had a setback."""
    progressing, current = find(status.conditions, PROGRESSING), state.current
    if (
        not (progressing and current)
        or progressing.reason == COMPLETE
        or state.context.reproduces(Fault.ENDLESS_DEADLINE)
    ):
        return None
    stored = state.deployment.status
    retired = max(0, stored.replicas - stored.updated_replicas - status.replicas + status.updated_replicas)
    lost = max(
        stored.ready_replicas - status.ready_replicas, stored.available_replicas - status.available_replicas
    )
    best = _recorded_best(state, current)
    if best is None and (lost > retired or state.was_rescaled):
        revision = _revision(state, current)
        best = Best(revision=revision) if revision == REVISIONS.of(state.deployment) else None
    return write_annotation(improved(best, current.available, state.budget.replicas)) if best else None


def note_progress(state: State, conditions: Conditions, counters: Counters) -> Conditions:
    if not has_deadline(state):
        return without(conditions, PROGRESSING)
    existing = find(conditions, PROGRESSING)
    if existing and existing.reason == COMPLETE and counters.pods == counters.updated:
        return conditions
    who, now = subject_of(state), state.context.now
    if state.budget.replicas == counters.updated == counters.pods == counters.available:
        return with_condition(
            conditions, PROGRESSING, "True", COMPLETE, f"{who} has successfully progressed.", now
        )
    if rests_at_hold(state):
        return with_condition(
            conditions, PROGRESSING, "Unknown", HELD, f"{who} is held at a canary size.", now
        )
    return run_clock(state, conditions, counters)


def run_clock(
    state: State, conditions: Conditions, counters: Counters, *, is_afresh: bool = False
) -> Conditions:
    """Renew the deadline of a rollout that has advanced or left a hold, and fail one that is past it."""
    existing, who, now = find(conditions, PROGRESSING), subject_of(state), state.context.now
    if is_afresh or _has_advanced(state, *counters) or (existing and existing.reason == HELD):
        return renewed(conditions, PROGRESSING, "True", _UPDATED, f"{who} is progressing.", now)
    if (deadline := deadline_of(state, existing)) and deadline < now:
        return renewed(conditions, PROGRESSING, "False", TIMED_OUT, f"{who} has timed out progressing.", now)
    return conditions


def _has_advanced(state: State, pods: int, updated: int, ready: int, available: int) -> bool:
    current, stored = state.current, state.deployment.status
    if (
        current
        and not state.context.reproduces(Fault.ENDLESS_DEADLINE)
        and (best := _recorded_best(state, current))
    ):
        return improved(best, current.available, state.budget.replicas) != best
    return (
        updated > stored.updated_replicas
        or pods - updated < stored.replicas - stored.updated_replicas
        or ready > stored.ready_replicas
        or available > stored.available_replicas
    )


def _starts_afresh(state: State) -> bool:
    return state.context.policy.auto_rollback or not state.context.reproduces(Fault.STALE_VERDICT)


def _recorded_best(state: State, current: PodSet) -> Best | None:
    # Few rollouts have one, and the revision takes a look at every set.
    has_one = BEST in state.deployment.metadata.annotations
    return best_of(state.deployment, _revision(state, current)) if has_one else None


def _revision(state: State, current: PodSet) -> int:
    return max(REVISIONS.of(current) or 0, REVISIONS.after(state.old))


def subject_of(state: State) -> str:
    return f'ReplicaSet "{state.current.name}"' if state.current else f'Deployment "{state.deployment.name}"'
