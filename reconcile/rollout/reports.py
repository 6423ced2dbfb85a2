"""Where a rollout stands, and the revisions that came before it."""

from collections.abc import Iterable

from reconcile.model.kinds import Kind
from reconcile.model.reports import Revision, Status
from reconcile.planners import planner_of
from reconcile.rules.context import lookup_context
from reconcile.wire.arguments import read_arguments


def status(workload: object, *, kinds: Iterable[Kind] = ()) -> Status:
    """Judge a rollout by the workload's stored status. One that is paused with nothing left to do is done."""
    read, _ = read_arguments(workload, declared=kinds)
    return planner_of(read).status(read)


def history(workload: object, sets: object, *, kinds: Iterable[Kind] = ()) -> tuple[Revision, ...]:
    """The revisions that still have a set, oldest first."""
    read, index = read_arguments(workload, sets, declared=kinds)
    return tuple(planner_of(read).history(read, lookup_context(index)))
