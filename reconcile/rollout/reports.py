"""Where a rollout stands, and the revisions that came before it."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import attrs

from reconcile.model import configs
from reconcile.model.configs import DeploymentConfig
from reconcile.model.deployments import Deployment
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.machines import PAUSED, MachineDeployment, MachineSet
from reconcile.model.sets import PodSet
from reconcile.model.snapshot import Workload
from reconcile.planners.deployment import state as deployments
from reconcile.planners.deployment.reporting import PROGRESSING, TIMED_OUT
from reconcile.planners.deployment.rollback import CHANGE_CAUSE
from reconcile.planners.deploymentconfig.state import version_of
from reconcile.planners.machines import state as machines
from reconcile.planners.overview import overview_of
from reconcile.rules.conditions import find
from reconcile.rules.context import timeless
from reconcile.wire.arguments import read_arguments

_State: TypeAlias = Literal["done", "progressing", "failed", "paused"]


@attrs.frozen
class Status:
    """What `kubectl rollout status` would say. `total` counts old and updated replicas together."""

    state: _State
    message: str = attrs.field(repr=False)
    desired: int
    updated: int
    available: int
    total: int


@attrs.frozen
class Revision:
    """One line of `kubectl rollout history`. Only a DeploymentConfig's revisions have a phase."""

    number: int
    set_name: str
    replicas: int
    cause: str | None = None
    images: tuple[str, ...] = ()
    phase: str | None = None


def status(workload: object, *, kinds: Iterable[Kind] = ()) -> Status:
    """Judge a rollout by the workload's stored status. One that is paused with nothing left to do is done."""
    found, _ = read_arguments(workload, declared=kinds)
    stored = found.status
    updated = _up_to_date(found) if isinstance(found, MachineDeployment) else found.status.updated_replicas
    numbers = found.spec.replicas, updated, stored.available_replicas or 0, stored.replicas or 0
    state: _State
    if stored.observed_generation < max(found.metadata.generation, 1):
        state, message = "progressing", f"Waiting for {found.kind.name.lower()} spec update to be observed..."
    elif isinstance(found, DeploymentConfig):
        state, message = _judge_config(found)
    else:
        state, message = _judge_by_numbers(found, *numbers)
    is_paused = found.spec.paused or (
        isinstance(found, MachineDeployment) and PAUSED in found.metadata.annotations
    )
    return Status("paused" if is_paused and state == "progressing" else state, message, *numbers)


def history(workload: object, sets: object, *, kinds: Iterable[Kind] = ()) -> tuple[Revision, ...]:
    """The revisions that still have a set, oldest first."""
    found, index = read_arguments(workload, sets, declared=kinds)
    cause = configs.STATUS_REASON if isinstance(found, DeploymentConfig) else CHANGE_CAUSE
    return tuple(
        Revision(
            number,
            each.name,
            each.size,
            each.metadata.annotations.get(cause),
            each.spec.template.spec.images if isinstance(each, PodSet) else (),
            each.metadata.annotations.get(configs.PHASE),
        )
        for number, each in numbered_sets(found, index)
    )


def numbered_sets(workload: Workload, index: Index) -> list[tuple[int, PodSet | MachineSet]]:
    def number_of(found: PodSet | MachineSet) -> int | None:
        if isinstance(found, MachineSet):
            return machines.REVISIONS.of(found)
        return deployments.REVISIONS.of(found) if isinstance(workload, Deployment) else version_of(found)

    controlled = [each for each in overview_of(workload, timeless(index)).sets if each.metadata.controller]
    numbered = [(number, each) for each in controlled if (number := number_of(each)) is not None]
    return sorted(numbered, key=lambda pair: pair[0])


def _up_to_date(deployment: MachineDeployment) -> int:
    """Old sets go on reporting their machines as up to date until they have heard of a new template."""
    counters = deployment.status.up_to_date_replicas, deployment.status.deprecated.v1beta1.updated_replicas
    return min((counter for counter in counters if counter is not None), default=0)


def _judge_by_numbers(
    workload: Workload, desired: int, updated: int, available: int, total: int
) -> tuple[_State, str]:
    who = f'{workload.kind.name.lower()} "{workload.name}"'
    progressing = find(workload.status.conditions, PROGRESSING)
    if progressing and progressing.reason == TIMED_OUT:
        return "failed", f"{who} exceeded its progress deadline"
    if updated < desired:
        left = f"{updated} out of {desired} new replicas have been updated"
    elif total > updated:
        left = f"{total - updated} old replicas are pending termination"
    elif available < updated:
        left = f"{available} of {updated} updated replicas are available"
    else:
        return "done", f"{who} successfully rolled out"
    return "progressing", f"Waiting for {who} rollout to finish: {left}..."


def _judge_config(config: DeploymentConfig) -> tuple[_State, str]:
    progressing, stored = find(config.status.conditions, PROGRESSING), config.status
    if not stored.latest_version and not config.spec.triggers:
        return "failed", f'deployment config "{config.name}" has no trigger, and waits to be instantiated'
    reason, message = (progressing.reason, progressing.message or "") if progressing else (None, "")
    # Until the next version has a controller, the condition still speaks of the last.
    is_outdated = f'"{config.name}-' in message and f'"{config.name}-{stored.latest_version}"' not in message
    if reason == "NewReplicationControllerAvailable" and not is_outdated:
        return "done", message
    if reason in (TIMED_OUT, "RolloutCancelled", "DeploymentConfigPaused") and not is_outdated:
        return "failed", message
    updated = f"{stored.updated_replicas} out of {config.spec.replicas} new replicas have been updated"
    return "progressing", f"Waiting for rollout to finish: {updated}..."
