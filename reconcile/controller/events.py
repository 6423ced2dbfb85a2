"""What people see with `kubectl describe`: Events, and conditions for the failures that no plan knows of.

An Event for every step would be a quarter of all writes, so only milestones get one.
"""

from collections.abc import Iterator
from typing import NamedTuple

from reconcile.controller.calls import Call, Desk, Reply, Routine, Steps, write
from reconcile.model.actions import SetStatus
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object, Ref
from reconcile.model.plan import Plan
from reconcile.model.snapshot import Workload
from reconcile.releases.progress import status_of
from reconcile.rules.conditions import (
    COMPLETE,
    CREATE_ERROR,
    PROGRESSING,
    RECONCILED,
    REFUSED,
    TIMED_OUT,
    UNRECONCILED,
    find,
)
from reconcile.wire.requests import MERGE_PATCH, path_of
from reconcile.wire.times import write_time

EVENT = Kind("v1", "Event", "events")
_MILESTONES = {
    "SetCreated",
    "Adopted",
    "GateOpened",
    "ServiceSwitched",
    "WeightSet",
    "Promoted",
    "CommandTaken",
}
_MILESTONES |= {"RolloutCompleted", "RolloutRetried", "MachineSetAside", "MachineTakenBack", "MachineRetired"}
_MILESTONES |= {"ChildCreated", "ChildUpdated", "ChildRestored", "ChildDeleted", "ReleaseCompleted"}
_MILESTONES |= {"ReplicasRestored"}
_WARNINGS = {"ReleaseFailed", "RolloutAborted", "RolloutFailed", "RolledBack", "CommandRefused"}
# Conditions that are news when they appear, by type and reason. None is for any reason.
_NEWS = {
    (PROGRESSING, COMPLETE): "Normal",
    (PROGRESSING, TIMED_OUT): "Warning",
    ("Promoted", "Overtaken"): "Warning",
    ("Stalled", None): "Warning",
    ("SelectorOverlap", None): "Warning",
    ("ReplicaFailure", None): "Warning",
}


class News(NamedTuple):
    type: str
    reason: str
    message: str


class Failure(NamedTuple):
    """Why a workload can be neither planned nor written."""

    reason: str
    message: str
    # The set that the server would not create, if that is what it was.
    refused_set: str | None = None


def news_of(plan: Plan) -> Iterator[News]:
    for action in plan.actions:
        if action.code in _MILESTONES or action.code in _WARNINGS:
            yield News(
                "Warning" if action.code in _WARNINGS else "Normal",
                action.code,
                f"{action.summary}: {action.reason}",
            )
        elif isinstance(action, SetStatus):
            before = {(each.type, each.reason) for each in (action.previous or action.status).conditions}
            for each in action.status.conditions:
                event_type = _NEWS.get((each.type, each.reason)) or _NEWS.get((each.type, None))
                if event_type and (each.type, each.reason) not in before:
                    yield News(event_type, each.reason or each.type, each.message or "")


def post_event(desk: Desk, workload: Ref, news: News) -> Routine:
    kind, now = workload.kind, write_time(desk.now)
    where = {"namespace": workload.namespace, "name": workload.name, "uid": workload.uid}
    event = {
        "metadata": {"generateName": f"{workload.name[:200].rstrip('.-')}-"},
        "involvedObject": {"apiVersion": kind.api_version, "kind": kind.name, **where},
        "source": {"component": "reconcile"},
        "type": news.type,
        "reason": news.reason,
        "message": news.message[:1024],
        "firstTimestamp": now,
        "lastTimestamp": now,
    }
    reply = yield write("POST", path_of(EVENT, workload.namespace), event, timeout=10)
    if not reply.is_success:  # A lost Event is no reason to hold a rollout up.
        desk.warn(f"{workload}: no Event: {reply.words}")


def has_reported_failure(workload: Object) -> bool:
    try:
        status = workload.status if isinstance(workload, Workload) else status_of(workload)
    except InvalidInput:  # Its next plan will say so.
        return False
    reported = find(status.conditions, RECONCILED)
    return reported is not None and reported.reason in UNRECONCILED


def report(desk: Desk, workload: Ref, failure: Failure | None) -> Steps[Reply]:
    """Put a failure into the conditions, or take it out. It reads them afresh, as the cache may have none."""
    reply = yield Call("GET", path_of(workload.kind, workload.namespace, workload.name))
    found = reply.json()
    meta = found.get("metadata") or {}
    if not reply.is_success or meta.get("uid") != workload.uid:
        return reply
    stored = (found.get("status") or {}).get("conditions") or []
    wanted = _with_failure(stored, failure, write_time(desk.now), meta.get("generation"))
    if wanted == stored:
        return reply
    patch = {"metadata": {"resourceVersion": meta["resourceVersion"]}, "status": {"conditions": wanted}}
    return (
        yield write(
            "PATCH", path_of(workload.kind, workload.namespace, workload.name, "status"), patch, MERGE_PATCH
        )
    )


def _with_failure(
    stored: list[Json], failure: Failure | None, now: str, generation: int | None
) -> list[Json]:
    conditions = {each["type"]: each for each in stored}

    def put(name: str, reason: str, message: str) -> None:
        before = conditions.get(name, {})
        if before.get("reason") != reason:  # Only then, since the progress deadline goes by the time.
            before = {"lastUpdateTime": now, "lastTransitionTime": now, "observedGeneration": generation}
        conditions[name] = before | {"type": name, "status": "False", "reason": reason, "message": message}
        if "observedGeneration" in before:
            conditions[name]["observedGeneration"] = generation

    is_ours = conditions.get(RECONCILED, {}).get("reason", REFUSED) in UNRECONCILED
    if is_ours and failure:
        put(RECONCILED, failure.reason, failure.message)
    elif is_ours:
        conditions.pop(RECONCILED, None)
    if failure and failure.refused_set and conditions.get(PROGRESSING, {}).get("reason") != TIMED_OUT:
        put(
            PROGRESSING,
            CREATE_ERROR,
            f'Failed to create new replica set "{failure.refused_set}": {failure.message}',
        )
    return list(conditions.values())
