"""A quick test for the Deployments that are most of any fleet: rolled out, reported so, and left alone.

It may say no to one that needs nothing. A test holds that the whole pass agrees when it says yes.
"""

from reconcile.model.annotations import HIGH_WATER_MARK
from reconcile.model.deployment import REVISION
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.deadline import has_deadline
from reconcile.planners.deployment.observed import COMPLETE, PROGRESSING, ObservedDeployment
from reconcile.rules.hold import NO_HOLD

_AT_REST = {"Available": ("True", "MinimumReplicasAvailable"), PROGRESSING: ("True", COMPLETE)}


def is_settled(observed: ObservedDeployment, current: PodSet) -> bool:
    """Whether sizes, status and history all need nothing."""
    deployment, replicas = observed.deployment, observed.budget.replicas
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
    for replica_set in observed.sets:
        status, size = replica_set.status, replicas if replica_set is current else 0
        if not (
            size
            == replica_set.spec.replicas
            == status.replicas
            == status.ready_replicas
            == status.available_replicas
            and status.terminating_replicas == stored.terminating_replicas
            and not status.conditions
        ):
            return False
    return (
        not (
            spec.paused
            or meta.deletion_timestamp
            or observed.context.policy.auto_rollback
            or observed.was_rescaled
        )
        and observed.strategy.overlaps
        and observed.holding is NO_HOLD
        and has_deadline(observed)
        and len(observed.old) <= spec.revision_history_limit
        and meta.annotations.get(REVISION) == current.metadata.annotations.get(REVISION)
        and HIGH_WATER_MARK not in meta.annotations
    )
