"""Taking a rollout through its stages, which two annotations on its controller tell apart.

    desired-replicas alone               the pre hook
    with update-source-id                scaling, as the strategy says
    neither                              the post hook

A plan goes through as many stages as it can, and writes the annotations last.
"""

from collections.abc import Iterator

from reconcile import waits
from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Action, Scale
from reconcile.model.annotations import HIGH_WATER_MARK, ROLLOUT_RECORD
from reconcile.planners.deploymentconfig.active_rollout import ActiveRollout
from reconcile.planners.deploymentconfig.hooks import OVER, PhaseResult, run_hook
from reconcile.planners.deploymentconfig.observed import (
    COMPLETE,
    FAILED,
    RUNNING,
    Work,
    phase_of,
    scale,
    version_of,
    write_stamp,
)
from reconcile.planners.deploymentconfig.recreate import recreate
from reconcile.planners.deploymentconfig.rolling import kept_by_superseded, roll
from reconcile.rules.conditions import HighWaterMark, high_water_mark, just_after, raised
from reconcile.rules.limits import terminating_count
from reconcile.rules.metadata import annotate, changed
from reconcile.rules.scaling import sizes_after
from reconcile.wire.converter import write_annotation

Notes = dict[str, str | None]


def carry_out(rollout: ActiveRollout) -> Work:
    if rollout.observed.context.now > rollout.deadline:
        return fail(rollout, f"the rollout took longer than {rollout.strategy.deadline_seconds}s")
    actions: list[Action] = []
    changes: Notes = {**rollout.holding.notes}
    stage = OVER
    for stage, on_entering in _stages(rollout):
        actions += stage.actions
        changes |= on_entering
        if not stage.over:
            break
    if stage.failure:
        return Work([*actions, *fail(rollout, stage.failure).actions])
    return _conclude(rollout, stage, actions, changes)


def fail(rollout: ActiveRollout, why: str) -> Work:
    changes = {keys.PHASE: FAILED, keys.STATUS_REASON: why, keys.HELD: None}
    return Work(annotate(rollout.new, changes, why, code="RolloutFailed"))


def _stages(rollout: ActiveRollout) -> Iterator[tuple[PhaseResult, Notes]]:
    """Each stage from the present one on, with the annotations that say that it has been entered."""
    annotations, source = rollout.new.metadata.annotations, rollout.source
    target: Notes = {keys.TARGET_REPLICAS: str(rollout.target)}
    starting = phase_of(rollout.new) != RUNNING
    start: Notes = {keys.PHASE: RUNNING, keys.SOURCE_ID: None}
    yield _retire_leftovers(rollout), start | target if starting else {}

    if starting or keys.TARGET_REPLICAS in annotations:
        source_id: Notes = {}
        if starting or keys.SOURCE_ID not in annotations:
            yield _pre(rollout), target
            source_id = {keys.SOURCE_ID: f"{source.name}:{source.metadata.uid}" if source else ""}
        params = rollout.strategy.rolling
        yield roll(rollout, params) if params else recreate(rollout), target | source_id

    yield _post(rollout), {keys.TARGET_REPLICAS: None, keys.SOURCE_ID: None}
    complete: Notes = {keys.PHASE: COMPLETE, keys.COMPLETED_AT: write_stamp(rollout.observed.context.now)}
    yield OVER, complete | {keys.FINAL_REPLICAS: str(rollout.target), ROLLOUT_RECORD: None}


def _retire_leftovers(rollout: ActiveRollout) -> PhaseResult:
    params = rollout.strategy.rolling
    kept = kept_by_superseded(rollout, params) if params else {}
    actions = [
        action
        for each in rollout.old
        if each is not rollout.source and each.size
        for action in scale(
            each, kept.get(each.name, 0), "it is neither the version that is replaced nor the new one"
        )
    ]
    # The stages that follow read sizes as they were observed, so they wait for the next plan.
    return PhaseResult(actions, over=not actions)


def _pre(rollout: ActiveRollout) -> PhaseResult:
    hook, source = run_hook(rollout, "pre"), rollout.source
    more: list[Action] = []
    if source and hook.over and keys.ORIGINAL_REPLICAS not in source.metadata.annotations:
        more = annotate(
            source,
            {keys.ORIGINAL_REPLICAS: str(source.size)},
            f"{rollout.new.name} is replacing it",
            code="ProgressRecorded",
        )
    elif source and not hook.over and rollout.rescaled:
        others = sum(each.size for each in rollout.observed.owned if each is not source) + terminating_count(
            rollout.observed.owned, rollout.observed.context
        )
        size = min(rollout.target, max(source.size, rollout.target - others))
        more = scale(source, size, f"it still serves, and the target is now {rollout.target}")
    return hook._replace(actions=[*hook.actions, *more])


def _post(rollout: ActiveRollout) -> PhaseResult:
    hook = run_hook(rollout, "post")
    return hook._replace(
        actions=[*scale(rollout.new, rollout.target, f"the target is now {rollout.target}"), *hook.actions]
    )


def _conclude(rollout: ActiveRollout, stage: PhaseResult, actions: list[Action], changes: Notes) -> Work:
    new, context = rollout.new, rollout.observed.context
    causes = {type(wait) for wait in stage.waiting}
    # While only the hold is in the way no clock runs, and afterwards they start again.
    held = waits.Held in causes and new.available == new.size
    changes[keys.HELD] = "true" if held else None
    moved, best = _progress(rollout, actions, changes)
    changes[HIGH_WATER_MARK] = write_annotation(best) if best and not (stage.over or held) else None
    if not (rollout.started or held):
        changes[keys.STARTED_AT] = write_stamp(context.now)

    where = "complete" if stage.over else "held" if held else "running"
    actions += annotate(
        new,
        changes,
        f"the rollout to {rollout.target} is {where}",
        code="RolloutCompleted" if stage.over else "ProgressRecorded",
    )
    if stage.over or held:
        return Work(actions, stage.waiting, moved=moved)
    timeout = context.second + rollout.patience if moved else rollout.timeout
    if waits.HookRunning in causes:
        timeout = rollout.deadline
    elif context.now > timeout:
        return fail(rollout, f"the rollout made no progress for {rollout.strategy.timeout_seconds}s")
    return Work(actions, stage.waiting, just_after(min(timeout, rollout.deadline)), moved)


def _progress(
    rollout: ActiveRollout, actions: list[Action], changes: Notes
) -> tuple[bool, HighWaterMark | None]:
    """Whether this plan moves the rollout on, and its best so far once it has been rescaled."""
    new = rollout.new
    has_new_stage = bool(
        changed(new.metadata.annotations, changes).keys() - {keys.TARGET_REPLICAS, ROLLOUT_RECORD}
    )
    before = high_water_mark(new, version_of(new)) if rollout.started else None
    # An early change of scale delays the timeout by little, and most rollouts are over before a late one.
    is_late = rollout.started and rollout.observed.context.now >= rollout.started + rollout.patience / 2
    if before is None and not (rollout.rescaled and is_late):
        return has_new_stage or any(isinstance(each, Scale) for each in actions), None
    best = raised(before or HighWaterMark(revision=version_of(new)), new.available, rollout.target)
    starts_pods = not new.size and new.name in sizes_after(actions)
    return has_new_stage or starts_pods or (before is not None and best != before), best
