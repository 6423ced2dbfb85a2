"""Recreate: every old pod is gone before a new one is asked for.

An emptied set's pods go on running while they terminate, so a size of 0 is not enough to go by.
"""

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.planners.deployment.scaling import follow_replicas
from reconcile.planners.deployment.strategy import SizingResult, Strategy, scale_set
from reconcile.rules.context import Context, Fault
from reconcile.rules.explain import binding_limits, explain_terminating
from reconcile.rules.limits import terminating_count
from reconcile.rules.scaling import Target
from reconcile.waits import Wait


def _drain(observed: ObservedDeployment) -> SizingResult | None:
    reason = "under Recreate, all old pods stop before any new one starts"
    if scales := [scale_set(observed, each, 0, reason) for each in observed.old if each.size]:
        return SizingResult(scales, is_rolling=True)
    remaining = _pods_in_the_way(observed.old, observed.context)
    return SizingResult(waiting=remaining, is_rolling=True) if remaining else None


def _pods_in_the_way(emptied: list[PodSet], context: Context) -> list[Wait]:
    """What shows that these sets may still run a pod."""
    remaining = explain_terminating(emptied, context)
    if remaining or context.reproduces(Fault.RECREATE_OVERLAPS):
        return remaining
    # A set that reports no pods for its former size may be creating them this moment.
    unreported = [each for each in emptied if each.lagging and each.metadata.generation > 1]
    return [
        waits.StatusLagging(each.name, 0, 0) for each in unreported if not each.metadata.deletion_timestamp
    ]


def _next_size(observed: ObservedDeployment, size: int) -> Target:
    replicas = observed.limits.replicas
    reason = f"no old pod is left, so all {replicas} can start"
    return Target(min(replicas, size + observed.surge_room), reason)


def _advance(observed: ObservedDeployment, current: PodSet) -> SizingResult:
    size, reason = _next_size(observed, current.size)
    scales = [scale_set(observed, current, size, reason)] if size != current.size else []
    return SizingResult(scales, is_rolling=True, prunes=observed.was_complete)


def _waits_for(observed: ObservedDeployment, current: PodSet) -> list[Wait]:
    # `_drain` has explained the old pods.
    terminating = terminating_count(observed.sets, observed.context)
    return binding_limits(current, [], observed.limits, None, available=0, terminating=terminating)


def _resize(observed: ObservedDeployment) -> list[Action] | None:
    drains_first = not (observed.is_paused or observed.context.reproduces(Fault.OLD_VERSION_GROWS))
    if drains_first and _drain(observed):
        return None
    return follow_replicas(observed, _may_grow)


def _may_grow(observed: ObservedDeployment, growing: list[PodSet]) -> bool:
    (replica_set,) = growing
    if replica_set.size or observed.context.reproduces(Fault.RECREATE_OVERLAPS):
        return True
    return not _pods_in_the_way([each for each in observed.sets if each is not replica_set], observed.context)


STRATEGY = Strategy(_next_size, _advance, _waits_for, _resize, make_way=_drain)
