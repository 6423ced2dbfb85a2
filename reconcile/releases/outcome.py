"""Taking the stages in order. Each is due once the one before it is done, and has passed its gate."""

import attrs

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import GateFailure
from reconcile.model.objects import Ref
from reconcile.model.strategy import Gate
from reconcile.releases.causes import outages_in
from reconcile.releases.gates import Approval, approval_of, standing_failure
from reconcile.releases.observed import ObservedRelease
from reconcile.releases.order import plan_stage
from reconcile.waits import Wait
from reconcile.wire.times import write_time


@attrs.define
class StagesOutcome:
    """What the stages come to."""

    failure: GateFailure | None
    actions: list[Action] = attrs.Factory(list)
    guards: list[Ref] = attrs.Factory(list)
    followers: list[str] = attrs.Factory(list)
    approvals: list[Approval] = attrs.Factory(list)
    # Each with its words for `Ready`.
    waiting: dict[Wait, str] = attrs.Factory(dict)
    # What is amiss in the stages that are not due.
    outages: list[str] = attrs.Factory(list)
    is_complete: bool = False

    @property
    def gates(self) -> list[Gate]:
        return [each.gate for each in self.approvals if each.gate]


def outcome_of(release: ObservedRelease) -> StagesOutcome:
    outcome = StagesOutcome(standing_failure(release))
    outcome.waiting = _what_stops_every_stage(release, outcome.failure)
    is_due = not outcome.waiting
    for stage in release.stages:
        planned = plan_stage(release, stage, is_due=is_due)
        outcome.actions += planned.actions
        outcome.guards += planned.guards
        outcome.followers += planned.followers
        outcome.waiting |= {each: _in_words(each, stage.wanted.name) for each in planned.waiting}
        if not is_due:
            outcome.outages += outages_in(release, stage)

        is_done = is_due and not planned.waiting
        approval = approval_of(release, stage, is_done=is_done)
        outcome.approvals.append(approval)
        if approval.gate:
            outcome.waiting |= _at_gate(approval.gate, stage.wanted.name)
        is_due = is_done and not approval.holds_later_stages
    outcome.is_complete = is_due
    return outcome


def _what_stops_every_stage(release: ObservedRelease, failure: GateFailure | None) -> dict[Wait, str]:
    refused = [each.wanted.failed(each.refusal) for each in release.children if each.refusal]
    stops: dict[Wait, str] = {each: each.message for each in refused}
    if failure:
        detail = f"it is stopped at the gate of stage {failure.stage}: {failure.reason}"
        stops[waits.RolloutFailed(detail)] = f"{detail}; use retry, or give that stage another manifest"
    return stops


def _in_words(wait: Wait, stage: str) -> str:
    if isinstance(wait, waits.ChildFailed | waits.ChildPending):
        return wait.message
    remedy = ""
    if isinstance(wait, waits.NameTaken):
        remedy = ": if it has no controller, `adopt` takes it over"
    return f"stage {stage}: {wait}{remedy}"


def _at_gate(gate: Gate, stage: str) -> dict[Wait, str]:
    wait = waits.AtGate(gate.id, gate.kind)
    until = f", until {write_time(gate.until.replace(microsecond=0))}" if gate.until else ""
    return {wait: f"stage {stage} is {wait}{until}"}
