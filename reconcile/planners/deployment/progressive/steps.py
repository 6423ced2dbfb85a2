"""How a rollout's record changes: at its start, from step to step, and when the steps are edited."""

from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any, NamedTuple

from attrs import evolve

from reconcile.model.actions import Action
from reconcile.model.annotations import ROLLOUT_RECORD, RolloutRecord
from reconcile.model.frozen import Document, Json
from reconcile.model.sets import PodSet
from reconcile.model.strategy import CanaryStep, Gate, ProgressiveStrategy
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment
from reconcile.planners.deployment.progressive.roles import Canary, hash_of
from reconcile.rules import writes
from reconcile.rules.stable import choose_stable, completed_as
from reconcile.wire.annotations import write_annotation
from reconcile.wire.templates.digest import digest


def first_record(observed: ObservedDeployment, strategy: ProgressiveStrategy) -> RolloutRecord:
    """For a set that is about to be made, or to have its revision raised."""
    current = observed.current
    stable = choose_stable(observed.sets, observed.sets, REVISIONS, observed.reported_complete)
    record = RolloutRecord(
        revision=REVISIONS.after(observed.old), stable=stable.name if stable else None, attempt=1
    )
    is_rollback = current and stable and completed_as(current) and REVISIONS.is_older(current, stable)
    return (
        evolve(record, done=True)
        if stable in (None, current) or is_rollback
        else entering(record, strategy, 0)
    )


def entering(record: RolloutRecord, strategy: ProgressiveStrategy, index: int) -> RolloutRecord:
    """The record at this step, or done if there is none."""
    steps = tuple(_digests(strategy, index + 1))
    return evolve(record, steps=steps, since=None, passed=False, done=index >= len(strategy.steps))


def restarted(record: RolloutRecord, strategy: ProgressiveStrategy, index: int = 0) -> RolloutRecord:
    return entering(
        evolve(record, attempt=record.attempt + 1, aborted=None, hold_at=None, kept=()),
        strategy,
        index,
    )


def corrected(rollout: Canary) -> RolloutRecord | None:
    """The record for the steps as they now are, if one that was entered has been edited."""
    record, strategy = rollout.record, rollout.strategy
    if record is None or rollout.is_done or rollout.is_aborted:
        return None
    if not record.steps:  # It was begun under a hold.
        return restarted(record, strategy)
    declared = _digests(strategy, len(record.steps))
    same = sum(
        1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(record.steps, declared, strict=False))
    )
    return None if same == len(record.steps) else restarted(record, strategy, same)


def advanced(rollout: Canary, record: RolloutRecord) -> tuple[RolloutRecord, str] | None:
    """What becomes of the present step at rest, and why.

    It opens in one pass, and is passed in a later one.
    """
    step, number, now = rollout.entered[-1], len(record.steps), rollout.observed.context.now
    if step.is_gate and record.since is None:
        return evolve(record, since=now), f"step {number} ({step.key}) opens"
    until = end_of(step, record)
    if step.is_gate and not (record.passed or (until and until <= now)):
        return None
    return entering(
        record, rollout.strategy, number
    ), f"step {number} of {len(rollout.strategy.steps)} ({step.key}) has passed"


def end_of(step: CanaryStep, record: RolloutRecord) -> datetime | None:
    return (
        record.since + timedelta(seconds=step.seconds) if record.since and step.seconds is not None else None
    )


def store(
    replica_set: PodSet, record: RolloutRecord, reason: str, code: str = "ProgressRecorded"
) -> list[Action]:
    return writes.annotate(replica_set, {ROLLOUT_RECORD: write_annotation(record)}, reason, code)


def _digests(strategy: ProgressiveStrategy, count: int) -> list[str]:
    return [digest(strategy.mode.value, step.key, step.body, length=6) for step in strategy.steps[:count]]


class Gates(NamedTuple):
    step: Gate | None = None
    route: Gate | None = None
    background: Gate | None = None


def gates_of(rollout: Canary, goal: int) -> Gates:
    def gate(replica_set: PodSet, place: str, kind: str, body: Json, **more: Any) -> Gate:
        name = f"{replica_set.metadata.uid}/{REVISIONS.of(replica_set)}/{place}"
        return Gate(
            name,
            kind,
            Document(body),
            canary=hash_of(replica_set),
            stable=hash_of(rollout.stable),
            replicas=goal,
            **more,
        )

    gates, record, canary = Gates(), rollout.record, rollout.canary
    if rollout.weighted_set and not (routing := rollout.weighted_set[1]).confirmed:
        gates = gates._replace(
            route=gate(
                rollout.weighted_set[0], f"route-{routing.serial}", "route", {"weight": routing.weight}
            )
        )
    is_superseded = canary is not rollout.observed.current and not rollout.is_paused
    if record is None or not rollout.entered or corrected(rollout) or is_superseded:
        return gates
    step, background = rollout.entered[-1], rollout.strategy.background
    if record.since and not record.passed:
        times = {"since": record.since, "until": end_of(step, record), "step": step.position}
        gates = gates._replace(
            step=gate(canary, f"{record.attempt}/{len(record.steps)}", step.key, step.body, **times)
        )
    if background and step.position >= background.position:
        gates = gates._replace(
            background=gate(
                canary,
                f"{record.attempt}/background",
                background.key,
                background.body,
                step=background.position,
            )
        )
    return gates
