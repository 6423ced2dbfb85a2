"""Rollouts that a deployer pod carries out. The pod scales, and the controller's phase follows it."""

from datetime import timedelta

from reconcile.model import configs, waits
from reconcile.model.actions import Action, Adopt
from reconcile.model.pods import Pod
from reconcile.model.sets import PodSet
from reconcile.planners.deploymentconfig.rollout import Rollout
from reconcile.planners.deploymentconfig.rollout_pods import deployer_pod
from reconcile.planners.deploymentconfig.stages import Notes, fail
from reconcile.planners.deploymentconfig.state import (
    COMPLETE,
    FAILED,
    PENDING,
    RUNNING,
    State,
    Work,
    phase_of,
    read_stamp,
    write_stamp,
)
from reconcile.rules.annotations import annotate
from reconcile.rules.conditions import just_after
from reconcile.rules.diagnosis import troubles
from reconcile.rules.ownership import reference_to

_PHASES = {"Running": RUNNING, "Succeeded": COMPLETE, "Failed": FAILED}
# How long a deployer pod may be missing from the caller's view before it counts as gone.
_POD_MAY_LAG = timedelta(minutes=3)


def follow_deployer(rollout: Rollout, pod: Pod | None) -> Work:
    new = rollout.new
    has_started = phase_of(new) in (PENDING, RUNNING)
    if pod is None:
        return _missing_pod(rollout) if has_started else _start(rollout)
    if not has_started and pod.metadata.annotations.get(configs.DEPLOYMENT_NAME) != new.name:
        return fail(rollout, "unrelated pod with the same name as this deployment is already running")
    actions = [*_own_rollout_pods(rollout.state, new), *copy_phase(rollout.state, new, pod)]
    waiting = [] if pod.status.ended else [waits.DeployerRunning(new.name, phase_of(new)), *troubles([pod])]
    return Work(actions, waiting)


def copy_phase(state: State, controller: PodSet, pod: Pod) -> list[Action]:
    phase = _PHASES.get(pod.status.phase, PENDING)
    if phase_of(controller) == phase or (phase, phase_of(controller)) == (PENDING, RUNNING):
        return []
    times = {
        configs.CREATED_AT: pod.metadata.creation_timestamp,
        configs.STARTED_AT: pod.status.start_time,
        configs.COMPLETED_AT: state.context.now if pod.status.ended else None,
    }
    notes: Notes = {configs.PHASE: phase, configs.DEPLOYER_NAME: pod.name}
    notes |= {key: write_stamp(time) for key, time in times.items() if time}
    if phase == COMPLETE:
        target = controller.metadata.annotations.get(configs.TARGET_REPLICAS, "")
        notes |= {configs.FINAL_REPLICAS: target, configs.TARGET_REPLICAS: None}
    return annotate(
        controller, notes, f"its deployer pod is {pod.status.phase or PENDING}", code="ProgressRecorded"
    )


def _start(rollout: Rollout) -> Work:
    new, context, custom = rollout.new, rollout.state.context, rollout.strategy.custom_params
    patience = (
        timedelta(seconds=configs.DEFAULT_TIMEOUT) if rollout.strategy.type == "Custom" else rollout.patience
    )
    timeout = (new.metadata.creation_timestamp or context.now) + patience
    if context.now > timeout:
        return fail(rollout, "unable to create deployer pod")
    image = (custom and custom.image) or context.policy.deployer_image
    if not image:
        return Work(waiting=[waits.DeployerImageMissing(new.name)], wake_at=just_after(timeout))
    create = deployer_pod(rollout, image)
    notes = {
        configs.PHASE: PENDING,
        configs.DEPLOYER_NAME: create.name,
        configs.CREATED_AT: write_stamp(context.now),
    }
    return Work(
        [create, *annotate(new, notes, "its deployer pod is made", code="ProgressRecorded")],
        [waits.DeployerRunning(new.name, PENDING)],
    )


def _missing_pod(rollout: Rollout) -> Work:
    new = rollout.new
    made = read_stamp(new.metadata.annotations.get(configs.CREATED_AT, "")) or new.metadata.creation_timestamp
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
