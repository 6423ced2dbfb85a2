"""Answering, promoting, aborting and retrying. Each changes what is stored, and later plans act on that.

Only promoting needs the steps. The others go by the record alone, so they work whatever has become of the
strategy or of the objects that the template is derived from.
"""

from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import NamedTuple

from attrs import evolve

from reconcile.model.actions import Action
from reconcile.model.annotations import Outstanding, RolloutRecord
from reconcile.model.deployment import Deployment
from reconcile.model.errors import InvalidInput
from reconcile.model.plan import Plan
from reconcile.model.reports import RolloutState
from reconcile.model.sets import PodSet
from reconcile.model.snapshot import Workload
from reconcile.model.strategy import CanaryStep, is_lockstep
from reconcile.planners.deployment.observed import ObservedDeployment, observe_any
from reconcile.planners.deployment.obstacles import with_trouble_in_words
from reconcile.planners.deployment.progressive.roles import (
    ObservedRollout,
    is_starting,
    is_stopped,
    is_superseded,
    outstanding_annotation,
    outstanding_of,
    rollout_of,
)
from reconcile.planners.deployment.progressive.routes import weight_in_routes
from reconcile.planners.deployment.progressive.services import unpin as unpin
from reconcile.planners.deployment.progressive.states import State, is_complete, state_of
from reconcile.planners.deployment.progressive.status import (
    NOT_STARTED,
    VERDICTS,
    progress_in_words,
    promotion_of,
)
from reconcile.planners.deployment.progressive.steps import (
    background_gate_id,
    corrected,
    gates_of,
    outstanding_abort,
    route_gate_id,
    step_gate_id,
    store,
    template_digest,
    without_steps,
)
from reconcile.planners.deployment.progressive.traffic import confirm_weight
from reconcile.planners.deployment.progressive.traffic_split import Router
from reconcile.rules import writes
from reconcile.rules.conditions import CREATE_ERROR, PROGRESSING, TIMED_OUT, find
from reconcile.rules.context import Context

_ASKED_FOR = "an abort was asked for"


def answer(deployment: Deployment, context: Context, gate_id: str, *, passed: bool, detail: str) -> Plan:
    observed = observe_any(deployment, context)
    rollout = rollout_of(observed)
    if rollout is None:
        return Plan(deployment.ref)
    canary = rollout.canary
    record = rollout.record
    router = rollout.router
    if gate_id == route_gate_id(router):
        if passed:
            return _plan_of(deployment, _confirm(deployment, router))
        # A router can refuse a weight that only takes traffic back, and then there is nothing to abort.
        is_ours = router.weighted is canary and not (rollout.is_own_stable or is_superseded(observed))
        if not is_ours:
            return Plan(deployment.ref)
        return _plan_of(deployment, _abort(rollout, detail or "its route gate failed"))
    if record is None or is_superseded(observed) or corrected(rollout):
        return Plan(deployment.ref)
    is_step = gate_id == step_gate_id(canary, record)
    kind = rollout.entered[-1].key if is_step and rollout.entered else "analysis"
    if not passed and (is_step or gate_id == background_gate_id(canary, record)):
        return _plan_of(deployment, _abort(rollout, detail or f"its {kind} gate failed"))
    if is_step:
        return _plan_of(deployment, _pass(canary, record, kind))
    return Plan(deployment.ref)


def promote(deployment: Deployment, context: Context, *, full: bool) -> Plan:
    observed = observe_any(deployment, context)
    if observed.blocked_by:
        raise InvalidInput("spec.strategy", f"cannot be promoted while {observed.blocked_by}")
    if observed.strategy is None:
        problem = "has neither canary nor blueGreen: if the policy has one, pass the policy"
        raise InvalidInput("spec.strategy", problem)
    rollout = _under_way(observed)
    canary = rollout.canary
    record = rollout.record
    if rollout.is_aborted:
        raise InvalidInput("", "is aborted, and so cannot be promoted: retry it first")
    if record is None or rollout.is_approved:
        return Plan(deployment.ref)
    if full:
        done = evolve(record, done=True, since=None, passed=False)
        return _plan_of(deployment, store(canary, done, "its remaining steps are skipped", "Promoted"))
    gate = gates_of(rollout, 0).step
    if gate and gate.kind == "pause":
        return _plan_of(deployment, _pass(canary, record, "pause"))
    return Plan(deployment.ref)


def abort(deployment: Deployment, context: Context, reason: str) -> Plan:
    observed = observe_any(deployment, context)
    # The server may refuse a later template's set for ever, and the canary must not be stranded meanwhile.
    if _cannot_get_its_set(observed):
        rollout = rollout_of(observed)
        if rollout and rollout.canary_is_exposed:
            return _plan_of(deployment, _abort(rollout, reason or _ASKED_FOR))
    return _abort_present_template(observed, reason)


def abort_under_way(deployment: Deployment, context: Context, reason: str) -> Plan:
    """It raises InvalidInput unless the present template has started, and has yet to complete."""
    return _abort_present_template(observe_any(deployment, context), reason)


def _abort_present_template(observed: ObservedDeployment, reason: str) -> Plan:
    rollout = _under_way(observed)
    if rollout.is_own_stable and rollout.is_approved:
        raise InvalidInput("", "has no other stable set to go back to: use undo for an earlier revision")
    reason = reason or with_trouble_in_words(_ASKED_FOR, observed)
    return _plan_of(observed.deployment, _abort(rollout, reason))


def _cannot_get_its_set(observed: ObservedDeployment) -> bool:
    progressing = find(observed.deployment.status.conditions, PROGRESSING)
    has_failed = progressing is not None and progressing.reason in (CREATE_ERROR, TIMED_OUT)
    return has_failed and observed.current is None


def retry(deployment: Deployment, context: Context) -> Plan:
    observed = observe_any(deployment, context)
    reason = "its rollout starts again"
    forgotten = evolve(outstanding_of(deployment), aborted=None, template="")
    actions = _write_outstanding(deployment, forgotten, reason, "RolloutRetried")
    rollout = None if is_superseded(observed) else rollout_of(observed)
    if rollout and rollout.record and rollout.is_aborted:
        again = evolve(without_steps(rollout.record), aborted=None, done=False, stable_is_sick=False)
        actions += store(rollout.canary, again, reason, "RolloutRetried")
    return _plan_of(deployment, actions)


def verdict(deployment: Deployment, who: str) -> tuple[RolloutState, str] | None:
    """What `rollout.status` makes of its steps. None leaves it to the counters, as without a strategy."""
    promoted = promotion_of(deployment.status.conditions)
    state = VERDICTS[promoted.reason or ""] if promoted else None
    # With no pods no step can pass, and nothing is to be waited for.
    if promoted is None or state is None or (deployment.spec.replicas == 0 and state != "failed"):
        return None
    return state, f"{who}: {promoted.message}"


def is_in_steps(workload: Workload) -> bool:
    promoted = promotion_of(workload.status.conditions)
    return promoted is not None and promoted.reason != "Stable"


def step_in_words(workload: Workload, context: Context) -> str:
    """Where an unfinished rollout stands, or nothing."""
    if not (isinstance(workload, Deployment) and is_in_steps(workload)):
        return ""
    rollout = rollout_of(observe_any(workload, context))
    if rollout is None or is_complete(rollout):
        return ""
    match state_of(rollout):
        case State.ABORTED:
            return "aborted"
        case State.BLOCKED:
            return str(rollout.observed.blocked_by)
        case State.STARTING:
            return NOT_STARTED
    return progress_in_words(rollout)


class LiveTraffic(NamedTuple):
    """Where users' requests go: `weight` percent to the `weighted` sets, and the rest to the `selected`."""

    weight: Fraction
    weighted: Collection[str]
    selected: Collection[str]


def live_traffic(workload: Workload, context: Context) -> LiveTraffic | None:
    """By its route, or else by the weight that was last asked for. None if they go to every pod."""
    if not (isinstance(workload, Deployment) and promotion_of(workload.status.conditions)):
        return None
    rollout = rollout_of(observe_any(workload, context))
    if rollout is None:
        return None
    if routed := weight_in_routes(rollout):
        return LiveTraffic(*routed, rollout.live_selections[0])
    weighted = [rollout.router.weighted.name] if rollout.router.weighted else []
    return LiveTraffic(Fraction(rollout.router.routing.weight), weighted, rollout.live_selections[0])


def why_aborted(workload: Workload) -> str | None:
    promoted = promotion_of(workload.status.conditions)
    return promoted.message if promoted and promoted.reason == "Aborted" else None


def failable_steps(workload: Workload, context: Context) -> set[int]:
    """The positions of the steps whose gates can fail. A pause cannot."""
    strategy = None
    if isinstance(workload, Deployment):
        strategy = observe_any(workload, context).strategy
    steps = [*strategy.steps, *filter(None, [strategy.background])] if strategy else []
    return {step.position for step in steps if step.is_gate and step.key != "pause"}


class LockstepProgress(NamedTuple):
    """Where the rollout of the present template stands among its lockstep gates."""

    gates: int
    # Those that it has passed or waits at. All of them, if it takes no steps.
    reached: int = 0
    open_gate: str | None = None
    aborted: str | None = None
    canary: PodSet | None = None
    attempt: int = 0
    # As for a first version or a return to an earlier one, or when it has nothing to roll out.
    takes_no_steps: bool = False

    @property
    def is_canary_down(self) -> bool:
        return self.canary is not None and self.canary.available < self.canary.size


def lockstep_gates(deployment: Deployment, context: Context) -> int:
    strategy = observe_any(deployment, context).strategy
    return _count_lockstep(strategy.steps) if strategy else 0


def lockstep_progress(deployment: Deployment, context: Context) -> LockstepProgress:
    observed = observe_any(deployment, context)
    gates = _count_lockstep(observed.strategy.steps if observed.strategy else ())
    rollout = rollout_of(observed)
    if rollout is None or is_starting(observed):
        return LockstepProgress(gates, aborted=outstanding_abort(deployment))
    record = rollout.record
    if record is None:
        return LockstepProgress(gates, gates, canary=rollout.canary, takes_no_steps=True)
    progress = LockstepProgress(gates, aborted=record.aborted, canary=rollout.canary, attempt=record.attempt)
    if rollout.is_aborted:
        return progress
    if rollout.is_approved or not rollout.replicas:
        return progress._replace(reached=gates, takes_no_steps=not record.steps)
    if corrected(rollout):
        return progress
    # The last step that it has entered is reached only once its pods are up and its gate has opened.
    reached = rollout.entered if record.since else rollout.entered[:-1]
    gate = gates_of(rollout, 0).step
    open_gate = gate.id if gate and is_lockstep(gate.kind, gate.body) else None
    return progress._replace(reached=_count_lockstep(reached), open_gate=open_gate)


def _count_lockstep(steps: Sequence[CanaryStep]) -> int:
    return sum(is_lockstep(each.key, each.body) for each in steps)


def _under_way(observed: ObservedDeployment) -> ObservedRollout:
    rollout = rollout_of(observed)
    if rollout is None or is_superseded(observed):
        raise InvalidInput("spec.template", "has no set yet: wait for that, or put the earlier one back")
    return rollout


def _pass(canary: PodSet, record: RolloutRecord, kind: str) -> list[Action]:
    return store(canary, evolve(record, passed=True), f"its {kind} gate has passed", "GatePassed")


def _confirm(deployment: Deployment, router: Router) -> list[Action]:
    if router.weighted:
        return confirm_weight(router)
    forgotten = evolve(outstanding_of(deployment), weighted="")
    return _write_outstanding(deployment, forgotten, "the router has a weight of 0", "GatePassed")


def _abort(rollout: ObservedRollout, reason: str) -> list[Action]:
    observed = rollout.observed
    deployment = observed.deployment
    if rollout.record is None or (rollout.is_aborted and not is_superseded(observed)):
        return []
    aborted = reason[:1000]  # An annotation's size is limited, and a check's output is not.
    actions = store(rollout.canary, evolve(rollout.record, aborted=aborted), reason, "RolloutAborted")
    if deployment.awaits or (is_starting(observed) and is_stopped(observed)):
        return actions
    outstanding = evolve(outstanding_of(deployment), aborted=aborted, template=template_digest(deployment))
    reason = "the abort must outlive the set"
    return actions + _write_outstanding(deployment, outstanding, reason, "ProgressRecorded")


def _write_outstanding(
    deployment: Deployment, outstanding: Outstanding, reason: str, code: str
) -> list[Action]:
    """An `Annotate` would go through a Deployment's status, where the role `edit` may not write."""
    changes = writes.changed(deployment.metadata.annotations, outstanding_annotation(outstanding))
    patch = {"metadata": {"annotations": changes}}
    return [writes.update(deployment, patch, reason, code)] if changes else []


def _plan_of(deployment: Deployment, actions: Sequence[Action]) -> Plan:
    guards = (deployment.ref,) if actions else ()
    return Plan(deployment.ref, tuple(actions), fenced=bool(actions), guards=guards)


def plan_command(deployment: Deployment, context: Context, words: list[str]) -> Plan:
    match words:
        case ["promote" | "promote-full" as word]:
            return promote(deployment, context, full=word == "promote-full")
        case ["abort"]:
            return abort(deployment, context, "")
        case ["retry"]:
            return retry(deployment, context)
        case ["pass" | "fail" as word, gate_id]:
            return answer(deployment, context, gate_id, passed=word == "pass", detail="")
    raise InvalidInput("", "is none of promote, promote-full, abort, retry, 'pass ID' and 'fail ID'")
