"""`Progressing` and `Promoted` for a staged rollout.

Both speak of what is stored, never of what a pass writes.
"""

from reconcile.model.actions import Action
from reconcile.model.annotations import IDLE_SINCE, ROLLOUT_RECORD, TRAFFIC, RolloutRecord
from reconcile.model.kinds import SERVICE
from reconcile.model.objects import Condition, Conditions
from reconcile.model.reports import RolloutState
from reconcile.model.services import Service
from reconcile.model.sets import PodSet
from reconcile.model.strategy import Gate
from reconcile.planners.deployment.deadline import (
    ABORTED,
    PodCounts,
    has_deadline,
    note_complete,
    note_held,
    restart_clock,
    run_clock,
)
from reconcile.planners.deployment.observed import COMPLETE, REVISIONS, ObservedDeployment
from reconcile.planners.deployment.progressive.roles import Canary
from reconcile.rules import writes
from reconcile.rules.conditions import PROGRESSING, find, renewed, with_condition, without
from reconcile.wire.annotations import read_annotation, write_annotation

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


def is_complete(rollout: Canary) -> bool:
    is_current = rollout.canary is rollout.observed.current and not is_starting(rollout.observed)
    return is_current and (rollout.record is None or (rollout.is_done and not rollout.replicas))


def is_starting(observed: ObservedDeployment) -> bool:
    """Whether the template has yet to get its set, or that its revision."""
    return observed.current is None or bool(REVISIONS.raising(observed.current, observed.old))


def note_steps(
    observed: ObservedDeployment,
    conditions: Conditions,
    counts: PodCounts,
    rollout: Canary | None,
    step: Gate | None,
    *,
    is_resting: bool,
    resets_deadline: bool,
) -> Conditions:
    """`rollout` is None in the pass that starts one.

    `step` is its open gate, and `is_afresh` that it enters a step.
    """
    reason, message = _promotion(rollout, step)
    existing, now = find(conditions, PROMOTED), observed.context.now
    if not existing or (existing.reason, existing.message) != (reason, message):
        conditions = renewed(conditions, PROMOTED, str(reason == "Stable"), reason, message, now)
    if not has_deadline(observed) and reason != "Aborted":
        return without(conditions, PROGRESSING)
    if reason == "Aborted":
        return with_condition(conditions, PROGRESSING, "False", ABORTED, message, now)
    if observed.is_paused:
        return conditions
    if reason == "Stable":
        return note_complete(observed, conditions)
    if not resets_deadline and (is_resting or not observed.limits.replicas):
        return note_held(observed, conditions, "a step")
    before = find(conditions, PROGRESSING)
    if resets_deadline or not before or before.reason in (COMPLETE, ABORTED):
        return restart_clock(observed, conditions)
    return run_clock(observed, conditions, counts)


def _promotion(rollout: Canary | None, step: Gate | None) -> tuple[str, str]:
    if rollout is None or (rollout.is_paused and rollout.record is None and not is_complete(rollout)):
        return "Advancing", "a new template has yet to start"
    if is_complete(rollout):
        return "Stable", f"{rollout.canary.name} is stable"
    if rollout.record and rollout.is_aborted:
        return "Aborted", f"aborted: {rollout.record.aborted}"
    total = len(rollout.strategy.steps)
    place = "all steps are done" if rollout.is_done else f"step {len(rollout.entered)} of {total}"
    return "AtGate" if step else "Advancing", f"{place}, weight {int(rollout.weight)}"


_STAGED_ONLY = frozenset({TRAFFIC, IDLE_SINCE})
_POSSIBLY_STAGED = _STAGED_ONLY | {ROLLOUT_RECORD}


def has_stale_strategy(observed: ObservedDeployment) -> bool:
    if observed.context.policy.upstream_faults:
        return False
    for replica_set in observed.sets:
        if not _POSSIBLY_STAGED.isdisjoint(replica_set.metadata.annotations) and _to_forget(
            observed, replica_set
        ):
            return True
    deployment = observed.deployment
    return bool(
        promotion_of(deployment.status.conditions)
        or observed.context.index.controlled_by(Service, SERVICE, deployment)
    )


def forget_strategy(observed: ObservedDeployment) -> list[Action]:
    reason = "the workload has no strategy any more"
    return [
        action
        for replica_set in observed.sets
        for action in writes.annotate(
            replica_set, _to_forget(observed, replica_set), reason, "ProgressRecorded"
        )
    ]


def forget_promotion(observed: ObservedDeployment, conditions: Conditions) -> Conditions:
    progressing = find(conditions, PROGRESSING)
    if progressing and progressing.reason == ABORTED:
        conditions = restart_clock(observed, conditions)
    return without(conditions, PROMOTED) if promotion_of(conditions) else conditions


def _to_forget(observed: ObservedDeployment, replica_set: PodSet) -> dict[str, str | None]:
    changes: dict[str, str | None] = dict.fromkeys(
        sorted(_STAGED_ONLY & replica_set.metadata.annotations.keys())
    )
    if (record := read_annotation(RolloutRecord, replica_set, ROLLOUT_RECORD)) and record.attempt:
        # A hold goes on against the same stable set.
        kept = RolloutRecord(
            revision=record.revision, stable=record.stable, done=record.done and not record.aborted
        )
        changes[ROLLOUT_RECORD] = None if observed.context.policy.hold_at is None else write_annotation(kept)
    return changes
