"""What a strategy leaves on a workload that no longer has one."""

from reconcile.model.actions import Action
from reconcile.model.kinds import SERVICE
from reconcile.model.objects import Conditions
from reconcile.model.progress import IDLE_SINCE, PROGRESS, TRAFFIC, Record
from reconcile.model.sets import PodSet
from reconcile.model.staging import Service
from reconcile.planners.deployment.progress import ABORTED, Counters, run_clock
from reconcile.planners.deployment.staged.conditions import PROMOTED, promotion_of
from reconcile.planners.deployment.state import PROGRESSING, State
from reconcile.rules.annotations import annotate
from reconcile.rules.conditions import find, without
from reconcile.wire.annotations import read_annotation, write_annotation

_STAGED_ONLY = frozenset({TRAFFIC, IDLE_SINCE})
_POSSIBLY_STAGED = _STAGED_ONLY | {PROGRESS}


def has_leftovers(state: State) -> bool:
    if state.context.policy.upstream_faults:
        return False
    for owner in state.sets:
        if not _POSSIBLY_STAGED.isdisjoint(owner.metadata.annotations) and _to_forget(state, owner):
            return True
    deployment = state.deployment
    return bool(
        promotion_of(deployment.status.conditions)
        or state.context.index.controlled_by(Service, SERVICE, deployment)
    )


def forget_strategy(state: State) -> list[Action]:
    reason = "the workload has no strategy any more"
    return [
        action
        for owner in state.sets
        for action in annotate(owner, _to_forget(state, owner), reason, code="ProgressRecorded")
    ]


def forget_promotion(state: State, conditions: Conditions, counters: Counters) -> Conditions:
    progressing = find(conditions, PROGRESSING)
    if progressing and progressing.reason == ABORTED:
        conditions = run_clock(state, conditions, counters, is_afresh=True)
    return without(conditions, PROMOTED) if promotion_of(conditions) else conditions


def _to_forget(state: State, owner: PodSet) -> dict[str, str | None]:
    changes: dict[str, str | None] = dict.fromkeys(sorted(_STAGED_ONLY & owner.metadata.annotations.keys()))
    if (record := read_annotation(Record, owner, PROGRESS)) and record.attempt:
        # A hold goes on against the same stable set.
        kept = Record(revision=record.revision, stable=record.stable, done=record.done and not record.aborted)
        changes[PROGRESS] = None if state.context.policy.hold_at is None else write_annotation(kept)
    return changes
