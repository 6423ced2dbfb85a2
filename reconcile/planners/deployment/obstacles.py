"""The conditions that name what is in a workload's way, for people who see only `kubectl describe`.

Each is there only while it is true. Its reason is the name of the wait.
"""

from collections.abc import Sequence

from attrs import evolve

from reconcile import waits
from reconcile.model.deployment import DeploymentStatus
from reconcile.model.kinds import DEPLOYMENT, RUNNING_SET
from reconcile.model.objects import Condition, Conditions
from reconcile.model.plan import BROKEN, CROWDED, causes_first
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.rules.conditions import ABORTED, PROGRESSING, find, renewed, without
from reconcile.rules.explain import explain_set
from reconcile.rules.ownership import by_age
from reconcile.waits import Wait

STALLED = "Stalled"
OVERLAP = "SelectorOverlap"
_STALLS = (
    waits.ObjectMissing,
    waits.ServiceMissing,
    waits.NameTaken,
    waits.StrategyInvalid,
    waits.TemplateAltered,
    waits.TrafficBlocked,
)
_TROUBLE = " (it waits: "
_REASONS = {each.__name__ for each in (*_STALLS, waits.SelectorOverlap)}


def overlaps(observed: ObservedDeployment) -> list[Wait]:
    """The running sets of others that a custom resource selects. A Deployment is as silent as upstream."""
    resource = observed.deployment
    if resource.kind == DEPLOYMENT or resource.awaits:
        return []
    namespace = resource.metadata.namespace
    selector = resource.spec.selector
    return [
        waits.SelectorOverlap(each.name, f"{owner.kind} {owner.name}")
        for each in sorted(
            observed.context.index.selected(PodSet, RUNNING_SET, namespace, selector), key=by_age
        )
        if (owner := each.metadata.controller) and owner.uid != resource.metadata.uid
    ]


def with_obstacles(
    observed: ObservedDeployment, status: DeploymentStatus, causes: Sequence[Wait]
) -> DeploymentStatus:
    conditions = status.conditions
    for name, kinds in ((STALLED, _STALLS), (OVERLAP, (waits.SelectorOverlap,))):
        cause = next((each for each in causes if isinstance(each, kinds)), None)
        stored = find(conditions, name)
        if stored and stored.reason not in _REASONS:  # It is the caller's own.
            continue
        if cause is None:
            conditions = without(conditions, name)
        elif stored is None or stored.message != cause.message:
            conditions = renewed(
                conditions, name, "True", type(cause).__name__, cause.message, observed.context.now
            )
    if observed.deployment.kind != DEPLOYMENT:  # A Deployment's stays as upstream writes it.
        conditions = _with_trouble(observed, conditions)
    if conditions is status.conditions:
        return status
    return evolve(status, conditions=conditions)


def trouble_of(observed: ObservedDeployment) -> Wait | None:
    """A broken pod, or a lack of room. The current set's comes before an old one's."""
    for replica_set in filter(None, (observed.current, *observed.old)):
        for wait in causes_first(explain_set(replica_set, observed.context)):
            if isinstance(wait, BROKEN + CROWDED):
                return wait
    return None


def with_trouble_in_words(reason: str, observed: ObservedDeployment) -> str:
    """For an abort or a rollback, after which the pods will not be there to tell."""
    trouble = trouble_of(observed)
    return f"{reason}, while {trouble.message}"[:1000] if trouble else reason


def _with_trouble(observed: ObservedDeployment, conditions: Conditions) -> Conditions:
    """Only the message of `Progressing` changes, since its times are the deadline's clock."""
    progressing = find(conditions, PROGRESSING)
    if progressing is None or progressing.reason == ABORTED:
        return conditions
    message = (progressing.message or "").partition(_TROUBLE)[0]
    if trouble := trouble_of(observed):
        message += f"{_TROUBLE}{trouble.message[:1000]})"
    if message == (progressing.message or ""):
        return conditions
    return tuple(evolve(each, message=message) if each is progressing else each for each in conditions)


def stall_of(conditions: Conditions) -> Condition | None:
    stalled = find(conditions, STALLED)
    return stalled if stalled and stalled.reason in _REASONS else None
