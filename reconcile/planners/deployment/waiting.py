"""Why a Deployment's rollout can go no further."""

from datetime import datetime

from reconcile.model import waits
from reconcile.model.objects import Condition
from reconcile.model.sets import PodSet
from reconcile.model.waits import Wait
from reconcile.planners.deployment.progress import deadline_of
from reconcile.planners.deployment.state import TIMED_OUT, State, Step
from reconcile.rules.conditions import just_after
from reconcile.rules.diagnosis import explain_set


def explain(state: State, step: Step, progressing: Condition | None) -> list[Wait]:
    sizes = step.sizes
    causes: list[Wait] = []
    if progressing and progressing.reason == TIMED_OUT:
        causes.append(waits.RolloutFailed(progressing.message or TIMED_OUT))
    # After a change of size the limits are not known to bind: the next plan may well go on.
    if step.rolling and not sizes and state.current and _is_unfinished(state, state.current):
        causes += state.strategy.waits_for(state, state.current)
    for replica_set in state.sets:
        size = sizes.get(replica_set.metadata.name)
        if size is None and (replica_set.spec.replicas or replica_set is state.current):
            causes += explain_set(replica_set, state.context)
        elif size and replica_set.available < size:
            causes.append(waits.Unavailable(replica_set.name, replica_set.available, size))
    return causes


def _is_unfinished(state: State, current: PodSet) -> bool:
    in_use = [each for each in state.old if each.spec.replicas or each.status.replicas]
    return bool(in_use) or current.spec.replicas != state.budget.replicas


def wake_at(state: State, step: Step, progressing: Condition | None) -> datetime | None:
    deadline = deadline_of(state, progressing) if step.rolling or step.sizes else None
    return just_after(deadline) if deadline and deadline >= state.context.now else None
