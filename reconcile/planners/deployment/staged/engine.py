"""One pass over a staged rollout, and the plan that it comes to."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from reconcile.model import waits
from reconcile.model.actions import Action
from reconcile.model.objects import Ref
from reconcile.model.plan import Plan
from reconcile.model.staging import Gate
from reconcile.model.waits import Wait
from reconcile.planners.deployment.hashing import relabel_sets
from reconcile.planners.deployment.progress import ABORTED
from reconcile.planners.deployment.reporting import Judge, Report, report_on
from reconcile.planners.deployment.staged.conditions import is_complete, is_starting, judge
from reconcile.planners.deployment.staged.gates import Gates
from reconcile.planners.deployment.staged.leftovers import forget_promotion
from reconcile.planners.deployment.staged.position import Position, position_of
from reconcile.planners.deployment.staged.rollout import hash_of
from reconcile.planners.deployment.staged.side_by_side import is_in_use
from reconcile.planners.deployment.staged.steps import abort_at_deadline, move, start, write_progress
from reconcile.planners.deployment.staged.traffic import traffic_of
from reconcile.planners.deployment.state import State, Step
from reconcile.planners.deployment.upkeep import prune, refresh
from reconcile.planners.deployment.waiting import explain, wake_at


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
