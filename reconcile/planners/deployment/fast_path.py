"""A quick test for the Deployments that are most of any fleet: rolled out, reported so, and left alone.

It may say no to one that needs nothing. A test holds that the whole pass agrees when it says yes.
"""

from reconcile.model.annotations import BEST
from reconcile.model.deployment import REVISION
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.deadline import has_deadline
from reconcile.planners.deployment.observed import COMPLETE, PROGRESSING, State
from reconcile.rules.hold import NOT_HOLDING

_AT_REST = {"Available": ("True", "MinimumReplicasAvailable"), PROGRESSING: ("True", COMPLETE)}


def is_at_rest(state: State, current: PodSet) -> bool:
    """Whether sizes, status and history all need nothing."""
    deployment, replicas = state.deployment, state.budget.replicas
    meta, spec, stored = deployment.metadata, deployment.spec, deployment.status
    if not (
        replicas
        == stored.replicas
        == stored.updated_replicas
        == stored.ready_replicas
        == stored.available_replicas
        and stored.observed_generation == meta.generation
        and not (stored.unavailable_replicas or stored.terminating_replicas or stored.selector)
        and {each.type: (each.status, each.reason) for each in stored.conditions[::-1]} == _AT_REST
    ):
        return False
    for owner in state.sets:
        status, size = owner.status, replicas if owner is current else 0
        if not (
            size
            == owner.spec.replicas
            == status.replicas
            == status.ready_replicas
            == status.available_replicas
            and status.terminating_replicas == stored.terminating_replicas
            and not status.conditions
        ):
            return False
    return (
        not (
            spec.paused or meta.deletion_timestamp or state.context.policy.auto_rollback or state.was_rescaled
        )
        and state.strategy.overlaps
        and state.holding is NOT_HOLDING
        and has_deadline(state)
        and len(state.old) <= spec.revision_history_limit
        and meta.annotations.get(REVISION) == current.metadata.annotations.get(REVISION)
        and BEST not in meta.annotations
    )
