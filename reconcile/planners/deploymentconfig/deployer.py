"""What becomes of unfinished controllers: each is cancelled, followed or carried out."""

from datetime import timedelta

from reconcile import waits
from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Action, Adopt, Delete
from reconcile.model.pods import Pod
from reconcile.model.sets import PodSet
from reconcile.planners.deploymentconfig.active_rollout import Rollout, rollout_of
from reconcile.planners.deploymentconfig.hooks import deployer_pod, pod_name
from reconcile.planners.deploymentconfig.observed import (
    COMPLETE,
    FAILED,
    PENDING,
    RUNNING,
    State,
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


def cancel(controller: PodSet, why: str) -> list[Action]:
    return annotate(
        controller, {keys.CANCELLED: "true", keys.STATUS_REASON: why}, why, code="RolloutCancelled"
    )


def wind_down(state: State, controllers: list[PodSet]) -> list[Action]:
    """Cancel these unfinished controllers, and finish those that are cancelled already."""
    actions = []
    for controller in controllers:
        if not is_cancelled(controller):
            actions += cancel(controller, SUPERSEDED)
        elif _is_ours_to_drive(state, controller):
            actions += _finish_cancelled(state, controller)
    return actions


def drive_latest(state: State) -> Work:
    latest = state.latest
    if latest is None or is_finished(latest):
        return Work()
    if is_cancelled(latest):
        return Work(wind_down(state, [latest]), [waits.Cancelling((latest.name,))])
    if not _is_ours_to_drive(state, latest):
        return Work(waiting=[waits.DeployerRunning(latest.name, phase_of(latest))])
    rollout = rollout_of(state, latest)
    deployer = state.pod_named(pod_name(latest, "deploy"))
    if deployer or rollout.strategy.runs_own_program:
        return follow_deployer(rollout, deployer)
    return carry_out(rollout)


def unholdable_strategy(state: State) -> str | None:
    """How the rollout under way is carried out, if that is not by a rolling strategy of these plans."""
    latest = state.latest
    if latest is None or is_finished(latest) or is_cancelled(latest):
        return None
    strategy = rollout_of(state, latest).strategy
    if (
        not _is_ours_to_drive(state, latest)
        or strategy.runs_own_program
        or state.pod_named(pod_name(latest, "deploy"))
    ):
        return "left to a deployer"
    return None if strategy.rolling else "Recreate"


def _is_ours_to_drive(state: State, controller: PodSet) -> bool:
    return state.drives_rollouts and keys.LEFT_TO_OTHERS not in controller.metadata.annotations


def _finish_cancelled(state: State, controller: PodSet) -> list[Action]:
    deployer = state.pod_named(pod_name(controller, "deploy"))
    if deployer and deployer.status.phase == "Succeeded":
        return copy_phase(state, controller, deployer)
    pods, reason = state.rollout_pods(controller), f"the rollout of {controller.name} was cancelled"
    if not pods:
        return annotate(controller, {keys.PHASE: FAILED, keys.HELD: None}, reason, code="RolloutCancelled")
    return [
        Delete(pod.name, reason=reason, target=pod.ref, code="RolloutCancelled")
        for pod in pods
        if not pod.metadata.deletion_timestamp
    ]


_PHASES = {"Running": RUNNING, "Succeeded": COMPLETE, "Failed": FAILED}
# How long a deployer pod may be missing from the caller's view before it counts as gone.
_POD_MAY_LAG = timedelta(minutes=3)


def follow_deployer(rollout: Rollout, pod: Pod | None) -> Work:
    new = rollout.new
    has_started = phase_of(new) in (PENDING, RUNNING)
    if pod is None:
        return _missing_pod(rollout) if has_started else _start(rollout)
    if not has_started and pod.metadata.annotations.get(keys.DEPLOYMENT_NAME) != new.name:
        return fail(rollout, "unrelated pod with the same name as this deployment is already running")
    actions = [*_own_rollout_pods(rollout.state, new), *copy_phase(rollout.state, new, pod)]
    waiting = [] if pod.status.ended else [waits.DeployerRunning(new.name, phase_of(new)), *troubles([pod])]
    return Work(actions, waiting)


def copy_phase(state: State, controller: PodSet, pod: Pod) -> list[Action]:
    phase = _PHASES.get(pod.status.phase, PENDING)
    if phase_of(controller) == phase or (phase, phase_of(controller)) == (PENDING, RUNNING):
        return []
    times = {
        keys.CREATED_AT: pod.metadata.creation_timestamp,
        keys.STARTED_AT: pod.status.start_time,
        keys.COMPLETED_AT: state.context.now if pod.status.ended else None,
    }
    notes: Notes = {keys.PHASE: phase, keys.DEPLOYER_NAME: pod.name}
    notes |= {key: write_stamp(time) for key, time in times.items() if time}
    if phase == COMPLETE:
        target = controller.metadata.annotations.get(keys.TARGET_REPLICAS, "")
        notes |= {keys.FINAL_REPLICAS: target, keys.TARGET_REPLICAS: None}
    return annotate(
        controller, notes, f"its deployer pod is {pod.status.phase or PENDING}", code="ProgressRecorded"
    )


def _start(rollout: Rollout) -> Work:
    new, context, custom = rollout.new, rollout.state.context, rollout.strategy.custom_params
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
    notes = {
        keys.PHASE: PENDING,
        keys.DEPLOYER_NAME: create.name,
        keys.CREATED_AT: write_stamp(context.now),
    }
    return Work(
        [create, *annotate(new, notes, "its deployer pod is made", code="ProgressRecorded")],
        [waits.DeployerRunning(new.name, PENDING)],
    )


def _missing_pod(rollout: Rollout) -> Work:
    new = rollout.new
    made = read_stamp(new.metadata.annotations.get(keys.CREATED_AT, "")) or new.metadata.creation_timestamp
    if phase_of(new) == PENDING and made and rollout.state.context.now <= made + _POD_MAY_LAG:
        return Work(
            waiting=[waits.DeployerRunning(new.name, PENDING)], wake_at=just_after(made + _POD_MAY_LAG)
        )
    return fail(rollout, "deployer pod no longer exists")


def _own_rollout_pods(state: State, controller: PodSet) -> list[Action]:
    reason = f"it should go when {controller.name} does"
    return [
        Adopt(pod.name, owners=(reference_to(controller),), reason=reason, target=pod.ref, code="Adopted")
        for pod in state.rollout_pods(controller)
        if not (pod.metadata.owner_references or pod.metadata.deletion_timestamp)
    ]
