"""Pausing a release, and answering, promoting, aborting and retrying at its gates.

Each only changes what the parent has stored, and later plans act on that.
"""

from attrs import evolve

from reconcile.model.actions import Action
from reconcile.model.annotations import PAUSE, GateFailure, GateRecord, ReleaseRecord
from reconcile.model.errors import InvalidInput
from reconcile.model.plan import Plan
from reconcile.releases.finalizer import finalize_gate, is_finalizing, removing_finalizer
from reconcile.releases.gates import approval_id, is_unapproved
from reconcile.releases.inputs import ReleaseInput
from reconcile.releases.manifests import WantedStage
from reconcile.releases.record import record_or_blank, store, stored_record
from reconcile.rules.operations import plan_pause
from reconcile.wire.kinds.custom import NotObserved

# An annotation's size is limited, and a check's output is not.
_LONGEST_REASON = 1000


def set_paused(given: ReleaseInput, *, paused: bool) -> Plan:
    if given.is_paused == paused:
        return _plan_of(given)
    patch = {"metadata": {"annotations": {PAUSE: "true" if paused else None}}}
    return evolve(plan_pause(given.parent, patch, paused=paused), is_release=True)


def answer(given: ReleaseInput, gate_id: str, *, passed: bool, detail: str) -> Plan:
    record = record_or_blank(given.parent)
    finalizing = finalize_gate(given, record)
    if finalizing and finalizing.id == gate_id:
        if passed:
            return _plan_of(given, removing_finalizer(given))
        return _fail_finalizing(given, record, detail or "its finalize gate failed")
    gate = next((each for each in _open_gates(given, record) if each.id == gate_id), None)
    if gate is None:
        return _plan_of(given)
    if passed:
        return _pass(given, record, [gate], f"its {gate.kind} gate has passed")
    return _fail(given, record, gate.stage, gate.manifests, detail or f"its {gate.kind} gate failed")


def promote(given: ReleaseInput, *, full: bool) -> Plan:
    record = record_or_blank(given.parent)
    if record.failure:
        raise InvalidInput("", "has a gate that failed, and so cannot be promoted: retry it first")
    if not full:
        pauses = [each for each in _open_gates(given, record) if each.kind == "pause"]
        return _pass(given, record, pauses[:1], "its pause gate has passed")
    approvals = [approval_id(each.name, each.manifests) for each in _unapproved(given)]
    skipped = evolve(record, gates=(), passed=(*record.passed, *approvals))
    return _storing(given, record, skipped, "its remaining gates are skipped", "Promoted")


def abort(given: ReleaseInput, reason: str) -> Plan:
    """Fail the gate that is open, or else the next that would open."""
    record = record_or_blank(given.parent)
    reason = reason or "an abort was asked for"
    if finalize_gate(given, record):
        return _fail_finalizing(given, record, reason)
    if record.failure or record.finalize_failed is not None:
        return _plan_of(given)
    if gates := _open_gates(given, record):
        return _fail(given, record, gates[0].stage, gates[0].manifests, reason)
    if stages := _unapproved(given):
        return _fail(given, record, stages[0].name, stages[0].manifests, reason)
    raise InvalidInput("", "has no gate left to fail: pause it, or put the earlier spec back")


def retry(given: ReleaseInput) -> Plan:
    record = record_or_blank(given.parent)
    again = evolve(record, failure=None)
    if is_finalizing(given) and record.finalize_failed is not None:
        again = evolve(again, finalize_failed=None, finalize_retries=record.finalize_retries + 1)
    return _storing(given, record, again, "the gate that failed opens again", "RolloutRetried")


def plan_command(given: ReleaseInput, words: list[str]) -> Plan:
    match words:
        case ["promote" | "promote-full" as word]:
            return promote(given, full=word == "promote-full")
        case ["abort"]:
            return abort(given, "")
        case ["retry"]:
            return retry(given)
        case ["pass" | "fail" as word, gate_id]:
            return answer(given, gate_id, passed=word == "pass", detail="")
    raise InvalidInput("", "is none of promote, promote-full, abort, retry, 'pass ID' and 'fail ID'")


def _open_gates(given: ReleaseInput, record: ReleaseRecord) -> tuple[GateRecord, ...]:
    return () if given.parent.metadata.deletion_timestamp else record.gates


def _unapproved(given: ReleaseInput) -> list[WantedStage]:
    """The stages whose gates this release has yet to pass."""
    record = stored_record(given.parent)
    if record is None or given.parent.metadata.deletion_timestamp:
        return []
    try:
        return [each for each in given.read_stages() if is_unapproved(each, record)]
    except NotObserved as missing:
        raise InvalidInput("", f"has no stages without {' '.join(missing.args)}") from None


def _pass(given: ReleaseInput, record: ReleaseRecord, gates: list[GateRecord], reason: str) -> Plan:
    others = tuple(each for each in record.gates if each not in gates)
    approvals = [approval_id(each.stage, each.manifests) for each in gates]
    passed = evolve(record, gates=others, passed=(*record.passed, *approvals))
    return _storing(given, record, passed, reason, "GatePassed")


def _fail(
    given: ReleaseInput, record: ReleaseRecord, stage: str, manifests: tuple[str, ...], reason: str
) -> Plan:
    """Every gate closes, so that no other failure can take this one's place."""
    failure = GateFailure(stage=stage, manifests=manifests, reason=reason[:_LONGEST_REASON])
    return _storing(given, record, evolve(record, gates=(), failure=failure), reason, "GateFailed")


def _fail_finalizing(given: ReleaseInput, record: ReleaseRecord, reason: str) -> Plan:
    failed = evolve(record, finalize_failed=reason[:_LONGEST_REASON])
    return _storing(given, record, failed, reason, "GateFailed")


def _storing(
    given: ReleaseInput, before: ReleaseRecord, after: ReleaseRecord, reason: str, code: str
) -> Plan:
    if after == before:
        return _plan_of(given)
    return _plan_of(given, store(given.parent, after, reason, code))


def _plan_of(given: ReleaseInput, *actions: Action) -> Plan:
    return Plan(given.parent.ref, actions, is_release=True)
