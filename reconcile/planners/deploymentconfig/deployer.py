"""What becomes of an unfinished ReplicationController: it is cancelled, followed or carried out.

A strategy with a program of its own needs a deployer pod. That pod does the scaling, and these plans only
start it and copy its phase to the rc. Any other rollout is carried out by the plans themselves, in
`phases.py`.
"""

from datetime import datetime, timedelta

from reconcile import waits
from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Action, Adopt
from reconcile.model.pods import Pod
from reconcile.model.sets import PodSet
from reconcile.planners.deploymentconfig.active_rollout import ActiveRollout, rollout_of
from reconcile.planners.deploymentconfig.hooks import deployer_pod
from reconcile.planners.deploymentconfig.observed import (
    COMPLETE,
    FAILED,
    PENDING,
    RUNNING,
    AnnotationChanges,
    ObservedConfig,
    Work,
    is_cancelled,
    is_finished,
    phase_of,
    read_stamp,
    write_stamp,
)
from reconcile.planners.deploymentconfig.phases import carry_out, fail
from reconcile.rules import writes
from reconcile.rules.conditions import just_after
from reconcile.rules.explain import troubles
from reconcile.rules.ownership import reference_to

_SUPERSEDED = "newer deployment was found running"
_PHASES = {"Running": RUNNING, "Succeeded": COMPLETE, "Failed": FAILED}
# How long a deployer pod may be missing from the caller's view before it counts as gone.
_POD_MAY_LAG = timedelta(minutes=3)


def drive_latest(observed: ObservedConfig) -> Work:
    latest = observed.latest
    if latest is None or is_finished(latest):
        return Work()
    if is_cancelled(latest):
        return Work(
            wind_down(observed, [latest]), [waits.Cancelling((latest.name,))], _unseen_until(observed, latest)
        )
    if not _is_ours_to_drive(observed, latest):
        return Work(waiting=[waits.DeployerRunning(latest.name, phase_of(latest))])
    rollout = rollout_of(observed, latest)
    if pod := observed.rollout_pod(latest, "deploy"):
        return _follow(rollout, pod)
    if until := _unseen_until(observed, latest):
        return Work([], [waits.DeployerRunning(latest.name, phase_of(latest))], until)
    if _has_unseen_deployer(observed, latest):
        return fail(rollout, "deployer pod no longer exists")
    if not rollout.strategy.runs_own_program:
        return carry_out(rollout)
    return _miss_pod(rollout) if _has_started(latest) else _start_pod(rollout)


def unholdable_strategy(observed: ObservedConfig) -> str | None:
    """How the rollout under way is carried out, if that is not by a rolling strategy of these plans."""
    latest = observed.latest
    if latest is None or is_finished(latest) or is_cancelled(latest):
        return None
    strategy = rollout_of(observed, latest).strategy
    needs_pod = strategy.runs_own_program or not _is_ours_to_drive(observed, latest)
    if needs_pod or observed.rollout_pod(latest, "deploy") or _has_unseen_deployer(observed, latest):
        return "left to a deployer"
    return None if strategy.rolling else "Recreate"


def _is_ours_to_drive(observed: ObservedConfig, rc: PodSet) -> bool:
    return observed.drives_rollouts and keys.LEFT_TO_OTHERS not in rc.metadata.annotations


def _has_unseen_deployer(observed: ObservedConfig, rc: PodSet) -> bool:
    """Whether it names a pod that another controller made. That runs whether or not we are shown it."""
    if keys.DEPLOYER_NAME not in rc.metadata.annotations or observed.rollout_pod(rc, "deploy"):
        return False
    return _has_started(rc) and not rollout_of(observed, rc).strategy.runs_own_program


def _deployer_ends_by(rollout: ActiveRollout) -> datetime:
    """A deployer pod cannot outlive `activeDeadlineSeconds`."""
    annotations = rollout.new.metadata.annotations
    born = rollout.new.metadata.creation_timestamp
    times = [read_stamp(annotations.get(key, "")) for key in (keys.STARTED_AT, keys.CREATED_AT)]
    started = next(filter(None, [*times, born]), rollout.context.now)
    return started + timedelta(seconds=rollout.strategy.deadline_seconds)


def _unseen_until(observed: ObservedConfig, rc: PodSet) -> datetime | None:
    """When a deployer pod that is not in view will have ended, unless that time has passed."""
    if not (_is_ours_to_drive(observed, rc) and _has_unseen_deployer(observed, rc)):
        return None
    ends_by = _deployer_ends_by(rollout_of(observed, rc))
    return just_after(ends_by) if observed.context.now <= ends_by else None


def _has_started(rc: PodSet) -> bool:
    return phase_of(rc) in (PENDING, RUNNING)


def mark_cancelled(rc: PodSet, reason: str) -> list[Action]:
    changes = {keys.CANCELLED: "true", keys.STATUS_REASON: reason}
    return writes.annotate(rc, changes, reason, "RolloutCancelled")


def wind_down(observed: ObservedConfig, unfinished: list[PodSet]) -> list[Action]:
    """Cancel these rollouts, and finish those that are cancelled already."""
    actions = []
    for rc in unfinished:
        if not is_cancelled(rc):
            actions += mark_cancelled(rc, _SUPERSEDED)
        elif _is_ours_to_drive(observed, rc):
            actions += _finish_cancelled(observed, rc)
    return actions


def _finish_cancelled(observed: ObservedConfig, rc: PodSet) -> list[Action]:
    """It counts as failed only once its pods are gone, since a deployer pod would go on scaling."""
    deployer = observed.rollout_pod(rc, "deploy")
    if deployer and deployer.status.phase == "Succeeded":  # The cancellation came too late.
        return _copy_phase(rc, deployer, observed.context.now)
    pods = observed.rollout_pods(rc)
    reason = f"the rollout of {rc.name} was cancelled"
    if _unseen_until(observed, rc):
        return []
    if not pods:
        return writes.annotate(rc, {keys.PHASE: FAILED, keys.HELD: None}, reason, "RolloutCancelled")
    actions: list[Action] = [
        writes.delete(pod, reason, "RolloutCancelled") for pod in pods if not pod.metadata.deletion_timestamp
    ]
    # Once this pod is seen to go, its absence is to be believed.
    if deployer and not rollout_of(observed, rc).strategy.runs_own_program:
        actions += writes.annotate(rc, {keys.DEPLOYER_NAME: None}, reason, "RolloutCancelled")
    return actions


def _start_pod(rollout: ActiveRollout) -> Work:
    new = rollout.new
    context = rollout.context
    custom = rollout.strategy.custom_params
    is_custom = rollout.strategy.type == "Custom"
    patience = timedelta(seconds=keys.DEFAULT_TIMEOUT) if is_custom else rollout.patience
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
    recording = writes.annotate(new, changes, "its deployer pod is made", "ProgressRecorded")
    return Work([create, *recording], [waits.DeployerRunning(new.name, PENDING)])


def _miss_pod(rollout: ActiveRollout) -> Work:
    new = rollout.new
    made = read_stamp(new.metadata.annotations.get(keys.CREATED_AT, "")) or new.metadata.creation_timestamp
    if phase_of(new) == PENDING and made and rollout.context.now <= made + _POD_MAY_LAG:
        return Work([], [waits.DeployerRunning(new.name, PENDING)], just_after(made + _POD_MAY_LAG))
    return fail(rollout, "deployer pod no longer exists")


def _follow(rollout: ActiveRollout, pod: Pod) -> Work:
    new = rollout.new
    if not _has_started(new) and pod.metadata.annotations.get(keys.DEPLOYMENT_NAME) != new.name:
        return fail(rollout, "unrelated pod with the same name as this deployment is already running")
    actions = [*_own_rollout_pods(rollout.observed, new), *_copy_phase(new, pod, rollout.context.now)]
    waiting = []
    if not pod.status.ended:
        waiting = [waits.DeployerRunning(new.name, phase_of(new)), *troubles([pod])]
    return Work(actions, waiting)


def _copy_phase(rc: PodSet, pod: Pod, now: datetime) -> list[Action]:
    phase = _PHASES.get(pod.status.phase, PENDING)
    would_go_back = phase == PENDING and phase_of(rc) == RUNNING
    if phase == phase_of(rc) or would_go_back:
        return []
    times = {
        keys.CREATED_AT: pod.metadata.creation_timestamp,
        keys.STARTED_AT: pod.status.start_time,
        keys.COMPLETED_AT: now if pod.status.ended else None,
    }
    changes: AnnotationChanges = {keys.PHASE: phase, keys.DEPLOYER_NAME: pod.name}
    changes |= {key: write_stamp(time) for key, time in times.items() if time}
    if phase == COMPLETE:
        target = rc.metadata.annotations.get(keys.TARGET_REPLICAS, "")
        changes |= {keys.FINAL_REPLICAS: target, keys.TARGET_REPLICAS: None}
    reason = f"its deployer pod is {pod.status.phase or PENDING}"
    return writes.annotate(rc, changes, reason, "ProgressRecorded")


def _own_rollout_pods(observed: ObservedConfig, rc: PodSet) -> list[Action]:
    reason = f"it should go when {rc.name} does"
    return [
        Adopt(pod.name, owners=(reference_to(rc),), reason=reason, target=pod.ref, code="Adopted")
        for pod in observed.rollout_pods(rc)
        if not (pod.metadata.owner_references or pod.metadata.deletion_timestamp)
    ]
