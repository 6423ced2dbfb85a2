"""What the kinds share of `kubectl rollout`: the verdict, the history, and the choice of a revision."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from reconcile.model.actions import Update
from reconcile.model.deployment import Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput, shown
from reconcile.model.frozen import Json
from reconcile.model.machinedeployment import MachineDeployment
from reconcile.model.objects import Object
from reconcile.model.plan import Plan
from reconcile.model.reports import RolloutState, Status
from reconcile.model.sets import Set
from reconcile.model.snapshot import AnySet
from reconcile.rules.limits import RolloutLimits
from reconcile.wire.objects import patch_for

CHANGE_CAUSE = "kubernetes.io/change-cause"
_WithStatus: TypeAlias = Deployment | DeploymentConfig | MachineDeployment
_S = TypeVar("_S", bound=Set)


def pause_by_spec(workload: _WithStatus, paused: bool) -> Json:
    return {} if workload.spec.paused == paused else {"spec": {"paused": paused}}


def status_from(
    workload: _WithStatus, verdict: tuple[RolloutState, str] | None = None, *, paused: bool
) -> Status:
    """The `verdict`, or else kubectl's by the counters, once the controller has seen the latest spec."""
    stored, kind = workload.status, workload.kind.name.lower()
    counters = (
        workload.spec.replicas,
        stored.updated_replicas,
        stored.available_replicas or 0,
        stored.replicas or 0,
    )
    state: RolloutState
    if stored.observed_generation < max(workload.metadata.generation, 1):
        state, message = "progressing", f"Waiting for {kind} spec update to be observed..."
    else:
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
    pairs = [
        (number, each)
        for each in sets
        if each.metadata.controller and (number := number_of(each)) is not None
    ]
    return sorted(pairs, key=lambda pair: pair[0])


def revision_to_return_to(
    history: list[tuple[int, _S]], revision: int | None, current: _S | None
) -> tuple[int, _S]:
    wanted = (
        [pair for pair in history if type(revision) is int and pair[0] == revision]
        if revision
        else history[-2:-1]
    )
    if not revision and all(owner is not current for _, owner in history[-2:]):
        wanted = history[-1:]  # The present template has no revision yet, so the newest is the previous one.
    if not wanted:
        known = ", ".join(str(number) for number, _ in history) or "none"
        which = f"revision {shown(revision)}" if revision else "previous revision"
        raise InvalidInput("revision", f"there is no {which} (the sets have: {known})")
    return wanted[0]


class Overview(NamedTuple):
    sets: Sequence[AnySet]
    # The set that the workload is rolling towards, if it exists.
    current: AnySet | None
    budget: RolloutLimits


def plan_change(before: Object, after: Object, reason: str, *, code: str) -> Plan:
    """A plan of the one patch that turns one into the other, or an empty plan."""
    patch = patch_for(before, after)
    return Plan(
        before.ref,
        (Update(before.name, patch, reason=reason, target=before.ref, code=code),) if patch else (),
    )
