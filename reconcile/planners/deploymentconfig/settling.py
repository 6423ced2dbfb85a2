"""Sizes once no rollout is running. This is also what undoes a failed one."""

from datetime import timedelta

from reconcile.model import configs, waits
from reconcile.model.actions import Action
from reconcile.model.sets import PodSet
from reconcile.model.waits import Wait
from reconcile.planners.deploymentconfig.reporting import PROGRESSING
from reconcile.planners.deploymentconfig.state import FAILED, State, Work, phase_of, scale
from reconcile.rules.budgets import leaving
from reconcile.rules.conditions import find, just_after
from reconcile.rules.diagnosis import explain_leaving, explain_set
from reconcile.rules.faults import Fault
from reconcile.rules.goals import kept_for_floor


def settle(state: State, latest: PodSet) -> Work:
    spec = state.config.spec
    serving = None if spec.test else state.active
    others = [each for each in state.owned if each.spec.replicas and each is not serving]
    kept = _kept(state, serving, others) if others and serving else {}
    actions: list[Action] = []
    for controller in others:
        why = "a test keeps no pods" if spec.test else "it is not the active version"
        size = kept.get(controller.name, 0)
        actions += scale(
            controller, size, f"{why}, but the floor of {state.budget.floor} needs {size}" if size else why
        )
    waiting: list[Wait] = []
    if phase_of(latest) == FAILED:
        cause = latest.metadata.annotations.get(configs.STATUS_REASON)
        waiting.append(waits.RolloutFailed(f"{latest.name}: {cause}" if cause else latest.name))
    if serving is None:
        return Work(actions, waiting)
    if serving.spec.replicas == spec.replicas:
        return Work(actions, [*waiting, *explain_set(serving, state.context)])
    if draining := _failed_version_draining(state, serving):
        return draining._replace(actions=actions, waiting=[*waiting, *draining.waiting])
    size = _size_within_cap(state, serving, others, sum(kept.values()))
    actions += scale(serving, size, f"it is the active version, and {spec.replicas} are asked for")
    if size < spec.replicas:
        waiting += [
            *explain_leaving([each for each in state.owned if not each.size], state.context),
            *explain_set(serving, state.context),
        ]
    return Work(actions, waiting)


def _kept(state: State, serving: PodSet, others: list[PodSet]) -> dict[str, int]:
    """Under Rolling, a failed version's available pods serve until the active version's are back."""
    if not state.config.spec.strategy.rolling or state.context.reproduces(Fault.ABRUPT_FALLBACK):
        return {}
    return kept_for_floor(others, state.budget.floor - serving.available)


def _size_within_cap(state: State, serving: PodSet, others: list[PodSet], kept: int) -> int:
    taken = kept
    if state.context.policy.count_terminating:
        # What this plan takes from the others will be terminating too.
        taken = sum(each.size for each in others) + leaving(state.owned, state.context)
    if kept and serving.status.available_replicas > serving.size:  # It would seem to have its lost pods back.
        taken = state.budget.cap
    return min(state.budget.replicas, max(serving.size, state.budget.cap - taken))


def _failed_version_draining(state: State, serving: PodSet) -> Work | None:
    """Recreate keeps two versions apart on the way back too, for as long as it would on the way there."""
    strategy, now = state.config.spec.strategy, state.context.now
    if serving.size or strategy.type != "Recreate" or not state.drives_rollouts:
        return None
    others = [each for each in state.owned if each is not serving]
    draining = explain_leaving(others, state.context)
    failure = find(state.config.status.conditions, PROGRESSING)
    failed_at = failure.last_update_time if failure and failure.status == "False" else None
    timeout = (failed_at or state.context.second) + timedelta(seconds=strategy.timeout_seconds)
    if now > timeout or not (draining or any(each.size for each in others)):
        return None
    return Work(waiting=draining, wake_at=just_after(timeout))
