"""Where a staged rollout stands: what its mode says of sizes, its traffic, and its open gates."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import ROLLOUT_RECORD
from reconcile.model.objects import Ref
from reconcile.model.plan import Plan
from reconcile.model.strategy import Gate, Mode
from reconcile.planners.deployment.deadline import ABORTED
from reconcile.planners.deployment.observed import REVISIONS, TIMED_OUT, ObservedDeployment, SizingResult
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
from reconcile.rules.hold import HoldState
from reconcile.rules.metadata import RelabelResult
from reconcile.rules.stable import mark_completed, newest
from reconcile.waits import Wait
from reconcile.wire.converter import write_annotation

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
    sizing = _SIZINGS[Mode.ROUTED if rollout.weighted_set else rollout.progressive_strategy.mode](rollout)
    return Position(
        rollout,
        sizing,
        steer(rollout, sizing.goal),
        gates_of(rollout, sizing.goal),
        release_services(observed),
    )


def plan(observed: ObservedDeployment, ownership_changes: Sequence[Action]) -> Plan:
    relabelling, position = relabel_sets(observed), position_of(observed)
    if position is None or (
        observed.progressive_strategy and is_starting(observed) and not observed.deployment.spec.paused
    ):
        observed, step = start(observed, relabelling)
    else:
        step = write_progress(position) or move(position)
    observed = observed.with_new(step.created) if step.created else observed
    report = _report(observed, step, position)
    if position and (aborting := abort_at_deadline(position, step, report)):
        step = aborting

    writes = [*ownership_changes, *relabelling.actions, *_refresh(observed, step), *step.actions]
    writes += _prune(observed, position, writes) if position and not step.resets_deadline else ()
    gates = _open_gates(position, step)
    waiting = (*step.waiting, *relabelling.waiting, *_explain(observed, step, report, position, gates))
    return Plan(
        observed.deployment.ref,
        (*writes, *report.actions),
        waiting,
        _wake_at(observed, report, gates, waiting),
        fenced=True,
        current_set=observed.current.name if observed.current else None,
        current_hash=hash_of(observed.current) if observed.current else None,
        guards=_guards(observed, position) if writes or any(gate.kind == "route" for gate in gates) else (),
        gates=gates,
        traffic=traffic_of(position.rollout, position.sizing.goal) if position else None,
    )


def _report(observed: ObservedDeployment, step: SizingResult, position: Position | None) -> Report:
    is_starting_now = step.created or (is_starting(observed) and not observed.deployment.spec.paused)
    rollout = position.rollout if position and not is_starting_now else None
    gate = position.gates.step if position and rollout else None
    judging: Judge = partial(
        judge,
        rollout=rollout,
        step=gate,
        is_resting=bool(gate and position and position.step_is_reached),
        resets_deadline=step.resets_deadline,
    )
    if observed.progressive_strategy is None:
        judging = forget_promotion
    return report_on(observed, step, is_refreshed=bool(step.created) or not refresh(observed), judge=judging)


def _refresh(observed: ObservedDeployment, step: SizingResult) -> list[Action]:
    """No revision is raised but together with a record."""
    return [] if step.created or is_starting(observed) else refresh(observed)


def _prune(observed: ObservedDeployment, position: Position, written: Sequence[Action]) -> list[Action]:
    rollout = position.rollout
    spared = [each.name for each in observed.sets if is_in_use(rollout, each) or each is rollout.canary]
    return prune(observed, SizingResult(rolling=True, prunes=is_complete(rollout)), written, spared)


def _open_gates(position: Position | None, step: SizingResult) -> tuple[Gate, ...]:
    """A gate that this very plan closes is not worth an answer."""
    if position is None:
        return ()
    codes, gates = {action.code for action in step.actions}, position.gates
    if step.resets_deadline or "RolloutAborted" in codes:
        gates = Gates(route=gates.route)
    return tuple(filter(None, gates._replace(route=None) if "WeightSet" in codes else gates))


def _explain(
    observed: ObservedDeployment,
    step: SizingResult,
    report: Report,
    position: Position | None,
    gates: Sequence[Gate],
) -> list[Wait]:
    causes: list[Wait] = [
        waits.AtGate(gate.id, gate.kind)
        for gate in gates
        if position and gate is not position.gates.background
    ]
    if report.progressing and report.progressing.reason == ABORTED:
        causes.append(waits.RolloutFailed(report.progressing.message or ABORTED))
    return causes + explain(observed, step._replace(rolling=False), report.progressing)


def _wake_at(
    observed: ObservedDeployment, report: Report, gates: Sequence[Gate], waiting: Sequence[Wait]
) -> datetime | None:
    times = [
        wake_at(observed, SizingResult(rolling=not observed.deployment.spec.paused), report.progressing),
        *(gate.until for gate in gates),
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


def start(
    observed: ObservedDeployment, relabelling: RelabelResult
) -> tuple[ObservedDeployment, SizingResult]:
    """The record goes with the request that makes the set, at size 0, or raises its revision."""
    if observed.progressive_strategy is None or observed.deployment.spec.paused:
        return observed, SizingResult(
            release_services(observed), [waits.Paused()] if observed.deployment.spec.paused else []
        )
    observed = observed._replace(
        holding=HoldState(
            notes={ROLLOUT_RECORD: write_annotation(first_record(observed, observed.progressive_strategy))}
        )
    )
    if observed.current:
        return observed, SizingResult(refresh(observed), rolling=True, resets_deadline=True)
    step = make_set(observed, relabelling, lambda: (0, "its steps decide its size"))
    return observed, step._replace(resets_deadline=step.created is not None)


def write_progress(position: Position) -> SizingResult | None:
    rollout = position.rollout
    record, canary = rollout.record, rollout.canary
    if record is None or rollout.observed.progressive_strategy is None or rollout.is_aborted:
        return None
    if edited := corrected(rollout):
        reason = "a step that it had entered has changed, so it goes back to that"
        return SizingResult(store(canary, edited, reason), rolling=True, resets_deadline=True)
    if not position.step_is_reached:
        return None
    if rollout.is_done:
        return SizingResult(marking, rolling=True) if (marking := mark_completed(canary, REVISIONS)) else None
    if following := advanced(rollout, record):
        after, reason = following
        is_next = (after.steps, after.done) != (record.steps, record.done)
        return SizingResult(
            store(canary, after, reason, "StepPassed" if is_next else "GateOpened"),
            rolling=True,
            resets_deadline=is_next,
        )
    return None


def move(position: Position) -> SizingResult:
    rollout, sizing = position.rollout, position.sizing
    observed, targets = rollout.observed, sizing.targets
    is_unwinding = position.releases or (
        rollout.weighted_set and rollout.progressive_strategy.mode is not Mode.ROUTED
    )
    if observed.progressive_strategy is None and not is_unwinding:
        return SizingResult(forget_strategy(observed))
    sizes = {each.name: each.size for each in observed.sets}
    if is_unwinding:  # Traffic may still go where the strategy before sent it.
        # Only the stable set has reason to grow for a workload without a strategy: to take traffic back.
        may_grow = (
            sizes.keys()
            if observed.progressive_strategy
            else [rollout.stable.name]
            if rollout.weighted_set
            else []
        )
        targets = {
            name: target for name, target in targets.items() if target[0] > sizes[name] and name in may_grow
        }
    scales = observed.size_to(targets, records_size=observed.was_rescaled and not rollout.is_paused)
    # A set that is about to get traffic must not lose pods in the same pass.
    steering = (
        [] if any(size < sizes[name] for name, (size, _) in targets.items()) else position.steering.actions
    )
    waiting = [*([waits.Paused()] if rollout.is_paused else []), *rollout.obstacles, *sizing.waiting]
    return SizingResult(
        [*position.releases, *sizing.notes, *scales, *steering], waiting, rolling=not rollout.is_paused
    )


def abort_at_deadline(position: Position, step: SizingResult, report: Report) -> SizingResult | None:
    rollout, observed = position.rollout, position.rollout.observed
    is_late = (
        report.progressing
        and report.progressing.reason == TIMED_OUT
        and step.rolling
        and not is_starting(observed)
    )
    if (
        not (is_late and rollout.record and observed.progressive_strategy)
        or rollout.is_own_stable
        or not aborts_at_deadline(observed.deployment, observed.context)
    ):
        return None
    reason = f"it made no progress for {observed.deployment.spec.progress_deadline_seconds}s"
    return SizingResult(
        store(rollout.canary, evolve(rollout.record, aborted=reason), reason, "RolloutAborted"), rolling=True
    )
