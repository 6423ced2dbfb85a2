"""One pass over a Deployment.

Every step reads the same `State` and returns values. They meet only here, where their order is that of the
writes.
"""

from reconcile.model import waits
from reconcile.model.deployments import Deployment
from reconcile.model.plan import Plan
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.hashing import relabel_sets
from reconcile.planners.deployment.reporting import report_on
from reconcile.planners.deployment.rest import is_at_rest
from reconcile.planners.deployment.rollback import mark_completed, roll_back
from reconcile.planners.deployment.staged import engine
from reconcile.planners.deployment.staged.leftovers import has_leftovers
from reconcile.planners.deployment.steps import choose_step
from reconcile.planners.deployment.survey import survey
from reconcile.planners.deployment.upkeep import prune, refresh
from reconcile.planners.deployment.waiting import explain, wake_at
from reconcile.rules.context import Context
from reconcile.rules.faults import Fault


def plan(deployment: Deployment, context: Context) -> Plan:
    if deployment.awaits:
        return Plan(deployment.ref, waiting=(waits.ObjectMissing(*deployment.awaits),))
    state, claiming = survey(deployment, context)
    if (state.staging or has_leftovers(state)) and not deployment.metadata.deletion_timestamp:
        return engine.plan(state, claiming)
    relabelling = relabel_sets(state)
    refreshing = refresh(state)
    current, fenced = state.current, not context.reproduces(Fault.UNFENCED)
    if (
        current
        and not (claiming or refreshing or relabelling.actions or relabelling.waiting)
        and is_at_rest(state, current)
    ):
        return Plan(deployment.ref, current_set=current.name, current_hash=_hash_of(current), fenced=fenced)
    step = choose_step(state, relabelling)
    state = state.with_new(step.created) if step.created else state
    report = report_on(state, step, is_refreshed=not refreshing)
    if rollback := roll_back(state, step, report.status):
        return Plan(deployment.ref, (rollback,))

    current = state.current
    writes = [
        *claiming,
        *mark_completed(state, report.status),
        *relabelling.actions,
        *refreshing,
        *step.actions,
    ]
    return Plan(
        deployment.ref,
        (*writes, *prune(state, step, writes), *report.actions),
        (*step.waiting, *relabelling.waiting, *explain(state, step, report.progressing)),
        wake_at(state, step, report.progressing),
        current_set=current.metadata.name if current else None,
        current_hash=_hash_of(current) if current else None,
        fenced=fenced,
    )


def _hash_of(owner: PodSet) -> str | None:
    return owner.spec.template.metadata.labels.get(POD_TEMPLATE_HASH)
