"""Why a set's rollout goes no further."""

from collections.abc import Iterator

from reconcile.model import waits
from reconcile.model.workers import Worker
from reconcile.planners.workers.state import Zone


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
