"""What becomes of unfinished controllers: each is cancelled, followed or carried out."""

from datetime import timedelta

from reconcile import waits
from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Action, Adopt, Delete
from reconcile.model.pods import Pod
from reconcile.model.sets import PodSet
from reconcile.planners.deploymentconfig.active_rollout import ActiveRollout, rollout_of
from reconcile.planners.deploymentconfig.hooks import deployer_pod, pod_name
from reconcile.planners.deploymentconfig.observed import (
    COMPLETE,
    FAILED,
    PENDING,
    RUNNING,
    ObservedConfig,
    Work,
    is_cancelled,
    is_finished,
    phase_of,
    read_stamp,
    write_stamp,
)
from reconcile.planners.deploymentconfig.phases import Notes, carry_out, fail
from reconcile.rules.conditions import just_after
from reconcile.rules.explain import troubles
from reconcile.rules.metadata import annotate
from reconcile.rules.ownership import reference_to

SUPERSEDED = "newer deployment was found running"


def cancel(rc: PodSet, why: str) -> list[Action]:
    return annotate(rc, {keys.CANCELLED: "true", keys.STATUS_REASON: why}, why, code="RolloutCancelled")


def wind_down(observed: ObservedConfig, rcs: list[PodSet]) -> list[Action]:
    """Cancel these unfinished controllers, and finish those that are cancelled already."""
    actions = []
    for rc in rcs:
        if not is_cancelled(rc):
            actions += cancel(rc, SUPERSEDED)
        elif _is_ours_to_drive(observed, rc):
            actions += _finish_cancelled(observed, rc)
    return actions


def drive_latest(observed: ObservedConfig) -> Work:
    latest = observed.latest
    if latest is None or is_finished(latest):
        return Work()
    if is_cancelled(latest):
        return Work(wind_down(observed, [latest]), [waits.Cancelling((latest.name,))])
    if not _is_ours_to_drive(observed, latest):
        return Work(waiting=[waits.DeployerRunning(latest.name, phase_of(latest))])
    rollout = rollout_of(observed, latest)
    deployer = observed.pod_named(pod_name(latest, "deploy"))
    if deployer or rollout.strategy.runs_own_program:
        return follow_deployer(rollout, deployer)
    return carry_out(rollout)


def unholdable_strategy(observed: ObservedConfig) -> str | None:
    """How the rollout under way is carried out, if that is not by a rolling strategy of these plans."""
    latest = observed.latest
    if latest is None or is_finished(latest) or is_cancelled(latest):
        return None
    strategy = rollout_of(observed, latest).strategy
    if (
        not _is_ours_to_drive(observed, latest)
        or strategy.runs_own_program
        or observed.pod_named(pod_name(latest, "deploy"))
    ):
        return "left to a deployer"
    return None if strategy.rolling else "Recreate"


def _is_ours_to_drive(observed: ObservedConfig, rc: PodSet) -> bool:
    return observed.drives_rollouts and keys.LEFT_TO_OTHERS not in rc.metadata.annotations


def _finish_cancelled(observed: ObservedConfig, rc: PodSet) -> list[Action]:
    deployer = observed.pod_named(pod_name(rc, "deploy"))
    if deployer and deployer.status.phase == "Succeeded":
        return copy_phase(observed, rc, deployer)
    pods, reason = observed.rollout_pods(rc), f"the rollout of {rc.name} was cancelled"
    if not pods:
        return annotate(rc, {keys.PHASE: FAILED, keys.HELD: None}, reason, code="RolloutCancelled")
    return [
        Delete(pod.name, reason=reason, target=pod.ref, code="RolloutCancelled")
        for pod in pods
        if not pod.metadata.deletion_timestamp
    ]


_PHASES = {"Running": RUNNING, "Succeeded": COMPLETE, "Failed": FAILED}
# How long a deployer pod may be missing from the caller's view before it counts as gone.
_POD_MAY_LAG = timedelta(minutes=3)


def follow_deployer(rollout: ActiveRollout, pod: Pod | None) -> Work:
    new = rollout.new
    has_started = phase_of(new) in (PENDING, RUNNING)
    if pod is None:
        return _missing_pod(rollout) if has_started else _start(rollout)
    if not has_started and pod.metadata.annotations.get(keys.DEPLOYMENT_NAME) != new.name:
        return fail(rollout, "unrelated pod with the same name as this deployment is already running")
    actions = [*_own_rollout_pods(rollout.observed, new), *copy_phase(rollout.observed, new, pod)]
    waiting = [] if pod.status.ended else [waits.DeployerRunning(new.name, phase_of(new)), *troubles([pod])]
    return Work(actions, waiting)


def copy_phase(observed: ObservedConfig, rc: PodSet, pod: Pod) -> list[Action]:
    phase = _PHASES.get(pod.status.phase, PENDING)
    if phase_of(rc) == phase or (phase, phase_of(rc)) == (PENDING, RUNNING):
        return []
    times = {
        keys.CREATED_AT: pod.metadata.creation_timestamp,
        keys.STARTED_AT: pod.status.start_time,
        keys.COMPLETED_AT: observed.context.now if pod.status.ended else None,
    }
    changes: Notes = {keys.PHASE: phase, keys.DEPLOYER_NAME: pod.name}
    changes |= {key: write_stamp(time) for key, time in times.items() if time}
    if phase == COMPLETE:
        target = rc.metadata.annotations.get(keys.TARGET_REPLICAS, "")
        changes |= {keys.FINAL_REPLICAS: target, keys.TARGET_REPLICAS: None}
    return annotate(
        rc, changes, f"its deployer pod is {pod.status.phase or PENDING}", code="ProgressRecorded"
    )


def _start(rollout: ActiveRollout) -> Work:
    new, context, custom = rollout.new, rollout.observed.context, rollout.strategy.custom_params
    patience = (
        timedelta(seconds=keys.DEFAULT_TIMEOUT) if rollout.strategy.type == "Custom" else rollout.patience
    )
    timeout = (new.metadata.creation_timestamp or context.now) + patience
    if context.now > timeout:
        return fail(rollout, "unable to create deployer pod")
    image = (custom and custom.image) or context.policy.deployer_image
    if not image:
        return Work(waiting=[waits.DeployerImageMissing(new.name)], wake_at=just_after(timeout))
    create = deployer_pod(rollout, image)
    changes = {
        keys.PHASE: PENDING,
        keys.DEPLOYER_NAME: create.name,
        keys.CREATED_AT: write_stamp(context.now),
    }
    return Work(
        [create, *annotate(new, changes, "its deployer pod is made", code="ProgressRecorded")],
        [waits.DeployerRunning(new.name, PENDING)],
    )


def _missing_pod(rollout: ActiveRollout) -> Work:
    new = rollout.new
    made = read_stamp(new.metadata.annotations.get(keys.CREATED_AT, "")) or new.metadata.creation_timestamp
    if phase_of(new) == PENDING and made and rollout.observed.context.now <= made + _POD_MAY_LAG:
        return Work(
            waiting=[waits.DeployerRunning(new.name, PENDING)], wake_at=just_after(made + _POD_MAY_LAG)
        )
    return fail(rollout, "deployer pod no longer exists")


def _own_rollout_pods(observed: ObservedConfig, rc: PodSet) -> list[Action]:
    reason = f"it should go when {rc.name} does"
    return [
        Adopt(pod.name, owners=(reference_to(rc),), reason=reason, target=pod.ref, code="Adopted")
        for pod in observed.rollout_pods(rc)
        if not (pod.metadata.owner_references or pod.metadata.deletion_timestamp)
    ]
