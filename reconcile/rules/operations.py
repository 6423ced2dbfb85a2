"""What the kinds share of `kubectl rollout`: pausing, the verdict, the history and the choice of a revision.

The messages are kubectl's, since scripts search its output for them.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from reconcile.model.errors import InvalidInput, shown
from reconcile.model.frozen import Json
from reconcile.model.objects import Object
from reconcile.model.plan import Plan
from reconcile.model.reports import RolloutState, Status
from reconcile.model.sets import Set
from reconcile.model.snapshot import AnySet, WorkloadWithStatus
from reconcile.rules import writes
from reconcile.rules.conditions import RECONCILED, UNRECONCILED, find
from reconcile.rules.limits import RolloutLimits

CHANGE_CAUSE = "kubernetes.io/change-cause"
_S = TypeVar("_S", bound=Set)


class Overview(NamedTuple):
    """Any kind's sets in one shape, for what reports on a rollout without deciding anything."""

    sets: Sequence[AnySet]
    # The set that the workload is rolling towards, if it exists.
    current: AnySet | None
    limits: RolloutLimits


def pause_by_spec(workload: WorkloadWithStatus, paused: bool) -> Json:
    return {} if workload.spec.paused == paused else {"spec": {"paused": paused}}


def status_from(
    workload: WorkloadWithStatus, verdict: tuple[RolloutState, str] | None, *, paused: bool
) -> Status:
    """The `verdict`, or else kubectl's by the counters, once the controller has seen the latest spec."""
    stored = workload.status
    kind = workload.kind.name.lower()
    available = stored.available_replicas or 0
    total = stored.replicas or 0
    counters = workload.spec.replicas, stored.updated_replicas, available, total
    if stored.observed_generation < max(workload.metadata.generation, 1):
        verdict = "progressing", f"Waiting for {kind} spec update to be observed..."
    refusal = find(stored.conditions, RECONCILED)
    is_current = refusal and refusal.observed_generation in (None, workload.metadata.generation)
    if refusal and refusal.status == "False" and is_current and refusal.reason in UNRECONCILED:
        verdict = "failed", f'{kind} "{workload.name}": {refusal.message}'
    state, message = verdict or _by_counters(f'{kind} "{workload.name}"', *counters)
    return Status("paused" if paused and state == "progressing" else state, message, *counters)


def _by_counters(
    who: str, desired: int, updated: int, available: int, total: int
) -> tuple[RolloutState, str]:
    if updated < desired:
        left = f"{updated} out of {desired} new replicas have been updated"
    elif total > updated:
        left = f"{total - updated} old replicas are pending termination"
    elif available < updated:
        left = f"{available} of {updated} updated replicas are available"
    else:
        return "done", f"{who} successfully rolled out"
    return "progressing", f"Waiting for {who} rollout to finish: {left}..."


def numbered(sets: Iterable[_S], number_of: Callable[[_S], int | None]) -> list[tuple[int, _S]]:
    """The sets that have been adopted and have a revision, in its order."""
    adopted = [each for each in sets if each.metadata.controller]
    pairs = [(number, each) for each in adopted if (number := number_of(each)) is not None]
    return sorted(pairs, key=lambda pair: pair[0])


def revision_to_return_to(
    history: list[tuple[int, _S]], revision: int | None, current: _S | None
) -> tuple[int, _S]:
    if revision:
        wanted = [pair for pair in history if type(revision) is int and pair[0] == revision]
    elif any(each is current for _, each in history[-2:]):
        wanted = history[-2:-1]
    else:  # The present template has no revision yet, so the newest is the previous one.
        wanted = history[-1:]
    if not wanted:
        known = ", ".join(str(number) for number, _ in history) or "none"
        which = f"revision {shown(revision)}" if revision else "previous revision"
        raise InvalidInput("revision", f"there is no {which} (the sets have: {known})")
    return wanted[0]


def plan_patch(workload: Object, patch: Json, reason: str, code: str) -> Plan:
    """A plan of this one patch, or an empty plan."""
    return Plan(workload.ref, (writes.update(workload, patch, reason, code),) if patch else ())


def plan_pause(workload: Object, patch: Json, *, paused: bool) -> Plan:
    if paused:
        return plan_patch(workload, patch, "a pause was asked for", "Paused")
    return plan_patch(workload, patch, "the pause is over", "Resumed")
