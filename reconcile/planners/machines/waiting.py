"""Why a MachineDeployment's rollout can go no further."""

from reconcile.model import waits
from reconcile.model.machines import Machine, MachineSet
from reconcile.model.waits import Wait
from reconcile.planners.machines.state import State


def explain(state: State, sizes: dict[str, int], machines: list[Machine]) -> list[Wait]:
    causes: list[Wait] = []
    if state.deployment.spec.paused:
        causes.append(waits.Paused())
    elif state.current and not sizes:
        causes += _limits(state, state.current)
    for each in state.sets:
        size = sizes.get(each.metadata.name, each.spec.replicas)
        if each.available == each.machines == size:
            continue
        own = [m for m in machines if (owner := m.metadata.controller) and owner.uid == each.metadata.uid]
        if each.lagging:
            causes.append(waits.StatusLagging(each.name, each.size, each.machines))
        if each.machines > size:
            draining = sorted(machine.name for machine in own if machine.metadata.deletion_timestamp)
            causes.append(waits.Terminating(each.machines - size, tuple(draining)))
        if each.available < size:
            unready = sorted(machine.name for machine in own if machine.conditions.get("Ready") != "True")
            warming = (each.status.ready_replicas or 0) - each.available
            if warming > 0 and (seconds := each.spec.template.spec.min_ready_seconds):
                causes.append(waits.MinReady(each.name, warming, seconds))
            causes.append(waits.Unavailable(each.name, each.available, size, tuple(unready)))
    return causes


def _limits(state: State, current: MachineSet) -> list[Wait]:
    budget, old_size = state.budget, sum([each.spec.replicas for each in state.old])
    if state.on_delete:
        return [waits.ManualDeletion(old_size)] if old_size else []
    causes: list[Wait] = []
    hold = state.hold
    if hold and current.size >= hold.limit:
        causes.append(waits.Held(current.name, current.size, budget.replicas))
    elif current.size < budget.replicas:
        causes.append(waits.SurgeLimit(state.occupied, budget.cap, state.occupied - old_size - current.size))
    if old_size > (hold.rest(current.size) if hold else 0):
        available = sum(each.available for each in state.sets)
        causes.append(
            waits.AvailabilityFloor(available, budget.floor, budget.replicas, budget.max_unavailable)
        )
    return causes
