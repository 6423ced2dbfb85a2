"""A MachineDeployment's status in Cluster API's words, and why its rollout can go no further.

Cluster API keeps two sets of counters and conditions side by side: today's, and the *legacy* ones of v1beta1.
A counter that no set reports is left out, since it is unknown and not 0.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

import attrs
from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.kinds import MACHINE
from reconcile.model.machinedeployment import (
    Deprecated,
    LegacyStatus,
    Machine,
    MachineDeployment,
    MachineSet,
    MachineStatus,
)
from reconcile.model.objects import Condition, Conditions
from reconcile.planners.machinedeployment.delete_first import may_choose_wrongly
from reconcile.planners.machinedeployment.observed import ObservedMachineDeployment
from reconcile.planners.machinedeployment.rolling import blocking_set
from reconcile.rules import writes
from reconcile.rules.conditions import find, just_after
from reconcile.rules.explain import binding_limits, counted
from reconcile.waits import Wait


class _Wanted(NamedTuple):
    """A condition as it should be."""

    type: str
    status: str
    reason: str | None
    message: str | None = ""


# How long a new machine may lack its UpToDate condition without that meaning anything.
_GRACE = timedelta(seconds=10)


def status_of(
    observed: ObservedMachineDeployment, sizes: dict[str, int], machines: list[Machine]
) -> MachineStatus:
    deployment = observed.deployment
    stored = observed.deployment.status
    now = observed.context.now
    reported = [each.status for each in observed.sets]
    replicas = _total(each.replicas for each in reported)
    available = _total(map(_available, reported))
    up_to_date = _total(each.up_to_date_replicas for each in reported)
    if up_to_date is None and observed.current:
        up_to_date = observed.current.status.replicas
    is_deleting = bool(deployment.metadata.deletion_timestamp)
    surplus = (replicas or 0) - (0 if is_deleting else observed.limits.replicas)

    wanted = [_availability(available, observed.limits.floor), _flag("ScalingUp", surplus < 0)]
    wanted += [_flag("ScalingDown", surplus > 0), _flag("Deleting", is_deleting), _flag("Paused", False)]
    # Where there should be machines and none was passed, nothing is known of them.
    if machines or not (replicas or observed.limits.replicas):
        wanted += _of_machines(machines, now)
    phase = "ScalingUp" if surplus < 0 else "Running"
    return MachineStatus(
        observed_generation=deployment.metadata.generation,
        replicas=replicas,
        ready_replicas=_total(each.ready_replicas for each in reported),
        available_replicas=available,
        up_to_date_replicas=up_to_date,
        selector=str(deployment.spec.selector),
        phase="ScalingDown" if surplus > 0 or is_deleting else phase,
        conditions=_noted(stored.conditions, wanted, now, deployment.metadata.generation),
        deprecated=_legacy(observed, sizes),
        extra=stored.extra,
    )


def paused_status(observed: ObservedMachineDeployment) -> MachineStatus:
    stored = observed.deployment.status
    generation = observed.deployment.metadata.generation
    conditions = _noted(stored.conditions, [_flag("Paused", True)], observed.context.now, generation)
    return evolve(stored, conditions=conditions)


def report(deployment: MachineDeployment, status: MachineStatus) -> list[Action]:
    if _is_stored(status, deployment.status):
        return []
    reason = counted(status, status.up_to_date_replicas, deployment.spec.replicas)
    return [writes.set_status(deployment, status, reason, "StatusUpdated")]


def _is_stored(status: MachineStatus, stored: MachineStatus) -> bool:
    """Servers drop a counter of 0, or fill one in, depending on the API version."""
    if status.conditions != stored.conditions:
        return False
    return status == stored or _with_zeros(status) == _with_zeros(stored)


def _with_zeros(status: MachineStatus) -> list[object]:
    own = attrs.astuple(status, recurse=False, filter=attrs.filters.exclude("deprecated"))
    legacy = attrs.astuple(status.deprecated.v1beta1, recurse=False)
    return [0 if value is None else value for value in (*own, *legacy, status.deprecated.extra)]


def machines_of(observed: ObservedMachineDeployment) -> list[Machine]:
    namespace = observed.deployment.metadata.namespace
    selector = observed.deployment.spec.selector
    return observed.context.index.selected(Machine, MACHINE, namespace, selector)


def wake_at(observed: ObservedMachineDeployment, machines: list[Machine]) -> datetime | None:
    now = observed.context.now
    times = [observed.deployment.spec.rollout.after, *(_end_of_grace(each, now) for each in machines)]
    return min((time for time in times if time and time > now), default=None)


def _end_of_grace(machine: Machine, now: datetime) -> datetime | None:
    """When a new machine's lack of an UpToDate condition will begin to count."""
    born = machine.metadata.creation_timestamp
    if "UpToDate" in machine.conditions or born is None or now > born + _GRACE:
        return None
    return just_after(born + _GRACE)


def _total(counters: Iterable[int | None]) -> int | None:
    reported = [counter for counter in counters if counter is not None]
    return sum(reported) if reported else None


def _available(status: MachineStatus) -> int | None:
    legacy = status.deprecated.v1beta1.available_replicas
    if status.available_replicas is None:
        return legacy
    return status.available_replicas


@cache
def _flag(name: str, holds: bool) -> _Wanted:
    if holds:
        return _Wanted(name, "True", name)
    return _Wanted(name, "False", f"Not{name}")


def _availability(available: int | None, floor: int) -> _Wanted:
    if available is None:
        return _Wanted("Available", "Unknown", "WaitingForAvailableReplicasSet")
    if available >= floor:
        return _flag("Available", True)
    message = f"{available} available replicas, at least {floor} required"
    return _Wanted("Available", "False", "NotAvailable", message)


def _of_machines(machines: list[Machine], now: datetime) -> Iterator[_Wanted]:
    up_to_date = {each.conditions.get("UpToDate") for each in machines if not _end_of_grace(each, now)}
    unhealthy = [each for each in machines if each.conditions.get("HealthCheckSucceeded") == "False"]
    yield _flag("RollingOut", "False" in up_to_date)
    yield _summary("Ready", {each.conditions.get("Ready") for each in machines})
    yield _summary("UpToDate", up_to_date)
    yield _flag("Remediating", any(each.conditions.get("OwnerRemediated") == "False" for each in unhealthy))


def _summary(name: str, statuses: set[str | None]) -> _Wanted:
    if "False" in statuses:
        return _Wanted(f"Machines{name}", "False", f"Not{name}")
    if statuses <= {"True"}:
        return _Wanted(f"Machines{name}", "True", name if statuses else "NoReplicas")
    return _Wanted(f"Machines{name}", "Unknown", f"{name}Unknown")


def _legacy(observed: ObservedMachineDeployment, sizes: dict[str, int]) -> Deprecated:
    stored = observed.deployment.status.deprecated
    current = observed.current
    floor = observed.limits.floor
    reported = [each.status.deprecated.v1beta1 for each in observed.sets]
    available = sum([each.available_replicas or 0 for each in reported])
    asked = sum([sizes.get(each.name, each.size) for each in observed.sets])
    enough = _Wanted("Ready", "True", None, None)
    if available < floor:
        message = f"Minimum availability requires {floor} replicas, current {available} available"
        enough = _Wanted("Ready", "False", "WaitingForAvailableMachines", message)
    set_ready = _Wanted("MachineSetReady", "False", "WaitingForMachineSet", None)
    if current and (ready := find(current.status.deprecated.v1beta1.conditions, "Ready")):
        set_ready = _Wanted("MachineSetReady", ready.status, ready.reason, ready.message)
    wanted = [enough, _Wanted("Available", *enough[1:]), set_ready] if observed.sets else []
    legacy = LegacyStatus(
        updated_replicas=current.machines if current else 0,
        ready_replicas=sum([each.ready_replicas or 0 for each in reported]),
        available_replicas=available,
        unavailable_replicas=max(0, asked - available),
        conditions=_noted(stored.v1beta1.conditions, wanted, observed.context.now, None),
        extra=stored.v1beta1.extra,
    )
    if legacy == stored.v1beta1:
        return stored
    return Deprecated(v1beta1=legacy, extra=stored.extra)


def _noted(
    conditions: Conditions, wanted: list[_Wanted], now: datetime, generation: int | None
) -> Conditions:
    """The conditions with these set, each in its place. Legacy ones have a severity, and no generation."""
    by_type = {each.type: each for each in conditions}
    for name, status, reason, message in wanted:
        existing = by_type.get(name)
        if existing and existing.status == status:
            is_of_generation = (existing.observed_generation or 0) == (generation or 0)
            # Where we have no message, one that Cluster API's own controller wrote may stand.
            has_message = not message or message == existing.message
            if is_of_generation and has_message and existing.reason == reason:
                continue
            since = existing.last_transition_time
        else:
            since = now.replace(microsecond=0)
        severity = "Info" if reason == "WaitingForMachineSet" else "Warning"
        by_type[name] = Condition(
            type=name,
            status=status,
            reason=reason,
            message=message,
            severity=severity if generation is None and status == "False" else None,
            observed_generation=generation,
            last_transition_time=since,
        )
    return tuple(by_type.values())


def explain(
    observed: ObservedMachineDeployment, sizes: dict[str, int], machines: list[Machine]
) -> list[Wait]:
    causes: list[Wait] = []
    if observed.deployment.spec.paused:
        causes.append(waits.Paused())
    elif observed.current and not sizes:
        causes += _binding_limits(observed, observed.current)
    after = observed.deployment.spec.rollout.after
    if after and after > observed.context.now:
        causes.append(waits.RolloutScheduled(after))
    for machine_set in observed.sets:
        size = sizes.get(machine_set.name, machine_set.size)
        if not machine_set.status.available == machine_set.machines == size:
            causes += _explain_set(machine_set, size, machines)
    return causes


def _explain_set(machine_set: MachineSet, size: int, machines: list[Machine]) -> Iterator[Wait]:
    name = machine_set.name
    uid = machine_set.metadata.uid
    available = machine_set.status.available
    own = [each for each in machines if each.metadata.controller and each.metadata.controller.uid == uid]
    if machine_set.lagging:
        yield waits.StatusLagging(name, machine_set.size, machine_set.machines)
    if machine_set.machines > size:
        draining = sorted(each.name for each in own if each.metadata.deletion_timestamp)
        yield waits.Terminating(machine_set.machines - size, tuple(draining))
    if available < size:
        warming = (machine_set.status.ready_replicas or 0) - available
        if warming > 0 and (seconds := machine_set.spec.template.spec.min_ready_seconds):
            yield waits.MinReady(name, warming, seconds)
        unready = sorted(each.name for each in own if each.conditions.get("Ready") != "True")
        yield waits.Unavailable(name, available, size, tuple(unready))


def _binding_limits(observed: ObservedMachineDeployment, current: MachineSet) -> list[Wait]:
    old_size = sum([each.size for each in observed.old])
    if not old_size and current.size == observed.limits.replicas:
        return []
    if observed.on_delete and old_size:
        return [waits.ManualDeletion(old_size)]
    available = sum(each.status.available for each in observed.sets)
    draining = observed.occupied - old_size - current.size
    causes = binding_limits(current, observed.old, observed.limits, observed.hold.split, available, draining)
    blocking = None if observed.hold.split else blocking_set(observed, current)
    if blocking and may_choose_wrongly(observed, blocking):
        causes.append(waits.SetsUnseen(MACHINE.name))
    return causes
