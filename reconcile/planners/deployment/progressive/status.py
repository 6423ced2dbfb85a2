"""The status of a canary or blue-green rollout: `Promoted`, `Progressing`, and what counts as available.

The conditions speak of what is stored, and never of what the same plan writes.
"""

from collections.abc import Mapping
from typing import NamedTuple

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
from reconcile.planners.deployment.progressive.roles import Canary, is_starting
from reconcile.planners.deployment.progressive.services import hash_of, pin_of
from reconcile.planners.deployment.progressive.steps import Gates, outstanding_abort
from reconcile.planners.deployment.status import count_pods, mirror_failure, note_availability, status_with
from reconcile.rules.conditions import ABORTED, COMPLETE, PROGRESSING, find, renewed, with_condition, without
from reconcile.waits import RoutePending, Wait

PROMOTED = "Promoted"
# What `rollout.status` makes of each reason of `Promoted`. For `Stable`, the counters decide.
VERDICTS: dict[str, RolloutState | None] = {
    "Stable": None,
    "Advancing": "progressing",
    "AtGate": "paused",
    "Aborted": "failed",
    "Blocked": "failed",
    "Overtaken": "failed",
}


class Standing(NamedTuple):
    """Where a rollout stands in one plan."""

    # None in the plan that starts one.
    rollout: Canary | None
    gates: Gates = Gates()
    is_at_rest: bool = False
    resets_deadline: bool = False


def promotion_of(conditions: Conditions) -> Condition | None:
    """A custom resource may have a condition of its own by that name."""
    promoted = find(conditions, PROMOTED)
    return promoted if promoted and promoted.reason in VERDICTS else None


def is_complete(rollout: Canary) -> bool:
    is_finished = rollout.record is None or (rollout.is_done and not rollout.replicas)
    return is_finished and not is_starting(rollout.observed)


def waits_for_routes(rollout: Canary, gates: Gates) -> list[Wait]:
    routes = rollout.routes
    details = list(routes.doubts.values()) if rollout.router.is_in_doubt else []
    if gates.route and routes.why_not_ours:
        details.append(f"its route gate is for your own code, since {routes.why_not_ours}")
    return [RoutePending(each) for each in details]


def next_status(
    observed: ObservedDeployment, standing: Standing, live_hash: str | None, sizes: Mapping[str, int]
) -> DeploymentStatus:
    """With a `live_hash`, only that set serves users. An autoscaler would feed on a preview that counted."""
    live = [each for each in observed.sets if live_hash in (None, hash_of(each))]
    available = sum(each.status.available_replicas for each in live)
    conditions = note_availability(observed, note_pause(observed), available)
    # An autoscaler finds a Deployment's pods by its spec's selector, so its counters must cover them all.
    counted = observed if observed.deployment.kind == DEPLOYMENT else observed._replace(sets=live)
    counts = count_pods(counted.sets, observed.current)
    conditions = mirror_failure(observed, _note_standing(observed, conditions, counts, standing))
    return status_with(counted, counts, conditions, sizes, live_hash)


def live_hash_of(rollout: Canary) -> str | None:
    """Under blue-green, what the live Service is pinned to. A routed canary serves users, and so counts."""
    live = rollout.services.all_live
    is_routed = rollout.strategy.mode is Mode.ROUTED or not rollout.router.is_idle
    return pin_of(live[0]) if live and not is_routed else None


def _note_standing(
    observed: ObservedDeployment, conditions: Conditions, counts: PodCounts, standing: Standing
) -> Conditions:
    reason, message = _promotion(observed, standing)
    promoted = find(conditions, PROMOTED)
    progressing = find(conditions, PROGRESSING)
    now = observed.context.now
    is_plain_again = not (observed.strategy or observed.blocked_by or reason == "Aborted")
    if is_plain_again:
        if progressing and progressing.reason == ABORTED:
            conditions = restart_clock(observed, conditions)
        return without(conditions, PROMOTED) if promotion_of(conditions) else conditions
    if promoted is None or (promoted.reason, promoted.message) != (reason, message):
        conditions = renewed(conditions, PROMOTED, str(reason == "Stable"), reason, message, now)

    if reason == "Aborted":
        return with_condition(conditions, PROGRESSING, "False", ABORTED, message, now)
    if not has_deadline(observed):
        return without(conditions, PROGRESSING)
    if observed.is_paused:
        return conditions
    if standing.rollout and is_complete(standing.rollout):
        return note_complete(observed, conditions)
    if standing.resets_deadline:
        return restart_clock(observed, conditions)
    is_resting = standing.gates.step and standing.is_at_rest
    if is_resting or observed.blocked_by or not observed.limits.replicas:
        return note_held(observed, conditions, "a step")
    if progressing is None or progressing.reason in (COMPLETE, ABORTED):
        return restart_clock(observed, conditions)
    return run_clock(observed, conditions, counts)


def _promotion(observed: ObservedDeployment, standing: Standing) -> tuple[str, str]:
    rollout = standing.rollout
    if rollout and rollout.record and rollout.is_aborted:
        return "Aborted", f"aborted: {rollout.record.aborted}"
    if observed.blocked_by:
        return "Blocked", observed.blocked_by.message
    if (rollout is None or is_starting(observed)) and (aborted := outstanding_abort(observed.deployment)):
        return "Aborted", f"aborted: {aborted}"
    if rollout is None or (rollout.record is None and is_starting(observed)):
        return "Advancing", "a new template has yet to start"
    if is_complete(rollout):
        return "Stable", f"{rollout.canary.name} is stable"
    place = f"step {len(rollout.entered)} of {len(rollout.strategy.steps)}"
    message = f"{'all steps are done' if rollout.is_done else place}, weight {int(rollout.weight)}"
    message += "".join(f"; the {gate.kind} gate {gate.id} is open" for gate in standing.gates if gate)
    message += "".join(f"; {wait}" for wait in waits_for_routes(rollout, standing.gates))
    return "AtGate" if standing.gates.step else "Advancing", message
