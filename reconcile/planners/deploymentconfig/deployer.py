"""What becomes of unfinished controllers: each is cancelled, followed or carried out."""

from reconcile.model import configs, waits
from reconcile.model.actions import Action, Delete
from reconcile.model.sets import PodSet
from reconcile.planners.deploymentconfig.custom import copy_phase, follow_deployer
from reconcile.planners.deploymentconfig.rollout import rollout_of
from reconcile.planners.deploymentconfig.rollout_pods import pod_name
from reconcile.planners.deploymentconfig.stages import carry_out
from reconcile.planners.deploymentconfig.state import FAILED, State, Work, is_cancelled, is_finished, phase_of
from reconcile.rules.annotations import annotate

SUPERSEDED = "newer deployment was found running"


def cancel(controller: PodSet, why: str) -> list[Action]:
    return annotate(
        controller, {configs.CANCELLED: "true", configs.STATUS_REASON: why}, why, code="RolloutCancelled"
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
    return state.drives_rollouts and configs.LEFT_TO_OTHERS not in controller.metadata.annotations


def _finish_cancelled(state: State, controller: PodSet) -> list[Action]:
    deployer = state.pod_named(pod_name(controller, "deploy"))
    if deployer and deployer.status.phase == "Succeeded":
        return copy_phase(state, controller, deployer)
    pods, reason = state.rollout_pods(controller), f"the rollout of {controller.name} was cancelled"
    if not pods:
        return annotate(
            controller, {configs.PHASE: FAILED, configs.HELD: None}, reason, code="RolloutCancelled"
        )
    return [
        Delete(pod.name, reason=reason, target=pod.ref, code="RolloutCancelled")
        for pod in pods
        if not pod.metadata.deletion_timestamp
    ]
