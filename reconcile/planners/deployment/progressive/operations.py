"""Answering, promoting, aborting and retrying.

Each changes one annotation on one set, and later plans act on it.
"""

from collections.abc import Sequence

from attrs import evolve

from reconcile.model.actions import Action
from reconcile.model.annotations import TRAFFIC
from reconcile.model.deployment import Deployment
from reconcile.model.errors import InvalidInput
from reconcile.model.plan import Plan
from reconcile.model.reports import RolloutState
from reconcile.model.snapshot import Workload
from reconcile.model.strategy import Gate
from reconcile.planners.deployment.observed import ObservedDeployment, observe
from reconcile.planners.deployment.progressive.planner import Position, position_of
from reconcile.planners.deployment.progressive.roles import Canary, hash_of
from reconcile.planners.deployment.progressive.status import VERDICTS, is_starting, promotion_of
from reconcile.planners.deployment.progressive.steps import Gates, restarted, store
from reconcile.rules import writes
from reconcile.rules.context import Context
from reconcile.wire.annotations import write_annotation


def answer(deployment: Deployment, context: Context, gate_id: str, *, passed: bool, detail: str) -> Plan:
    observed, _ = observe(deployment, context)
    position = position_of(observed)
    gates = position.gates if position else Gates()
    gate = next((gate for gate in gates if gate and gate.id == gate_id), None)
    if position is None or gate is None:
        return _fenced(observed, [])
    rollout = position.rollout
    if not passed:
        # A router can refuse a weight that only takes traffic back, and then there is nothing to abort.
        is_under_way = not (rollout.is_own_stable or is_starting(observed))
        is_ours = is_under_way and gate.canary == hash_of(rollout.canary)
        return _fenced(observed, _abort(rollout, detail or f"its {gate.kind} gate failed") if is_ours else [])
    if gate is gates.route and rollout.weighted_set:
        replica_set, routing = rollout.weighted_set
        confirmed = {TRAFFIC: write_annotation(evolve(routing, confirmed=True))}
        return _fenced(
            observed,
            writes.annotate(
                replica_set, confirmed, f"the router has a weight of {routing.weight}", "GatePassed"
            ),
        )
    return _fenced(observed, _pass(rollout, gate) if gate is gates.step else [])


def promote(deployment: Deployment, context: Context, *, full: bool) -> Plan:
    observed, _ = observe(deployment, context)
    rollout, _, _, gates, _ = _under_way(observed)
    if rollout.is_aborted:
        raise InvalidInput("", "is aborted, and so cannot be promoted: retry it first")
    if full and rollout.record and not rollout.is_done:
        done = evolve(rollout.record, done=True, since=None, passed=False)
        return _fenced(observed, store(rollout.canary, done, "its remaining steps are skipped", "Promoted"))
    return _fenced(observed, _pass(rollout, gates.step) if gates.step and gates.step.kind == "pause" else [])


def abort(deployment: Deployment, context: Context, reason: str) -> Plan:
    observed, _ = observe(deployment, context)
    rollout = _under_way(observed).rollout
    if rollout.is_own_stable:
        raise InvalidInput("", "has no other stable set to go back to: use undo for an earlier revision")
    return _fenced(observed, _abort(rollout, reason or "an abort was asked for"))


def retry(deployment: Deployment, context: Context) -> Plan:
    observed, _ = observe(deployment, context)
    _require_strategy(observed)
    position = None if is_starting(observed) and not observed.is_paused else position_of(observed)
    if not (position and position.rollout.record and position.rollout.is_aborted):
        return _fenced(observed, [])
    again = restarted(position.rollout.record, position.rollout.strategy)
    return _fenced(
        observed, store(position.rollout.canary, again, f"attempt {again.attempt} starts", "RolloutRetried")
    )


def verdict(deployment: Deployment, who: str) -> tuple[RolloutState, str] | None:
    """What `rollout.status` makes of its steps, if it has any."""
    promoted = promotion_of(deployment.status.conditions)
    return (VERDICTS[promoted.reason or ""], f"{who}: {promoted.message}") if promoted else None


def step_in_words(workload: Workload) -> str:
    """Where an unfinished rollout stands, or nothing."""
    promoted = promotion_of(workload.status.conditions)
    if promoted is None or promoted.reason == "Stable":
        return ""
    return "aborted" if promoted.reason == "Aborted" else promoted.message or ""


def why_aborted(workload: Workload) -> str | None:
    promoted = promotion_of(workload.status.conditions)
    return promoted.message if promoted and promoted.reason == "Aborted" else None


def _under_way(observed: ObservedDeployment) -> Position:
    _require_strategy(observed)
    position = position_of(observed)
    if position is None or (is_starting(observed) and not observed.is_paused):
        raise InvalidInput("spec.template", "has no rollout yet: wait for the next plan, or undo it")
    return position


def _require_strategy(observed: ObservedDeployment) -> None:
    if observed.strategy is None:
        raise InvalidInput(
            "spec.strategy", "has neither canary nor blueGreen: if the policy has one, pass the policy"
        )


def _pass(rollout: Canary, gate: Gate) -> list[Action]:
    assert rollout.record
    return store(
        rollout.canary, evolve(rollout.record, passed=True), f"its {gate.kind} gate has passed", "GatePassed"
    )


def _abort(rollout: Canary, reason: str) -> list[Action]:
    if rollout.record is None or rollout.is_aborted:
        return []
    # An annotation's size is limited, and a check's output is not.
    return store(rollout.canary, evolve(rollout.record, aborted=reason[:1000]), reason, "RolloutAborted")


def _fenced(observed: ObservedDeployment, actions: Sequence[Action]) -> Plan:
    workload = observed.deployment.ref
    return Plan(workload, tuple(actions), fenced=bool(actions), guards=(workload,) if actions else ())
