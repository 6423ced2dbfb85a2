"""One plan for a canary or blue-green rollout: start it, record its progress, or move towards that."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.deployment import DeploymentStatus
from reconcile.model.objects import Condition, Ref
from reconcile.model.plan import Plan
from reconcile.model.strategy import Mode
from reconcile.planners.deployment.deadline import ABORTED, note_pause, past_deadline
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment
from reconcile.planners.deployment.progressive.replica_counts import (
    is_in_use,
    size_basic_canary,
    size_traffic_routed,
)
from reconcile.planners.deployment.progressive.roles import (
    Canary,
    Sizing,
    aborts_at_deadline,
    canary_of,
    hash_of,
)
from reconcile.planners.deployment.progressive.status import (
    forget_promotion,
    forget_strategy,
    has_stale_strategy,
    is_complete,
    is_starting,
    note_steps,
)
from reconcile.planners.deployment.progressive.steps import (
    Gates,
    advanced,
    corrected,
    first_record,
    gates_of,
    store,
)
from reconcile.planners.deployment.progressive.traffic import Steering, release_services, steer, traffic_of
from reconcile.planners.deployment.relabel import relabel_sets
from reconcile.planners.deployment.replica_sets import (
    create_set,
    obstacle_to_new_set,
    prune,
    prune_unfinished,
    refresh_current,
)
from reconcile.planners.deployment.status import (
    after_collision,
    count_pods,
    explain,
    mirror_failure,
    note_availability,
    report,
    status_with,
)
from reconcile.planners.deployment.strategy import SizingResult, scale_sets
from reconcile.rules.conditions import PROGRESSING, TIMED_OUT, find
from reconcile.rules.relabel import RelabelResult
from reconcile.rules.scaling import Target
from reconcile.rules.stable import mark_completed, newest
from reconcile.waits import Wait

_SIZINGS = {
    Mode.BASIC_CANARY: size_basic_canary,
    Mode.ROUTED: size_traffic_routed,
    Mode.BLUE_GREEN: size_traffic_routed,
}


class Position(NamedTuple):
    """Where a rollout stands, and what would bring it nearer to rest."""

    rollout: Canary
    sizing: Sizing
    steering: Steering
    gates: Gates
    # The writes that free Services which are no longer named.
    releases: Sequence[Action]

    @property
    def step_is_reached(self) -> bool:
        rollout, is_steady = self.rollout, self.steering.is_settled and self.sizing.is_reached
        is_stopped = rollout.is_paused or rollout.obstacles or self.releases or not rollout.replicas
        return is_steady and not is_stopped and rollout.canary.available >= self.sizing.goal


def position_of(observed: ObservedDeployment) -> Position | None:
    """None if there is no set yet."""
    if (canary := newest(observed.sets, REVISIONS) if is_starting(observed) else observed.current) is None:
        return None
    rollout = canary_of(observed, canary)
    # A set that still holds traffic from the strategy before is sized for that.
    sizing = _SIZINGS[Mode.ROUTED if rollout.weighted_set else rollout.strategy.mode](rollout)
    return Position(
        rollout,
        sizing,
        steer(rollout, sizing.goal),
        gates_of(rollout, sizing.goal),
        release_services(observed),
    )


class Move(NamedTuple):
    """What one plan does for the rollout."""

    result: SizingResult
    # Whether it starts a rollout or enters a step.
    resets_deadline: bool = False
    # The gates that it closes, which are then not worth an answer.
    closes_step_gates: bool = False
    closes_route_gate: bool = False


def applies_to(observed: ObservedDeployment) -> bool:
    return (observed.strategy is not None or has_stale_strategy(observed)) and not observed.is_deleting


def plan(observed: ObservedDeployment, ownership_changes: Sequence[Action]) -> Plan:
    relabelling, position = relabel_sets(observed), position_of(observed)
    is_new = is_starting(observed) and not observed.is_paused
    if position is None or (observed.strategy and is_new):
        move = _start(observed, relabelling)
    else:
        move = _record_progress(position) or _move(position)
    observed, created = observed.with_new(move.result.created), move.result.created
    status = _next_status(observed, move, None if is_new else position)
    progressing = find(status.conditions, PROGRESSING)
    is_refreshed = bool(created) or not refresh_current(observed)
    reporting = report(observed, status, move.result.collision, is_refreshed=is_refreshed)
    if position and move.result.is_rolling and progressing and progressing.reason == TIMED_OUT:
        move = _abort_at_deadline(position.rollout) or move

    # No revision is raised but together with a record.
    refreshing = [] if created or is_starting(observed) else refresh_current(observed)
    actions = [*ownership_changes, *relabelling.actions, *refreshing, *move.result.actions]
    if position and not move.resets_deadline:
        actions += _prune(observed, position.rollout, actions)
    gates = _open_gates(position.gates, move) if position else Gates()
    waiting = (*move.result.waiting, *relabelling.waiting, *_explain(observed, move, progressing, gates))
    return Plan(
        observed.deployment.ref,
        (*actions, *reporting),
        waiting,
        _wake_at(observed, progressing, gates, waiting),
        fenced=True,
        current_set=observed.current.name if observed.current else None,
        current_hash=hash_of(observed.current) if observed.current else None,
        guards=_guards(observed, position) if actions or gates.route else (),
        gates=tuple(filter(None, gates)),
        traffic=traffic_of(position.rollout, position.sizing.goal) if position else None,
    )


def _start(observed: ObservedDeployment, relabelling: RelabelResult) -> Move:
    """The record goes with the request that makes the set, at size 0, or raises its revision."""
    if observed.strategy is None or observed.is_paused:
        return Move(SizingResult(release_services(observed), [waits.Paused()] if observed.is_paused else []))
    observed = observed._replace(record=first_record(observed, observed.strategy))
    if observed.current:
        return _entering_step(SizingResult(refresh_current(observed), is_rolling=True))
    empty = Target(0, "its steps decide its size")
    result = obstacle_to_new_set(observed, relabelling) or create_set(observed, empty)
    return _entering_step(result) if result.created else Move(result)


def _entering_step(result: SizingResult) -> Move:
    return Move(result, resets_deadline=True, closes_step_gates=True)


def _record_progress(position: Position) -> Move | None:
    rollout = position.rollout
    record, canary = rollout.record, rollout.canary
    if record is None or rollout.observed.strategy is None or rollout.is_aborted:
        return None
    if edited := corrected(rollout):
        reason = "a step that it had entered has changed, so it goes back to that"
        return _entering_step(SizingResult(store(canary, edited, reason), is_rolling=True))
    if not position.step_is_reached:
        return None
    if rollout.is_done:
        marking = mark_completed(canary, REVISIONS)
        return Move(SizingResult(marking, is_rolling=True)) if marking else None
    if (following := advanced(rollout, record)) is None:
        return None
    after, reason = following
    if (after.steps, after.done) == (record.steps, record.done):
        return Move(SizingResult(store(canary, after, reason, "GateOpened"), is_rolling=True))
    return _entering_step(SizingResult(store(canary, after, reason, "StepPassed"), is_rolling=True))


def _move(position: Position) -> Move:
    rollout, sizing, steering = position.rollout, position.sizing, position.steering
    observed, targets = rollout.observed, sizing.targets
    is_unwinding = position.releases or (rollout.weighted_set and rollout.strategy.mode is not Mode.ROUTED)
    if observed.strategy is None and not is_unwinding:
        return Move(SizingResult(forget_strategy(observed)))
    sizes = {each.name: each.size for each in observed.sets}
    if is_unwinding:  # Traffic may still go where the strategy before sent it, so no set shrinks.
        targets = {name: target for name, target in targets.items() if target.size > sizes[name]}
    if is_unwinding and observed.strategy is None:  # Only taking traffic back is then a reason to grow.
        takes_traffic_back = rollout.stable.name if rollout.weighted_set else None
        targets = {name: target for name, target in targets.items() if name == takes_traffic_back}
    scales = scale_sets(observed, targets, records_size=observed.was_rescaled and not rollout.is_paused)
    # A set that is about to get traffic must not lose pods in the same plan.
    may_steer = all(target.size >= sizes[name] for name, target in targets.items())
    actions = [*position.releases, *sizing.notes, *scales, *(steering.actions if may_steer else ())]
    waiting = [*([waits.Paused()] if rollout.is_paused else []), *rollout.obstacles, *sizing.waiting]
    result = SizingResult(actions, waiting, is_rolling=not rollout.is_paused)
    return Move(result, closes_route_gate=may_steer and steering.sets_weight)


def _abort_at_deadline(rollout: Canary) -> Move | None:
    observed = rollout.observed
    if rollout.record is None or observed.strategy is None or rollout.is_own_stable or is_starting(observed):
        return None
    if not aborts_at_deadline(observed.deployment, observed.context):
        return None
    reason = f"it made no progress for {observed.deployment.spec.progress_deadline_seconds}s"
    aborting = store(rollout.canary, evolve(rollout.record, aborted=reason), reason, "RolloutAborted")
    return Move(SizingResult(aborting, is_rolling=True), closes_step_gates=bool(aborting))


def _next_status(observed: ObservedDeployment, move: Move, position: Position | None) -> DeploymentStatus:
    """`position` is None in the plan that starts a rollout."""
    if move.result.collision:
        return after_collision(observed)
    counts = count_pods(observed)
    conditions = note_availability(observed, note_pause(observed), counts.available)
    if observed.strategy is None:
        conditions = forget_promotion(observed, conditions)
    else:
        rollout, gate = (position.rollout, position.gates.step) if position else (None, None)
        is_resting = bool(gate and position and position.step_is_reached)
        conditions = note_steps(
            observed,
            conditions,
            counts,
            rollout,
            gate,
            is_resting=is_resting,
            resets_deadline=move.resets_deadline,
        )
    return status_with(observed, counts, mirror_failure(observed, conditions), move.result.sizes)


def _prune(observed: ObservedDeployment, rollout: Canary, written: Sequence[Action]) -> list[Action]:
    in_use = [each.name for each in observed.sets if is_in_use(rollout, each) or each is rollout.canary]
    return (prune if is_complete(rollout) else prune_unfinished)(observed, written, in_use)


def _open_gates(gates: Gates, move: Move) -> Gates:
    if move.closes_step_gates:
        gates = Gates(route=gates.route)
    return gates._replace(route=None) if move.closes_route_gate else gates


def _explain(
    observed: ObservedDeployment, move: Move, progressing: Condition | None, gates: Gates
) -> list[Wait]:
    causes: list[Wait] = [waits.AtGate(gate.id, gate.kind) for gate in (gates.step, gates.route) if gate]
    if progressing and progressing.reason == ABORTED:
        causes.append(waits.RolloutFailed(progressing.message or ABORTED))
    return causes + explain(observed, progressing, move.result.sizes)


def _wake_at(
    observed: ObservedDeployment, progressing: Condition | None, gates: Gates, waiting: Sequence[Wait]
) -> datetime | None:
    times = [
        None if observed.is_paused else past_deadline(observed, progressing),
        gates.step and gates.step.until,
    ]
    times += [wait.until for wait in waiting if isinstance(wait, waits.ScaleDownDelayed)]
    return min((time for time in times if time and time > observed.context.now), default=None)


def _guards(observed: ObservedDeployment, position: Position | None) -> tuple[Ref, ...]:
    """The fence on the workload is not enough, since a view of its sets or Services can be older."""
    if position is None:
        return (observed.deployment.ref,)
    rollout = position.rollout
    roles = (
        observed.current,
        rollout.canary,
        rollout.stable,
        rollout.weighted_set[0] if rollout.weighted_set else None,
    )
    sets = [each for each in rollout.observed.sets if each.size or any(each is role for role in roles)]
    return tuple(each.ref for each in (observed.deployment, *sets, *rollout.services.values()))
