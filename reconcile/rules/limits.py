"""How far above and below its size a rollout may take a workload."""

from collections.abc import Iterable
from typing import NamedTuple

from reconcile.model.objects import MAX_INT32, Limit
from reconcile.model.sets import PodSet
from reconcile.rules.context import Context


class RolloutLimits(NamedTuple):
    replicas: int
    # The most that may be asked for, and the fewest that must stay available.
    cap: int
    floor: int
    # As the caller wrote it, for explanations.
    max_unavailable: Limit = 0


def rollout_limits(replicas: int, max_surge: Limit, max_unavailable: Limit) -> RolloutLimits:
    surge = rounded_up(max_surge, replicas)
    unavailable = (
        int(max_unavailable[:-1]) * replicas // 100 if isinstance(max_unavailable, str) else max_unavailable
    )
    if surge == unavailable == 0:  # Nothing could ever move.
        unavailable = 1
    cap, floor = replicas + surge, replicas - unavailable
    return RolloutLimits(
        replicas, cap if cap < MAX_INT32 else MAX_INT32, floor if floor > 0 else 0, max_unavailable
    )


def no_leeway(replicas: int) -> RolloutLimits:
    return RolloutLimits(replicas, replicas, replicas)


def rounded_up(limit: Limit, replicas: int) -> int:
    return -(-int(limit[:-1]) * replicas // 100) if isinstance(limit, str) else limit


def terminating_count(sets: Iterable[PodSet], context: Context) -> int:
    """The pods that no set asks for any more but that still count against the cap, if the policy says so."""
    return sum(_surplus(each, context) for each in sets) if context.policy.count_terminating else 0


def _surplus(owner: PodSet, context: Context) -> int:
    # The pods and the set's status tell the same story, and either may be behind: believe the larger number.
    pods = context.running_pods_of(owner)
    terminating = sum(1 for pod in pods if pod.metadata.deletion_timestamp)
    seen = terminating + max(0, len(pods) - terminating - owner.size)
    reported = (owner.status.terminating_replicas or 0) + max(0, owner.status.replicas - owner.size)
    return max(seen, reported)
