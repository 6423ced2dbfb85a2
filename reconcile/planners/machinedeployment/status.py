"""A MachineDeployment's status."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import TypeAlias

import attrs
from attrs import evolve

from reconcile import waits
from reconcile.model.kinds import MACHINE
from reconcile.model.machinedeployment import Deprecated, LegacyStatus, Machine, MachineSet, MachineStatus
from reconcile.model.objects import Condition, Conditions
from reconcile.planners.machinedeployment.observed import ObservedMachineDeployment
from reconcile.rules.conditions import find, just_after
from reconcile.rules.explain import binding_limits
from reconcile.waits import Wait

# Type, status, reason and message.
ConditionValues: TypeAlias = tuple[str, str, str | None, str | None]

# How long a new machine may lack its UpToDate condition without that meaning anything.
_GRACE = timedelta(seconds=10)


def status_of(
    observed: ObservedMachineDeployment, sizes: dict[str, int], machines: list[Machine]
) -> MachineStatus:
    deployment, stored = observed.deployment, observed.deployment.status
    reported = [each.status for each in observed.sets]
    replicas = _total(each.replicas for each in reported)
    available = _total(_available(observed))
    up_to_date = _total(each.up_to_date_replicas for each in reported)
    if up_to_date is None and observed.current:
        up_to_date = observed.current.status.replicas
    surplus = (replicas or 0) - (0 if deployment.metadata.deletion_timestamp else observed.budget.replicas)
    going = bool(deployment.metadata.deletion_timestamp)
    verdicts = [*_of_counters(observed, available, surplus), _flag("Deleting", going), _flag("Paused", False)]
    # Where there should be machines and none was passed, nothing is known of them.
    if machines or not (replicas or observed.budget.replicas):
        verdicts += _of_machines(machines, observed.context.now)
    return MachineStatus(
        observed_generation=deployment.metadata.generation,
        replicas=replicas,
        ready_replicas=_total(each.ready_replicas for each in reported),
        available_replicas=available,
        up_to_date_replicas=up_to_date,
        selector=str(deployment.spec.selector),
        phase="ScalingDown" if surplus > 0 or going else "ScalingUp" if surplus < 0 else "Running",
        conditions=_noted(stored.conditions, verdicts, observed.context.now, deployment.metadata.generation),
        deprecated=_legacy(observed, sizes),
        extra=stored.extra,
    )


def is_stored(status: MachineStatus, stored: MachineStatus) -> bool:
    """Servers drop a counter of 0, or fill one in, depending on the API version."""
    return status == stored or (
        status.conditions == stored.conditions and _with_zeros(status) == _with_zeros(stored)
    )


def _with_zeros(status: MachineStatus) -> list[object]:
    own = attrs.astuple(status, recurse=False, filter=attrs.filters.exclude("deprecated"))
    legacy = attrs.astuple(status.deprecated.v1beta1, recurse=False)
    return [0 if value is None else value for value in (*own, *legacy, status.deprecated.extra)]


def paused_status(observed: ObservedMachineDeployment) -> MachineStatus:
    stored, generation = observed.deployment.status, observed.deployment.metadata.generation
    return evolve(
        stored,
        conditions=_noted(stored.conditions, [_flag("Paused", True)], observed.context.now, generation),
    )


def machines_of(observed: ObservedMachineDeployment) -> list[Machine]:
    deployment = observed.deployment
    return observed.context.index.selected(
        Machine, MACHINE, deployment.metadata.namespace, deployment.spec.selector
    )


def end_of_grace(machine: Machine, now: datetime) -> datetime | None:
    """When a new machine's lack of an UpToDate condition will begin to count."""
    born = machine.metadata.creation_timestamp
    in_grace = born and "UpToDate" not in machine.conditions and now <= born + _GRACE
    return just_after(born + _GRACE) if born and in_grace else None


def _total(counters: Iterable[int | None]) -> int | None:
    reported = [counter for counter in counters if counter is not None]
    return sum(reported) if reported else None


def _available(observed: ObservedMachineDeployment) -> Iterator[int | None]:
    for machine_set in observed.sets:
        reported = machine_set.status.available_replicas
        yield machine_set.status.deprecated.v1beta1.available_replicas if reported is None else reported


def _flag(name: str, holds: object) -> ConditionValues:
    return (name, "True", name, "") if holds else (name, "False", f"Not{name}", "")


def _of_counters(
    observed: ObservedMachineDeployment, available: int | None, surplus: int
) -> Iterator[ConditionValues]:
    floor = observed.budget.floor
    if available is None:
        yield "Available", "Unknown", "WaitingForAvailableReplicasSet", ""
    elif available < floor:
        yield (
            "Available",
            "False",
            "NotAvailable",
            f"{available} available replicas, at least {floor} required",
        )
    else:
        yield _flag("Available", True)
    yield _flag("ScalingUp", surplus < 0)
    yield _flag("ScalingDown", surplus > 0)


def _of_machines(machines: list[Machine], now: datetime) -> Iterator[ConditionValues]:
    states = [machine.conditions for machine in machines]
    judged = [
        each.conditions for each in machines if "UpToDate" in each.conditions or not end_of_grace(each, now)
    ]
    up_to_date = {each.get("UpToDate") for each in judged}
    yield _flag("RollingOut", "False" in up_to_date)
    yield _summary("Ready", {each.get("Ready") for each in states})
    yield _summary("UpToDate", up_to_date)
    yield _flag(
        "Remediating",
        [1 for each in states if each.get("HealthCheckSucceeded") == "False" == each.get("OwnerRemediated")],
    )


def _summary(name: str, statuses: set[str | None]) -> ConditionValues:
    if "False" in statuses:
        return f"Machines{name}", "False", f"Not{name}", ""
    if statuses <= {"True"}:
        return f"Machines{name}", "True", name if statuses else "NoReplicas", ""
    return f"Machines{name}", "Unknown", f"{name}Unknown", ""


def _legacy(observed: ObservedMachineDeployment, sizes: dict[str, int]) -> Deprecated:
    stored, current, floor = observed.deployment.status.deprecated, observed.current, observed.budget.floor
    reported = [each.status.deprecated.v1beta1 for each in observed.sets]
    available = sum([each.available_replicas or 0 for each in reported])
    asked = sum([sizes.get(each.metadata.name, each.spec.replicas) for each in observed.sets])
    enough: tuple[str, str | None, str | None] = ("True", None, None)
    if available < floor:
        enough = (
            "False",
            "WaitingForAvailableMachines",
            f"Minimum availability requires {floor} replicas, current {available} available",
        )
    ready = find(current.status.deprecated.v1beta1.conditions, "Ready") if current else None
    set_ready = (
        (ready.status, ready.reason, ready.message) if ready else ("False", "WaitingForMachineSet", None)
    )
    verdicts: list[ConditionValues] = [
        ("Ready", *enough),
        ("Available", *enough),
        ("MachineSetReady", *set_ready),
    ]
    legacy = LegacyStatus(
        updated_replicas=current.machines if current else 0,
        ready_replicas=sum([each.ready_replicas or 0 for each in reported]),
        available_replicas=available,
        unavailable_replicas=max(0, asked - available),
        conditions=_noted(
            stored.v1beta1.conditions, verdicts if observed.sets else [], observed.context.now, None
        ),
        extra=stored.v1beta1.extra,
    )
    return stored if legacy == stored.v1beta1 else Deprecated(v1beta1=legacy, extra=stored.extra)


def _noted(
    conditions: Conditions, verdicts: list[ConditionValues], now: datetime, generation: int | None
) -> Conditions:
    """The conditions with these set, each in its place. Legacy ones have a severity, and no generation."""
    by_type = {each.type: each for each in conditions}
    for name, status, reason, message in verdicts:
        existing = by_type.get(name)
        same_status = existing is not None and existing.status == status
        # Where we have no message, one that Cluster API's own controller wrote may stand.
        if (
            existing
            and same_status
            and (existing.reason, existing.observed_generation or None) == (reason, generation or None)
            and (not message or message == existing.message)
        ):
            continue
        severity = "Info" if reason == "WaitingForMachineSet" else "Warning"
        by_type[name] = Condition(
            type=name,
            status=status,
            reason=reason,
            message=message,
            severity=severity if generation is None and status == "False" else None,
            observed_generation=generation,
            last_transition_time=existing.last_transition_time
            if existing and same_status
            else now.replace(microsecond=0),
        )
    return tuple(by_type.values())


def explain(
    observed: ObservedMachineDeployment, sizes: dict[str, int], machines: list[Machine]
) -> list[Wait]:
    causes: list[Wait] = []
    if observed.deployment.spec.paused:
        causes.append(waits.Paused())
    elif observed.current and not sizes:
        causes += _limits(observed, observed.current)
    if (after := observed.deployment.spec.rollout.after) and after > observed.context.now:
        causes.append(waits.RolloutScheduled(after))
    for machine_set in observed.sets:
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


def _limits(observed: ObservedMachineDeployment, current: MachineSet) -> list[Wait]:
    old_size = sum([each.spec.replicas for each in observed.old])
    if not old_size and current.spec.replicas == observed.budget.replicas:
        return []
    if observed.on_delete and old_size:
        return [waits.ManualDeletion(old_size)]
    available, draining = (
        sum(each.available for each in observed.sets),
        observed.occupied - old_size - current.size,
    )
    return binding_limits(
        current, observed.old, observed.budget, observed.hold, available=available, leaving=draining
    )
