"""What `reconcile.rollout` and the simulator ask about such a MachineSet. See `planners/interface.py`."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NoReturn

from attrs import evolve

from reconcile.model.annotations import PAUSE
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.openshift_machineset import (
    REPLACE_BEFORE,
    STRATEGY,
    OpenShiftMachine,
    OpenShiftMachineSet,
    OptedInMachineSet,
)
from reconcile.model.plan import Plan
from reconcile.model.reports import RolloutState, Status
from reconcile.planners.openshift_machineset.annotations import settings_of
from reconcile.planners.openshift_machineset.health import outdated_in
from reconcile.planners.openshift_machineset.observed import ObservedMachineSet, observe
from reconcile.planners.openshift_machineset.progress import record_retry
from reconcile.planners.openshift_machineset.provider_spec import provider_of
from reconcile.planners.openshift_machineset.record import digest_of
from reconcile.planners.openshift_machineset.status import failure_of, scaled_away
from reconcile.planners.openshift_machineset.unreached import only_new_machines
from reconcile.rules import writes
from reconcile.rules.context import Context
from reconcile.rules.operations import Overview
from reconcile.wire.annotations import annotation_path
from reconcile.wire.times import write_time


def overview(machine_set: OptedInMachineSet, context: Context) -> Overview:
    return Overview([machine_set], machine_set, settings_of(machine_set).limits)


def status(machine_set: OptedInMachineSet, context: Context) -> Status:
    observed = _observe_without_clock(machine_set, context, "pods")
    reported = machine_set.status
    total = len(observed.members + observed.set_aside + observed.deleting)
    updated = sum(not each.outdated_in for each in observed.members)
    if observed.is_recorded and not total:  # No Machine was passed, and none was outdated.
        updated = reported.replicas
    # The set's controller does not count a machine that is aside, but it serves.
    aside = sum(not (each.is_down or each.is_tainted) for each in observed.set_aside)
    available = observed.reported_available + aside
    state, message = _verdict(observed)
    if state == "progressing" and paused_by(machine_set):
        state = "paused"
    return Status(state, message, machine_set.size, updated, available, total or reported.replicas)


def retry(machine_set: OptedInMachineSet, context: Context) -> Plan:
    """Ask for the lost replacements again. A set that is not autoscaled goes on at the size that it has."""
    observed = _observe_without_clock(machine_set, context, "sets")
    return Plan(machine_set.ref, tuple(record_retry(observed, context.now)) if observed.lost else ())


def _observe_without_clock(
    machine_set: OptedInMachineSet, context: Context, argument: str
) -> ObservedMachineSet:
    """Only the record tells whether a restart has begun. The Machines came by the `argument` of that name."""
    restart_at = settings_of(machine_set).replace_before
    observed = observe(machine_set, evolve(context, now=restart_at or context.now))
    if restart_at and not observed.is_recorded:
        observed = observe(machine_set, evolve(context, now=restart_at - timedelta(seconds=1)))
    has_machines = observed.members or observed.set_aside or observed.deleting
    if observed.is_recorded and observed.listed and machine_set.status.replicas and not has_machines:
        raise InvalidInput(argument, "needs the set's Machines, which alone tell how far a rollout has come")
    return observed


def _verdict(observed: ObservedMachineSet) -> tuple[RolloutState, str]:
    machine_set = observed.machine_set
    who = f'machineset "{observed.machine_set.name}"'
    if why := observed.refusal():
        return "failed", f"{who} is not rolled, since {why}"
    if failure := failure_of(observed, observed.record.overdue if observed.is_recorded else ()):
        return "failed", failure.message
    if removal := next(scaled_away(observed), None):
        return "progressing", removal.message
    if machine_set.lagging or not observed.is_recorded:
        return "progressing", "Waiting for machineset spec update to be observed..."
    if old := len(observed.to_replace) + len(observed.set_aside) + len(observed.deleting):
        return "progressing", f"Waiting for {who} rollout to finish: {old} old machines are left..."
    if not observed.reported_available == machine_set.status.replicas == machine_set.size:
        left = f"{observed.reported_available} of {machine_set.size} machines are available"
        return "progressing", f"Waiting for {who} rollout to finish: {left}..."
    if closed := [each.node_name for each in observed.replacements.coming if each.is_unschedulable]:
        return "progressing", f"Waiting for {who} rollout to finish: the Node {closed[0]} takes no pods..."
    restart_at = observed.settings.replace_before
    if restart_at and observed.digest != digest_of(machine_set, is_forced=True):
        return "progressing", f"Waiting for the restart of {who} at {write_time(restart_at)}..."
    if unreached := only_new_machines(observed):
        return "done", f"{who} has no machine to replace, but {unreached}"
    return "done", f"{who} successfully rolled out"


def pause(machine_set: OptedInMachineSet, paused: bool) -> Json:
    if paused == (PAUSE in machine_set.metadata.annotations):
        return {}
    return {"metadata": {"annotations": {PAUSE: "true" if paused else None}}}


def paused_by(machine_set: OptedInMachineSet) -> str | None:
    if PAUSE not in machine_set.metadata.annotations:
        return None
    return "metadata.annotations"


def restart(machine_set: OptedInMachineSet, context: Context) -> Plan:
    if STRATEGY not in machine_set.metadata.annotations:
        raise InvalidInput(annotation_path(STRATEGY), "is missing, so no machine would be replaced")
    forced = {REPLACE_BEFORE: write_time(context.second)}
    forcing = writes.annotate(machine_set, forced, "a restart was asked for", "Restarted")
    return Plan(machine_set.ref, tuple(forcing))


def history(machine_set: OptedInMachineSet, context: Context) -> NoReturn:
    problem = "keeps no revisions: to go back, put the earlier template back"
    raise InvalidInput("kind", problem, str(machine_set.ref))


def undo(machine_set: OptedInMachineSet, context: Context, revision: int | None) -> NoReturn:
    history(machine_set, context)


def scale_of(machine_set: OptedInMachineSet) -> NoReturn:
    problem = "is left to you and the autoscaler: use `oc scale`"
    raise InvalidInput("spec.replicas", problem, str(machine_set.ref))


def cannot_hold(machine_set: OptedInMachineSet, context: Context) -> str | None:
    is_rolling = not paused_by(machine_set) and observe(machine_set, context).to_replace
    return "a MachineSet's, which can only be paused" if is_rolling else None


def outdated(
    machine_set: OpenShiftMachineSet, machines: Iterable[OpenShiftMachine], now: datetime
) -> list[OpenShiftMachine]:
    settings = settings_of(machine_set)
    return [each for each in machines if outdated_in(each, machine_set, settings, now)]


def instance_type_field(machine_set: OpenShiftMachineSet) -> str | None:
    """The field of its provider spec that names the size of a machine, if one field does."""
    return provider_of(machine_set.spec.template.spec.provider_spec.value.thaw()).instance


def plan_command(machine_set: OptedInMachineSet, context: Context, words: list[str]) -> Plan:
    if words != ["retry"]:
        raise InvalidInput("", "is not retry, the one command for a MachineSet")
    if not (plan := retry(machine_set, context)).actions:
        raise InvalidInput("", "is only for a replacement that is lost: delete one that has failed")
    return plan
