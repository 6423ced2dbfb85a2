"""The one thing that a plan does for a rollout: start it, record its progress, or move pods and traffic.

Never two of these. A record is then acted on only once it is seen to be stored.
"""

from typing import NamedTuple

from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import RolloutRecord
from reconcile.model.kinds import DEPLOYMENT
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.deadline import is_past_deadline, was_tried
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment
from reconcile.planners.deployment.obstacles import with_trouble_in_words
from reconcile.planners.deployment.progressive.overtaking import noting_size
from reconcile.planners.deployment.progressive.position import Position
from reconcile.planners.deployment.progressive.replica_counts import (
    is_crowded_out,
    no_longer_idle,
)
from reconcile.planners.deployment.progressive.roles import (
    ObservedRollout,
    is_starting,
    is_stopped,
    is_superseded,
)
from reconcile.planners.deployment.progressive.services import pinned_services
from reconcile.planners.deployment.progressive.states import State, state_of
from reconcile.planners.deployment.progressive.steps import (
    corrected,
    open_gate,
    outstanding_abort,
    pass_step,
    pause_only_with_traffic,
    starting_record,
    store,
    without_steps,
)
from reconcile.planners.deployment.progressive.traffic import Steering, confirm_weight
from reconcile.planners.deployment.replica_sets import create_set, obstacle_to_new_set, refresh_current
from reconcile.planners.deployment.strategy import SizingResult, scale_sets
from reconcile.rules.relabel import RelabelResult
from reconcile.rules.scaling import Target
from reconcile.rules.stable import is_under_way, mark_completed, record_of
from reconcile.waits import Wait
from reconcile.wire.converter import structure


class Move(NamedTuple):
    """What one plan does for the rollout."""

    result: SizingResult
    # Whether it starts a rollout or enters a step. That closes the gates of the step before.
    resets_deadline: bool = False
    # Why it aborts, or the set that it gives a new weight. Those close gates too.
    aborts: str | None = None
    reweighted_set: PodSet | None = None
    # Whether it changes what serves, and so depends on every set and Service being as it was seen.
    is_risky: bool = False


def choose_move(observed: ObservedDeployment, position: Position | None, relabelling: RelabelResult) -> Move:
    if not (observed.strategy or observed.blocked_by or _is_unwinding(observed, position)):
        return Move(SizingResult(_forget_strategy(observed)))
    if position is None and is_stopped(observed):
        return Move(SizingResult(waiting=_why_stopped(observed)))
    if position is None:
        return _start(observed, relabelling)
    if needs_start(position.rollout) and not _is_still_retreating(position.rollout):
        return _start(observed, relabelling)
    return _answer_route_gate(position.rollout) or _record_progress(position) or _move(position)


def _is_unwinding(observed: ObservedDeployment, position: Position | None) -> bool:
    """Whether a workload without a strategy still has traffic to give back, or an abort to keep."""
    if (position is None or is_starting(observed)) and outstanding_abort(observed.deployment) is not None:
        return True
    if position is None:
        return bool(pinned_services(observed))
    rollout = position.rollout
    is_still_aborted = rollout.is_aborted and not is_superseded(observed)
    return is_still_aborted or rollout.is_traffic_managed or bool(rollout.services.former)


def _forget_strategy(observed: ObservedDeployment) -> list[Action]:
    reason = "the workload has no strategy any more"
    actions = no_longer_idle(observed.sets, reason)
    if observed.current and (record := record_of(observed.current, REVISIONS)):
        actions += store(observed.current, without_steps(record), reason)
    return actions


def needs_start(rollout: ObservedRollout) -> bool:
    return is_superseded(rollout.observed) or _lacks_record(rollout)


def _is_still_retreating(rollout: ObservedRollout) -> bool:
    """A template that was aborted before it had a set gets none until the canary before it has gone."""
    is_aborted_too = outstanding_abort(rollout.observed.deployment) is not None
    return rollout.is_aborted and rollout.canary_is_exposed and is_aborted_too


def _lacks_record(rollout: ObservedRollout) -> bool:
    """Whether the strategy has come in the middle of a plain rollout."""
    observed = rollout.observed
    canary = rollout.canary
    if is_starting(observed) or record_of(canary, REVISIONS) or observed.deployment.awaits:
        return False
    return canary.available < rollout.replicas and is_under_way(canary, observed.old, REVISIONS)


def _start(observed: ObservedDeployment, relabelling: RelabelResult) -> Move:
    """The record goes with the request that makes the set, at size 0, or raises its revision."""
    observed = observed._replace(record=starting_record(observed))
    if observed.current:
        return _entering_step(refresh_current(observed))
    empty = Target(0, "its steps decide its size")
    result = obstacle_to_new_set(observed, relabelling) or create_set(observed, empty)
    is_first_try = result.created is not None and not was_tried(observed, result.created.name)
    return Move(result, resets_deadline=is_first_try)


def _entering_step(actions: list[Action]) -> Move:
    return Move(SizingResult(actions, is_rolling=True), resets_deadline=True)


def _answer_route_gate(rollout: ObservedRollout) -> Move | None:
    router = rollout.router
    is_asked = rollout.routes.answers_gate and router.weighted and not router.routing.confirmed
    if not is_asked or router.is_in_doubt:
        return None
    return Move(SizingResult(confirm_weight(router), is_rolling=not rollout.is_stopped))


def _record_progress(position: Position) -> Move | None:
    rollout = position.rollout
    record = rollout.record
    state = state_of(rollout)
    if state not in (State.ADVANCING, State.AT_GATE, State.APPROVED):
        return None
    assert record
    if rollout.observed.strategy is None:
        return _forget_steps(rollout.canary, record)
    if edited := corrected(rollout):
        reason = f"attempt {edited.attempt} starts at the steps as they now are"
        return _entering_step(store(rollout.canary, edited, reason))
    if timing := pause_only_with_traffic(rollout, record):
        return Move(SizingResult(timing, is_rolling=not rollout.is_stopped))
    if not position.is_at_rest:
        return _note_sick_stable(position, record)
    if state is State.APPROVED:
        return _mark_as_stable(rollout.canary)
    return _take_step(rollout, record)


def _forget_steps(canary: PodSet, record: RolloutRecord) -> Move | None:
    if not record.steps:
        return None
    forgetting = store(canary, without_steps(record), "its strategy is gone")
    return Move(SizingResult(forgetting)) if forgetting else None


def _mark_as_stable(canary: PodSet) -> Move | None:
    marking = mark_completed(canary, REVISIONS)
    if not marking:
        return None
    return Move(SizingResult(marking, is_rolling=True), is_risky=True)


def _take_step(rollout: ObservedRollout, record: RolloutRecord) -> Move | None:
    if opening := open_gate(rollout, record):
        return Move(SizingResult(opening, is_rolling=True))
    if passing := pass_step(rollout, record):
        return _entering_step(passing)
    return None


def _note_sick_stable(position: Position, record: RolloutRecord) -> Move | None:
    """Only time tells a stable pod that is starting from one that never will. The canary is not to blame."""
    rollout = position.rollout
    if record.stable_is_sick or rollout.is_stopped or not position.is_in_place:
        return None
    if not (is_crowded_out(rollout, position.sizing.goal) and is_past_deadline(rollout.observed)):
        return None
    reason = f"the pods of {rollout.stable.name} do not come up, so it gets their room"
    return _entering_step(store(rollout.canary, evolve(record, stable_is_sick=True), reason))


def _move(position: Position) -> Move:
    rollout = position.rollout
    sizing = position.sizing
    steering = position.steering
    observed = rollout.observed
    sizes = {each.name: each.size for each in rollout.observed.sets}
    scales = scale_sets(
        observed, sizing.targets, records_size=observed.was_rescaled and not rollout.is_stopped
    )
    shrinks = any(target.size < sizes[name] for name, target in sizing.targets.items())
    if shrinks:  # Traffic was judged by the pods that the sets have now, so it waits for the next plan.
        steering = Steering(waiting=steering.waiting)
    actions = [*sizing.actions, *(noting_size(rollout, each) for each in scales), *steering.actions]
    waiting = dict.fromkeys([*_why_stopped(observed), *rollout.obstacles, *steering.waiting, *sizing.waiting])
    result = SizingResult(actions, list(waiting), is_rolling=not rollout.is_stopped)
    return Move(result, reweighted_set=steering.reweighted_set, is_risky=bool(scales or steering.actions))


def _why_stopped(observed: ObservedDeployment) -> list[Wait]:
    causes: list[Wait] = []
    if observed.blocked_by:
        causes.append(observed.blocked_by)
    if observed.is_paused:
        causes.append(waits.Paused())
    return causes


def abort_at_deadline(rollout: ObservedRollout) -> Move | None:
    observed = rollout.observed
    deployment = rollout.observed.deployment
    if rollout.record is None or observed.strategy is None or rollout.is_own_stable or is_starting(observed):
        return None
    declared = deployment.kind != DEPLOYMENT and deployment.spec.extra.get("progressDeadlineAbort", False)
    if not (structure(bool, declared, "spec.progressDeadlineAbort") or observed.context.policy.auto_rollback):
        return None
    stalled = f"it made no progress for {deployment.spec.progress_deadline_seconds}s"
    reason = with_trouble_in_words(stalled, observed)
    aborting = store(rollout.canary, evolve(rollout.record, aborted=reason), reason, "RolloutAborted")
    return Move(SizingResult(aborting, is_rolling=True), aborts=reason)
