"""The conditions for failures that no plan knows of: bad input, a refused request, and an undone write."""

from datetime import datetime
from typing import NamedTuple

from reconcile.controller.calls import Reply, read, write
from reconcile.controller.routines import Clock, Exchange
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.objects import Object, Ref
from reconcile.model.snapshot import Workload
from reconcile.releases.readiness import READY
from reconcile.rules.conditions import CREATE_ERROR, PROGRESSING, RECONCILED, TIMED_OUT, UNRECONCILED, find
from reconcile.wire.conditions import find_raw, raw_conditions, with_raw_condition
from reconcile.wire.requests import MERGE_PATCH, path_of
from reconcile.wire.sources.clients import plain_dict


class Failure(NamedTuple):
    """Why a workload can be neither planned nor written."""

    reason: str
    message: str
    # The set that the server would not create, if that is what it was.
    refused_set: str | None = None
    # Whether a parent cannot be planned, so that nothing else would take back its `Ready`.
    stops_release: bool = False


def shows_failure(workload: Object) -> bool:
    if isinstance(workload, Workload):
        reported = find(workload.status.conditions, RECONCILED)
        return reported is not None and reported.reason in UNRECONCILED
    try:
        return (
            find_raw(raw_conditions(workload.extra.get("status")), RECONCILED).get("reason") in UNRECONCILED
        )
    except InvalidInput:  # Its next plan will say so.
        return False


def report(clock: Clock, workload: Ref, failure: Failure | None) -> Exchange[Reply]:
    """Put a failure into the conditions, or take it out. It reads them afresh, as the cache may have none."""
    reply = yield read(workload)
    found = reply.json()
    meta = found.get("metadata") or {}
    if not reply.is_success or meta.get("uid") != workload.uid:
        return reply
    try:
        stored = raw_conditions(found.get("status"))
        wanted = _with_failure(stored, failure, clock.now, meta.get("generation"))
        status = plain_dict({"conditions": wanted})
    except InvalidInput:  # They could not be written back as they are. The Event and the log still tell.
        return reply
    if wanted == stored:
        return reply
    patch = {"metadata": {"resourceVersion": meta["resourceVersion"]}, "status": status}
    path = path_of(workload.kind, workload.namespace, workload.name, "status")
    return (yield write("PATCH", path, patch, MERGE_PATCH))


def _with_failure(
    conditions: list[object], failure: Failure | None, now: datetime, generation: int | None
) -> list[object]:
    def condition(name: str, reason: str, message: str) -> Json:
        wanted: Json = {"type": name, "status": "False", "reason": reason, "message": message}
        stored = find_raw(conditions, name)
        is_pruned = stored.get("reason") == reason and "observedGeneration" not in stored
        return wanted if is_pruned else wanted | {"observedGeneration": generation}

    reconciled = find_raw(conditions, RECONCILED)
    is_ours = not reconciled or reconciled.get("reason") in UNRECONCILED
    if is_ours and failure:
        conditions = with_raw_condition(
            conditions, condition(RECONCILED, failure.reason, failure.message), now
        )
    elif is_ours:
        conditions = [each for each in conditions if each is not reconciled]
    if failure and failure.stops_release:
        conditions = with_raw_condition(conditions, condition(READY, failure.reason, failure.message), now)
    if failure and failure.refused_set and find_raw(conditions, PROGRESSING).get("reason") != TIMED_OUT:
        message = f'Failed to create new replica set "{failure.refused_set}": {failure.message}'
        refusal = condition(PROGRESSING, CREATE_ERROR, message)
        conditions = with_raw_condition(conditions, refusal, now, is_clock=True)
    return conditions
