"""`plan` and `plan_all`: read the arguments, and hand each object to the planner of its kind."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from reconcile.model.errors import ErrorHandler, InvalidInput, reraise
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.model.plan import Plan
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.model.snapshot import Snapshot, Workload, declared_in, index_of, planned_in
from reconcile.model.unreadable import NeedsUnreadable, Unreadable
from reconcile.planners import plan_workload
from reconcile.planners.policies import checked_choice, context_for
from reconcile.releases.inputs import ReleaseMemory, read_if_parent
from reconcile.releases.planning import plan_parent
from reconcile.wire.arguments import read_arguments
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.loading import derived_in, load
from reconcile.wire.times import read_now


def plan(
    workload: object,
    sets: object = (),
    pods: object = (),
    *,
    now: datetime,
    related: object = (),
    policy: PolicyChoice = DEFAULT,
    kinds: Iterable[Kind] = (),
) -> Plan:
    """Plan one workload, given what was observed of its sets, their pods and any related objects.

    It takes the parent of a release too, with its children.

    Each argument is a typed value or anything that `load` takes. A whole namespace may be passed: the planner
    finds its own. `kinds` declares custom kinds.
    """
    kinds = Catalogue(kinds).declared if kinds else ()
    if any(kind.stages for kind in kinds):
        observed = [sets, pods, related]
        workload, release = read_if_parent(workload, observed, kinds, read_now(now), checked_choice(policy))
        if release:
            return plan_parent(release)
    target, index = read_arguments(workload, sets, pods, related, kinds)
    return plan_object(target, index, read_now(now), checked_choice(policy))


def plan_all(
    snapshot: Snapshot, *, now: datetime, policy: PolicyChoice = DEFAULT, on_error: ErrorHandler | None = None
) -> Iterator[Plan]:
    """Plan each workload and each parent of a snapshot, lazily, in order of namespace and name.

    A workload that cannot be planned raises InvalidInput, after which the iterator can go on with the next.
    With `on_error`, the error is passed to it instead.
    """
    if not isinstance(snapshot, Snapshot):
        snapshot = load(snapshot, on_error=on_error)
    index = index_of(snapshot)
    now = read_now(now)
    choice = checked_choice(policy)
    handle = on_error or reraise
    catalogue = Catalogue(declared_in(snapshot))

    def attempt(workload: Object) -> Plan | None:
        try:
            # A snapshot's workloads are derived already.
            return plan_object(
                workload, index, now, choice, None if isinstance(workload, Workload) else catalogue
            )
        except NeedsUnreadable as error:
            # `load` has reported that object already. What is new is the workload that this stops.
            handle(InvalidInput("", f"is not planned, since it needs {error}", str(workload.ref)))
        except InvalidInput as error:
            handle(error)
        return None

    # Not a generator, which would end at the first error.
    return filter(None, map(attempt, planned_in(snapshot)))


def plan_object(
    observed: Object, index: Index, now: datetime, policy: PolicyChoice, catalogue: Catalogue | None = None
) -> Plan:
    """Plan a workload or a release's parent. Only a `catalogue` has the caller's `derive` and `stages`."""
    if isinstance(observed, Workload):
        workload = derived_in(index, observed, catalogue) if catalogue else observed
        return plan_workload(workload, context_for(workload, index, now, policy))
    if isinstance(observed, Unreadable):
        observed.fail()
    assert catalogue
    return plan_parent(ReleaseMemory(observed.kind, catalogue).input_for(observed, index, now, policy))
