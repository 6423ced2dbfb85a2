"""One pass over a Deployment.

Every step reads the same `State` and returns values. They meet only here, where their order is that of the
writes.
"""

from collections.abc import Sequence
from functools import partial

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.deployment import DESIRED_REPLICAS, Deployment
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import NOTHING
from reconcile.model.kinds import DEPLOYMENT, REPLICA_SET
from reconcile.model.plan import Plan
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment import hold, recreate, rolling
from reconcile.planners.deployment.fast_path import is_at_rest
from reconcile.planners.deployment.observed import REVISIONS, State, Step
from reconcile.planners.deployment.progressive import planner as progressive
from reconcile.planners.deployment.progressive.roles import budget_of, staging_of
from reconcile.planners.deployment.progressive.status import has_leftovers
from reconcile.planners.deployment.relabel import relabel_sets
from reconcile.planners.deployment.replica_sets import hashes_tried, make_set, prune, refresh
from reconcile.planners.deployment.rollback import mark_completed, roll_back
from reconcile.planners.deployment.status import explain, report_on, wake_at
from reconcile.rules.context import Context, Fault
from reconcile.rules.hold import holding_of, is_concerned
from reconcile.rules.metadata import Progress, recorded_count
from reconcile.rules.ownership import claim
from reconcile.wire.templates.equality import same_template
from reconcile.wire.templates.stored import stored_template


def plan(deployment: Deployment, context: Context) -> Plan:
    if deployment.awaits:
        return Plan(deployment.ref, waiting=(waits.ObjectMissing(*deployment.awaits),))
    state, claiming = survey(deployment, context)
    if (state.staging or has_leftovers(state)) and not deployment.metadata.deletion_timestamp:
        return progressive.plan(state, claiming)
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


_STRATEGIES = {"RollingUpdate": rolling.STRATEGY, "Recreate": recreate.STRATEGY}


def survey(deployment: Deployment, context: Context) -> tuple[State, list[Action]]:
    """The claimed sets, and the releases and adoptions that make them so."""
    spec = require_derived(deployment).spec
    sets, claiming = claim(deployment, spec.selector, PodSet, REPLICA_SET, context.index)
    strategy, current = _STRATEGIES[spec.strategy.type], _current_of(deployment, sets)
    old = [each for each in sets if each is not current]
    state = State(deployment, context, strategy, strategy.budget(spec), sets, old, current)
    if (spec.strategy.extra is not NOTHING or context.policy.strategy is not None) and (
        staging := staging_of(deployment, context)
    ):
        return state._replace(staging=staging, budget=budget_of(staging, spec)), claiming
    if strategy.overlaps and is_concerned(context.policy, current):
        return _with_hold(state), claiming
    return state, claiming


def _with_hold(state: State) -> State:
    leading = state.leading
    holding = holding_of(
        state.context.policy,
        state.budget.replicas,
        leading,
        [each for each in state.sets if each is not leading],
        REVISIONS,
        sized_for=recorded_count(leading, DESIRED_REPLICAS) if leading and leading.size else None,
        completed=state.reported_complete,
    )
    return state._replace(holding=holding, strategy=hold.STRATEGY if holding.hold else state.strategy)


def _current_of(deployment: Deployment, sets: Sequence[PodSet]) -> PodSet | None:
    template = deployment.spec.template
    for replica_set in sets:
        try:
            if same_template(replica_set.spec.template, template):
                return replica_set
        except InvalidInput:
            stored_template(replica_set)  # Raises with the set's name, if the fault is the set's.
            raise
    return _made_from(deployment, sets) if sets and deployment.kind != DEPLOYMENT else None


def _made_from(resource: Deployment, sets: Sequence[PodSet]) -> PodSet | None:
    """A server defaults a Deployment's template as it does a set's, but never a custom resource's. Whatever
    it did to the set's, the hash tells what the set was made from.
    """
    by_hash = {each.metadata.labels.get(POD_TEMPLATE_HASH): each for each in sets}
    return next(
        (by_hash[each] for each in hashes_tried(resource, stored_template(resource)) if each in by_hash), None
    )


def require_derived(deployment: Deployment) -> Deployment:
    if deployment.awaits:
        raise InvalidInput(
            "spec", f"is derived from {' '.join(deployment.awaits)}: pass that too", str(deployment.ref)
        )
    return deployment


def choose_step(state: State, relabelling: Progress) -> Step:
    if state.deployment.metadata.deletion_timestamp:
        return Step(waiting=[waits.Deleting(len(state.sets))])
    if state.deployment.spec.paused:
        return Step(state.strategy.resize(state) or (), [waits.Paused()], prunes=True)
    if state.was_rescaled and (resizing := state.strategy.resize(state)) is not None:
        return Step(resizing)
    if state.current:
        return state.strategy.clear(state) or state.strategy.advance(state, state.current)
    return _begin(state, relabelling)


def _begin(state: State, relabelling: Progress) -> Step:
    """Make a set for a template that has none, and take the rollout's first step."""
    making = make_set(
        state, relabelling, partial(state.strategy.next_size, state, 0), partial(state.strategy.clear, state)
    )
    if making.created is None:
        return making
    step = state.strategy.advance(state.with_new(making.created), making.created)
    return step._replace(
        actions=[*making.actions, *step.actions],
        created=making.created,
        # Pruning here could remove the evidence that new sets are being altered.
        prunes=step.prunes and state.context.reproduces(Fault.ENDLESS_SETS),
    )
