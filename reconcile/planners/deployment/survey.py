"""The start of a pass: the strategy from its table, the Deployment's sets, and which of them is current."""

from collections.abc import Sequence

from reconcile.model.actions import Action
from reconcile.model.deployments import DESIRED_REPLICAS, Deployment
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import NOTHING
from reconcile.model.kinds import DEPLOYMENT, REPLICA_SET
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment import held, recreate, rolling
from reconcile.planners.deployment.new_set import hashes_tried
from reconcile.planners.deployment.staged.declaration import budget_of, staging_of
from reconcile.planners.deployment.state import REVISIONS, State
from reconcile.rules.context import Context
from reconcile.rules.holding import holding_of, is_concerned
from reconcile.rules.ownership import claim
from reconcile.rules.revisions import recorded_count
from reconcile.wire.templates.equality import same_template
from reconcile.wire.templates.stored import stored_template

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
    return state._replace(holding=holding, strategy=held.STRATEGY if holding.hold else state.strategy)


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
