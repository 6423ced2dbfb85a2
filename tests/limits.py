"""The cap and the floor, worked out from the spec and not by the code under test."""

import math
from fractions import Fraction

from reconcile.model import kinds


def strategy_of(workload):
    spec = workload.spec
    if workload.kind == kinds.MACHINE_DEPLOYMENT:
        return spec.rollout.strategy.type, spec.rollout.strategy.rolling_update
    is_config = workload.kind == kinds.DEPLOYMENT_CONFIG
    return spec.strategy.type, spec.strategy.rolling_params if is_config else spec.strategy.rolling_update


def amount(limit, replicas, rounding):
    return rounding(Fraction(int(limit[:-1]) * replicas, 100)) if isinstance(limit, str) else limit


def limits_of(workload):
    """The cap and the floor. Only rolling strategies promise a floor."""
    replicas, (_, rolling) = workload.spec.replicas, strategy_of(workload)
    if rolling is None:
        return replicas, 0
    surge = amount(rolling.max_surge, replicas, math.ceil)
    unavailable = amount(rolling.max_unavailable, replicas, math.floor)
    return replicas + surge, replicas - (unavailable if surge or unavailable else 1)
