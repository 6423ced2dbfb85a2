"""One pass over a Deployment."""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import evolve

from reconcile.model import waits
from reconcile.model.actions import Action, SetStatus
from reconcile.model.deployments import REVISION, Deployment, DeploymentStatus
from reconcile.model.kinds import REPLICA_SET
from reconcile.model.plan import Plan
from reconcile.model.sets import PodSet
from reconcile.model.waits import Wait
from reconcile.planners.deployment import recreate, rolling
from reconcile.planners.deployment.hashing import relabel_sets
from reconcile.planners.deployment.new_set import altered_attempts, collides, create, new_set
from reconcile.planners.deployment.reporting import (
    PROGRESSING,
    deadline_of,
    is_complete,
    note_new_set,
    note_pause,
    status_of,
)
from reconcile.planners.deployment.resizing import resize, was_rescaled
from reconcile.planners.deployment.rollback import mark_completed, roll_back
from reconcile.planners.deployment.state import State, survey
from reconcile.planners.deployment.upkeep import prune, refresh
from reconcile.planners.deployment.waiting import explain
from reconcile.rules.annotations import annotate
from reconcile.rules.budgets import sizes_after
from reconcile.rules.conditions import find, just_after
from reconcile.rules.context import Context
from reconcile.rules.ownership import claim
from reconcile.rules.reasons import counted
from reconcile.rules.relabelling import Progress
from reconcile.wire.templates.stored import stored_template


class Step(NamedTuple):
    """What one pass does about sizes."""

    actions: Sequence[Action] = ()
    waiting: Sequence[Wait] = ()
    # Whether the pass works on the rollout, and so judges its progress.
    rolling: bool = False
    prunes: bool = False
    created: PodSet | None = None
    # The name that a new set should have had.
    collision: str | None = None


def plan_deployment(deployment: Deployment, context: Context) -> Plan:
    sets, actions = claim(deployment, deployment.spec.selector, PodSet, REPLICA_SET, context.index)
    state = survey(deployment, sets, context)
    relabelling = relabel_sets(state)
    refreshing = refresh(state, state.current) if state.current else []
    step = _choose_step(state, relabelling)
    if step.created:
        state = state.with_new(step.created)

    # The workload takes its revision from the current set, but only once that set is up to date.
    leading = None if refreshing else state.current
    sizes = sizes_after(step.actions)
    status = _next_status(state, step, sizes, leading)
    if context.policy.auto_rollback and not deployment.metadata.deletion_timestamp:
        if step.rolling and (rollback := roll_back(state, status)):
            return Plan(deployment.ref, (rollback,))
        actions += mark_completed(state, status)

    actions += [*relabelling.actions, *refreshing, *step.actions]
    if step.prunes:
        actions += prune(state, actions)
    actions += _report(deployment, status, step, leading)
    progressing = find(status.conditions, PROGRESSING)
    if step.created:
        sizes[step.created.name] = step.created.size
    waiting = (*step.waiting, *relabelling.waiting, *explain(state, sizes, progressing, rolling=step.rolling))
    deadline = deadline_of(state, progressing) if step.rolling or sizes else None
    wake_at = just_after(deadline) if deadline and deadline >= context.now else None
    return Plan(deployment.ref, tuple(actions), waiting, wake_at, fenced=not context.policy.upstream_faults)


def _choose_step(state: State, relabelling: Progress) -> Step:
    if state.deployment.metadata.deletion_timestamp:
        return Step(waiting=[waits.Deleting(len(state.sets))])
    if state.deployment.spec.paused:
        return Step(resize(state), [waits.Paused()], prunes=True)
    if was_rescaled(state):
        return Step(resize(state))
    if state.current:
        return _advance(state, state.current)
    if state.context.policy.mutable_selectors and not relabelling.finished:
        return Step(rolling=True)
    return _begin(state)


def _advance(state: State, current: PodSet) -> Step:
    was_complete = is_complete(state, state.deployment.status)
    if not state.recreates:
        scales = rolling.roll(state, current)
        return Step(scales, rolling=True, prunes=was_complete and not scales)
    if draining := _drain(state):
        return draining
    size, why = recreate.next_size(state, current.size)
    scales = [state.scale(current, size, why)] if size != current.size else []
    return Step(scales, rolling=True, prunes=was_complete)


def _begin(state: State) -> Step:
    """Make a set for a template that has none, and take the rollout's first step."""
    stored = stored_template(state.deployment)
    if altered := altered_attempts(state, stored):
        return Step(waiting=[altered], rolling=True)
    if state.recreates and (draining := _drain(state)):
        return draining
    size, why = (recreate if state.recreates else rolling).next_size(state, 0)
    created = new_set(state, stored, size)
    if collides(state, created):
        return Step(collision=created.name)
    step = _advance(state.with_new(created), created)
    return step._replace(
        actions=[create(state, created, stored, why), *step.actions],
        created=created,
        # Pruning here could remove the evidence that new sets are being altered.
        prunes=step.prunes and state.context.policy.upstream_faults,
    )


def _drain(state: State) -> Step | None:
    scales = recreate.empty_old_sets(state)
    in_the_way = [] if scales else recreate.pods_in_the_way(state, state.old)
    return Step(scales, in_the_way, rolling=True) if scales or in_the_way else None


def _next_status(state: State, step: Step, sizes: dict[str, int], leading: PodSet | None) -> DeploymentStatus:
    conditions, stored = note_pause(state), state.deployment.status
    if step.collision:
        return evolve(stored, conditions=conditions, collision_count=(stored.collision_count or 0) + 1)
    if leading and (step.created or not find(conditions, PROGRESSING)):
        conditions = note_new_set(state, conditions, "Created" if step.created else "Found", leading.name)
    return status_of(state, sizes, conditions, rolling=step.rolling)


def _report(
    deployment: Deployment, status: DeploymentStatus, step: Step, leading: PodSet | None
) -> list[Action]:
    actions: list[Action] = []
    if status is not deployment.status and status != deployment.status:
        if step.collision:
            reason = f"the name {step.collision} is taken, so collisionCount goes to {status.collision_count}"
        else:
            reason = counted(
                status.updated_replicas, deployment.spec.replicas, status.available_replicas, status.replicas
            )
        actions.append(
            SetStatus(
                deployment.name, status, previous=deployment.status, reason=reason, target=deployment.ref
            )
        )
    revision = leading and leading.metadata.annotations.get(REVISION)
    if revision and revision != deployment.metadata.annotations.get(REVISION):
        actions += annotate(deployment, {REVISION: revision}, "its revision follows the current set's")
    return actions
