"""A rollout's record from step to step, and the gates that are open.

The record holds a digest of each step entered, so an edit of one is noticed. A gate's id holds the set's uid,
its revision, the attempt and the step. Every fresh start raises the attempt, and so no id ever recurs.
"""

from datetime import datetime, timedelta
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from attrs import evolve

from reconcile.model.actions import Action
from reconcile.model.annotations import UNDO, RolloutRecord
from reconcile.model.deployment import Deployment
from reconcile.model.frozen import Document
from reconcile.model.sets import PodSet
from reconcile.model.strategy import CanaryStep, Gate, ProgressiveStrategy
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment
from reconcile.planners.deployment.progressive.roles import ObservedRollout, is_superseded, outstanding_of
from reconcile.planners.deployment.progressive.services import hash_of
from reconcile.planners.deployment.progressive.traffic_split import Router
from reconcile.rules import writes
from reconcile.rules.conditions import COMPLETE, PROGRESSING, find
from reconcile.rules.stable import as_annotations, first_record
from reconcile.wire.templates.digest import digest
from reconcile.wire.templates.stored import stored_template


class Gates(NamedTuple):
    step: Gate | None = None
    route: Gate | None = None
    background: Gate | None = None


def starting_record(observed: ObservedDeployment) -> RolloutRecord:
    """For a set that is about to be made or to have its revision raised, or that rolls without a record."""
    deployment = observed.deployment
    current = observed.current
    old = observed.old
    undo = deployment.metadata.annotations.get(UNDO)
    record = first_record(current, old, REVISIONS, completed=observed.reported_complete, undo=undo)
    if _stable_set_is_gone(observed) and not any(each.available for each in observed.sets):
        # An earlier version is no stable set to bring back. With no new spec, this is the one that completed.
        is_the_same = deployment.metadata.generation <= deployment.status.observed_generation
        record = RolloutRecord(revision=record.revision, done=is_the_same)
    if aborted := outstanding_abort(deployment):
        return evolve(record, done=False, aborted=aborted)
    if record.done or not observed.strategy:
        return record
    return restarted(record, observed.strategy)


def _stable_set_is_gone(observed: ObservedDeployment) -> bool:
    progressing = find(observed.deployment.status.conditions, PROGRESSING)
    was_complete = progressing is not None and progressing.reason == COMPLETE
    return was_complete and REVISIONS.order(observed.deployment) >= REVISIONS.after(observed.sets)


def outstanding_abort(deployment: Deployment) -> str | None:
    """Why its present template was aborted, going by the workload alone."""
    outstanding = outstanding_of(deployment)
    is_for_this = outstanding.aborted is not None and outstanding.template == template_digest(deployment)
    return outstanding.aborted if is_for_this else None


def template_digest(deployment: Deployment) -> str:
    return digest(stored_template(deployment))


def _entering(record: RolloutRecord, strategy: ProgressiveStrategy, index: int) -> RolloutRecord:
    """The record at this step, or done if there is none."""
    steps = tuple(_digests(strategy, index + 1))
    return evolve(
        record, steps=steps, since=None, passed=False, unrouted_since=None, done=index >= len(strategy.steps)
    )


def restarted(record: RolloutRecord, strategy: ProgressiveStrategy, index: int = 0) -> RolloutRecord:
    return _entering(evolve(record, attempt=record.attempt + 1, hold_at=None, kept=()), strategy, index)


def without_steps(record: RolloutRecord) -> RolloutRecord:
    """Whatever strategy comes next begins at its first step. The attempt stays, to be raised then."""
    return evolve(record, steps=(), since=None, passed=False, unrouted_since=None)


def corrected(rollout: ObservedRollout) -> RolloutRecord | None:
    """The record for the steps as they now are, if it has entered none, or one that has since been edited."""
    record = rollout.record
    strategy = rollout.observed.strategy
    if record is None or strategy is None or rollout.is_approved or rollout.is_aborted:
        return None
    declared = _digests(strategy, len(record.steps))
    if record.steps and tuple(declared) == record.steps:
        return None
    unchanged = takewhile(lambda pair: pair[0] == pair[1], zip(record.steps, declared, strict=False))
    return restarted(record, strategy, len(list(unchanged)))


def _digests(strategy: ProgressiveStrategy, count: int) -> list[str]:
    return [digest(strategy.mode.value, step.key, step.body, length=6) for step in strategy.steps[:count]]


def open_gate(rollout: ObservedRollout, record: RolloutRecord) -> list[Action]:
    """For a step at rest. A gate opens in one plan, and is passed in a later one."""
    step = rollout.entered[-1]
    if not step.is_gate or record.since:
        return []
    opened = evolve(record, since=rollout.observed.context.now)
    return store(rollout.canary, opened, f"step {len(record.steps)} ({step.key}) opens", "GateOpened")


def pass_step(rollout: ObservedRollout, record: RolloutRecord) -> list[Action]:
    """For a step at rest."""
    step = rollout.entered[-1]
    number = len(record.steps)
    until = _end_of(rollout.entered[-1], record)
    is_over = until is not None and until <= rollout.observed.context.now
    if step.is_gate and not (record.passed or is_over):
        return []
    reason = f"step {number} of {len(rollout.strategy.steps)} ({step.key}) has passed"
    return store(rollout.canary, _entering(record, rollout.strategy, number), reason, "StepPassed")


def pause_only_with_traffic(rollout: ObservedRollout, record: RolloutRecord) -> list[Action]:
    """A timed pause is longer by the time for which a route lacked the weight."""
    if record.since is None or not rollout.entered or rollout.entered[-1].seconds is None:
        return []
    now = rollout.observed.context.now
    if rollout.router.is_in_doubt and record.unrouted_since is None:
        return store(
            rollout.canary, evolve(record, unrouted_since=now), "its pause stands still without its traffic"
        )
    if record.unrouted_since and not rollout.router.is_in_doubt:
        later = evolve(record, since=record.since + (now - record.unrouted_since), unrouted_since=None)
        return store(rollout.canary, later, "it has its traffic again, so its pause goes on")
    return []


def _end_of(step: CanaryStep, record: RolloutRecord) -> datetime | None:
    if record.since is None or step.seconds is None:
        return None
    return record.since + timedelta(seconds=step.seconds)


def store(
    replica_set: PodSet, record: RolloutRecord, reason: str, code: str = "ProgressRecorded"
) -> list[Action]:
    return writes.annotate(replica_set, as_annotations(record), reason, code)


def step_gate_id(canary: PodSet, record: RolloutRecord) -> str | None:
    is_open = record.since and not (record.passed or record.done or record.aborted is not None)
    if not is_open:
        return None
    return _gate_id(canary, f"{record.attempt}/{len(record.steps)}")


def background_gate_id(canary: PodSet, record: RolloutRecord) -> str | None:
    """It is open until the mark. A rollout that needed no approval has no attempt, and so no check either."""
    is_past_its_steps = record.done and record.stable not in (None, canary.name)
    is_open = record.attempt and (record.steps or is_past_its_steps) and record.aborted is None
    return _gate_id(canary, f"{record.attempt}/background") if is_open else None


def route_gate_id(router: Router) -> str | None:
    if router.weighted and not router.routing.confirmed:
        return _gate_id(router.weighted, f"route-{router.routing.serial}")
    return f"{router.lost}/route" if router.lost else None


def _gate_id(replica_set: PodSet, place: str) -> str:
    return f"{replica_set.metadata.uid}/{REVISIONS.of(replica_set)}/{place}"


def gates_of(rollout: ObservedRollout, goal: int) -> Gates:
    router = rollout.router
    record = rollout.record
    canary = rollout.canary
    gate = partial(Gate, canary=hash_of(canary), stable=hash_of(rollout.stable), replicas=goal)
    route = step = background = None
    route_id = route_gate_id(router)
    if route_id and not rollout.routes.answers_gate:
        weighted = hash_of(router.weighted) if router.weighted else None
        route = gate(route_id, "route", Document({"weight": router.routing.weight}), canary=weighted)
    starts_afresh = corrected(rollout) or is_superseded(rollout.observed)
    if record is None or rollout.observed.strategy is None or starts_afresh:
        return Gates(route=route)
    if step_id := step_gate_id(canary, record):
        last = rollout.entered[-1]
        step = gate(
            step_id, last.key, Document(last.body), record.since, _end_of(last, record), step=last.position
        )
    check = rollout.strategy.background
    check_id = background_gate_id(canary, record)
    if check and check_id and (record.done or rollout.entered[-1].position >= check.position):
        background = gate(check_id, check.key, Document(check.body), step=check.position)
    return Gates(step, route, background)
