"""One plan for a release: take the stages in order, prune once all are done, and say where it stands."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial

import attrs

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import COMMAND, PAUSE
from reconcile.model.errors import errors_name_object
from reconcile.model.kinds import Kind
from reconcile.model.objects import Ref
from reconcile.model.plan import Plan
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.model.strategy import Gate
from reconcile.planners.policies import checked_choice
from reconcile.releases.finalizer import adding_finalizer, finalize_gate, is_finalizing
from reconcile.releases.gates import approval_id
from reconcile.releases.inputs import ReleaseInput, read_release
from reconcile.releases.jobs import stop_stuck_jobs
from reconcile.releases.observed import ObservedRelease, observe, written_children
from reconcile.releases.operations import plan_command
from reconcile.releases.outcome import StagesOutcome, outcome_of
from reconcile.releases.pruning import (
    keep_claims,
    prune,
    still_needed,
    unpin_services,
    why_not_prune,
    workloads_to_remember,
)
from reconcile.releases.record import record_or_blank, store
from reconcile.releases.stages import Stage
from reconcile.releases.status import (
    Readiness,
    own_fields,
    readiness_of_release,
    readiness_without_stages,
    report,
)
from reconcile.rules.commands import carry_out_command
from reconcile.waits import Wait
from reconcile.wire.kinds.custom import NotObserved
from reconcile.wire.times import read_now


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
            return _only_wait(given, waits.ObjectMissing(*missing.args))
        release = observe(given, stages)
        if release.leaving and not release.children:
            return _only_wait(given, waits.StagesEmpty(len(release.leaving)))
        return _plan_stages(release)


def _plan_stages(release: ObservedRelease) -> Plan:
    given = release.given
    outcome = outcome_of(release)
    why_unpruned = why_not_prune(release) if outcome.is_complete else None
    needed = still_needed(release) if outcome.is_complete else {}
    fields = own_fields(release)
    readiness = readiness_of_release(given, outcome, why_unpruned)
    readiness = readiness.adding("; ".join(needed.values())).adding(fields.error)

    actions = [*adding_finalizer(given), *_storing(release, outcome, fields.names)]
    actions += report(given, readiness, fields.patch)
    times = [each.until for each in outcome.gates] + [each.progress.until for each in release.children]
    wake_at = min((time for time in times if time and time > given.now), default=None)
    if given.is_paused:
        return _plan_of(given, actions, [waits.Paused(PAUSE), *outcome.waiting], outcome.gates, (), wake_at)

    unpinning = unpin_services(release)
    # An apply would carry the pin over, so it comes in a later plan.
    unpinned = {each.target.key for each in unpinning}
    actions += [each for each in outcome.actions if each.target.key not in unpinned]
    actions += [*unpinning, *stop_stuck_jobs(release.leaving, given.index), *keep_claims(release)]
    if outcome.is_complete and not why_unpruned:
        actions += prune(release, but_for=needed)
    return _plan_of(given, actions, list(outcome.waiting), outcome.gates, outcome.guards, wake_at)


def _storing(
    release: ObservedRelease, outcome: StagesOutcome, status_fields: tuple[str, ...]
) -> list[Action]:
    approved = [each.stage for each in outcome.approvals if each.has_passed]
    record = attrs.evolve(
        release.record,
        passed=tuple(approval_id(each.name, each.manifests) for each in approved),
        gates=tuple(each.record for each in outcome.approvals if each.record),
        failure=outcome.failure,
        followers=tuple(outcome.followers),
        workloads=workloads_to_remember(release),
        status_fields=status_fields,
    )
    if outcome.is_complete and release.children:
        completed = tuple(each.wanted.digest for each in release.children)
        record = attrs.evolve(record, first=False, completed=completed, passed=())
    if record == release.stored:
        return []
    known = {each.id for each in release.record.gates}
    for gate in record.gates:
        if gate.id not in known:
            reason = f"stage {gate.stage} is done, so its {gate.kind} gate opens"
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


def _only_wait(given: ReleaseInput, wait: waits.ObjectMissing | waits.StagesEmpty) -> Plan:
    return _plan_of(given, report(given, readiness_without_stages(given, wait)), [wait])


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
