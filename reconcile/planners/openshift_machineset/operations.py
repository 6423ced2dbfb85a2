"""What `reconcile.rollout` and the simulator ask about an OpenShift MachineSet."""

from typing import NoReturn

from attrs import evolve

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.openshift_machineset import PAUSE, REPLACE_BEFORE, STRATEGY, OptedInMachineSet
from reconcile.model.plan import Plan
from reconcile.model.reports import RolloutState, Status
from reconcile.planners.openshift_machineset.annotations import path_of, settings_of
from reconcile.planners.openshift_machineset.observed import ObservedMachineSet, observe
from reconcile.planners.openshift_machineset.status import obstacles
from reconcile.rules.context import Context
from reconcile.rules.metadata import annotate
from reconcile.rules.operations import Overview
from reconcile.waits import MachineAltered, MachineFailed
from reconcile.wire.times import write_time


def overview(machine_set: OptedInMachineSet, context: Context) -> Overview:
    return Overview([machine_set], machine_set, settings_of(machine_set).budget)


def status(machine_set: OptedInMachineSet, context: Context) -> Status:
    # There is no clock here, so a replacement that was asked for counts as due.
    observed = observe(
        machine_set, evolve(context, now=settings_of(machine_set).replace_before or context.now)
    )
    everyone = len(observed.members) + len(observed.set_aside) + len(observed.deleting)
    if observed.is_recorded and observed.record.outdated and machine_set.status.replicas and not everyone:
        raise InvalidInput("pods", "needs the set's Machines, which alone tell how far a rollout has come")
    state, message = _verdict(observed)
    if state == "progressing" and PAUSE in machine_set.metadata.annotations:
        state = "paused"
    unseen = machine_set.status.replicas if observed.is_recorded and not everyone else 0
    updated = sum(not each.outdated_in for each in observed.members) + unseen
    return Status(
        state,
        message,
        machine_set.size,
        updated,
        machine_set.available,
        everyone or machine_set.status.replicas,
    )


def _verdict(observed: ObservedMachineSet) -> tuple[RolloutState, str]:
    machine_set, who = observed.machine_set, f'machineset "{observed.machine_set.name}"'
    if why := observed.refusal():
        return "failed", f"{who} is not rolled, since {why}"
    for wait in obstacles(observed):
        if isinstance(wait, MachineAltered | MachineFailed):
            return "failed", wait.message
    if machine_set.lagging or not observed.is_recorded:
        return "progressing", "Waiting for machineset spec update to be observed..."
    if old := len(observed.to_replace) + len(observed.set_aside) + len(observed.deleting):
        return "progressing", f"Waiting for {who} rollout to finish: {old} old machines are left..."
    if not machine_set.available == machine_set.status.replicas == machine_set.size:
        left = f"{machine_set.available} of {machine_set.size} machines are available"
        return "progressing", f"Waiting for {who} rollout to finish: {left}..."
    return "done", f"{who} successfully rolled out"


def pause(machine_set: OptedInMachineSet, paused: bool) -> Json:
    if paused == (PAUSE in machine_set.metadata.annotations):
        return {}
    return {"metadata": {"annotations": {PAUSE: "true" if paused else None}}}


def paused_by(machine_set: OptedInMachineSet) -> str | None:
    return "metadata.annotations" if PAUSE in machine_set.metadata.annotations else None


def restart(machine_set: OptedInMachineSet, context: Context) -> Plan:
    if STRATEGY not in machine_set.metadata.annotations:
        raise InvalidInput(path_of(STRATEGY), "is missing, so no machine would be replaced")
    forced = {REPLACE_BEFORE: write_time(context.second)}
    return Plan(
        machine_set.ref, tuple(annotate(machine_set, forced, "a restart was asked for", code="Restarted"))
    )


def history(machine_set: OptedInMachineSet, context: Context) -> NoReturn:
    raise InvalidInput(
        "kind", "keeps no revisions: to go back, put the earlier template back", str(machine_set.ref)
    )


def undo(machine_set: OptedInMachineSet, context: Context, revision: int | None) -> NoReturn:
    history(machine_set, context)


def scale_of(machine_set: OptedInMachineSet) -> NoReturn:
    raise InvalidInput(
        "spec.replicas", "is left to you and the autoscaler: use `oc scale`", str(machine_set.ref)
    )


def cannot_hold(machine_set: OptedInMachineSet, context: Context) -> str | None:
    is_rolling = PAUSE not in machine_set.metadata.annotations and observe(machine_set, context).to_replace
    return "a MachineSet's, which can only be paused" if is_rolling else None
