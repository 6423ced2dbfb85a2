"""The choices that a caller has about how rollouts go."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import attrs

from reconcile.model.argo_syntax import read_strategy
from reconcile.model.errors import expected
from reconcile.model.frozen import Document
from reconcile.model.objects import Limit


def _frozen_strategy(strategy: Mapping[str, Any] | None) -> Document | None:
    if strategy is None:
        return None
    try:
        plain = json.loads(json.dumps(strategy, default=dict, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        raise expected("a mapping of JSON values", strategy, "policy.strategy") from None
    return Document(plain) if read_strategy(plain, "policy.strategy") else None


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
    # Canary steps or blue-green, for the Deployments and custom kinds that roll and declare none of their
    # own.
    strategy: Document | None = attrs.field(default=None, converter=_frozen_strategy)

    def __attrs_post_init__(self) -> None:
        for field in attrs.fields(Policy):
            if field.type is bool and not isinstance(value := getattr(self, field.name), bool):
                raise expected("True or False", value, f"policy.{field.name}")
        if self.deployer not in ("planner", "external"):
            raise expected("'planner' or 'external'", self.deployer, "policy.deployer")
        if not isinstance(self.deployer_image, str | None):
            raise expected("an image name", self.deployer_image, "policy.deployer_image")
        hold = self.hold_at
        is_percentage = isinstance(hold, str) and re.fullmatch(r"(100|[0-9]{1,2})%", hold)
        if not (hold is None or is_percentage or (type(hold) is int and hold >= 0)):
            raise expected("a count, or a percentage from '0%' to '100%'", hold, "policy.hold_at")

    def __repr__(self) -> str:
        chosen = [f for f in attrs.fields(Policy) if getattr(self, f.name) != f.default]
        return f"Policy({', '.join(f'{f.name}={getattr(self, f.name)!r}' for f in chosen)})"


# What every `policy=` takes: one policy, or a function that gives each workload its own.
PolicyChoice: TypeAlias = Policy | Callable[[Any], Policy]

# The annotation that overrides the policy for one workload.
POLICY = "reconcile-rollouts/policy"

DEFAULT = Policy()
UPSTREAM = Policy(upstream_faults=True, relabel=False, deployer="external")
