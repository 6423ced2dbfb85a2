"""Taking a rollout through its stages, which two annotations on its controller tell apart.

    desired-replicas alone               the pre hook
    with update-source-id                scaling, as the strategy says
    neither                              the post hook

A plan goes through as many stages as it can, and writes the annotations last.
"""

from collections.abc import Iterator

from reconcile.model import configs, waits
from reconcile.model.actions import Action, Scale
from reconcile.planners.deploymentconfig.hooks import OVER, Stage, run_hook
from reconcile.planners.deploymentconfig.recreate import recreate
from reconcile.planners.deploymentconfig.rolling import roll, spare_leftovers
from reconcile.planners.deploymentconfig.rollout import Rollout
from reconcile.planners.deploymentconfig.state import (
    COMPLETE,
    FAILED,
    RUNNING,
    Work,
    phase_of,
    scale,
    write_stamp,
)
from reconcile.rules.annotations import annotate, changed
from reconcile.rules.conditions import just_after

Notes = dict[str, str | None]


def carry_out(rollout: Rollout) -> Work:
    if rollout.state.context.now > rollout.deadline:
        return fail(rollout, f"the rollout took longer than {rollout.strategy.active_deadline_seconds}s")
    actions: list[Action] = []
    notes: Notes = {}
    stage = OVER
    for stage, on_entering in _stages(rollout):
        actions += stage.actions
        notes |= on_entering
        if not stage.over:
            break
    if stage.failure:
        return Work([*actions, *fail(rollout, stage.failure).actions])
    return _conclude(rollout, stage, actions, notes)


def fail(rollout: Rollout, why: str) -> Work:
    notes = {configs.PHASE: FAILED, configs.STATUS_REASON: why, configs.HELD: None}
    return Work(annotate(rollout.new, notes, why))


def _stages(rollout: Rollout) -> Iterator[tuple[Stage, Notes]]:
    """Each stage from the present one on, with the annotations that say that it has been entered."""
    annotations, source = rollout.new.metadata.annotations, rollout.source
    target: Notes = {configs.TARGET_REPLICAS: str(rollout.target)}
    starting = phase_of(rollout.new) != RUNNING
    start: Notes = {configs.PHASE: RUNNING, configs.SOURCE_ID: None}
    yield _retire_leftovers(rollout), start | target if starting else {}

    if starting or configs.TARGET_REPLICAS in annotations:
        source_id: Notes = {}
        if starting or configs.SOURCE_ID not in annotations:
            yield _pre(rollout), target
            source_id = {configs.SOURCE_ID: f"{source.name}:{source.metadata.uid}" if source else ""}
        params = rollout.strategy.rolling
        yield roll(rollout, params) if params else recreate(rollout), target | source_id

    yield _post(rollout), {configs.TARGET_REPLICAS: None, configs.SOURCE_ID: None}
    complete: Notes = {configs.PHASE: COMPLETE, configs.COMPLETED_AT: write_stamp(rollout.state.context.now)}
    yield OVER, complete | {configs.FINAL_REPLICAS: str(rollout.target)}


def _retire_leftovers(rollout: Rollout) -> Stage:
    params = rollout.strategy.rolling
    kept = spare_leftovers(rollout, params) if params else {}
    actions = [
        action
        for each in rollout.old
        if each is not rollout.source and each.size
        for action in scale(
            each, kept.get(each.name, 0), "it is neither the version that is replaced nor the new one"
        )
    ]
    # The stages that follow read sizes as they were observed, so they wait for the next plan.
    return Stage(actions, over=not actions or rollout.rescaled)


def _pre(rollout: Rollout) -> Stage:
    hook, source = run_hook(rollout, "pre"), rollout.source
    more: list[Action] = []
    if source and hook.over and configs.ORIGINAL_REPLICAS not in source.metadata.annotations:
        more = annotate(
            source, {configs.ORIGINAL_REPLICAS: str(source.size)}, f"{rollout.new.name} is replacing it"
        )
    elif source and not hook.over and rollout.rescaled:
        more = scale(source, rollout.target, f"it still serves, and the target is now {rollout.target}")
    return hook._replace(actions=[*hook.actions, *more])


def _post(rollout: Rollout) -> Stage:
    hook = run_hook(rollout, "post")
    return hook._replace(
        actions=[*scale(rollout.new, rollout.target, f"the target is now {rollout.target}"), *hook.actions]
    )


def _conclude(rollout: Rollout, stage: Stage, actions: list[Action], notes: Notes) -> Work:
    new, context = rollout.new, rollout.state.context
    causes = {type(wait) for wait in stage.waiting}
    # While only the hold is in the way no clock runs, and afterwards they start again.
    held = waits.Held in causes and new.available == new.size
    notes[configs.HELD] = "true" if held else None
    moved = bool(changed(new.metadata.annotations, notes)) or any(isinstance(each, Scale) for each in actions)
    if not (rollout.started or held):
        notes[configs.STARTED_AT] = write_stamp(context.now)

    where = "complete" if stage.over else "held" if held else "running"
    actions += annotate(new, notes, f"the rollout to {rollout.target} is {where}")
    if stage.over or held:
        return Work(actions, stage.waiting, moved=moved)
    timeout = context.second + rollout.patience if moved else rollout.timeout
    if waits.HookRunning in causes:
        timeout = rollout.deadline
    elif context.now > timeout:
        return fail(rollout, f"the rollout made no progress for {rollout.strategy.timeout_seconds}s")
    return Work(actions, stage.waiting, just_after(min(timeout, rollout.deadline)), moved)
