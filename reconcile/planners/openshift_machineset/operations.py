"""What `reconcile.rollout` and the simulator ask about an OpenShift MachineSet."""

from typing import NoReturn

from attrs import evolve

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.openshift_machineset import PAUSE, REPLACE_BEFORE, STRATEGY, RollingWorkerSet
from reconcile.model.plan import Plan
from reconcile.model.reports import RolloutState, Status
from reconcile.planners.openshift_machineset.annotations import path_of, settings_of
from reconcile.planners.openshift_machineset.observed import Zone, survey_zone
from reconcile.planners.openshift_machineset.status import obstacles
from reconcile.rules.context import Context
from reconcile.rules.metadata import annotate
from reconcile.rules.operations import Overview
from reconcile.waits import MachineAltered, MachineFailed
from reconcile.wire.times import write_time


def overview(owner: RollingWorkerSet, context: Context) -> Overview:
    return Overview([owner], owner, settings_of(owner).budget)


def status(owner: RollingWorkerSet, context: Context) -> Status:
    # There is no clock here, so a replacement that was asked for counts as due.
    zone = survey_zone(owner, evolve(context, now=settings_of(owner).replace_before or context.now))
    everyone = len(zone.members) + len(zone.aside) + len(zone.leaving)
    if zone.is_recorded and zone.record.outdated and owner.status.replicas and not everyone:
        raise InvalidInput("pods", "needs the set's Machines, which alone tell how far a rollout has come")
    state, message = _verdict(zone)
    if state == "progressing" and PAUSE in owner.metadata.annotations:
        state = "paused"
    unseen = owner.status.replicas if zone.is_recorded and not everyone else 0
    updated = sum(not each.outdated_in for each in zone.members) + unseen
    return Status(state, message, owner.size, updated, owner.available, everyone or owner.status.replicas)


def _verdict(zone: Zone) -> tuple[RolloutState, str]:
    owner, who = zone.owner, f'machineset "{zone.owner.name}"'
    if why := zone.refusal():
        return "failed", f"{who} is not rolled, since {why}"
    for wait in obstacles(zone):
        if isinstance(wait, MachineAltered | MachineFailed):
            return "failed", wait.message
    if owner.lagging or not zone.is_recorded:
        return "progressing", "Waiting for machineset spec update to be observed..."
    if old := len(zone.listed) + len(zone.aside) + len(zone.leaving):
        return "progressing", f"Waiting for {who} rollout to finish: {old} old machines are left..."
    if not owner.available == owner.status.replicas == owner.size:
        left = f"{owner.available} of {owner.size} machines are available"
        return "progressing", f"Waiting for {who} rollout to finish: {left}..."
    return "done", f"{who} successfully rolled out"


def pause(owner: RollingWorkerSet, paused: bool) -> Json:
    if paused == (PAUSE in owner.metadata.annotations):
        return {}
    return {"metadata": {"annotations": {PAUSE: "true" if paused else None}}}


def paused_by(owner: RollingWorkerSet) -> str | None:
    return "metadata.annotations" if PAUSE in owner.metadata.annotations else None


def restart(owner: RollingWorkerSet, context: Context) -> Plan:
    if STRATEGY not in owner.metadata.annotations:
        raise InvalidInput(path_of(STRATEGY), "is missing, so no machine would be replaced")
    forced = {REPLACE_BEFORE: write_time(context.second)}
    return Plan(owner.ref, tuple(annotate(owner, forced, "a restart was asked for", code="Restarted")))


def history(owner: RollingWorkerSet, context: Context) -> NoReturn:
    raise InvalidInput(
        "kind", "keeps no revisions: to go back, put the earlier template back", str(owner.ref)
    )


def undo(owner: RollingWorkerSet, context: Context, revision: int | None) -> NoReturn:
    history(owner, context)


def scale_of(owner: RollingWorkerSet) -> NoReturn:
    raise InvalidInput("spec.replicas", "is left to you and the autoscaler: use `oc scale`", str(owner.ref))


def cannot_hold(owner: RollingWorkerSet, context: Context) -> str | None:
    is_rolling = PAUSE not in owner.metadata.annotations and survey_zone(owner, context).listed
    return "a MachineSet's, which can only be paused" if is_rolling else None
