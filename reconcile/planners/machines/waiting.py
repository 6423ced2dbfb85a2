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
    for machine_set in state.sets:
        size = sizes.get(machine_set.metadata.name, machine_set.spec.replicas)
        if machine_set.available == machine_set.machines == size:
            continue
        own = [
            m for m in machines if (owner := m.metadata.controller) and owner.uid == machine_set.metadata.uid
        ]
        if machine_set.lagging:
            causes.append(waits.StatusLagging(machine_set.name, machine_set.size, machine_set.machines))
        if machine_set.machines > size:
            draining = sorted(machine.name for machine in own if machine.metadata.deletion_timestamp)
            causes.append(waits.Terminating(machine_set.machines - size, tuple(draining)))
        if machine_set.available < size:
            unready = sorted(machine.name for machine in own if machine.conditions.get("Ready") != "True")
            warming = (machine_set.status.ready_replicas or 0) - machine_set.available
            if warming > 0 and (seconds := machine_set.spec.template.spec.min_ready_seconds):
                causes.append(waits.MinReady(machine_set.name, warming, seconds))
            causes.append(waits.Unavailable(machine_set.name, machine_set.available, size, tuple(unready)))
    return causes


def _limits(state: State, current: MachineSet) -> list[Wait]:
    old_size = sum([each.spec.replicas for each in state.old])
    if not old_size and current.spec.replicas == state.budget.replicas:
        return []
    if state.on_delete and old_size:
        return [waits.ManualDeletion(old_size)]
    available, draining = sum(each.available for each in state.sets), state.occupied - old_size - current.size
    return binding_limits(current, state.old, state.budget, state.hold, available=available, leaving=draining)
