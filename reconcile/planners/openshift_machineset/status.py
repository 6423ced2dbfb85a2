"""Why a set's rollout goes no further."""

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
    machine_set = observed.machine_set
    if not observed.is_in_step:
        reported = (
            machine_set.status.replicas
            if len(observed.members) == machine_set.size
            else len(observed.members)
        )
        yield waits.StatusLagging(machine_set.name, machine_set.size, reported)
    unavailable = tuple(each.name for each in observed.members if not each.is_available)
    available = min(len(observed.members) - len(unavailable), machine_set.available)
    if unavailable or (available < machine_set.size and observed.is_in_step):
        yield waits.Unavailable(machine_set.name, available, machine_set.size, unavailable)
    yield from (waits.MachineLeaving(each.name, _holdup(each.machine)) for each in observed.deleting)


def _holdup(machine: OpenShiftMachine) -> str:
    unmet = {each.type: each for each in machine.status.conditions if each.status == "False"}
    first = next((unmet[name] for name in ("Drainable", "Drained", "Terminable") if name in unmet), None)
    return (first.message or f"it is not {first.type.lower()}") if first else ""


def rest_of_pool(machine_set: OpenShiftMachineSet, context: Context) -> list[ObservedMachineSet]:
    if not (pool := pool_of(machine_set)):
        return []
    nearby = context.index.selected(
        OptedInMachineSet, OPENSHIFT_MACHINE_SET, machine_set.metadata.namespace, Selector()
    )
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
    if (
        other.machine_set.name < observed.machine_set.name
        and not stands_by
        and (other.to_replace or not other.is_recorded)
    ):
        return "goes first"
    return None
