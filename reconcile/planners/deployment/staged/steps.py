"""What one pass does: start a rollout, write its progress, or move towards what is stored."""

from attrs import evolve

from reconcile.model import waits
from reconcile.model.progress import PROGRESS
from reconcile.model.staging import Mode
from reconcile.planners.deployment.new_set import make_set
from reconcile.planners.deployment.reporting import Report
from reconcile.planners.deployment.staged.conditions import is_starting
from reconcile.planners.deployment.staged.declaration import aborts_at_deadline
from reconcile.planners.deployment.staged.leftovers import forget_strategy
from reconcile.planners.deployment.staged.position import Position
from reconcile.planners.deployment.staged.records import advanced, corrected, first_record, store
from reconcile.planners.deployment.staged.traffic import release_services
from reconcile.planners.deployment.state import REVISIONS, TIMED_OUT, State, Step
from reconcile.planners.deployment.upkeep import refresh
from reconcile.rules.holding import Holding
from reconcile.rules.relabelling import Progress
from reconcile.rules.stable import mark
from reconcile.wire.annotations import write_annotation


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
