"""What a pass writes to the Deployment itself: its counters, its conditions and its revision."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple, TypeAlias

from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Action, SetStatus
from reconcile.model.annotations import HIGH_WATER_MARK
from reconcile.model.deployment import REVISION, DeploymentStatus
from reconcile.model.frozen import Document
from reconcile.model.kinds import DEPLOYMENT
from reconcile.model.objects import Condition, Conditions
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.deadline import (
    Counters,
    best_so_far,
    deadline_of,
    note_new_set,
    note_new_template,
    note_pause,
    note_progress,
)
from reconcile.planners.deployment.observed import PROGRESSING, TIMED_OUT, ObservedDeployment, SizingResult
from reconcile.rules.conditions import find, just_after, with_condition, without
from reconcile.rules.explain import counted, explain_set
from reconcile.rules.metadata import annotate
from reconcile.waits import Wait

# Gives the conditions that speak of a rollout's progress.
Judge: TypeAlias = Callable[[ObservedDeployment, Conditions, Counters], Conditions]


class Report(NamedTuple):
    status: DeploymentStatus
    progressing: Condition | None
    actions: list[Action]


def report_on(
    observed: ObservedDeployment, step: SizingResult, *, is_refreshed: bool, judge: Judge | None = None
) -> Report:
    # The workload takes its revision from the current set, but only once that set is up to date.
    current_or_newest = observed.current if is_refreshed else None
    deployment, status = observed.deployment, _next_status(observed, step, current_or_newest, judge)
    actions: list[Action] = []
    if status is not deployment.status and status != deployment.status:
        if step.collision:
            reason = f"the name {step.collision} is taken, so collisionCount goes to {status.collision_count}"
        else:
            reason = counted(
                status.updated_replicas, deployment.spec.replicas, status.available_replicas, status.replicas
            )
        actions.append(
            SetStatus(
                deployment.name,
                status,
                previous=deployment.status,
                reason=reason,
                target=deployment.ref,
                code="HashCollision" if step.collision else "StatusUpdated",
            )
        )
    revision = current_or_newest and current_or_newest.metadata.annotations.get(REVISION)
    if revision and revision != deployment.metadata.annotations.get(REVISION):
        actions += annotate(
            deployment, {REVISION: revision}, "its revision follows the current set's", code="RevisionUpdated"
        )
    if (best := best_so_far(observed, status)) != deployment.metadata.annotations.get(HIGH_WATER_MARK):
        actions += annotate(
            deployment,
            {HIGH_WATER_MARK: best},
            "after a setback, only a new best renews the deadline" if best else "its rollout is over",
            code="ProgressRecorded",
        )
    return Report(status, find(status.conditions, PROGRESSING), actions)


def _next_status(
    observed: ObservedDeployment, step: SizingResult, current_or_newest: PodSet | None, judge: Judge | None
) -> DeploymentStatus:
    conditions, stored = note_pause(observed), observed.deployment.status
    if step.collision:
        return evolve(stored, conditions=conditions, collision_count=(stored.collision_count or 0) + 1)
    if judge:
        return _status_of(observed, step.sizes, conditions, judge)
    if current_or_newest and (step.created or not find(conditions, PROGRESSING)):
        conditions = note_new_set(
            observed, conditions, "Created" if step.created else "Found", current_or_newest.name
        )
    if not current_or_newest:
        conditions = note_new_template(observed, step, conditions)
    return _status_of(observed, step.sizes, conditions, note_progress if step.rolling else None)


def _status_of(
    observed: ObservedDeployment, sizes: Mapping[str, int], conditions: Conditions, judge: Judge | None
) -> DeploymentStatus:
    """The status once the sets have `sizes`. It is the stored one itself if nothing differs."""
    stored, generation = observed.deployment.status, observed.deployment.metadata.generation
    asked = pods = ready = available = 0
    terminating = None
    for replica_set in observed.sets:
        reported = replica_set.status
        asked += sizes.get(replica_set.metadata.name, replica_set.spec.replicas)
        pods += reported.replicas
        ready += reported.ready_replicas
        available += reported.available_replicas
        if reported.terminating_replicas is not None:
            terminating = (terminating or 0) + reported.terminating_replicas
    # A sum is known only if every set that has ever reported has a part in it.
    if terminating is not None and any(
        each.status.observed_generation and each.status.terminating_replicas is None for each in observed.sets
    ):
        terminating = None
    updated = observed.current.status.replicas if observed.current else 0
    unavailable = asked - available if asked > available else 0

    conditions = _note_availability(observed, conditions, available)
    if judge:
        conditions = _mirror_failure(
            observed, judge(observed, conditions, Counters(pods, updated, ready, available))
        )
    selector, compared = stored.selector, terminating
    if observed.deployment.kind is not DEPLOYMENT and observed.deployment.kind != DEPLOYMENT:
        # A CRD may prune these two, so their absence is no reason to write. They go along when there is one.
        selector = selector if isinstance(selector, Document) else str(observed.deployment.spec.selector)
        compared = None if stored.terminating_replicas is None else terminating
    if (
        conditions is stored.conditions
        and (not stored.selector or stored.selector == selector)
        and (generation, pods, updated)
        == (stored.observed_generation, stored.replicas, stored.updated_replicas)
        and (ready, available) == (stored.ready_replicas, stored.available_replicas)
        and (unavailable, compared) == (stored.unavailable_replicas, stored.terminating_replicas)
    ):
        return stored
    return DeploymentStatus(
        observed_generation=generation,
        replicas=pods,
        updated_replicas=updated,
        ready_replicas=ready,
        available_replicas=available,
        unavailable_replicas=unavailable,
        terminating_replicas=terminating,
        collision_count=stored.collision_count,
        selector=selector,
        conditions=conditions,
        extra=stored.extra,
    )


def _note_availability(observed: ObservedDeployment, conditions: Conditions, available: int) -> Conditions:
    if available >= observed.budget.floor:
        verdict = "True", "MinimumReplicasAvailable", "Deployment has minimum availability."
    else:
        verdict = "False", "MinimumReplicasUnavailable", "Deployment does not have minimum availability."
    return with_condition(conditions, "Available", *verdict, observed.context.now)


def _mirror_failure(observed: ObservedDeployment, conditions: Conditions) -> Conditions:
    for replica_set in (observed.current, *observed.old):
        if (
            replica_set
            and replica_set.status.conditions
            and (failure := find(replica_set.status.conditions, "ReplicaFailure"))
        ):
            since = failure.last_transition_time or observed.context.now
            return with_condition(
                conditions, failure.type, failure.status, failure.reason or None, failure.message, since
            )
    return without(conditions, "ReplicaFailure")


def explain(observed: ObservedDeployment, step: SizingResult, progressing: Condition | None) -> list[Wait]:
    sizes = step.sizes
    causes: list[Wait] = []
    if progressing and progressing.reason == TIMED_OUT:
        causes.append(waits.RolloutFailed(progressing.message or TIMED_OUT))
    # After a change of size the limits are not known to bind: the next plan may well go on.
    if step.rolling and not sizes and observed.current and _is_unfinished(observed, observed.current):
        causes += observed.strategy.waits_for(observed, observed.current)
    for replica_set in observed.sets:
        size = sizes.get(replica_set.metadata.name)
        if size is None and (replica_set.spec.replicas or replica_set is observed.current):
            causes += explain_set(replica_set, observed.context)
        elif size and replica_set.available < size:
            causes.append(waits.Unavailable(replica_set.name, replica_set.available, size))
    return causes


def _is_unfinished(observed: ObservedDeployment, current: PodSet) -> bool:
    in_use = [each for each in observed.old if each.spec.replicas or each.status.replicas]
    return bool(in_use) or current.spec.replicas != observed.budget.replicas


def wake_at(
    observed: ObservedDeployment, step: SizingResult, progressing: Condition | None
) -> datetime | None:
    deadline = deadline_of(observed, progressing) if step.rolling or step.sizes else None
    return just_after(deadline) if deadline and deadline >= observed.context.now else None
