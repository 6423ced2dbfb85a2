"""Where a rollout stands, and the revisions that came before it."""

from collections.abc import Iterable

from reconcile.model.errors import concerning
from reconcile.model.kinds import Kind
from reconcile.model.reports import Revision, Status
from reconcile.planners import planner_of
from reconcile.rules.context import lookup_context
from reconcile.wire.arguments import read_arguments


def status(workload: object, pods: object = (), *, kinds: Iterable[Kind] = ()) -> Status:
    """Judge a rollout by the workload's stored status. One that is paused with nothing left to do is done.

    An OpenShift MachineSet's status says nothing of a rollout, so it needs its Machines as `pods`.
    """
    read, index = read_arguments(workload, pods=pods, declared=kinds)
    with concerning(read.ref):
        return planner_of(read).status(read, lookup_context(index))


def history(workload: object, sets: object, *, kinds: Iterable[Kind] = ()) -> tuple[Revision, ...]:
    """The revisions that still have a set, oldest first."""
    read, index = read_arguments(workload, sets, declared=kinds)
    return tuple(planner_of(read).history(read, lookup_context(index)))
