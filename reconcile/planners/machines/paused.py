"""Sizes under `spec.paused`, which follow the replica count without moving a rollout on."""

from reconcile.planners.machines.state import State, Targets
from reconcile.rules.budgets import sole_set


def resize(state: State) -> Targets:
    replicas, current = state.budget.replicas, state.current
    active = [each for each in state.sets if each.size]
    if only := sole_set(state.sets, current):
        return {only.name: (replicas, f"it is the one set to run, and {replicas} are asked for")}
    if current and current.size == current.available == replicas:
        return {each.name: (0, f"the current set has all {replicas} available") for each in state.old}
    if state.on_delete or not active:
        return {}
    if not replicas:
        return {each.name: (0, "no machines are asked for") for each in active}
    difference = state.budget.cap - sum(each.size for each in active)
    largest = max(reversed(active) if difference > 0 else active, key=lambda each: each.size)
    reason = f"as the largest set it makes up the difference to the surge limit of {state.budget.cap}"
    return {largest.name: (max(0, largest.size + difference), reason)}
