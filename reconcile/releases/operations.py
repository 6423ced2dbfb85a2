"""Pausing a release, and answering, promoting, aborting and retrying at its gates.

Each only changes what the parent has stored, and later plans act on that.
"""

from attrs import evolve

from reconcile.model.actions import Action
from reconcile.model.annotations import PAUSE, GateRecord, ReleaseRecord
from reconcile.model.errors import InvalidInput
from reconcile.model.plan import Plan
from reconcile.releases.finalizer import finalize_gate, is_finalizing, removing_finalizer
from reconcile.releases.gates import has_new_manifest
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
    gates = [each for each in _open_gates(given, record) if each.id == gate_id]
    if not gates:
        return _plan_of(given)
    if passed:
        return _pass(given, record, [gates[0].stage], f"its {gates[0].kind} gate has passed")
    return _fail(given, record, gates, detail or f"its {gates[0].kind} gate failed")


def promote(given: ReleaseInput, *, full: bool) -> Plan:
    record = record_or_blank(given.parent)
    if any(each.failed is not None for each in record.gates):
        raise InvalidInput("", "has a gate that failed, and so cannot be promoted: retry it first")
    if full:
        return _pass(
            given, record, [each.digest for each in _unapproved(given)], "its remaining gates are skipped"
        )
    pauses = [each.stage for each in _open_gates(given, record) if each.kind == "pause"]
    return _pass(given, record, pauses[:1], "its pause gate has passed")


def abort(given: ReleaseInput, reason: str) -> Plan:
    """Fail the gate that is open, or else the next that would open."""
    record = record_or_blank(given.parent)
    reason = reason or "an abort was asked for"
    if finalize_gate(given, record):
        return _fail_finalizing(given, record, reason)
    if record.finalize_failed is not None or any(each.failed is not None for each in record.gates):
        return _plan_of(given)
    gates = _open_gates(given, record) or [GateRecord(stage=each.digest) for each in _unapproved(given)[:1]]
    if not gates:
        raise InvalidInput("", "has no gate left to fail: pause it, or put the earlier spec back")
    return _fail(given, record, gates, reason)


def retry(given: ReleaseInput) -> Plan:
    record = record_or_blank(given.parent)
    again = evolve(record, gates=tuple(each for each in record.gates if each.failed is None))
    if is_finalizing(given) and record.finalize_failed is not None:
        again = evolve(again, finalize_failed=None, finalize_retries=record.finalize_retries + 1)
    if again == record:
        return _plan_of(given)
    return _plan_of(given, store(given.parent, again, "the gate that failed opens again", "RolloutRetried"))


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


def _open_gates(given: ReleaseInput, record: ReleaseRecord) -> list[GateRecord]:
    if given.parent.metadata.deletion_timestamp:
        return []
    return [each for each in record.gates if each.failed is None]


def _unapproved(given: ReleaseInput) -> list[WantedStage]:
    """The stages whose gates this release has yet to pass."""
    record = stored_record(given.parent)
    if record is None or given.parent.metadata.deletion_timestamp:
        return []
    try:
        gated = [each for each in given.read_stages() if each.gate and each.digest not in record.passed]
    except NotObserved as missing:
        raise InvalidInput("", f"has no stages without {' '.join(missing.args)}") from None
    return [each for each in gated if has_new_manifest(each, frozenset(record.completed))]


def _pass(given: ReleaseInput, record: ReleaseRecord, stages: list[str], reason: str) -> Plan:
    if not stages:
        return _plan_of(given)
    others = tuple(each for each in record.gates if each.stage not in stages)
    passed = evolve(record, gates=others, passed=(*record.passed, *stages))
    return _plan_of(given, store(given.parent, passed, reason, "GatePassed"))


def _fail(given: ReleaseInput, record: ReleaseRecord, gates: list[GateRecord], reason: str) -> Plan:
    others = [each for each in record.gates if each not in gates]
    failed = [evolve(each, failed=reason[:_LONGEST_REASON]) for each in gates]
    return _plan_of(
        given, store(given.parent, evolve(record, gates=(*others, *failed)), reason, "GateFailed")
    )


def _fail_finalizing(given: ReleaseInput, record: ReleaseRecord, reason: str) -> Plan:
    failed = evolve(record, finalize_failed=reason[:_LONGEST_REASON])
    return _plan_of(given, store(given.parent, failed, reason, "GateFailed"))


def _plan_of(given: ReleaseInput, *actions: Action) -> Plan:
    return Plan(given.parent.ref, actions, is_release=True)
