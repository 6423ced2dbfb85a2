"""`plan` and `plan_all`."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from reconcile.model.kinds import Kind
from reconcile.model.plan import Plan
from reconcile.model.policy import DEFAULT, Policy
from reconcile.model.snapshot import Snapshot, index_of
from reconcile.planners import context_for, plan_workload
from reconcile.wire.arguments import read_arguments
from reconcile.wire.loading import load


def plan(
    workload: object,
    sets: object = (),
    pods: object = (),
    *,
    now: datetime,
    related: object = (),
    policy: Policy = DEFAULT,
    kinds: Iterable[Kind] = (),
) -> Plan:
    """Plan one workload, given what was observed of its sets, their pods and any related objects.

    Each argument is a typed value or anything that `load` takes. A whole namespace may be passed: the planner
    finds its own. `kinds` declares custom kinds.
    """
    found, index = read_arguments(workload, sets, pods, related, kinds)
    return plan_workload(found, context_for(index, now, policy))


def plan_all(snapshot: Snapshot, *, now: datetime, policy: Policy = DEFAULT) -> Iterator[Plan]:
    """Plan each workload of a snapshot, lazily, in order of namespace and name."""
    snapshot = snapshot if isinstance(snapshot, Snapshot) else load(snapshot)
    context = context_for(index_of(snapshot), now, policy)
    return (plan_workload(workload, context) for workload in snapshot.workloads)
