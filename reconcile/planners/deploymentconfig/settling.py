"""Sizes once no rollout is running. This is also what undoes a failed one."""

from datetime import timedelta

from reconcile.model import configs, waits
from reconcile.model.actions import Action
from reconcile.model.sets import PodSet
from reconcile.model.waits import Wait
from reconcile.planners.deploymentconfig.reporting import PROGRESSING
from reconcile.planners.deploymentconfig.state import FAILED, State, Work, phase_of, scale
from reconcile.rules.conditions import find, just_after
from reconcile.rules.diagnosis import explain_leaving, explain_set


def settle(state: State, latest: PodSet) -> Work:
    spec = state.config.spec
    serving = None if spec.test else state.active
    actions: list[Action] = []
    for controller in state.owned:
        if controller.spec.replicas and controller is not serving:
            actions += scale(
                controller, 0, "a test keeps no pods" if spec.test else "it is not the active version"
            )
    waiting: list[Wait] = []
    if phase_of(latest) == FAILED:
        why = latest.metadata.annotations.get(configs.STATUS_REASON)
        waiting.append(waits.RolloutFailed(f"{latest.name}: {why}" if why else latest.name))
    if serving is None:
        return Work(actions, waiting)
    if serving.spec.replicas == spec.replicas:
        return Work(actions, [*waiting, *explain_set(serving, state.context)])
    if draining := _failed_version_draining(state, serving):
        return draining._replace(actions=actions, waiting=[*waiting, *draining.waiting])
    actions += scale(serving, spec.replicas, f"it is the active version, and {spec.replicas} are asked for")
    return Work(actions, waiting)


def _failed_version_draining(state: State, serving: PodSet) -> Work | None:
    """Recreate keeps two versions apart on the way back too, for as long as it would on the way there."""
    strategy, now = state.config.spec.strategy, state.context.now
    if serving.size or strategy.type != "Recreate" or not state.drives_rollouts:
        return None
    others = [each for each in state.owned if each is not serving]
    leaving = explain_leaving(others, state.context)
    failure = find(state.config.status.conditions, PROGRESSING)
    failed_at = failure.last_update_time if failure and failure.status == "False" else None
    timeout = (failed_at or state.context.second) + timedelta(seconds=strategy.timeout_seconds)
    if now > timeout or not (leaving or any(each.size for each in others)):
        return None
    return Work(waiting=leaving, wake_at=just_after(timeout))
