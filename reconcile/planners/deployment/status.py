"""What a plan says about the Deployment: its status and revision, and what it waits for.

The counters are sums over the sets' own statuses, and never over pods, which the caller need not pass.
"""

from collections.abc import Mapping, Sequence

from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import HIGH_WATER_MARK, OBSERVED_TEMPLATE
from reconcile.model.deployment import REVISION, Deployment, DeploymentStatus
from reconcile.model.frozen import Document
from reconcile.model.kinds import DEPLOYMENT
from reconcile.model.objects import Condition, Conditions
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.deadline import (
    PodCounts,
    next_high_water_mark,
    note_new_set,
    note_new_template,
    note_pause,
    note_progress,
)
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.planners.deployment.obstacles import OVERLAP, STALLED
from reconcile.planners.deployment.strategy import SizingResult
from reconcile.rules import writes
from reconcile.rules.conditions import CREATE_ERROR, PROGRESSING, TIMED_OUT, find, with_condition, without
from reconcile.rules.explain import counted, explain_set
from reconcile.waits import Wait
from reconcile.wire.annotations import write_annotation

_OUR_CONDITIONS = ("Available", PROGRESSING, "ReplicaFailure", "Promoted", STALLED, OVERLAP)


def next_status(
    observed: ObservedDeployment, sizing: SizingResult, *, is_refreshed: bool
) -> DeploymentStatus:
    """`is_refreshed` says that the current set's annotations, and so its revision, need no write."""
    if sizing.collision:
        return after_collision(observed)
    conditions = note_pause(observed)
    counts = count_pods(observed.sets, observed.current)
    if observed.current is None or not is_refreshed:
        conditions = note_new_template(observed, conditions)
    elif sizing.created or not find(conditions, PROGRESSING):
        conditions = note_new_set(observed, conditions, observed.current.name, created=bool(sizing.created))
    conditions = note_availability(observed, conditions, counts.available)
    if sizing.is_rolling:
        conditions = mirror_failure(observed, note_progress(observed, conditions, counts))
    return status_with(observed, counts, conditions, sizing.sizes)


def after_collision(observed: ObservedDeployment) -> DeploymentStatus:
    stored = observed.deployment.status
    return evolve(stored, conditions=note_pause(observed), collision_count=(stored.collision_count or 0) + 1)


def count_pods(sets: Sequence[PodSet], current: PodSet | None) -> PodCounts:
    total = updated = ready = available = 0
    for replica_set in sets:
        total += replica_set.status.replicas
        updated += replica_set.status.replicas if replica_set is current else 0
        ready += replica_set.status.ready_replicas
        available += replica_set.status.available_replicas
    return PodCounts(total, updated, ready, available)


def note_availability(observed: ObservedDeployment, conditions: Conditions, available: int) -> Conditions:
    if available >= observed.limits.floor:
        verdict = "True", "MinimumReplicasAvailable", "Deployment has minimum availability."
    else:
        verdict = "False", "MinimumReplicasUnavailable", "Deployment does not have minimum availability."
    return with_condition(conditions, "Available", *verdict, observed.context.now)


def mirror_failure(observed: ObservedDeployment, conditions: Conditions) -> Conditions:
    """Show that a set cannot create its pods. The current set's trouble comes before an old one's."""
    for replica_set in filter(None, (observed.current, *observed.old)):
        if failure := find(replica_set.status.conditions, "ReplicaFailure"):
            since = failure.last_transition_time or observed.context.now
            verdict = failure.status, failure.reason or None, failure.message
            return with_condition(conditions, "ReplicaFailure", *verdict, since)
    return without(conditions, "ReplicaFailure")


def status_with(
    observed: ObservedDeployment,
    counts: PodCounts,
    conditions: Conditions,
    sizes: Mapping[str, int],
    live_hash: str | None = None,
) -> DeploymentStatus:
    """The status once the sets have these `sizes`. A custom kind's selector is narrowed to `live_hash`."""
    deployment = observed.deployment
    stored = observed.deployment.status
    asked = sum([sizes.get(each.name, each.size) for each in observed.sets])
    status = DeploymentStatus(
        observed_generation=deployment.metadata.generation,
        replicas=counts.total,
        updated_replicas=counts.updated,
        ready_replicas=counts.ready,
        available_replicas=counts.available,
        unavailable_replicas=max(0, asked - counts.available),
        terminating_replicas=_terminating(observed.sets),
        collision_count=stored.collision_count,
        selector=stored.selector,
        conditions=conditions,
        extra=stored.extra,
    )
    if deployment.kind == DEPLOYMENT:
        return status
    return _of_custom_kind(deployment, status, live_hash)


def _terminating(sets: list[PodSet]) -> int | None:
    """The sum is known only if every set that has ever reported has a part in it."""
    parts = [
        each.status.terminating_replicas for each in sets if each.status.terminating_replicas is not None
    ]
    have_reported = [each.status for each in sets if each.status.observed_generation]
    is_silent = [status.terminating_replicas is None for status in have_reported]
    return sum(parts) if parts and not any(is_silent) else None


def _of_custom_kind(
    resource: Deployment, status: DeploymentStatus, live_hash: str | None
) -> DeploymentStatus:
    """It also has a selector, for its scale subresource, unless it uses that field for something else."""
    stored = resource.status
    if not (isinstance(stored.selector, Document) or resource.awaits):
        narrowed = resource.spec.selector.narrowed({POD_TEMPLATE_HASH: live_hash} if live_hash else {})
        status = evolve(status, selector=str(narrowed))
    # A CRD may prune these two, so their absence is no reason to write. They go along when there is one.
    selector = status.selector if stored.selector else stored.selector
    terminating = None
    if stored.terminating_replicas is not None:
        terminating = status.terminating_replicas
    if evolve(status, selector=selector, terminating_replicas=terminating) == stored:
        return stored
    return status


def report(
    observed: ObservedDeployment, status: DeploymentStatus, collision: str | None, *, is_refreshed: bool
) -> list[Action]:
    """The writes to the Deployment itself."""
    deployment = observed.deployment
    current = observed.current
    actions: list[Action] = []
    if collision:
        reason = f"the name {collision} is taken, so collisionCount goes to {status.collision_count}"
        actions += write_status(deployment, status, reason, "HashCollision")
    elif status != deployment.status:
        reason = counted(status, status.updated_replicas, observed.limits.replicas)
        actions += write_status(deployment, status, reason)
    if deployment.template_digest:
        reason = "its status is for this template"
        seen = {OBSERVED_TEMPLATE: deployment.template_digest}
        actions += writes.annotate(deployment, seen, reason, "ProgressRecorded")
    if current and is_refreshed and (revision := current.metadata.annotations.get(REVISION)):
        reason = "its revision follows the current set's"
        actions += writes.annotate(deployment, {REVISION: revision}, reason, "RevisionUpdated")
    mark = next_high_water_mark(observed, status)
    if mark:
        reason = "after a setback, only a new best renews the deadline"
    else:
        reason = "its rollout is over"
    annotations = {HIGH_WATER_MARK: write_annotation(mark) if mark else None}
    return actions + writes.annotate(deployment, annotations, reason, "ProgressRecorded")


def write_status(
    deployment: Deployment, status: DeploymentStatus, reason: str, code: str = "StatusUpdated"
) -> list[Action]:
    if status == deployment.status:
        return []
    if deployment.kind != DEPLOYMENT:  # A CRD may prune this, so it is never itself a reason to write.
        generation = deployment.metadata.generation
        conditions = tuple(
            evolve(each, observed_generation=generation) if each.type in _OUR_CONDITIONS else each
            for each in status.conditions
        )
        status = evolve(status, conditions=conditions)
    return [writes.set_status(deployment, status, reason, code)]


def explain(
    observed: ObservedDeployment,
    progressing: Condition | None,
    sizes: Mapping[str, int],
    limits: Sequence[Wait] = (),
) -> list[Wait]:
    """Why the rollout goes no further once the sets have these new `sizes`, beside the `limits` that bind."""
    causes = list(limits)
    if progressing and progressing.reason == TIMED_OUT:
        causes.insert(0, waits.RolloutFailed(progressing.message or TIMED_OUT))
    if refusal := _refusal_of_new_set(observed):
        causes.insert(0, refusal)
    for replica_set in observed.sets:
        size = sizes.get(replica_set.name)
        if size is None and (replica_set.size or replica_set is observed.current):
            causes += explain_set(replica_set, observed.context)
        elif size and replica_set.available < size:
            causes.append(waits.Unavailable(replica_set.name, replica_set.available, size))
    return causes


def _refusal_of_new_set(observed: ObservedDeployment) -> Wait | None:
    """Only the controller that was refused knows of it, and has put it into the stored conditions."""
    stored = find(observed.deployment.status.conditions, PROGRESSING)
    has_set = observed.current and observed.current.metadata.uid
    if stored is None or stored.reason != CREATE_ERROR or has_set:
        return None
    return waits.SetRefused(stored.message or CREATE_ERROR)
