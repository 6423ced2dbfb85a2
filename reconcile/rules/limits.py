"""How far above and below its replica count a rollout may take a workload.

The *cap* is the most members that all its sets may ask for together, and the *floor* the fewest that must
stay available. Percentages round towards safety: with 10 replicas and 25% each way, they are 13 and 8.
"""

from collections.abc import Iterable
from typing import NamedTuple

from reconcile.model.objects import MAX_INT32, Limit
from reconcile.model.sets import PodSet
from reconcile.rules.context import Context


class RolloutLimits(NamedTuple):
    replicas: int
    cap: int
    floor: int
    # As the caller wrote it, for explanations.
    max_unavailable: Limit = 0


def rollout_limits(replicas: int, max_surge: Limit, max_unavailable: Limit) -> RolloutLimits:
    surge = rounded_up(max_surge, replicas)
    unavailable = _rounded_down(max_unavailable, replicas)
    if surge == unavailable == 0:  # Nothing could ever move.
        unavailable = 1
    cap = replicas + surge if replicas + surge < MAX_INT32 else MAX_INT32
    floor = replicas - unavailable if replicas > unavailable else 0
    return RolloutLimits(replicas, cap, floor, max_unavailable)


def no_leeway(replicas: int) -> RolloutLimits:
    """For the strategies that have neither `maxSurge` nor `maxUnavailable`."""
    return RolloutLimits(replicas, replicas, replicas)


def rounded_up(limit: Limit, replicas: int) -> int:
    if not isinstance(limit, str):
        return limit
    return -(-int(limit[:-1]) * replicas // 100)


def _rounded_down(limit: Limit, replicas: int) -> int:
    return int(limit[:-1]) * replicas // 100 if isinstance(limit, str) else limit


def terminating_count(sets: Iterable[PodSet], context: Context) -> int:
    """The pods that no set asks for any more but that still count against the cap, if the policy says so."""
    if not context.policy.count_terminating:
        return 0
    return sum(_surplus(each, context) for each in sets)


def _surplus(pod_set: PodSet, context: Context) -> int:
    # The pods and the set's status tell the same story, and either may be behind: believe the larger number.
    pods = context.running_pods_of(pod_set)
    terminating = sum(1 for pod in pods if pod.metadata.deletion_timestamp)
    seen = terminating + max(0, len(pods) - terminating - pod_set.size)
    reported = (pod_set.status.terminating_replicas or 0) + max(0, pod_set.status.replicas - pod_set.size)
    return max(seen, reported)
