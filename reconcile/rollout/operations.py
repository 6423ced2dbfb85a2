"""Status, history, undo, restart and pause, and the controls of a canary or blue-green rollout.

Each reads its arguments, looks the kind's planner up, and calls it.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

from reconcile.model.deployment import Deployment
from reconcile.model.errors import InvalidInput, errors_name_object
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.openshift_machineset import OptedInMachineSet
from reconcile.model.plan import Plan
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.model.reports import Revision, Status
from reconcile.model.snapshot import Workload
from reconcile.planners import planner_of
from reconcile.planners.deployment.progressive import operations as progressive
from reconcile.planners.openshift_machineset import operations as machine_sets
from reconcile.planners.policies import checked_choice, context_for
from reconcile.rules.context import Context, lookup_context
from reconcile.rules.operations import plan_patch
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
    """Pause the rollout. The plan is empty if it is paused already."""
    return _set_paused(read_arguments(workload, declared=kinds)[0], True)


def resume(workload: object, *, kinds: Iterable[Kind] = ()) -> Plan:
    """End a pause. The plan is empty if there is none."""
    return _set_paused(read_arguments(workload, declared=kinds)[0], False)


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
    with _with_steps(*read_arguments(workload, sets, declared=kinds), policy) as (deployment, context):
        id, passed = structure(str, id, "id"), structure(bool, passed, "passed")
        detail = structure(str, detail, "detail")
        return progressive.answer(deployment, context, id, passed=passed, detail=detail)


def promote(
    workload: object,
    sets: object,
    *,
    full: bool = False,
    policy: PolicyChoice = DEFAULT,
    kinds: Iterable[Kind] = (),
) -> Plan:
    """Pass an open pause. With `full`, skip all the remaining steps."""
    with _with_steps(*read_arguments(workload, sets, declared=kinds), policy) as (deployment, context):
        return progressive.promote(deployment, context, full=structure(bool, full, "full"))


def abort(
    workload: object,
    sets: object,
    *,
    reason: str = "",
    policy: PolicyChoice = DEFAULT,
    kinds: Iterable[Kind] = (),
) -> Plan:
    """Go back to the stable set, until a retry or another template. The spec stays as it is."""
    with _with_steps(*read_arguments(workload, sets, declared=kinds), policy) as (deployment, context):
        return progressive.abort(deployment, context, structure(str, reason, "reason"))


def retry(
    workload: object, sets: object, *, policy: PolicyChoice = DEFAULT, kinds: Iterable[Kind] = ()
) -> Plan:
    """Start an aborted rollout again from its first step. Otherwise the plan is empty.

    An OpenShift MachineSet takes its Machines as `sets`, and goes on after a replacement that was lost.
    """
    target, index = read_arguments(workload, sets, declared=kinds)
    if isinstance(target, OptedInMachineSet):
        with errors_name_object(target.ref):
            return machine_sets.retry(target, lookup_context(index))
    with _with_steps(target, index, policy) as (deployment, context):
        return progressive.retry(deployment, context)


def _set_paused(workload: Workload, paused: bool) -> Plan:
    planner = planner_of(workload)
    planner.require_own_spec(workload)
    reason, code = ("a pause was asked for", "Paused") if paused else ("the pause is over", "Resumed")
    return plan_patch(workload, planner.pause(workload, paused), reason, code)


def _refuse_paused(workload: Workload, verb: str) -> None:
    if path := planner_of(workload).paused_by(workload):
        raise InvalidInput(path, f"cannot {verb} while paused: resume it first", str(workload.ref))


@contextmanager
def _with_steps(target: Workload, index: Index, policy: PolicyChoice) -> Iterator[tuple[Deployment, Context]]:
    with errors_name_object(target.ref):
        if not isinstance(target, Deployment):
            raise InvalidInput("kind", "has no steps: only Deployments and custom kinds do")
        yield target, context_for(target, index, lookup_context(index).now, checked_choice(policy))
