"""The gates that are open.

An id holds the set's uid, its revision, the attempt and the step, and so never recurs.
"""

from typing import Any, NamedTuple

from reconcile.model.frozen import Document, Json
from reconcile.model.sets import PodSet
from reconcile.model.staging import Gate
from reconcile.planners.deployment.staged.records import corrected, end_of
from reconcile.planners.deployment.staged.rollout import Rollout, hash_of
from reconcile.planners.deployment.state import REVISIONS


class Gates(NamedTuple):
    step: Gate | None = None
    route: Gate | None = None
    background: Gate | None = None


def gates_of(rollout: Rollout, goal: int) -> Gates:
    def gate(owner: PodSet, place: str, kind: str, body: Json, **more: Any) -> Gate:
        name = f"{owner.metadata.uid}/{REVISIONS.of(owner)}/{place}"
        return Gate(
            name,
            kind,
            Document(body),
            canary=hash_of(owner),
            stable=hash_of(rollout.stable),
            replicas=goal,
            **more,
        )

    gates, record, canary = Gates(), rollout.record, rollout.canary
    if rollout.holder and not (routing := rollout.holder[1]).confirmed:
        gates = gates._replace(
            route=gate(rollout.holder[0], f"route-{routing.serial}", "route", {"weight": routing.weight})
        )
    if (
        not (record and rollout.entered)
        or corrected(rollout)
        or (canary is not rollout.state.current and not rollout.is_paused)
    ):
        return gates
    stage, background = rollout.entered[-1], rollout.staging.background
    if record.since and not record.passed:
        times = {"since": record.since, "until": end_of(stage, record), "step": stage.position}
        gates = gates._replace(
            step=gate(canary, f"{record.attempt}/{len(record.steps)}", stage.key, stage.body, **times)
        )
    if background and stage.position >= background.position:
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
