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
from reconcile.planners.deployment.fast_path import is_settled
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment, SizingResult
from reconcile.planners.deployment.progressive import planner as progressive
from reconcile.planners.deployment.progressive.roles import limits_of, strategy_of
from reconcile.planners.deployment.progressive.status import has_stale_strategy
from reconcile.planners.deployment.relabel import relabel_sets
from reconcile.planners.deployment.replica_sets import hashes_tried, make_set, prune, refresh
from reconcile.planners.deployment.rollback import record_completion, roll_back
from reconcile.planners.deployment.status import explain, report_on, wake_at
from reconcile.rules.context import Context, Fault
from reconcile.rules.hold import hold_state, may_have_hold
from reconcile.rules.metadata import RelabelResult, recorded_count
from reconcile.rules.ownership import claim
from reconcile.wire.templates.equality import same_template
from reconcile.wire.templates.stored import stored_template


def plan(deployment: Deployment, context: Context) -> Plan:
    if deployment.awaits:
        return Plan(deployment.ref, waiting=(waits.ObjectMissing(*deployment.awaits),))
    observed, ownership_changes = observe(deployment, context)
    if (
        observed.progressive_strategy or has_stale_strategy(observed)
    ) and not deployment.metadata.deletion_timestamp:
        return progressive.plan(observed, ownership_changes)
    relabelling = relabel_sets(observed)
    refreshing = refresh(observed)
    current, fenced = observed.current, not context.reproduces(Fault.UNFENCED)
    if (
        current
        and not (ownership_changes or refreshing or relabelling.actions or relabelling.waiting)
        and is_settled(observed, current)
    ):
        return Plan(deployment.ref, current_set=current.name, current_hash=_hash_of(current), fenced=fenced)
    step = choose_step(observed, relabelling)
    observed = observed.with_new(step.created) if step.created else observed
    report = report_on(observed, step, is_refreshed=not refreshing)
    if rollback := roll_back(observed, step, report.status):
        return Plan(deployment.ref, (rollback,))

    current = observed.current
    writes = [
        *ownership_changes,
        *record_completion(observed, report.status),
        *relabelling.actions,
        *refreshing,
        *step.actions,
    ]
    return Plan(
        deployment.ref,
        (*writes, *prune(observed, step, writes), *report.actions),
        (*step.waiting, *relabelling.waiting, *explain(observed, step, report.progressing)),
        wake_at(observed, step, report.progressing),
        current_set=current.metadata.name if current else None,
        current_hash=_hash_of(current) if current else None,
        fenced=fenced,
    )


def _hash_of(replica_set: PodSet) -> str | None:
    return replica_set.spec.template.metadata.labels.get(POD_TEMPLATE_HASH)


_STRATEGIES = {"RollingUpdate": rolling.STRATEGY, "Recreate": recreate.STRATEGY}


def observe(deployment: Deployment, context: Context) -> tuple[ObservedDeployment, list[Action]]:
    """The claimed sets, and the releases and adoptions that make them so."""
    spec = require_derived(deployment).spec
    sets, ownership_changes = claim(deployment, spec.selector, PodSet, REPLICA_SET, context.index)
    strategy, current = _STRATEGIES[spec.strategy.type], _current_of(deployment, sets)
    old = [each for each in sets if each is not current]
    observed = ObservedDeployment(deployment, context, strategy, strategy.budget(spec), sets, old, current)
    if (spec.strategy.extra is not NOTHING or context.policy.strategy is not None) and (
        progressive_strategy := strategy_of(deployment, context)
    ):
        return observed._replace(
            progressive_strategy=progressive_strategy, budget=limits_of(progressive_strategy, spec)
        ), ownership_changes
    if strategy.overlaps and may_have_hold(context.policy, current):
        return _with_hold(observed), ownership_changes
    return observed, ownership_changes


def _with_hold(observed: ObservedDeployment) -> ObservedDeployment:
    current_or_newest = observed.current_or_newest
    holding = hold_state(
        observed.context.policy,
        observed.budget.replicas,
        current_or_newest,
        [each for each in observed.sets if each is not current_or_newest],
        REVISIONS,
        sized_for=recorded_count(current_or_newest, DESIRED_REPLICAS)
        if current_or_newest and current_or_newest.size
        else None,
        completed=observed.reported_complete,
    )
    return observed._replace(holding=holding, strategy=hold.STRATEGY if holding.hold else observed.strategy)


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


def choose_step(observed: ObservedDeployment, relabelling: RelabelResult) -> SizingResult:
    if observed.deployment.metadata.deletion_timestamp:
        return SizingResult(waiting=[waits.Deleting(len(observed.sets))])
    if observed.deployment.spec.paused:
        return SizingResult(observed.strategy.resize(observed) or (), [waits.Paused()], prunes=True)
    if observed.was_rescaled and (resizing := observed.strategy.resize(observed)) is not None:
        return SizingResult(resizing)
    if observed.current:
        return observed.strategy.clear(observed) or observed.strategy.advance(observed, observed.current)
    return _begin(observed, relabelling)


def _begin(observed: ObservedDeployment, relabelling: RelabelResult) -> SizingResult:
    """Make a set for a template that has none, and take the rollout's first step."""
    making = make_set(
        observed,
        relabelling,
        partial(observed.strategy.next_size, observed, 0),
        partial(observed.strategy.clear, observed),
    )
    if making.created is None:
        return making
    step = observed.strategy.advance(observed.with_new(making.created), making.created)
    return step._replace(
        actions=[*making.actions, *step.actions],
        created=making.created,
        # Pruning here could remove the evidence that new sets are being altered.
        prunes=step.prunes and observed.context.reproduces(Fault.ENDLESS_SETS),
    )
