"""Which policy a workload has, and whether it fits.

The caller gives a policy, or a function that chooses one. The workload's own annotation then overrides it.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from attrs import evolve

from reconcile.model.deployment import Deployment
from reconcile.model.errors import InvalidInput, errors_name_object, expected, with_object
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.policy import DEFAULT, POLICY, Policy, PolicyChoice, checked_field
from reconcile.model.snapshot import Workload
from reconcile.planners.interface import Planner
from reconcile.rules.context import Context
from reconcile.wire.annotations import read_json_object

_OVERRIDES = {
    "strategy": "strategy",
    "holdAt": "hold_at",
    "autoRollback": "auto_rollback",
    "countTerminating": "count_terminating",
}
_PATH = f"metadata.annotations[{POLICY}]"


def checked_choice(policy: object) -> PolicyChoice:
    if not (isinstance(policy, Policy) or callable(policy)):
        raise expected("a reconcile.Policy, or a function of the workload that returns one", policy, "policy")
    return policy


def context_for(workload: Workload, index: Index, now: datetime, choice: PolicyChoice) -> Context:
    """The context of one plan, with the caller's policy as the workload's annotation overrides it."""
    policy = choice if isinstance(choice, Policy) else _chosen_for(workload, choice)
    if POLICY not in workload.metadata.annotations or policy.upstream_faults:
        return Context(index, now, policy)
    try:
        overrides = read_json_object(workload.metadata.annotations[POLICY], _PATH)
        return Context(index, now, overridden(policy, overrides, _PATH))
    except InvalidInput as error:
        if isinstance(workload, Deployment):  # A typo must not take the abort away from a live canary.
            return Context(index, now, policy, error)
        raise with_object(workload.ref, error) from None


def _chosen_for(workload: Workload, choose: Callable[[Any], Policy]) -> Policy:
    with errors_name_object(workload.ref):
        if not isinstance(policy := choose(workload), Policy):
            raise expected("a reconcile.Policy from the function", policy, "policy")
    return policy


def check_fit(planner: Planner, workload: Workload, context: Context) -> None:
    policy = context.policy
    if context.annotation_error:
        return
    if policy.auto_rollback and (problem := planner.cannot_roll_back(workload, context)):
        raise InvalidInput("policy.auto_rollback", problem)
    # A strategy for a whole fleet passes over what it does not fit. One for this very workload is a mistake.
    problem = None if policy.strategy is None else planner.cannot_take_steps(workload)
    if problem and _declares_strategy(workload, policy):
        raise InvalidInput(f"{_PATH}.strategy", problem)
    if policy.hold_at is not None and (strategy := planner.cannot_hold(workload, context)):
        problem = f"needs a rolling strategy that these plans carry out, and this one is {strategy}"
        raise InvalidInput("policy.hold_at", problem)


def _declares_strategy(workload: Workload, policy: Policy) -> bool:
    text = workload.metadata.annotations.get(POLICY, "{}")
    return not policy.upstream_faults and "strategy" in read_json_object(text, _PATH)


def overridden(policy: Policy, overrides: Json, path: str) -> Policy:
    for key, value in overrides.items():
        if key not in _OVERRIDES:
            raise expected(f"a key among {', '.join(_OVERRIDES)}", key, path)
        field = _OVERRIDES[key]
        # Null turns a choice off.
        if value is None:
            value = getattr(DEFAULT, field)
        else:
            value = checked_field(field, value, f"{path}.{key}")
        policy = evolve(policy, **{field: value})
    return policy
