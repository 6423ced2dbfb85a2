"""One plan for a release: take the stages in order, prune once all are done, and say where it stands."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial

import attrs

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import COMMAND, PAUSE, ReleaseRecord
from reconcile.model.errors import errors_name_object
from reconcile.model.kinds import Kind
from reconcile.model.objects import Ref
from reconcile.model.plan import Plan
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.model.strategy import Gate
from reconcile.planners.policies import checked_choice
from reconcile.releases.finalizer import adding_finalizer, finalize_gate, is_finalizing
from reconcile.releases.gates import Approval, approval_of, has_failed
from reconcile.releases.inputs import ReleaseInput, read_release
from reconcile.releases.jobs import stop_stuck_jobs
from reconcile.releases.observed import ObservedRelease, observe, written_children
from reconcile.releases.operations import plan_command
from reconcile.releases.order import plan_stage
from reconcile.releases.pruning import (
    keep_claims,
    prune,
    unpin_services,
    why_not_prune,
    workloads_to_remember,
)
from reconcile.releases.record import record_or_blank, store
from reconcile.releases.stages import Stage
from reconcile.releases.status import FAILURES, RELEASED, Readiness, own_fields, report
from reconcile.rules.commands import carry_out_command
from reconcile.waits import Wait
from reconcile.wire.kinds.custom import NotObserved
from reconcile.wire.times import read_now, write_time


def plan_release(
    parent: object,
    stages: Iterable[Stage],
    observed: object,
    *,
    now: datetime,
    kinds: Iterable[Kind],
    policy: PolicyChoice = DEFAULT,
) -> Plan:
    """Plan a stored custom resource whose children are the objects of `stages`.

    `observed` is what the server listed, with `managedFields`. `kinds` has the parent's kind, and that of any
    child which is not built in. `policy` is the children's, where that gives them their lockstep gates.
    """
    return plan_parent(read_release(parent, stages, observed, kinds, read_now(now), checked_choice(policy)))


def plan_parent(given: ReleaseInput) -> Plan:
    parent = given.parent
    with errors_name_object(parent.ref):
        if COMMAND in parent.metadata.annotations:
            return attrs.evolve(carry_out_command(parent, partial(plan_command, given)), is_release=True)
        if parent.metadata.deletion_timestamp:
            return _plan_deletion(given)
        try:
            stages = given.read_stages()
        except NotObserved as missing:
            wait = waits.ObjectMissing(*missing.args)
            return _only_wait(given, wait, f"its stages need {wait.kind} {wait.name}, which is not there")
        release = observe(given, stages)
        if release.leaving and not release.children:
            wait_for_stages = waits.StagesEmpty(len(release.leaving))
            return _only_wait(given, wait_for_stages, wait_for_stages.message)
        return _plan_stages(release)


@attrs.define
class _Outcome:
    """What the stages come to, taken in order."""

    actions: list[Action] = attrs.Factory(list)
    guards: list[Ref] = attrs.Factory(list)
    followers: list[str] = attrs.Factory(list)
    approvals: list[Approval] = attrs.Factory(list)
    # Each with its words for `Ready`.
    waiting: dict[Wait, str] = attrs.Factory(dict)
    is_complete: bool = False


def _plan_stages(release: ObservedRelease) -> Plan:
    given = release.given
    outcome = _go_through_stages(release)
    why_unpruned = why_not_prune(release) if outcome.is_complete else None

    unpinning = unpin_services(release)
    # An apply would carry the pin over, so it comes with the next plan.
    actions = [
        each for each in outcome.actions if each.target.key not in {one.target.key for one in unpinning}
    ]
    actions += [*unpinning, *stop_stuck_jobs(release.leaving, given.index), *keep_claims(release)]
    if outcome.is_complete and not why_unpruned:
        actions += prune(release)

    readiness = _readiness(outcome, why_unpruned)
    waiting = list(outcome.waiting)
    if given.is_paused:
        actions = []
        waiting.insert(0, waits.Paused(PAUSE))
        readiness = Readiness(
            readiness.is_ready, "Paused", f"{waiting[0]}, so no child is written; {readiness.message}"
        )

    fields = own_fields(release)
    record = attrs.evolve(_next_record(release, outcome), status_fields=fields.names)
    own_writes = [*adding_finalizer(given), *_storing(release, record, outcome)]
    own_writes += report(given, readiness.adding(fields.error), fields.patch)
    gates = [each.gate for each in outcome.approvals if each.gate]
    times = [each.until for each in gates] + [each.progress.until for each in release.children]
    wake_at = min((time for time in times if time and time > given.now), default=None)
    return _plan_of(given, own_writes + actions, waiting, gates, outcome.guards if actions else [], wake_at)


def _go_through_stages(release: ObservedRelease) -> _Outcome:
    outcome = _Outcome()
    for child in release.children:
        if child.refusal:  # No part of such a version is begun.
            wait = child.wanted.failed(child.refusal)
            outcome.waiting[wait] = wait.message
    is_due = not outcome.waiting
    for stage in release.stages:
        is_due = is_due and not has_failed(release, stage)
        planned = plan_stage(release, stage, is_due=is_due)
        is_done = is_due and not planned.waiting
        approval = approval_of(release, stage, is_done=is_done)
        is_due = is_done and not approval.holds_later_stages

        outcome.actions += planned.actions
        outcome.guards += planned.guards
        outcome.followers += planned.followers
        outcome.approvals.append(approval)
        for each in filter(None, [*planned.waiting, approval.wait]):
            outcome.waiting[each] = _in_words(each, approval)
    outcome.is_complete = is_due
    return outcome


def _in_words(wait: Wait, approval: Approval) -> str:
    name = approval.stage.name
    gate = approval.gate
    if isinstance(wait, waits.AtGate) and gate:
        until = f", until {write_time(gate.until.replace(microsecond=0))}" if gate.until else ""
        return f"stage {name} is {wait}{until}"
    if isinstance(wait, waits.RolloutFailed):
        return f"{wait.detail}; use retry, or give it another manifest"
    return (
        wait.message if isinstance(wait, waits.ChildFailed | waits.ChildPending) else f"stage {name}: {wait}"
    )


def _readiness(outcome: _Outcome, why_unpruned: str | None) -> Readiness:
    if outcome.is_complete:
        remark = why_unpruned and f"nothing is pruned while {why_unpruned}"
        return Readiness(True, RELEASED, "every stage is done").adding(remark)
    if not outcome.waiting:
        return Readiness(False, "AtGate", "a gate is to open")
    cause = min(outcome.waiting, key=lambda each: not isinstance(each, FAILURES))
    return Readiness(False, type(cause).__name__, outcome.waiting[cause])


def _next_record(release: ObservedRelease, outcome: _Outcome) -> ReleaseRecord:
    record = attrs.evolve(
        release.record, followers=tuple(outcome.followers), workloads=workloads_to_remember(release)
    )
    if outcome.is_complete and release.children:
        completed = tuple(each.wanted.digest for each in release.children)
        return attrs.evolve(record, first=False, completed=completed, passed=(), gates=())
    return attrs.evolve(
        record,
        passed=tuple(each.stage.digest for each in outcome.approvals if each.has_passed),
        gates=tuple(each.record for each in outcome.approvals if each.record),
    )


def _storing(release: ObservedRelease, record: ReleaseRecord, outcome: _Outcome) -> list[Action]:
    if record == release.stored:
        return []
    known = {each.id for each in release.record.gates}
    for approval in outcome.approvals:
        if approval.gate and approval.gate.id not in known:
            reason = f"stage {approval.stage.name} is done, so its {approval.gate.kind} gate opens"
            return [store(release.given.parent, record, reason, "GateOpened")]
    return [store(release.given.parent, record, "its record follows the release", "ProgressRecorded")]


def _plan_deletion(given: ReleaseInput) -> Plan:
    """No child is written any more."""
    record = record_or_blank(given.parent)
    gate = finalize_gate(given, record)
    waiting: list[Wait] = [waits.Deleting(len(written_children(given, but_for=set())))]
    readiness = Readiness(False, "Deleting", "it is being deleted")
    if gate:
        waiting.append(waits.AtGate(gate.id, gate.kind))
        readiness = readiness.adding(f"it is {waiting[-1]}")
    elif is_finalizing(given):
        waiting.append(waits.RolloutFailed(f"it did not pass its finalize gate: {record.finalize_failed}"))
        message = (
            f"it is being deleted, and did not pass its finalize gate: {record.finalize_failed}; use retry"
        )
        readiness = Readiness(False, waits.RolloutFailed.__name__, message)
    # Without a finalizer it has gone already.
    actions = report(given, readiness) if given.parent.metadata.finalizers else []
    return _plan_of(given, actions, waiting, [gate] if gate else [])


def _only_wait(given: ReleaseInput, wait: Wait, message: str) -> Plan:
    return _plan_of(given, report(given, Readiness(False, type(wait).__name__, message)), [wait])


def _plan_of(
    given: ReleaseInput,
    actions: list[Action],
    waiting: list[Wait],
    gates: Iterable[Gate] = (),
    guards: Iterable[Ref] = (),
    wake_at: datetime | None = None,
) -> Plan:
    parent = given.parent.ref
    checked = tuple(dict.fromkeys([parent, *guards])) if actions else ()
    return Plan(
        parent,
        tuple(actions),
        tuple(waiting),
        wake_at,
        fenced=True,
        guards=checked,
        gates=tuple(gates),
        is_release=True,
    )
