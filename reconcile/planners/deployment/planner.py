"""One plan for a Deployment.

Every decision reads the same `ObservedDeployment` and returns values. They meet only here, where their order
is that of the writes.
"""

from datetime import datetime
from functools import partial

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.deployment import Deployment
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import DEPLOYMENT, REPLICA_SET
from reconcile.model.plan import Plan
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment import recreate, rolling
from reconcile.planners.deployment.deadline import past_deadline
from reconcile.planners.deployment.fast_path import is_settled
from reconcile.planners.deployment.observed import ObservedDeployment, observe, observe_underived
from reconcile.planners.deployment.obstacles import overlaps, with_obstacles
from reconcile.planners.deployment.progressive import planner as progressive
from reconcile.planners.deployment.progressive.operations import plan_command
from reconcile.planners.deployment.relabel import relabel_sets
from reconcile.planners.deployment.replica_sets import (
    create_set,
    obstacle_to_new_set,
    prune,
    prune_unfinished,
    refresh_current,
)
from reconcile.planners.deployment.rollback import record_completion, roll_back
from reconcile.planners.deployment.status import explain, next_status, report, write_status
from reconcile.planners.deployment.strategy import SizingResult, Strategy
from reconcile.rules.commands import carry_out_command, has_command
from reconcile.rules.conditions import PROGRESSING, find
from reconcile.rules.context import Context, Fault
from reconcile.rules.ownership import by_age
from reconcile.rules.relabel import RelabelResult
from reconcile.waits import Wait

# By the strategy's type, and whether a hold binds. A hold under Recreate was refused before it came to this.
_STRATEGIES = {
    ("RollingUpdate", False): rolling.STRATEGY,
    ("RollingUpdate", True): rolling.HELD_STRATEGY,
    ("Recreate", False): recreate.STRATEGY,
}


def plan(deployment: Deployment, context: Context) -> Plan:
    if has_command(deployment, context):
        return carry_out_command(deployment, partial(plan_command, deployment, context))
    if deployment.awaits:
        return _plan_underived(observe_underived(deployment, context))
    observed, ownership_changes = observe(deployment, context)
    if ownership_changes and deployment.kind != DEPLOYMENT:
        _refuse_new_selector(deployment, context)
    if observed.is_deleting:
        return _plan_standard(observed, progressive.give_traffic_back(observed))
    if progressive.applies_to(observed):
        return progressive.plan(observed, ownership_changes)
    return _plan_standard(observed, ownership_changes)


def _plan_underived(observed: ObservedDeployment) -> Plan:
    """Without a spec, only a canary or blue-green rollout has work: to keep its traffic safe, or abort."""
    assert observed.blocked_by
    resource = observed.deployment
    waiting = (observed.blocked_by,)
    if observed.is_deleting:
        return Plan(resource.ref, tuple(progressive.give_traffic_back(observed)), waiting)
    if observed.sets and progressive.has_traces(observed):
        return progressive.plan(observed, [])
    status = with_obstacles(observed, resource.status, waiting)
    return Plan(resource.ref, tuple(write_status(resource, status, observed.blocked_by.message)), waiting)


def _refuse_new_selector(resource: Deployment, context: Context) -> None:
    """A server refuses this for a Deployment. The disowned sets would run on, beside a whole new one."""
    for replica_set in sorted(context.index.controlled_by(PodSet, REPLICA_SET, resource), key=by_age):
        labels = replica_set.metadata.labels
        # A set that somebody relabelled, to take it out, no longer matches its own selector either.
        if replica_set.spec.selector.matches(labels) and not resource.spec.selector.matches(labels):
            remedy = "put it back, or make a new resource"
            raise InvalidInput("spec.selector", f"no longer selects {replica_set.name}: {remedy}")


def _plan_standard(observed: ObservedDeployment, ownership_changes: list[Action]) -> Plan:
    relabelling = relabel_sets(observed)
    refreshing = refresh_current(observed)
    if relabelling.finished and not (ownership_changes or refreshing) and is_settled(observed):
        return _plan_of(observed)

    strategy = _STRATEGIES[observed.deployment.spec.strategy.type, observed.split is not None]
    sizing = _size(observed, strategy, relabelling)
    observed = observed.with_new(sizing.created)

    obstacles = [*sizing.waiting, *overlaps(observed)]
    status = with_obstacles(observed, next_status(observed, sizing, is_refreshed=not refreshing), obstacles)
    reporting = report(observed, status, sizing.collision, is_refreshed=not refreshing)
    progressing = find(status.conditions, PROGRESSING)
    if sizing.is_rolling and (rollback := roll_back(observed, progressing)):
        return Plan(observed.deployment.ref, (rollback,))

    actions = [*ownership_changes, *record_completion(observed, status), *relabelling.actions]
    actions += [*refreshing, *sizing.actions]
    actions += [*_prune(observed, sizing, actions), *reporting]
    causes = explain(observed, progressing, sizing.sizes, _binding_limits(observed, strategy, sizing))
    wake_at = None
    if sizing.is_rolling or sizing.sizes:
        wake_at = past_deadline(observed, progressing)
    return _plan_of(observed, tuple(actions), (*obstacles, *relabelling.waiting, *causes), wake_at)


def _size(observed: ObservedDeployment, strategy: Strategy, relabelling: RelabelResult) -> SizingResult:
    """The first row that fits, of those in docs/deployments.md."""
    if observed.is_deleting:
        return SizingResult(waiting=[waits.Deleting(len(observed.sets))])
    if observed.is_paused:
        return SizingResult(strategy.resize(observed) or (), [waits.Paused()], prunes=True)
    if observed.was_rescaled and (resizing := strategy.resize(observed)) is not None:
        return SizingResult(resizing)
    if observed.current:
        return strategy.make_way(observed) or strategy.advance(observed, observed.current)
    obstacle = obstacle_to_new_set(observed, relabelling) or strategy.make_way(observed)
    return obstacle or _begin(observed, strategy)


def _begin(observed: ObservedDeployment, strategy: Strategy) -> SizingResult:
    """Make a set for a template that has none, and take the rollout's first step."""
    creation = create_set(observed, strategy.next_size(observed, 0))
    if creation.created is None:
        return creation
    step = strategy.advance(observed.with_new(creation.created), creation.created)
    # Pruning here could remove the evidence that new sets are being altered.
    prunes = step.prunes and observed.context.reproduces(Fault.ENDLESS_SETS)
    return step._replace(actions=[*creation.actions, *step.actions], created=creation.created, prunes=prunes)


def _prune(observed: ObservedDeployment, sizing: SizingResult, written: list[Action]) -> list[Action]:
    if sizing.prunes:
        return prune(observed, written)
    if sizing.is_rolling and not sizing.created:
        return prune_unfinished(observed, written)
    return []


def _binding_limits(observed: ObservedDeployment, strategy: Strategy, sizing: SizingResult) -> list[Wait]:
    current = observed.current
    # After a change of size no limit is known to bind: the next plan may well go on.
    if current is None or sizing.sizes or not sizing.is_rolling:
        return []
    has_old_pods = any(each.size or each.status.replicas for each in observed.old)
    is_unfinished = has_old_pods or current.size != observed.limits.replicas
    return strategy.waits_for(observed, current) if is_unfinished else []


def _plan_of(
    observed: ObservedDeployment,
    actions: tuple[Action, ...] = (),
    waiting: tuple[Wait, ...] = (),
    wake_at: datetime | None = None,
) -> Plan:
    name = template_hash = None
    if current := observed.current:
        name = current.name
        template_hash = current.spec.template.metadata.labels.get(POD_TEMPLATE_HASH)
    fenced = not observed.context.reproduces(Fault.UNFENCED)
    ref = observed.deployment.ref
    return Plan(ref, actions, waiting, wake_at, current_set=name, current_hash=template_hash, fenced=fenced)
