"""The choices that a caller has about how rollouts go. A `Policy` is checked when it is made."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import attrs

from reconcile.model.argo_syntax import read_strategy
from reconcile.model.errors import expected
from reconcile.model.frozen import Document
from reconcile.model.objects import Limit


class _CheckedStrategy(Document):
    """So that a policy can be copied without its strategy being read again."""

    __slots__ = ()


def _frozen_strategy(strategy: Mapping[str, Any] | None, path: str = "policy.strategy") -> Document | None:
    if strategy is None or isinstance(strategy, _CheckedStrategy):
        return strategy
    try:
        plain = json.loads(json.dumps(strategy, default=dict, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        raise expected("a mapping of JSON values", strategy, path) from None
    return _CheckedStrategy(plain) if read_strategy(plain, path) else None


def checked_field(name: str, value: Any, path: str) -> Any:
    """The value as a policy holds it in the field `name`. An error calls that field `path`."""
    match name:
        case "strategy":
            return _frozen_strategy(value, path)
        case "deployer":
            fits = value in ("planner", "external")
            what = "'planner' or 'external'"
        case "deployer_image":
            fits = isinstance(value, str | None)
            what = "an image name"
        case "hold_at":
            is_percentage = isinstance(value, str) and bool(re.fullmatch(r"(100|[0-9]{1,2})%", value))
            fits = value is None or is_percentage or (type(value) is int and value >= 0)
            what = "a count, or a percentage from '0%' to '100%'"
        case _:
            fits = isinstance(value, bool)
            what = "True or False"
    if not fits:
        raise expected(what, value, path)
    return value


@attrs.frozen(kw_only=True, repr=False)
class Policy:
    """How to plan. The default follows upstream's rules, without upstream's known faults."""

    # Reproduce the faults that upstream's controllers are known to have.
    upstream_faults: bool = False
    # Give adopted ReplicaSets, and their pods, a pod-template-hash.
    relabel: bool = True
    # The store lets a ReplicaSet's selector change, which Kubernetes does not.
    mutable_selectors: bool = False
    # Who carries out a DeploymentConfig's rollout: these plans, or OpenShift's deployer pods.
    deployer: Literal["planner", "external"] = "planner"
    # The image of a deployer pod, for a custom strategy that names none.
    deployer_image: str | None = None
    # A count or a percentage above which the new set does not grow while an old one has pods.
    hold_at: Limit | None = None
    # Once the progress deadline has passed, return to the last revision that completed.
    auto_rollback: bool = False
    # Let terminating pods keep their place under the surge limit.
    count_terminating: bool = False
    # Canary steps or blue-green, for Deployments and custom kinds that roll and declare none of their own.
    strategy: Document | None = attrs.field(default=None, converter=_frozen_strategy)

    def __attrs_post_init__(self) -> None:
        for field in attrs.fields(Policy):
            checked_field(field.name, getattr(self, field.name), f"policy.{field.name}")

    def __repr__(self) -> str:
        chosen = [f for f in attrs.fields(Policy) if getattr(self, f.name) != f.default]
        return f"Policy({', '.join(f'{f.name}={getattr(self, f.name)!r}' for f in chosen)})"


# What every `policy=` takes: one policy, or a function that gives each workload its own.
PolicyChoice: TypeAlias = Policy | Callable[[Any], Policy]

# The annotation that overrides the policy for one workload.
POLICY = "reconcile-rollouts/policy"

DEFAULT = Policy()
UPSTREAM = Policy(upstream_faults=True, relabel=False, deployer="external")
