"""Why a MachineDeployment's rollout can go no further."""

from reconcile.model import waits
from reconcile.model.machines import Machine, MachineSet
from reconcile.model.waits import Wait
from reconcile.planners.machines.state import State
from reconcile.rules.diagnosis import binding_limits


def explain(state: State, sizes: dict[str, int], machines: list[Machine]) -> list[Wait]:
    causes: list[Wait] = []
    if state.deployment.spec.paused:
        causes.append(waits.Paused())
    elif state.current and not sizes:
        causes += _limits(state, state.current)
    if (after := state.deployment.spec.rollout.after) and after > state.context.now:
        causes.append(waits.RolloutScheduled(after))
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
    old_size = sum([each.spec.replicas for each in state.old])
    if not old_size and current.spec.replicas == state.budget.replicas:
        return []
    if state.on_delete and old_size:
        return [waits.ManualDeletion(old_size)]
    available, draining = sum(each.available for each in state.sets), state.occupied - old_size - current.size
    return binding_limits(current, state.old, state.budget, state.hold, available=available, leaving=draining)
