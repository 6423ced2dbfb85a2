"""Where a staged rollout stands: what its mode says of sizes, its traffic, and its open gates."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import PROGRESS
from reconcile.model.objects import Ref
from reconcile.model.plan import Plan
from reconcile.model.strategy import Gate, Mode
from reconcile.planners.deployment.deadline import ABORTED
from reconcile.planners.deployment.observed import REVISIONS, TIMED_OUT, State, Step
from reconcile.planners.deployment.progressive.replica_counts import (
    is_in_use,
    size_basic_canary,
    size_traffic_routed,
)
from reconcile.planners.deployment.progressive.roles import (
    Rollout,
    Sizing,
    aborts_at_deadline,
    hash_of,
    rollout_of,
)
from reconcile.planners.deployment.progressive.status import (
    forget_promotion,
    forget_strategy,
    is_complete,
    is_starting,
    judge,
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
from reconcile.planners.deployment.replica_sets import make_set, prune, refresh
from reconcile.planners.deployment.status import Judge, Report, explain, report_on, wake_at
from reconcile.rules.hold import Holding
from reconcile.rules.metadata import Progress
from reconcile.rules.stable import mark, newest
from reconcile.waits import Wait
from reconcile.wire.converter import write_annotation

_SIZINGS = {
    Mode.IN_PLACE: size_basic_canary,
    Mode.ROUTED: size_traffic_routed,
    Mode.BLUE_GREEN: size_traffic_routed,
}


class Position(NamedTuple):
    """Where a rollout stands, and what would bring it nearer to rest."""

    rollout: Rollout
    sizing: Sizing
    steering: Steering
    gates: Gates
    # The writes that free Services which are no longer named.
    releases: Sequence[Action]

    @property
    def is_at_rest(self) -> bool:
        rollout, is_steady = self.rollout, self.steering.is_settled and self.sizing.is_reached
        is_stopped = rollout.is_paused or rollout.obstacles or self.releases or not rollout.replicas
        return is_steady and not is_stopped and rollout.canary.available >= self.sizing.goal


def position_of(state: State) -> Position | None:
    """None if there is no set yet."""
    if (canary := newest(state.sets, REVISIONS) if is_starting(state) else state.current) is None:
        return None
    rollout = rollout_of(state, canary)
    # A set that still holds traffic from the strategy before is sized for that.
    sizing = _SIZINGS[Mode.ROUTED if rollout.holder else rollout.staging.mode](rollout)
    return Position(
        rollout, sizing, steer(rollout, sizing.goal), gates_of(rollout, sizing.goal), release_services(state)
    )


def plan(state: State, claiming: Sequence[Action]) -> Plan:
    relabelling, position = relabel_sets(state), position_of(state)
    if position is None or (state.staging and is_starting(state) and not state.deployment.spec.paused):
        state, step = start(state, relabelling)
    else:
        step = write_progress(position) or move(position)
    state = state.with_new(step.created) if step.created else state
    report = _report(state, step, position)
    if position and (aborting := abort_at_deadline(position, step, report)):
        step = aborting

    writes = [*claiming, *relabelling.actions, *_refresh(state, step), *step.actions]
    writes += _prune(state, position, writes) if position and not step.is_afresh else ()
    gates = _open_gates(position, step)
    waiting = (*step.waiting, *relabelling.waiting, *_explain(state, step, report, position, gates))
    return Plan(
        state.deployment.ref,
        (*writes, *report.actions),
        waiting,
        _wake_at(state, report, gates, waiting),
        fenced=True,
        current_set=state.current.name if state.current else None,
        current_hash=hash_of(state.current) if state.current else None,
        guards=_guards(state, position) if writes or any(gate.kind == "route" for gate in gates) else (),
        gates=gates,
        traffic=traffic_of(position.rollout, position.sizing.goal) if position else None,
    )


def _report(state: State, step: Step, position: Position | None) -> Report:
    is_starting_now = step.created or (is_starting(state) and not state.deployment.spec.paused)
    rollout = position.rollout if position and not is_starting_now else None
    gate = position.gates.step if position and rollout else None
    judging: Judge = partial(
        judge,
        rollout=rollout,
        step=gate,
        is_resting=bool(gate and position and position.is_at_rest),
        is_afresh=step.is_afresh,
    )
    if state.staging is None:
        judging = forget_promotion
    return report_on(state, step, is_refreshed=bool(step.created) or not refresh(state), judge=judging)


def _refresh(state: State, step: Step) -> list[Action]:
    """No revision is raised but together with a record."""
    return [] if step.created or is_starting(state) else refresh(state)


def _prune(state: State, position: Position, written: Sequence[Action]) -> list[Action]:
    rollout = position.rollout
    spared = [each.name for each in state.sets if is_in_use(rollout, each) or each is rollout.canary]
    return prune(state, Step(rolling=True, prunes=is_complete(rollout)), written, spared)


def _open_gates(position: Position | None, step: Step) -> tuple[Gate, ...]:
    """A gate that this very plan closes is not worth an answer."""
    if position is None:
        return ()
    codes, gates = {action.code for action in step.actions}, position.gates
    if step.is_afresh or "RolloutAborted" in codes:
        gates = Gates(route=gates.route)
    return tuple(filter(None, gates._replace(route=None) if "WeightSet" in codes else gates))


def _explain(
    state: State, step: Step, report: Report, position: Position | None, gates: Sequence[Gate]
) -> list[Wait]:
    causes: list[Wait] = [
        waits.AtGate(gate.id, gate.kind)
        for gate in gates
        if position and gate is not position.gates.background
    ]
    if report.progressing and report.progressing.reason == ABORTED:
        causes.append(waits.RolloutFailed(report.progressing.message or ABORTED))
    return causes + explain(state, step._replace(rolling=False), report.progressing)


def _wake_at(state: State, report: Report, gates: Sequence[Gate], waiting: Sequence[Wait]) -> datetime | None:
    times = [
        wake_at(state, Step(rolling=not state.deployment.spec.paused), report.progressing),
        *(gate.until for gate in gates),
    ]
    times += [wait.until for wait in waiting if isinstance(wait, waits.ScaleDownDelayed)]
    return min((time for time in times if time and time > state.context.now), default=None)


def _guards(state: State, position: Position | None) -> tuple[Ref, ...]:
    """The fence on the workload is not enough, since a view of its sets or Services can be older."""
    if position is None:
        return (state.deployment.ref,)
    rollout = position.rollout
    roles = (state.current, rollout.canary, rollout.stable, rollout.holder[0] if rollout.holder else None)
    sets = [each for each in rollout.state.sets if each.size or any(each is role for role in roles)]
    return tuple(each.ref for each in (state.deployment, *sets, *rollout.services.values()))


def start(state: State, relabelling: Progress) -> tuple[State, Step]:
    """The record goes with the request that makes the set, at size 0, or raises its revision."""
    if state.staging is None or state.deployment.spec.paused:
        return state, Step(release_services(state), [waits.Paused()] if state.deployment.spec.paused else [])
    state = state._replace(
        holding=Holding(notes={PROGRESS: write_annotation(first_record(state, state.staging))})
    )
    if state.current:
        return state, Step(refresh(state), rolling=True, is_afresh=True)
    step = make_set(state, relabelling, lambda: (0, "its steps decide its size"))
    return state, step._replace(is_afresh=step.created is not None)


def write_progress(position: Position) -> Step | None:
    rollout = position.rollout
    record, canary = rollout.record, rollout.canary
    if record is None or rollout.state.staging is None or rollout.is_aborted:
        return None
    if edited := corrected(rollout):
        reason = "a step that it had entered has changed, so it goes back to that"
        return Step(store(canary, edited, reason), rolling=True, is_afresh=True)
    if not position.is_at_rest:
        return None
    if rollout.is_done:
        return Step(marking, rolling=True) if (marking := mark(canary, REVISIONS)) else None
    if following := advanced(rollout, record):
        after, reason = following
        is_next = (after.steps, after.done) != (record.steps, record.done)
        return Step(
            store(canary, after, reason, "StepPassed" if is_next else "GateOpened"),
            rolling=True,
            is_afresh=is_next,
        )
    return None


def move(position: Position) -> Step:
    rollout, sizing = position.rollout, position.sizing
    state, targets = rollout.state, sizing.targets
    is_unwinding = position.releases or (rollout.holder and rollout.staging.mode is not Mode.ROUTED)
    if state.staging is None and not is_unwinding:
        return Step(forget_strategy(state))
    sizes = {each.name: each.size for each in state.sets}
    if is_unwinding:  # Traffic may still go where the strategy before sent it.
        # Only the stable set has reason to grow for a workload without a strategy: to take traffic back.
        may_grow = sizes.keys() if state.staging else [rollout.stable.name] if rollout.holder else []
        targets = {
            name: target for name, target in targets.items() if target[0] > sizes[name] and name in may_grow
        }
    scales = state.size_to(targets, records_size=state.was_rescaled and not rollout.is_paused)
    # A set that is about to get traffic must not lose pods in the same pass.
    steering = (
        [] if any(size < sizes[name] for name, (size, _) in targets.items()) else position.steering.actions
    )
    waiting = [*([waits.Paused()] if rollout.is_paused else []), *rollout.obstacles, *sizing.waiting]
    return Step(
        [*position.releases, *sizing.notes, *scales, *steering], waiting, rolling=not rollout.is_paused
    )


def abort_at_deadline(position: Position, step: Step, report: Report) -> Step | None:
    rollout, state = position.rollout, position.rollout.state
    is_late = (
        report.progressing
        and report.progressing.reason == TIMED_OUT
        and step.rolling
        and not is_starting(state)
    )
    if (
        not (is_late and rollout.record and state.staging)
        or rollout.is_own_stable
        or not aborts_at_deadline(state.deployment, state.context)
    ):
        return None
    reason = f"it made no progress for {state.deployment.spec.progress_deadline_seconds}s"
    return Step(
        store(rollout.canary, evolve(rollout.record, aborted=reason), reason, "RolloutAborted"), rolling=True
    )
