"""Why a Deployment's rollout can go no further."""

from collections.abc import Mapping

from reconcile.model import waits
from reconcile.model.objects import Condition
from reconcile.model.sets import PodSet
from reconcile.model.waits import Wait
from reconcile.planners.deployment.state import State
from reconcile.planners.deployment.status import TIMED_OUT
from reconcile.rules.budgets import leaving
from reconcile.rules.diagnosis import explain_leaving, explain_set


def explain(
    state: State, sizes: Mapping[str, int], progressing: Condition | None, *, rolling: bool
) -> list[Wait]:
    causes: list[Wait] = []
    if progressing and progressing.reason == TIMED_OUT:
        causes.append(waits.RolloutFailed(progressing.message or TIMED_OUT))
    # After a change of size the limits are not known to bind: the next plan may well go on.
    if rolling and not sizes and state.current:
        causes += _limits(state, state.current)
    for each in state.sets:
        size = sizes.get(each.metadata.name)
        if size is None and (each.spec.replicas or each is state.current):
            causes += explain_set(each, state.context)
        elif size and each.available < size:
            causes.append(waits.Unavailable(each.name, each.available, size))
    return causes


def _limits(state: State, current: PodSet) -> list[Wait]:
    budget, context = state.budget, state.context
    old_size = old_pods = 0
    for each in state.old:
        old_size += each.spec.replicas
        old_pods += each.status.replicas
    if not (old_size or old_pods) and current.spec.replicas == budget.replicas:
        return []
    causes: list[Wait] = []
    hold = state.hold
    if hold and current.size >= hold.limit:
        causes.append(waits.Held(current.name, current.size, budget.replicas))
    elif current.size < budget.replicas and not state.room:
        terminating = leaving(state.sets, context)
        causes.append(waits.SurgeLimit(old_size + current.size + terminating, budget.cap, terminating))
    if not state.recreates and old_size > (hold.rest(current.size) if hold else 0):
        available = sum([each.available for each in state.sets])
        causes.append(
            waits.AvailabilityFloor(available, budget.floor, budget.replicas, budget.max_unavailable)
        )
    if not state.recreates:
        emptied = [
            each
            for each in state.old
            if not each.size and (each.status.replicas or context.policy.count_terminating)
        ]
        causes += explain_leaving(emptied, context)
    return causes
