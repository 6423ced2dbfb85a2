"""Why a Deployment's rollout can go no further."""

from collections.abc import Mapping

from reconcile.model import waits
from reconcile.model.objects import Condition
from reconcile.model.sets import PodSet
from reconcile.model.waits import Wait
from reconcile.planners.deployment.reporting import TIMED_OUT
from reconcile.planners.deployment.state import State
from reconcile.rules.budgets import leaving
from reconcile.rules.diagnosis import binding_limits, explain_leaving, explain_set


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
    context = state.context
    in_use = [each for each in state.old if each.spec.replicas or each.status.replicas]
    if not in_use and current.spec.replicas == state.budget.replicas:
        return []
    available, terminating = sum([each.available for each in state.sets]), leaving(state.sets, context)
    if state.recreates:  # Old pods are explained by the step that waits for them.
        return binding_limits(current, [], state.budget, None, available=available, leaving=terminating)
    emptied = [each for each in (state.old if terminating else in_use) if not each.size]
    limits = binding_limits(
        current, state.old, state.budget, state.hold, available=available, leaving=terminating
    )
    return limits + explain_leaving(emptied, context)
