"""The status of a canary or blue-green rollout: `Promoted`, `Progressing`, and what counts as available.

The conditions speak of what is stored, and never of what the same plan writes.
"""

from collections.abc import Mapping

from reconcile.model.deployment import DeploymentStatus
from reconcile.model.kinds import DEPLOYMENT
from reconcile.model.objects import Condition, Conditions
from reconcile.model.reports import RolloutState
from reconcile.model.strategy import Mode
from reconcile.planners.deployment.deadline import (
    PodCounts,
    has_deadline,
    note_complete,
    note_held,
    note_pause,
    restart_clock,
    run_clock,
)
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.planners.deployment.progressive.position import Position
from reconcile.planners.deployment.progressive.roles import ObservedRollout, is_starting
from reconcile.planners.deployment.progressive.services import hash_of, pin_of
from reconcile.planners.deployment.progressive.states import State, is_complete, state_of
from reconcile.planners.deployment.progressive.steps import Gates, outstanding_abort
from reconcile.planners.deployment.status import count_pods, mirror_failure, note_availability, status_with
from reconcile.rules.conditions import ABORTED, COMPLETE, PROGRESSING, find, renewed, with_condition, without
from reconcile.waits import RoutePending, Wait

PROMOTED = "Promoted"
NOT_STARTED = "a new template has yet to start"
ALL_STEPS_DONE = "all steps are done"
# What `rollout.status` makes of each reason of `Promoted`. For `Stable`, the counters decide.
VERDICTS: dict[str, RolloutState | None] = {
    "Stable": None,
    "Advancing": "progressing",
    "AtGate": "paused",
    "Aborted": "failed",
    "Blocked": "failed",
    "Overtaken": "failed",
}


def promotion_of(conditions: Conditions) -> Condition | None:
    """A custom resource may have a condition of its own by that name."""
    promoted = find(conditions, PROMOTED)
    return promoted if promoted and promoted.reason in VERDICTS else None


def waits_for_routes(rollout: ObservedRollout, gates: Gates) -> list[Wait]:
    routes = rollout.routes
    details = list(routes.doubts.values()) if rollout.router.is_in_doubt else []
    if gates.route and routes.why_not_ours:
        details.append(f"its route gate is for your own code, since {routes.why_not_ours}")
    return [RoutePending(each) for each in details]


def next_status(
    observed: ObservedDeployment,
    position: Position | None,
    live_hash: str | None,
    sizes: Mapping[str, int],
    *,
    resets_deadline: bool,
) -> DeploymentStatus:
    """`position` is None in the plan that starts a rollout.

    With a `live_hash`, only that set serves users. An autoscaler would feed on a preview that counted.
    """
    live = [each for each in observed.sets if live_hash in (None, hash_of(each))]
    available = sum(each.status.available_replicas for each in live)
    conditions = note_availability(observed, note_pause(observed), available)
    # An autoscaler finds a Deployment's pods by its spec's selector, so its counters must cover them all.
    if observed.deployment.kind == DEPLOYMENT:
        counted = observed
    else:
        counted = observed._replace(sets=live)
    counts = count_pods(counted.sets, observed.current)
    reason, message = _promotion(observed, position)
    if reason == "Aborted":
        conditions = _note_promotion(observed, conditions, reason, message)
        conditions = with_condition(conditions, PROGRESSING, "False", ABORTED, message, observed.context.now)
    elif observed.strategy or observed.blocked_by:
        conditions = _note_promotion(observed, conditions, reason, message)
        conditions = _note_progress(observed, conditions, counts, position, resets_deadline=resets_deadline)
    else:
        conditions = _as_for_plain_rollout(observed, conditions)
    return status_with(counted, counts, mirror_failure(observed, conditions), sizes, live_hash)


def live_hash_of(rollout: ObservedRollout) -> str | None:
    """Under blue-green, what the live Service is pinned to. A routed canary serves users, and so counts."""
    live = rollout.services.all_live
    is_routed = rollout.strategy.mode is Mode.ROUTED or not rollout.router.is_idle
    return pin_of(live[0]) if live and not is_routed else None


def progress_in_words(rollout: ObservedRollout) -> str:
    """Such as "step 2 of 4, weight 20"."""
    place = f"step {len(rollout.entered)} of {len(rollout.strategy.steps)}"
    if rollout.is_approved:
        place = ALL_STEPS_DONE
    return f"{place}, weight {int(rollout.weight)}"


def _as_for_plain_rollout(observed: ObservedDeployment, conditions: Conditions) -> Conditions:
    progressing = find(conditions, PROGRESSING)
    if progressing and progressing.reason == ABORTED:
        conditions = restart_clock(observed, conditions)
    if not promotion_of(conditions):
        return conditions
    return without(conditions, PROMOTED)


def _note_promotion(
    observed: ObservedDeployment, conditions: Conditions, reason: str, message: str
) -> Conditions:
    promoted = find(conditions, PROMOTED)
    if promoted and (promoted.reason, promoted.message) == (reason, message):
        return conditions
    return renewed(conditions, PROMOTED, str(reason == "Stable"), reason, message, observed.context.now)


def _note_progress(
    observed: ObservedDeployment,
    conditions: Conditions,
    counts: PodCounts,
    position: Position | None,
    *,
    resets_deadline: bool,
) -> Conditions:
    """`Progressing` is the deadline's clock. It stands still while only an answer is awaited."""
    if not has_deadline(observed):
        return without(conditions, PROGRESSING)
    if observed.is_paused:
        return conditions
    if position and is_complete(position.rollout):
        return note_complete(observed, conditions)
    if resets_deadline:
        return restart_clock(observed, conditions)
    is_resting = position and position.gates.step and position.is_at_rest
    if is_resting or observed.blocked_by or not observed.limits.replicas:
        return note_held(observed, conditions, "a step")
    progressing = find(conditions, PROGRESSING)
    if progressing is None or progressing.reason in (COMPLETE, ABORTED):
        return restart_clock(observed, conditions)
    return run_clock(observed, conditions, counts)


def _promotion(observed: ObservedDeployment, position: Position | None) -> tuple[str, str]:
    """The reason and the message of `Promoted`."""
    state = state_of(position.rollout) if position else State.STARTING
    if position and position.rollout.record and state is State.ABORTED:
        return "Aborted", f"aborted: {position.rollout.record.aborted}"
    if observed.blocked_by:
        return "Blocked", observed.blocked_by.message
    if position is None or is_starting(observed):
        aborted = outstanding_abort(observed.deployment)  # Its set may have been deleted.
        if aborted:
            return "Aborted", f"aborted: {aborted}"
    if position is None or state is State.STARTING:
        return "Advancing", NOT_STARTED
    rollout = position.rollout
    if is_complete(rollout):
        return "Stable", f"{rollout.canary.name} is stable"
    remarks = [progress_in_words(rollout)]
    remarks += [f"the {gate.kind} gate {gate.id} is open" for gate in position.gates if gate]
    remarks += map(str, waits_for_routes(rollout, position.gates))
    reason = "AtGate" if position.gates.step else "Advancing"
    return reason, "; ".join(remarks)
