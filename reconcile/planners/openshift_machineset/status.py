"""Why a set's rollout goes no further."""

from collections.abc import Iterator

from reconcile import waits
from reconcile.model.kinds import WORKER_SET
from reconcile.model.openshift_machineset import PAUSE, RollingWorkerSet, Worker, WorkerSet
from reconcile.model.selectors import Selector
from reconcile.planners.openshift_machineset.annotations import pool_of
from reconcile.planners.openshift_machineset.observed import Zone, survey_zone
from reconcile.rules.context import Context


def obstacles(zone: Zone) -> Iterator[waits.Wait]:
    """What keeps any further replacement from starting."""
    if zone.is_recorded:
        yield from (waits.MachineAltered(each.name, each.outdated_in) for each in zone.altered)
    for each in zone.unproven:
        if each.machine.status.phase == "Failed":
            yield waits.MachineFailed(each.name, each.machine.status.error_message)
    for each in zone.members:
        if (status := each.machine.status).phase == "Running" and status.node_ref.name and not each.node:
            yield waits.NodeMissing(each.name, status.node_ref.name)


def under_way(zone: Zone) -> Iterator[waits.Wait]:
    """What is expected to end by itself."""
    owner = zone.owner
    if not zone.is_in_step:
        reported = owner.status.replicas if len(zone.members) == owner.size else len(zone.members)
        yield waits.StatusLagging(owner.name, owner.size, reported)
    unavailable = tuple(each.name for each in zone.members if not each.is_available)
    available = min(len(zone.members) - len(unavailable), owner.available)
    if unavailable or (available < owner.size and zone.is_in_step):
        yield waits.Unavailable(owner.name, available, owner.size, unavailable)
    yield from (waits.MachineLeaving(each.name, _holdup(each.machine)) for each in zone.leaving)


def _holdup(machine: Worker) -> str:
    unmet = {each.type: each for each in machine.status.conditions if each.status == "False"}
    first = next((unmet[name] for name in ("Drainable", "Drained", "Terminable") if name in unmet), None)
    return (first.message or f"it is not {first.type.lower()}") if first else ""


def other_zones(owner: WorkerSet, context: Context) -> list[Zone]:
    if not (pool := pool_of(owner)):
        return []
    nearby = context.index.selected(RollingWorkerSet, WORKER_SET, owner.metadata.namespace, Selector())
    others = {each.name: each for each in nearby if each.name != owner.name and pool_of(each) == pool}
    return [survey_zone(others[name], context) for name in sorted(others)]


def pool_waits(zone: Zone, others: list[Zone]) -> list[waits.Wait]:
    return [waits.PoolBusy(each.owner.name, why) for each in others if (why := _why_busy(each, zone))]


def _why_busy(other: Zone, zone: Zone) -> str | None:
    if not other.is_in_step:
        return "has yet to reach its size"
    if other.aside or other.leaving:
        return "is replacing a machine"
    if not all(each.is_available for each in other.members):
        return "has a machine that is not available"
    stands_by = PAUSE in other.owner.metadata.annotations or other.refusal()
    if other.owner.name < zone.owner.name and not stands_by and (other.listed or not other.is_recorded):
        return "goes first"
    return None
