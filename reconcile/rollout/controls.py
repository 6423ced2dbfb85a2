"""Undo, restart, pause and resume."""

from collections.abc import Iterable
from datetime import datetime

from attrs import evolve

from reconcile import openshift
from reconcile.model.actions import Update
from reconcile.model.configs import DeploymentConfig
from reconcile.model.deployments import Deployment
from reconcile.model.errors import InvalidInput, shown
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.machines import MACHINE_TEMPLATE_HASH, MachineDeployment, MachineSet
from reconcile.model.plan import Plan
from reconcile.model.sets import PodSet
from reconcile.model.snapshot import Workload
from reconcile.planners.deployment.rollback import annotations_of, require_own_spec, return_to
from reconcile.planners.deploymentconfig.state import is_finished, phase_of, survey
from reconcile.rollout.reports import numbered_sets
from reconcile.rules.context import timeless
from reconcile.wire.arguments import read_arguments
from reconcile.wire.objects import patch_for
from reconcile.wire.preview import RESTARTED_AT
from reconcile.wire.templates.equality import same_template
from reconcile.wire.times import read_now, write_time


def undo(workload: object, sets: object, *, revision: int | None = None, kinds: Iterable[Kind] = ()) -> Plan:
    """Replace the template wholly with that of a revision, by default the previous one."""
    found, index = read_arguments(workload, sets, declared=kinds)
    _refuse_paused(found, "undo")
    if isinstance(found, DeploymentConfig):
        return openshift.rollback(found, index.objects.values(), revision=revision)
    number, earlier = _earlier(found, index, revision)
    reason = f"back to revision {number}"
    if isinstance(found, Deployment) and isinstance(earlier, PodSet):
        if same_template(found.spec.template, earlier.spec.template):
            return Plan(found.ref)
        return Plan(found.ref, (return_to(found, earlier, annotations_of(found, earlier), reason),))
    assert isinstance(found, MachineDeployment)
    assert isinstance(earlier, MachineSet)
    template = earlier.spec.template.labelled({MACHINE_TEMPLATE_HASH: None})
    return _changing(found, evolve(found, spec=evolve(found.spec, template=template)), reason)


def restart(workload: object, sets: object = (), *, now: datetime, kinds: Iterable[Kind] = ()) -> Plan:
    """Replace every pod or machine, by rolling the same template out. A DeploymentConfig needs `sets`."""
    found, index = read_arguments(workload, sets, declared=kinds)
    _refuse_paused(found, "restart")
    now, reason = read_now(now).replace(microsecond=0), "a restart was asked for"
    if isinstance(found, Deployment):
        template = found.spec.template.annotated({RESTARTED_AT: write_time(now)})
        return _changing(found, evolve(found, spec=evolve(found.spec, template=template)), reason)
    if isinstance(found, MachineDeployment):
        rollout = evolve(found.spec.rollout, after=now)
        return _changing(found, evolve(found, spec=evolve(found.spec, rollout=rollout)), reason)
    latest = survey(found, timeless(index))[0].latest
    if latest and not is_finished(latest):
        problem = f"#{found.status.latest_version} is already in progress ({phase_of(latest)})."
        raise InvalidInput("status.latestVersion", problem, str(found.ref))
    return openshift.instantiate(found, index.objects.values(), force=True)


def pause(workload: object, *, kinds: Iterable[Kind] = ()) -> Plan:
    """Set `spec.paused`. The plan is empty if it is set already."""
    return _set_paused(read_arguments(workload, declared=kinds)[0], True)


def resume(workload: object, *, kinds: Iterable[Kind] = ()) -> Plan:
    """Clear `spec.paused`. The plan is empty if it is clear already."""
    return _set_paused(read_arguments(workload, declared=kinds)[0], False)


def _changing(before: Workload, after: Workload, reason: str) -> Plan:
    require_own_spec(before)
    patch = patch_for(before, after)
    return Plan(before.ref, (Update(before.name, patch, reason=reason, target=before.ref),) if patch else ())


def _set_paused(workload: Workload, paused: bool) -> Plan:
    require_own_spec(workload)
    reason = "a pause was asked for" if paused else "the pause is over"
    update = Update(workload.name, {"spec": {"paused": paused}}, reason=reason, target=workload.ref)
    return Plan(workload.ref, () if workload.spec.paused == paused else (update,))


def _refuse_paused(workload: Workload, verb: str) -> None:
    if workload.spec.paused:
        raise InvalidInput("spec.paused", f"cannot {verb} while paused: resume it first", str(workload.ref))


def _earlier(workload: Workload, index: Index, revision: int | None) -> tuple[int, PodSet | MachineSet]:
    numbered = numbered_sets(workload, index)
    if revision:
        wanted = [pair for pair in numbered if type(revision) is int and pair[0] == revision]
    else:
        wanted = numbered[-2:-1]
    if not wanted:
        known = ", ".join(str(number) for number, _ in numbered) or "none"
        which = f"revision {shown(revision)}" if revision else "previous revision"
        raise InvalidInput("revision", f"there is no {which} (the sets have: {known})", str(workload.ref))
    return wanted[0]
