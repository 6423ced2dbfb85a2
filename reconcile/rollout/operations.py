"""Status, history, undo, restart and pause, and the controls of a canary or blue-green rollout.

Each reads its arguments, looks the kind's planner up, and calls it. The pause and the controls also take the
parent of a release, if its `Kind` has `stages`.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from reconcile.model.deployment import Deployment
from reconcile.model.errors import InvalidInput, errors_name_object
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.objects import Ref
from reconcile.model.openshift_machineset import OptedInMachineSet
from reconcile.model.plan import Plan
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.model.reports import Revision, Status
from reconcile.model.snapshot import Workload
from reconcile.planners import planner_of
from reconcile.planners.deployment.progressive import operations as progressive
from reconcile.planners.openshift_machineset import operations as machine_sets
from reconcile.planners.policies import checked_choice, context_for
from reconcile.releases import operations as releases
from reconcile.releases.inputs import ReleaseInput, read_if_parent
from reconcile.rules.context import NO_TIME, Context, lookup_context
from reconcile.rules.operations import plan_pause
from reconcile.wire.arguments import read_arguments
from reconcile.wire.converter import structure
from reconcile.wire.times import read_now


def undo(workload: object, sets: object, *, revision: int | None = None, kinds: Iterable[Kind] = ()) -> Plan:
    """Replace the template wholly with that of a revision, by default the previous one."""
    target, index = read_arguments(workload, sets, declared=kinds)
    _refuse_paused(target, "undo")
    with errors_name_object(target.ref):
        return planner_of(target).undo(target, lookup_context(index), revision)


def restart(workload: object, sets: object = (), *, now: datetime, kinds: Iterable[Kind] = ()) -> Plan:
    """Replace every pod or machine, by rolling the same template out. A DeploymentConfig needs `sets`."""
    target, index = read_arguments(workload, sets, declared=kinds)
    _refuse_paused(target, "restart")
    context = Context(index, read_now(now), DEFAULT)
    with errors_name_object(target.ref):
        return planner_of(target).restart(target, context)


def pause(workload: object, *, kinds: Iterable[Kind] = ()) -> Plan:
    """Pause the rollout, or the release. The plan is empty if it is paused already."""
    return _set_paused(_read(workload, (), kinds, DEFAULT), paused=True)


def resume(workload: object, *, kinds: Iterable[Kind] = ()) -> Plan:
    """End a pause. The plan is empty if there is none."""
    return _set_paused(_read(workload, (), kinds, DEFAULT), paused=False)


def status(workload: object, pods: object = (), *, kinds: Iterable[Kind] = ()) -> Status:
    """Judge a rollout by the workload's stored status. One that is paused with nothing left to do is done.

    An OpenShift MachineSet's status says nothing of a rollout, so it needs its Machines as `pods`.
    """
    read, index = read_arguments(workload, pods=pods, declared=kinds)
    with errors_name_object(read.ref):
        return planner_of(read).status(read, lookup_context(index))


def history(workload: object, sets: object, *, kinds: Iterable[Kind] = ()) -> tuple[Revision, ...]:
    """The revisions that still have a set, oldest first."""
    read, index = read_arguments(workload, sets, declared=kinds)
    return tuple(planner_of(read).history(read, lookup_context(index)))


def answer(
    workload: object,
    sets: object,
    id: str,
    *,
    passed: bool = True,
    detail: str = "",
    policy: PolicyChoice = DEFAULT,
    kinds: Iterable[Kind] = (),
) -> Plan:
    """Pass the gate with this id, or abort for it. The plan is empty unless that gate is open."""
    target = _read(workload, sets, kinds, policy)
    with errors_name_object(target.ref):
        id = structure(str, id, "id")
        passed = structure(bool, passed, "passed")
        detail = structure(str, detail, "detail")
        if isinstance(target, ReleaseInput):
            return releases.answer(target, id, passed=passed, detail=detail)
        return progressive.answer(*_with_steps(target, policy), id, passed=passed, detail=detail)


def promote(
    workload: object,
    sets: object,
    *,
    full: bool = False,
    policy: PolicyChoice = DEFAULT,
    kinds: Iterable[Kind] = (),
) -> Plan:
    """Pass an open pause. With `full`, skip all the remaining steps."""
    target = _read(workload, sets, kinds, policy)
    with errors_name_object(target.ref):
        full = structure(bool, full, "full")
        if isinstance(target, ReleaseInput):
            return releases.promote(target, full=full)
        return progressive.promote(*_with_steps(target, policy), full=full)


def abort(
    workload: object,
    sets: object,
    *,
    reason: str = "",
    policy: PolicyChoice = DEFAULT,
    kinds: Iterable[Kind] = (),
) -> Plan:
    """Go back to the stable set, until a retry or another template. The spec stays as it is."""
    target = _read(workload, sets, kinds, policy)
    with errors_name_object(target.ref):
        reason = structure(str, reason, "reason")
        if isinstance(target, ReleaseInput):
            return releases.abort(target, reason)
        return progressive.abort(*_with_steps(target, policy), reason)


def retry(
    workload: object, sets: object, *, policy: PolicyChoice = DEFAULT, kinds: Iterable[Kind] = ()
) -> Plan:
    """Start an aborted rollout again from its first step. Otherwise the plan is empty.

    An OpenShift MachineSet takes its Machines as `sets`, and goes on after a replacement that was lost.
    """
    target = _read(workload, sets, kinds, policy)
    with errors_name_object(target.ref):
        if isinstance(target, ReleaseInput):
            return releases.retry(target)
        if isinstance(target.workload, OptedInMachineSet):
            return machine_sets.retry(target.workload, lookup_context(target.observed))
        return progressive.retry(*_with_steps(target, policy))


class _WorkloadInput(NamedTuple):
    workload: Workload
    observed: Index

    @property
    def ref(self) -> Ref:
        return self.workload.ref


def _read(
    source: object, sets: object, kinds: Iterable[Kind], policy: PolicyChoice
) -> _WorkloadInput | ReleaseInput:
    kinds = list(kinds) if isinstance(kinds, Iterator) else kinds
    source, release = read_if_parent(source, sets, kinds, NO_TIME, checked_choice(policy))
    return release or _WorkloadInput(*read_arguments(source, sets, declared=kinds))


def _set_paused(target: _WorkloadInput | ReleaseInput, *, paused: bool) -> Plan:
    if isinstance(target, ReleaseInput):
        return releases.set_paused(target, paused=paused)
    workload = target.workload
    planner = planner_of(workload)
    planner.require_own_spec(workload)
    return plan_pause(workload, planner.pause(workload, paused), paused=paused)


def _refuse_paused(workload: Workload, verb: str) -> None:
    if path := planner_of(workload).paused_by(workload):
        raise InvalidInput(path, f"cannot {verb} while paused: resume it first", str(workload.ref))


def _with_steps(target: _WorkloadInput, policy: PolicyChoice) -> tuple[Deployment, Context]:
    if not isinstance(target.workload, Deployment):
        raise InvalidInput("kind", "has no steps: only Deployments and custom kinds do")
    return target.workload, context_for(target.workload, target.observed, NO_TIME, policy)
