"""Undo, restart, pause and resume."""

from collections.abc import Iterable
from datetime import datetime

from reconcile.model.actions import Update
from reconcile.model.errors import InvalidInput, concerning
from reconcile.model.kinds import Kind
from reconcile.model.plan import Plan
from reconcile.model.policy import DEFAULT
from reconcile.model.snapshot import Workload
from reconcile.planners import planner_of
from reconcile.planners.deployment.rollback import require_own_spec
from reconcile.rules.context import Context, lookup_context
from reconcile.wire.arguments import read_arguments
from reconcile.wire.times import read_now


def undo(workload: object, sets: object, *, revision: int | None = None, kinds: Iterable[Kind] = ()) -> Plan:
    """Replace the template wholly with that of a revision, by default the previous one."""
    target, index = read_arguments(workload, sets, declared=kinds)
    _refuse_paused(target, "undo")
    with concerning(target.ref):
        return planner_of(target).undo(target, lookup_context(index), revision)


def restart(workload: object, sets: object = (), *, now: datetime, kinds: Iterable[Kind] = ()) -> Plan:
    """Replace every pod or machine, by rolling the same template out. A DeploymentConfig needs `sets`."""
    target, index = read_arguments(workload, sets, declared=kinds)
    _refuse_paused(target, "restart")
    context = Context(index, read_now(now), DEFAULT)
    with concerning(target.ref):
        return planner_of(target).restart(target, context)


def pause(workload: object, *, kinds: Iterable[Kind] = ()) -> Plan:
    """Pause the rollout. The plan is empty if it is paused already."""
    return _set_paused(read_arguments(workload, declared=kinds)[0], True)


def resume(workload: object, *, kinds: Iterable[Kind] = ()) -> Plan:
    """End a pause. The plan is empty if there is none."""
    return _set_paused(read_arguments(workload, declared=kinds)[0], False)


def _set_paused(workload: Workload, paused: bool) -> Plan:
    require_own_spec(workload)
    patch = planner_of(workload).pause(workload, paused)
    reason, code = ("a pause was asked for", "Paused") if paused else ("the pause is over", "Resumed")
    update = Update(workload.name, patch, reason=reason, target=workload.ref, code=code)
    return Plan(workload.ref, (update,) if patch else ())


def _refuse_paused(workload: Workload, verb: str) -> None:
    if resumption := planner_of(workload).pause(workload, False):
        path = "spec.paused" if "spec" in resumption else "metadata.annotations"
        raise InvalidInput(path, f"cannot {verb} while paused: resume it first", str(workload.ref))
