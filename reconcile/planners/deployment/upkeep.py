"""Keeping the current set up to date, and the old ones few."""

from collections.abc import Collection
from itertools import groupby

from reconcile.model.actions import Action, Annotate, Delete, Update
from reconcile.model.deployments import REVISION
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.new_set import copied_annotations
from reconcile.planners.deployment.state import REVISIONS, State, Step
from reconcile.rules.annotations import changed
from reconcile.rules.faults import Fault
from reconcile.rules.history import spare_while_unfinished


def refresh(state: State) -> list[Action]:
    if (current := state.current) is None:
        return []
    actions: list[Action] = []
    raised = REVISIONS.raising(current, state.old)
    # In the same write as the revision, since a set with the one and not the other would be its own stable.
    recorded = changed(current.metadata.annotations, state.holding.notes) if state.holding.notes else {}
    if (
        changes := changed(current.metadata.annotations, copied_annotations(state.deployment))
        | raised
        | recorded
    ):
        reason = (
            f"it is current, as revision {raised[REVISION]}"
            if raised
            else "it records its stable set and its hold"
            if recorded
            else "the workload's annotations changed"
        )
        actions.append(
            Annotate(current.name, changes, reason=reason, target=current.ref, code="SetRefreshed")
        )
    if (seconds := state.deployment.spec.min_ready_seconds) != current.spec.min_ready_seconds:
        patch = {"spec": {"minReadySeconds": seconds}}
        actions.append(
            Update(
                current.name,
                patch,
                reason=f"minReadySeconds is {seconds}",
                target=current.ref,
                code="SetRefreshed",
            )
        )
    return actions


def prune(
    state: State, step: Step, written: Collection[Action], in_use: Collection[str] = ()
) -> list[Action]:
    """Delete the empty sets beyond the history limit, except any that this pass has written to."""
    limit = state.deployment.spec.revision_history_limit
    if len(state.old) <= limit or not (step.prunes or _prunes_unfinished(state, step)):
        return []
    spared = {*in_use, *(action.name for action in written)}
    if state.context.policy.auto_rollback and (fallback := state.last_completed):
        spared.add(fallback.name)
    if state.hold:
        spared.add(state.hold.stable.name)
    history = _by_revision([each for each in state.old if not each.metadata.deletion_timestamp])
    reason = f"it is empty, and beyond the history limit of {limit}"
    return [
        Delete(each.name, reason=reason, target=each.ref, code="SetPruned")
        for each in (
            history[: max(0, len(history) - limit)] if step.prunes else spare_while_unfinished(history, limit)
        )
        if not (each.size or each.status.replicas or each.lagging or each.name in spared)
    ]


def _prunes_unfinished(state: State, step: Step) -> bool:
    # Sets that were altered are the evidence that stops more being made.
    is_under_way = step.rolling and state.current is not None and not step.created
    return is_under_way and not state.context.reproduces(Fault.UNBOUNDED_HISTORY)


def _by_revision(oldest_first: list[PodSet]) -> list[PodSet]:
    """A set whose revision does not parse stays where its age puts it, and no other is sorted past it."""
    runs = groupby(oldest_first, key=lambda each: REVISIONS.of(each) is None)
    return [each for _, run in runs for each in sorted(run, key=lambda each: REVISIONS.of(each) or 0)]
