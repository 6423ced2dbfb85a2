"""`Progressing` and `Promoted` for a staged rollout.

Both speak of what is stored, never of what a pass writes.
"""

from reconcile.model.objects import Condition, Conditions
from reconcile.model.reports import RolloutState
from reconcile.model.staging import Gate
from reconcile.planners.deployment.progress import (
    ABORTED,
    HELD,
    Counters,
    has_deadline,
    run_clock,
    subject_of,
)
from reconcile.planners.deployment.staged.rollout import Rollout
from reconcile.planners.deployment.state import COMPLETE, PROGRESSING, REVISIONS, State
from reconcile.rules.conditions import find, renewed, with_condition, without

PROMOTED = "Promoted"
# What `rollout.status` makes of each reason of `Promoted`.
VERDICTS: dict[str, RolloutState] = {
    "Stable": "done",
    "Advancing": "progressing",
    "AtGate": "paused",
    "Aborted": "failed",
}


def promotion_of(conditions: Conditions) -> Condition | None:
    """A custom resource may have a condition of its own by that name."""
    promoted = find(conditions, PROMOTED)
    return promoted if promoted and promoted.reason in VERDICTS else None


def is_complete(rollout: Rollout) -> bool:
    is_current = rollout.canary is rollout.state.current and not is_starting(rollout.state)
    return is_current and (rollout.record is None or (rollout.is_done and not rollout.replicas))


def is_starting(state: State) -> bool:
    """Whether the template has yet to get its set, or that its revision."""
    return state.current is None or bool(REVISIONS.raising(state.current, state.old))


def judge(
    state: State,
    conditions: Conditions,
    counters: Counters,
    *,
    rollout: Rollout | None,
    step: Gate | None,
    is_resting: bool,
    is_afresh: bool,
) -> Conditions:
    """`rollout` is None in the pass that starts one.

    `step` is its open gate, and `is_afresh` that it enters a step.
    """
    reason, message = _promotion(rollout, step)
    existing, now = find(conditions, PROMOTED), state.context.now
    if not existing or (existing.reason, existing.message) != (reason, message):
        conditions = renewed(conditions, PROMOTED, str(reason == "Stable"), reason, message, now)
    if not has_deadline(state) and reason != "Aborted":
        return without(conditions, PROGRESSING)
    who = subject_of(state)
    if reason == "Aborted":
        return with_condition(conditions, PROGRESSING, "False", ABORTED, message, now)
    if state.deployment.spec.paused:
        return conditions
    if reason == "Stable":
        return with_condition(
            conditions, PROGRESSING, "True", COMPLETE, f"{who} has successfully progressed.", now
        )
    if not is_afresh and (is_resting or not state.budget.replicas):
        return with_condition(conditions, PROGRESSING, "Unknown", HELD, f"{who} is held at a step.", now)
    before = find(conditions, PROGRESSING)
    return run_clock(
        state, conditions, counters, is_afresh=is_afresh or not before or before.reason in (COMPLETE, ABORTED)
    )


def _promotion(rollout: Rollout | None, step: Gate | None) -> tuple[str, str]:
    if rollout is None or (rollout.is_paused and rollout.record is None and not is_complete(rollout)):
        return "Advancing", "a new template has yet to start"
    if is_complete(rollout):
        return "Stable", f"{rollout.canary.name} is stable"
    if rollout.record and rollout.is_aborted:
        return "Aborted", f"aborted: {rollout.record.aborted}"
    total = len(rollout.staging.stages)
    place = "all steps are done" if rollout.is_done else f"step {len(rollout.entered)} of {total}"
    return "AtGate" if step else "Advancing", f"{place}, weight {int(rollout.weight)}"
