"""One pass over a DeploymentConfig. The first rule that applies ends it.

A config has a ReplicationController ("controller") for each version. The rules decide whether a new version
is due, make its controller, and then hand over: to `deployer.py` while it rolls out, and to `settling.py`
afterwards.
"""

from typing import NamedTuple

from attrs import evolve

from reconcile import waits
from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Action, Create
from reconcile.model.deploymentconfig import ConfigStatus, DeploymentConfig, Details, VersionRequest
from reconcile.model.kinds import REPLICATION_CONTROLLER
from reconcile.model.plan import Plan
from reconcile.model.sets import PodSet
from reconcile.planners.deploymentconfig.deployer import drive_latest, wind_down
from reconcile.planners.deploymentconfig.observed import (
    ObservedConfig,
    Work,
    is_finished,
    observe,
    version_of,
)
from reconcile.planners.deploymentconfig.replication_controllers import create_rc, prune, rc_name, settle
from reconcile.planners.deploymentconfig.status import PROGRESSING, set_status, status_of
from reconcile.planners.deploymentconfig.triggers import (
    follow_image_streams,
    judge_triggers,
    template_changed,
)
from reconcile.rules.conditions import with_condition
from reconcile.rules.context import Context, Fault
from reconcile.rules.metadata import annotate, next_number
from reconcile.waits import Wait
from reconcile.wire.converter import read_annotation


class Outcome(NamedTuple):
    work: Work
    # None where the pass ends without reporting.
    status: ConfigStatus | None = None
    prunes: bool = False


def plan(config: DeploymentConfig, context: Context) -> Plan:
    if not config.metadata.deletion_timestamp and (update := follow_image_streams(config, context.index)):
        return Plan(config.ref, (update,))
    if not (config.status.latest_version or config.spec.has_config_trigger or config.spec.image_triggers):
        observed = ObservedConfig(config, context, [], None, None)
        actions: list[Action] = []
        work, status, prunes = _reported(observed, Work(waiting=[waits.NotTriggered()]))
    else:
        observed, actions = observe(config, context)
        work, status, prunes = _first_rule(observed)
    actions += work.actions
    if prunes:
        actions += prune(observed, actions)
    if status and status != config.status:
        actions.append(set_status(config, status))
    # The status goes out first, so that the generation counts as seen even if a new controller is refused.
    version = config.status.latest_version
    is_current = not status or status.latest_version == version
    exists = observed.latest or any(isinstance(action, Create) for action in actions)
    current = rc_name(config, version) if is_current and exists else None
    fenced = not context.reproduces(Fault.UNFENCED) or any(isinstance(action, Create) for action in actions)
    return Plan(
        config.ref, tuple(actions), tuple(work.waiting), work.wake_at, fenced=fenced, current_set=current
    )


def _first_rule(observed: ObservedConfig) -> Outcome:
    return (
        _when_stopped(observed)
        or _take_request(observed)
        or _tidy_versions(observed)
        or _await_images(observed)
        or _by_triggers(observed)
    )


def _when_stopped(observed: ObservedConfig) -> Outcome | None:
    if observed.config.metadata.deletion_timestamp:
        return _reported(observed, Work(waiting=[waits.Deleting(len(observed.owned))]))
    if observed.config.spec.paused:
        return _reported(observed, _driven(observed, drive_latest(observed), waits.Paused()), prunes=True)
    return None


def _take_request(observed: ObservedConfig) -> Outcome | None:
    """Put into the status what a command could only put into an annotation, and then remove that."""
    config = observed.config
    if keys.REQUESTED not in config.metadata.annotations:
        return None
    request, status = read_annotation(VersionRequest, config, keys.REQUESTED), config.status
    is_pending = request and request.version - status.latest_version in ((1,) if observed.latest else (0, 1))
    if (
        request
        and is_pending
        and (request.version, request.details) != (status.latest_version, status.details)
    ):
        return _new_version(observed, request.version, request.details)
    return Outcome(
        Work(annotate(config, {keys.REQUESTED: None}, "its version has started", code="VersionStarted"))
    )


def _tidy_versions(observed: ObservedConfig) -> Outcome | None:
    """Catch up with a controller that is ahead, and finish the older ones before the latest is made."""
    status = observed.config.status
    version = status.latest_version
    if version and observed.owned and (top := version_of(observed.owned[-1])) > version:
        return _new_version(
            observed, version + 1 if observed.context.reproduces(Fault.SLOW_CATCH_UP) else top, status.details
        )
    if observed.latest is None and (unfinished := [each for each in observed.owned if not is_finished(each)]):
        return Outcome(
            Work(wind_down(observed, unfinished), [waits.Cancelling(tuple(each.name for each in unfinished))])
        )
    return None


def _await_images(observed: ObservedConfig) -> Outcome | None:
    blank = _containers_without_image(observed.config)
    return (
        _reported(observed, _driven(observed, drive_latest(observed), waits.ImageUnresolved(blank)))
        if blank
        else None
    )


def _by_triggers(observed: ObservedConfig) -> Outcome:
    version = observed.config.status.latest_version
    fired, obstacle = judge_triggers(observed)
    if fired:
        return _new_version(observed, next_number(version, "status.latestVersion"), fired)
    if obstacle and not version:
        return _reported(observed, Work(waiting=[obstacle]))
    if obstacle and not observed.drives_rollouts:
        return Outcome(Work(waiting=[obstacle]))
    return _work_on_latest(observed, observed.latest, obstacle) if observed.latest else _create(observed)


def _work_on_latest(observed: ObservedConfig, latest: PodSet, obstacle: Wait | None) -> Outcome:
    if not observed.config.spec.has_config_trigger and template_changed(observed.config, latest):
        obstacle = waits.NotTriggered()
    if is_finished(latest):
        return _reported(observed, _driven(observed, settle(observed, latest), obstacle), prunes=True)
    work = _driven(observed, drive_latest(observed), obstacle)
    return Outcome(
        work,
        status_of(observed, work, is_generation_seen=observed.drives_rollouts),
        prunes=not observed.context.reproduces(Fault.UNBOUNDED_HISTORY),
    )


def _reported(observed: ObservedConfig, work: Work, *, prunes: bool = False) -> Outcome:
    return Outcome(work, status_of(observed, work), prunes)


def _driven(observed: ObservedConfig, work: Work, wait: Wait | None) -> Work:
    """The work on the latest controller, after that on any older one that was left unfinished."""
    if observed.drives_rollouts and observed.latest:
        superseded = [each for each in observed.owned[:-1] if not is_finished(each)]
        work = (
            work._replace(actions=[*wind_down(observed, superseded), *work.actions]) if superseded else work
        )
    return work._replace(waiting=[wait, *work.waiting]) if wait else work


def _new_version(observed: ObservedConfig, version: int, details: Details | None) -> Outcome:
    return Outcome(Work(), evolve(observed.config.status, latest_version=version, details=details))


def _containers_without_image(config: DeploymentConfig) -> tuple[str, ...]:
    pod = config.spec.template.spec
    return tuple(
        pod["containers"][position]["name"] for position, image in enumerate(pod.images) if not image.strip()
    )


def _create(observed: ObservedConfig) -> Outcome:
    config, version = observed.config, observed.config.status.latest_version
    name = rc_name(config, version)
    namesake = observed.context.index.get(PodSet, REPLICATION_CONTROLLER, config.metadata.namespace, name)
    if namesake is None:
        work = Work([create_rc(config)])
        message = f'Created new replication controller "{name}" for version {version}'
        verdict = "True", "NewReplicationControllerCreated", message
    else:
        work = Work(waiting=[waits.NameTaken(REPLICATION_CONTROLLER.name, name)])
        verdict = (
            "False",
            "ReplicationControllerCreateError",
            f'replicationcontrollers "{name}" already exists',
        )
        if namesake in observed.owned and not observed.drives_rollouts:
            return Outcome(work)
    status = status_of(observed, work)
    conditions = with_condition(status.conditions, PROGRESSING, *verdict, observed.context.now)
    return Outcome(work, evolve(status, conditions=conditions), prunes=namesake is None)
