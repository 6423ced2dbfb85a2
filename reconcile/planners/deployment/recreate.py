"""Recreate: every old pod is gone before a new one is asked for."""

from reconcile.model.actions import Scale
from reconcile.model.sets import PodSet
from reconcile.model.waits import StatusLagging, Wait
from reconcile.planners.deployment.state import State
from reconcile.rules.diagnosis import explain_leaving


def empty_old_sets(state: State) -> list[Scale]:
    reason = "under Recreate, all old pods stop before any new one starts"
    return [state.scale(each, 0, reason) for each in state.old if each.size]


def pods_in_the_way(state: State, others: list[PodSet]) -> list[Wait]:
    """What shows that these emptied sets may still run a pod."""
    leaving = explain_leaving(others, state.context)
    if leaving or state.context.policy.upstream_faults:
        return leaving
    # A set that reports no pods for its former size may be creating them this moment.
    return [
        StatusLagging(each.name, 0, 0)
        for each in others
        if each.lagging and each.metadata.generation > 1 and not each.metadata.deletion_timestamp
    ]


def next_size(state: State, size: int) -> tuple[int, str]:
    replicas = state.budget.replicas
    return min(replicas, size + state.room), f"no old pod is left, so all {replicas} can start"
