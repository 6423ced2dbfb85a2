"""What `reconcile.rollout` and the simulator ask about a MachineDeployment. See `planners/interface.py`."""

from collections.abc import Iterator

from attrs import evolve

from reconcile.model.machinedeployment import MACHINE_TEMPLATE_HASH, PAUSED, MachineDeployment
from reconcile.model.plan import Plan
from reconcile.model.reports import Revision, Status
from reconcile.model.selectors import Selector
from reconcile.planners.machinedeployment.observed import REVISIONS, observe
from reconcile.rules.context import Context
from reconcile.rules.hold import would_hold
from reconcile.rules.operations import (
    CHANGE_CAUSE,
    Overview,
    numbered,
    plan_patch,
    revision_to_return_to,
    status_from,
)
from reconcile.wire.objects import patch_for


def overview(deployment: MachineDeployment, context: Context) -> Overview:
    observed, _ = observe(deployment, context)
    return Overview(observed.sets, observed.current, observed.limits)


def status(deployment: MachineDeployment, context: Context) -> Status:
    return status_from(deployment, None, paused=_is_paused(deployment))


def history(deployment: MachineDeployment, context: Context) -> Iterator[Revision]:
    for number, each in numbered(observe(deployment, context)[0].sets, REVISIONS.of):
        yield Revision(number, each.name, each.size, each.metadata.annotations.get(CHANGE_CAUSE))


def undo(deployment: MachineDeployment, context: Context, revision: int | None) -> Plan:
    observed, _ = observe(deployment, context)
    number, earlier = revision_to_return_to(numbered(observed.sets, REVISIONS.of), revision, observed.current)
    spec = evolve(deployment.spec, template=earlier.spec.template.labelled({MACHINE_TEMPLATE_HASH: None}))
    patch = patch_for(deployment, evolve(deployment, spec=spec))
    return plan_patch(deployment, patch, f"back to revision {number}", "RolledBack")


def restart(deployment: MachineDeployment, context: Context) -> Plan:
    spec = evolve(deployment.spec, rollout=evolve(deployment.spec.rollout, after=context.second))
    patch = patch_for(deployment, evolve(deployment, spec=spec))
    return plan_patch(deployment, patch, "a restart was asked for", "Restarted")


def scale_of(deployment: MachineDeployment) -> tuple[Selector, int]:
    return deployment.spec.selector, deployment.spec.replicas


def cannot_hold(deployment: MachineDeployment, context: Context) -> str | None:
    is_stopped = _is_paused(deployment) or deployment.metadata.deletion_timestamp
    if is_stopped or deployment.spec.rollout.strategy.rolling:
        return None
    observed, _ = observe(deployment, context)
    if not would_hold(context.policy, observed.limits.replicas, observed.old):
        return None
    return "OnDelete"


def _is_paused(deployment: MachineDeployment) -> bool:
    return deployment.spec.paused or PAUSED in deployment.metadata.annotations
