"""Carrying a rollout out, phase by phase. Two annotations on its rc tell which phase it is in:

    desired-replicas alone               the pre hook
    with update-source-id                scaling, as the strategy says
    neither                              the post hook

A plan goes through as many phases as it can, and writes the annotations last.
"""

from collections.abc import Iterator

from reconcile import waits
from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Action
from reconcile.model.annotations import HIGH_WATER_MARK, ROLLOUT_RECORD, HighWaterMark
from reconcile.planners.deploymentconfig.active_rollout import ActiveRollout
from reconcile.planners.deploymentconfig.hooks import OVER, PhaseResult, run_hook
from reconcile.planners.deploymentconfig.observed import (
    COMPLETE,
    FAILED,
    RUNNING,
    AnnotationChanges,
    Work,
    phase_of,
    version_of,
    write_stamp,
)
from reconcile.planners.deploymentconfig.recreate import recreate
from reconcile.planners.deploymentconfig.rolling import kept_by_superseded, roll
from reconcile.planners.deploymentconfig.tag_images import has_tags
from reconcile.rules import writes
from reconcile.rules.conditions import high_water_mark, just_after, raised
from reconcile.rules.limits import terminating_count
from reconcile.rules.stable import as_annotations
from reconcile.wire.annotations import write_annotation


def carry_out(rollout: ActiveRollout) -> Work:
    if rollout.context.now > rollout.deadline:
        return fail(rollout, f"the rollout took longer than {rollout.strategy.deadline_seconds}s")
    actions: list[Action] = []
    changes: AnnotationChanges = {**as_annotations(rollout.hold.record)}
    for phase, on_entering in _phases(rollout):
        changes |= on_entering
        if has_tags(phase.actions) and _must_record_first(rollout, actions, changes):
            return _conclude(rollout, PhaseResult(), actions, changes)
        actions += phase.actions
        if not phase.is_over:
            break
    if phase.failure:
        return Work([*actions, *fail(rollout, phase.failure).actions])
    return _conclude(rollout, phase, actions, changes)


def _must_record_first(rollout: ActiveRollout, actions: list[Action], changes: AnnotationChanges) -> bool:
    """A refused tag ends the plan before the rc's write, which would undo the passing of an earlier hook."""
    follows_a_hook = has_tags(actions) or keys.TAGGING in rollout.observed.config.metadata.annotations
    return follows_a_hook and bool(writes.changed(rollout.new.metadata.annotations, changes))


def fail(rollout: ActiveRollout, reason: str) -> Work:
    changes = {keys.PHASE: FAILED, keys.STATUS_REASON: reason, keys.HELD: None}
    return Work(writes.annotate(rollout.new, changes, reason, "RolloutFailed"))


def _phases(rollout: ActiveRollout) -> Iterator[tuple[PhaseResult, AnnotationChanges]]:
    """Each phase from the present one on, with the annotations that say that it has been entered."""
    annotations = rollout.new.metadata.annotations
    source = rollout.source
    is_starting = phase_of(rollout.new) != RUNNING
    target: AnnotationChanges = {keys.TARGET_REPLICAS: str(rollout.target)}
    # A rollout that is retried may still name the deployer pod of its first try.
    start = {keys.PHASE: RUNNING, keys.SOURCE_ID: None, keys.DEPLOYER_NAME: None, **target}

    yield _retire_superseded(rollout), start if is_starting else {}
    if is_starting or keys.TARGET_REPLICAS in annotations:
        scaling = dict(target)
        if is_starting or keys.SOURCE_ID not in annotations:
            yield _pre(rollout), target
            scaling[keys.SOURCE_ID] = f"{source.name}:{source.metadata.uid}" if source else ""
        params = rollout.strategy.rolling
        yield (roll(rollout, params) if params else recreate(rollout)), scaling
    yield _post(rollout), {keys.TARGET_REPLICAS: None, keys.SOURCE_ID: None}
    complete = {keys.PHASE: COMPLETE, keys.COMPLETED_AT: write_stamp(rollout.context.now)}
    yield OVER, {**complete, keys.FINAL_REPLICAS: str(rollout.target), ROLLOUT_RECORD: None}


def _retire_superseded(rollout: ActiveRollout) -> PhaseResult:
    params = rollout.strategy.rolling
    kept = kept_by_superseded(rollout, params) if params else {}
    actions = []
    reason = "it is neither the version that is replaced nor the new one"
    for rc in rollout.superseded:
        actions += writes.resize(rc, kept.get(rc.name, 0), reason)
    # The phases that follow read sizes as they were observed, so they wait for the next plan.
    return PhaseResult(actions, is_over=not actions)


def _pre(rollout: ActiveRollout) -> PhaseResult:
    hook = run_hook(rollout, "pre")
    source = rollout.source
    owned = rollout.observed.owned
    more: list[Action] = []
    if source and hook.is_over and keys.ORIGINAL_REPLICAS not in source.metadata.annotations:
        reason = f"{rollout.new.name} is replacing it"
        more = writes.annotate(source, {keys.ORIGINAL_REPLICAS: str(source.size)}, reason, "ProgressRecorded")
    elif source and not hook.is_over and rollout.is_rescaled:
        others = sum(rc.size for rc in owned if rc is not source) + terminating_count(owned, rollout.context)
        size = min(rollout.target, max(source.size, rollout.target - others))
        more = writes.resize(source, size, f"it still serves, and the target is now {rollout.target}")
    return hook._replace(actions=[*hook.actions, *more])


def _post(rollout: ActiveRollout) -> PhaseResult:
    hook = run_hook(rollout, "post")
    resizing = writes.resize(rollout.new, rollout.target, f"the target is now {rollout.target}")
    return hook._replace(actions=[*resizing, *hook.actions])


def _conclude(
    rollout: ActiveRollout, phase: PhaseResult, actions: list[Action], changes: AnnotationChanges
) -> Work:
    """Record where the rollout has come to, and run its clocks."""
    new = rollout.new
    context = rollout.context
    causes = {type(wait) for wait in phase.waiting}
    is_held = waits.Held in causes and new.available == new.size
    is_running = not (phase.is_over or is_held)
    changes[keys.HELD] = "true" if is_held else None
    moved, mark = _progress(rollout, actions, changes)
    changes[HIGH_WATER_MARK] = write_annotation(mark) if mark and is_running else None
    if not (rollout.started or is_held):
        changes[keys.STARTED_AT] = write_stamp(context.now)
    if phase.is_over:
        where = "complete"
        code = "RolloutCompleted"
    else:
        where = "held" if is_held else "running"
        code = "ProgressRecorded"
    actions += writes.annotate(new, changes, f"the rollout to {rollout.target} is {where}", code)
    if not is_running:
        return Work(actions, phase.waiting, moved=moved)

    timeout = context.second + rollout.patience if moved else rollout.timeout
    if waits.HookRunning in causes:  # A hook may take as long as the whole rollout.
        timeout = rollout.deadline
    elif context.now > timeout:
        return fail(rollout, f"the rollout made no progress for {rollout.strategy.timeout_seconds}s")
    return Work(actions, phase.waiting, just_after(min(timeout, rollout.deadline)), moved)


def _progress(
    rollout: ActiveRollout, actions: list[Action], changes: AnnotationChanges
) -> tuple[bool, HighWaterMark | None]:
    """Whether this plan moves the rollout on, and its high-water mark once it has been rescaled."""
    new = rollout.new
    sizes = writes.sizes_after(actions)
    written = writes.changed(new.metadata.annotations, changes).keys()
    enters_phase = bool(written - {keys.TARGET_REPLICAS, ROLLOUT_RECORD})
    before = high_water_mark(new, version_of(new)) if rollout.started else None
    # An early change of scale delays the timeout by little, and most rollouts are over before a late one.
    is_late = rollout.started and rollout.context.now >= rollout.started + rollout.patience / 2
    if before is None and not (rollout.is_rescaled and is_late):
        return enters_phase or bool(sizes), None
    mark = raised(before or HighWaterMark(revision=version_of(new)), new.available, rollout.target)
    starts_pods = not new.size and new.name in sizes
    return enters_phase or starts_pods or before not in (None, mark), mark
