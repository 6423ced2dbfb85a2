"""Why a set's rollout goes no further, as far as its own machines are the cause."""

from collections.abc import Collection, Iterator
from datetime import timedelta

from reconcile import waits
from reconcile.model.openshift_machineset import OpenShiftMachine
from reconcile.planners.openshift_machineset.health import MachineHealth
from reconcile.planners.openshift_machineset.observed import ObservedMachineSet
from reconcile.rules.conditions import find
from reconcile.wire.times import write_time


def obstacles(observed: ObservedMachineSet, overdue: Collection[str]) -> Iterator[waits.Wait]:
    """What keeps any further replacement from starting."""
    if observed.is_recorded:
        yield from (waits.MachineAltered(each.name, each.outdated_in) for each in observed.altered)
    # A set that has opted out gets no new record, which would ask for the replacement again.
    if observed.lost and (observed.is_recorded or not observed.settings.is_opted_in):
        yield waits.RolloutFailed(
            f"the replacement of {waits.listed(observed.lost)} has gone, and replicas was lowered, as the "
            f"autoscaler does when a machine fails: {_remedy_for_loss(observed)}"
        )
    is_mended = observed.settings.is_opted_in and not observed.is_recorded
    for each in observed.pending_replacements:
        if is_mended and each.outdated_in:
            continue
        if each.machine.status.phase == "Failed":
            yield waits.MachineFailed(each.name, each.machine.status.error_message)
        elif each.name in overdue:
            yield waits.MachineFailed(each.name, _why_overdue(each, observed.settings.deadline))
    for each in observed.members:
        if (status := each.machine.status).phase == "Running" and status.node_ref.name and not each.node:
            yield waits.NodeMissing(each.name, status.node_ref.name)


def failure_of(observed: ObservedMachineSet, overdue: Collection[str]) -> waits.Wait | None:
    """The first obstacle that will not end by itself."""
    failures = waits.MachineAltered, waits.MachineFailed, waits.RolloutFailed
    return next((each for each in obstacles(observed, overdue) if isinstance(each, failures)), None)


def _remedy_for_loss(observed: ObservedMachineSet) -> str:
    retry = "ask for it again" if observed.machine_set.is_autoscaled else "accept the size"
    other = "change the template" if observed.settings.is_opted_in else "raise replicas"
    return f"{other}, or {retry} with rollout.retry"


def _why_overdue(member: MachineHealth, deadline: timedelta) -> str:
    if not member.node_name:
        state = f"it is {member.machine.status.phase or 'new'}, with no Node"
    elif member.node and member.node.ready:
        state = f"its Node {member.node_name} takes no pods"
    else:
        state = f"its Node {member.node_name} is not ready, or not there"
    return f"after {deadline.total_seconds():.0f}s {state}"


def under_way(observed: ObservedMachineSet) -> Iterator[waits.Wait]:
    """What is expected to end by itself."""
    name = observed.machine_set.name
    size = observed.machine_set.size
    status = observed.machine_set.status
    count = len(observed.members)
    if not observed.is_in_step:
        yield waits.StatusLagging(name, size, status.replicas if count == size else count)
    unavailable = tuple(each.name for each in observed.members if not each.is_available)
    if unavailable or (status.available < size and observed.is_in_step):
        yield waits.Unavailable(name, observed.available, size + len(observed.set_aside), unavailable)
    yield from (waits.MachineLeaving(each.name, _holdup(each.machine)) for each in observed.deleting)
    yield from scaled_away(observed)


def scaled_away(observed: ObservedMachineSet) -> Iterator[waits.Wait]:
    for each in observed.being_scaled_away:
        removed = f"its Node {each.node_name}" if each.is_tainted else "it"
        yield waits.MachineLeaving(each.name, f"the autoscaler is removing {removed}")


def _holdup(machine: OpenShiftMachine) -> str:
    conditions = machine.status.conditions
    drainable = find(conditions, "Drainable")
    drained = find(conditions, "Drained")
    terminable = find(conditions, "Terminable")
    # `Drained` is stored only once it is true.
    if drainable and drainable.status == "True" and not drained and machine.status.node_ref.name:
        times = filter(None, (drainable.last_transition_time, machine.metadata.deletion_timestamp))
        node_name = machine.status.node_ref.name
        since = write_time(max(times))
        return f"its Node {node_name} has been draining since {since}; a disruption budget can block that"
    unmet = next((each for each in (drainable, drained, terminable) if each and each.status == "False"), None)
    return (unmet.message or f"it is not {unmet.type.lower()}") if unmet else ""
