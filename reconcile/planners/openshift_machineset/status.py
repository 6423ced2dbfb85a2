"""Why a set's rollout goes no further: its own machines, or another set of its pool.

The sets of a pool take turns, in order of name, so that a bad template stops in the first zone.
"""

from collections.abc import Iterator

from reconcile import waits
from reconcile.model.kinds import OPENSHIFT_MACHINE_SET
from reconcile.model.openshift_machineset import (
    PAUSE,
    OpenShiftMachine,
    OpenShiftMachineSet,
    OptedInMachineSet,
)
from reconcile.model.selectors import Selector
from reconcile.planners.openshift_machineset.annotations import pool_of
from reconcile.planners.openshift_machineset.observed import ObservedMachineSet, observe
from reconcile.rules.context import Context


def obstacles(observed: ObservedMachineSet) -> Iterator[waits.Wait]:
    """What keeps any further replacement from starting."""
    if observed.is_recorded:
        yield from (waits.MachineAltered(each.name, each.outdated_in) for each in observed.altered)
    for each in observed.pending_replacements:
        if each.machine.status.phase == "Failed":
            yield waits.MachineFailed(each.name, each.machine.status.error_message)
    for each in observed.members:
        if (status := each.machine.status).phase == "Running" and status.node_ref.name and not each.node:
            yield waits.NodeMissing(each.name, status.node_ref.name)


def under_way(observed: ObservedMachineSet) -> Iterator[waits.Wait]:
    """What is expected to end by itself."""
    name, size, status = observed.machine_set.name, observed.machine_set.size, observed.machine_set.status
    count = len(observed.members)
    if not observed.is_in_step:
        yield waits.StatusLagging(name, size, status.replicas if count == size else count)
    unavailable = tuple(each.name for each in observed.members if not each.is_available)
    available = min(count - len(unavailable), status.available)
    if unavailable or (available < size and observed.is_in_step):
        yield waits.Unavailable(name, available, size, unavailable)
    yield from (waits.MachineLeaving(each.name, _holdup(each.machine)) for each in observed.deleting)


def _holdup(machine: OpenShiftMachine) -> str:
    unmet = {each.type: each for each in machine.status.conditions if each.status == "False"}
    first = next((unmet[name] for name in ("Drainable", "Drained", "Terminable") if name in unmet), None)
    return (first.message or f"it is not {first.type.lower()}") if first else ""


def rest_of_pool(machine_set: OpenShiftMachineSet, context: Context) -> list[ObservedMachineSet]:
    if not (pool := pool_of(machine_set)):
        return []
    namespace = machine_set.metadata.namespace
    nearby = context.index.selected(OptedInMachineSet, OPENSHIFT_MACHINE_SET, namespace, Selector())
    others = {each.name: each for each in nearby if each.name != machine_set.name and pool_of(each) == pool}
    return [observe(others[name], context) for name in sorted(others)]


def pool_waits(observed: ObservedMachineSet, others: list[ObservedMachineSet]) -> list[waits.Wait]:
    return [
        waits.PoolBusy(each.machine_set.name, why) for each in others if (why := _why_busy(each, observed))
    ]


def _why_busy(other: ObservedMachineSet, observed: ObservedMachineSet) -> str | None:
    if not other.is_in_step:
        return "has yet to reach its size"
    if other.set_aside or other.deleting:
        return "is replacing a machine"
    if not all(each.is_available for each in other.members):
        return "has a machine that is not available"
    stands_by = PAUSE in other.machine_set.metadata.annotations or other.refusal()
    has_work = other.to_replace or not other.is_recorded
    is_earlier = other.machine_set.name < observed.machine_set.name
    return "goes first" if is_earlier and has_work and not stands_by else None
