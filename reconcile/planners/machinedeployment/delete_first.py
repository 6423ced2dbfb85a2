"""Marking the machines that a shrink is meant for.

A MachineSet deletes its marked machines first, then those that it thinks unhealthy, and then any. A machine
can be unavailable and still healthy by that measure, as behind a readiness gate.
"""

from reconcile.model.actions import Action
from reconcile.model.machinedeployment import DELETE_FIRST, Machine, MachineSet
from reconcile.planners.machinedeployment.observed import ObservedMachineDeployment
from reconcile.rules import writes
from reconcile.rules.context import Fault
from reconcile.rules.ownership import by_age

# The value of our marks, which tells them from a person's or the autoscaler's.
_OURS = "unavailable"


def unavailable_machines(observed: ObservedMachineDeployment, machine_set: MachineSet) -> list[Machine]:
    """Those that say so, with the ones that are not even ready first."""
    unavailable = [each for each in _staying(observed, machine_set) if _is_unavailable(each)]
    return sorted(unavailable, key=lambda each: (each.conditions.get("Ready") == "True", by_age(each)))


def may_choose_wrongly(observed: ObservedMachineDeployment, machine_set: MachineSet) -> bool:
    """Whether it has an available machine to lose, and no Machine was passed that could be marked instead."""
    is_blind = machine_set.available > 0 and not observed.members_of(machine_set)
    return is_blind and not observed.context.reproduces(Fault.UNMARKED_MACHINE)


def mark_for_shrink(observed: ObservedMachineDeployment, machine_set: MachineSet, size: int) -> list[Action]:
    """The writes that must go before the set's new size."""
    if size >= machine_set.size or observed.context.reproduces(Fault.UNMARKED_MACHINE):
        return []
    machines = _staying(observed, machine_set)
    if not size or all(map(_is_unavailable, machines)):  # The set cannot choose wrongly.
        return []
    actions: list[Action] = []
    # A plan that was cut short may have left a mark on a machine that has since come up.
    for machine in machines:
        if machine.metadata.annotations.get(DELETE_FIRST) == _OURS and not _is_unavailable(machine):
            actions += writes.annotate(machine, {DELETE_FIRST: None}, "it is available", "MachineMarked")
    for machine in unavailable_machines(observed, machine_set)[: max(0, len(machines) - size)]:
        if DELETE_FIRST not in machine.metadata.annotations:
            reason = f"it is not available, so it goes first when {machine_set.name} shrinks"
            actions += writes.annotate(machine, {DELETE_FIRST: _OURS}, reason, "MachineMarked")
    return actions


def _staying(observed: ObservedMachineDeployment, machine_set: MachineSet) -> list[Machine]:
    return sorted(
        (each for each in observed.members_of(machine_set) if not each.metadata.deletion_timestamp),
        key=by_age,
    )


def _is_unavailable(machine: Machine) -> bool:
    return any(machine.conditions.get(name, "True") != "True" for name in ("Available", "Ready"))
