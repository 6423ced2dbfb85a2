"""A Deployment with steps, on a cluster whose own Deployment controller runs.

That controller knows nothing of steps, and takes each rollout to its end. Fighting it would only churn pods,
and calling the result a promotion would be false. So plans say what has happened, and scale nothing.
"""

from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Action, Scale
from reconcile.model.annotations import SIZED, Sized
from reconcile.model.kinds import DEPLOYMENT
from reconcile.model.plan import Plan
from reconcile.planners.deployment.observed import REVISIONS
from reconcile.planners.deployment.progressive.roles import ObservedRollout, is_starting
from reconcile.planners.deployment.progressive.services import unpin
from reconcile.planners.deployment.progressive.status import ALL_STEPS_DONE, PROMOTED, promotion_of
from reconcile.planners.deployment.progressive.traffic import serves_more_unpinned
from reconcile.planners.deployment.status import write_status
from reconcile.rules.conditions import find, with_condition
from reconcile.rules.stable import completed_as, record_of
from reconcile.wire.annotations import read_annotation, write_annotation

_OVERTAKEN = (
    "another controller has taken this rollout past its steps: "
    "where Kubernetes' own Deployment controller runs, steps need a custom kind"
)


def is_overtaken(rollout: ObservedRollout) -> bool:
    observed = rollout.observed
    canary = rollout.canary
    if observed.deployment.kind != DEPLOYMENT or observed.strategy is None or is_starting(observed):
        return False
    if rollout.record and record_of(canary, REVISIONS) is None:
        return _was_started_by_another(rollout)
    sized = None if rollout.is_approved else _sized(rollout)
    if sized is None or canary.size <= sized.size:
        return False
    # Growth by hand is taken back once.
    is_finished = canary.size >= rollout.replicas and not rollout.stable.size
    return sized.contested or (is_finished and not rollout.is_aborted)


def _was_started_by_another(rollout: ObservedRollout) -> bool:
    """Under a strategy, a plan gives a set its record along with its revision."""
    conditions = rollout.observed.deployment.status.conditions
    stalled = find(conditions, "Stalled")
    if stalled and stalled.reason == waits.StrategyInvalid.__name__:  # It may have begun with no strategy.
        return False
    promoted = promotion_of(conditions)
    if promoted is None:
        return False
    # A rollout that was nearly over when its strategy came has no record. Only our own message tells of it.
    if (promoted.message or "").startswith(ALL_STEPS_DONE):
        return False
    return any(map(completed_as, rollout.observed.old))


def _sized(rollout: ObservedRollout) -> Sized | None:
    """None if it is from other steps. Without any, the plain planner may have scaled the set since."""
    sized = read_annotation(Sized, rollout.canary, SIZED)
    record = rollout.record
    is_current = sized and record and (sized.revision, sized.attempt) == (record.revision, record.attempt)
    return sized if is_current and record and record.steps else None


def noting_size(rollout: ObservedRollout, action: Action) -> Action:
    """The same action, which also records the size if it scales a Deployment's canary."""
    canary = rollout.canary
    record = rollout.record
    before = _sized(rollout)
    if rollout.observed.deployment.kind != DEPLOYMENT or record is None:
        return action
    if not isinstance(action, Scale) or action.name != canary.name:
        return action
    contested = before is not None and canary.size > before.size
    sized = Sized(revision=record.revision, attempt=record.attempt, size=action.replicas, contested=contested)
    return evolve(action, annotations=action.annotations.updated({SIZED: write_annotation(sized)}))


def give_way(rollout: ObservedRollout) -> Plan:
    observed = rollout.observed
    deployment = rollout.observed.deployment
    # That controller empties the stable set, whatever is pinned to it.
    actions = [
        unpin(each, "its set is being emptied")
        for each in rollout.services.all_live
        if serves_more_unpinned(rollout, each)
    ]
    conditions = with_condition(
        deployment.status.conditions, PROMOTED, "False", "Overtaken", _OVERTAKEN, observed.context.now
    )
    actions += write_status(deployment, evolve(deployment.status, conditions=conditions), _OVERTAKEN)
    return Plan(
        deployment.ref, tuple(actions), (waits.RolloutFailed(_OVERTAKEN),), current_set=rollout.canary.name
    )
