"""The controls of a canary or blue-green rollout."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from reconcile.model.deployments import Deployment
from reconcile.model.errors import InvalidInput, concerning
from reconcile.model.kinds import Kind
from reconcile.model.plan import Plan
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.planners.deployment.staged import controls
from reconcile.planners.deployment.state import State
from reconcile.planners.deployment.survey import survey
from reconcile.planners.policies import checked_choice, context_for
from reconcile.rules.context import lookup_context
from reconcile.wire.arguments import read_arguments
from reconcile.wire.records import structure


def answer(
    workload: object,
    sets: object,
    id: str,
    *,
    passed: bool = True,
    detail: str = "",
    policy: PolicyChoice = DEFAULT,
    kinds: Iterable[Kind] = (),
) -> Plan:
    """Pass the gate with this id, or abort for it. The plan is empty unless that gate is open."""
    with _state_of(workload, sets, policy, kinds) as state:
        return controls.answer(
            state,
            structure(str, id, "id"),
            passed=structure(bool, passed, "passed"),
            detail=structure(str, detail, "detail"),
        )


def promote(
    workload: object,
    sets: object,
    *,
    full: bool = False,
    policy: PolicyChoice = DEFAULT,
    kinds: Iterable[Kind] = (),
) -> Plan:
    """Pass an open pause. With `full`, skip all the remaining steps."""
    with _state_of(workload, sets, policy, kinds) as state:
        return controls.promote(state, full=structure(bool, full, "full"))


def abort(
    workload: object,
    sets: object,
    *,
    reason: str = "",
    policy: PolicyChoice = DEFAULT,
    kinds: Iterable[Kind] = (),
) -> Plan:
    """Go back to the stable set, until a retry or another template. The spec stays as it is."""
    with _state_of(workload, sets, policy, kinds) as state:
        return controls.abort(state, structure(str, reason, "reason"))


def retry(
    workload: object, sets: object, *, policy: PolicyChoice = DEFAULT, kinds: Iterable[Kind] = ()
) -> Plan:
    """Start an aborted rollout again from its first step. Otherwise the plan is empty."""
    with _state_of(workload, sets, policy, kinds) as state:
        return controls.retry(state)


@contextmanager
def _state_of(workload: object, sets: object, policy: PolicyChoice, kinds: Iterable[Kind]) -> Iterator[State]:
    target, index = read_arguments(workload, sets, declared=kinds)
    with concerning(target.ref):
        if not isinstance(target, Deployment):
            raise InvalidInput("kind", "has no steps: only Deployments and custom kinds do")
        yield survey(target, context_for(target, index, lookup_context(index).now, checked_choice(policy)))[0]
