"""A quick test for the Deployments that are most of any fleet: rolled out, reported so, and left alone.

It may say no to one that needs nothing. A test holds that the whole planner agrees when it says yes.
"""

from reconcile.model.annotations import HIGH_WATER_MARK
from reconcile.model.deployment import REVISION
from reconcile.model.kinds import DEPLOYMENT
from reconcile.planners.deployment.deadline import has_deadline
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.rules.conditions import COMPLETE, PROGRESSING

_SETTLED = {"Available": ("True", "MinimumReplicasAvailable"), PROGRESSING: ("True", COMPLETE)}


def is_settled(observed: ObservedDeployment) -> bool:
    """Whether sizes, status and history all need nothing."""
    return _status_is_settled(observed) and _sets_are_settled(observed) and _is_plain(observed)


def _status_is_settled(observed: ObservedDeployment) -> bool:
    status = observed.deployment.status
    replicas = observed.limits.replicas
    if not replicas == status.replicas == status.updated_replicas == status.available_replicas:
        return False
    is_observed = status.observed_generation == observed.deployment.metadata.generation
    if not is_observed or status.ready_replicas != replicas:
        return False
    if status.unavailable_replicas or status.terminating_replicas or status.selector:
        return False
    return {each.type: (each.status, each.reason) for each in status.conditions[::-1]} == _SETTLED


def _sets_are_settled(observed: ObservedDeployment) -> bool:
    deployment = observed.deployment
    current = observed.current
    if current is None or len(observed.old) > deployment.spec.revision_history_limit:
        return False
    for replica_set in observed.sets:
        status = replica_set.status
        size = observed.limits.replicas if replica_set is current else 0
        has_all = size == status.replicas == status.ready_replicas == status.available_replicas
        if not has_all or replica_set.spec.replicas != size:
            return False
        if status.conditions or status.terminating_replicas != deployment.status.terminating_replicas:
            return False
    return deployment.metadata.annotations.get(REVISION) == current.metadata.annotations.get(REVISION)


def _is_plain(observed: ObservedDeployment) -> bool:
    """Whether it uses nothing that could call for a write while all its pods are in place."""
    meta = observed.deployment.metadata
    spec = observed.deployment.spec
    if spec.paused or meta.deletion_timestamp or observed.is_recreate or observed.was_rescaled:
        return False
    if observed.record or observed.context.policy.auto_rollback or HIGH_WATER_MARK in meta.annotations:
        return False
    return has_deadline(observed) and observed.deployment.kind == DEPLOYMENT
