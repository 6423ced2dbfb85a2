"""One plan for a DeploymentConfig. Each rule returns None, or the outcome that ends the plan."""

from typing import NamedTuple

from attrs import evolve

from reconcile import waits
from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Create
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
    rc_name,
    version_of,
)
from reconcile.planners.deploymentconfig.replication_controllers import create_rc, prune, settle
from reconcile.planners.deploymentconfig.status import set_status, status_of
from reconcile.planners.deploymentconfig.tag_images import forget_tagging
from reconcile.planners.deploymentconfig.triggers import (
    follow_image_streams,
    judge_triggers,
    template_changed,
)
from reconcile.rules import writes
from reconcile.rules.commands import has_command, refuse_command
from reconcile.rules.conditions import PROGRESSING, with_condition
from reconcile.rules.context import Context, Fault
from reconcile.rules.revisions import next_number
from reconcile.waits import Wait
from reconcile.wire.annotations import read_annotation


class Outcome(NamedTuple):
    work: Work
    # None where the plan ends without reporting.
    status: ConfigStatus | None = None
    prunes: bool = False


def plan(config: DeploymentConfig, context: Context) -> Plan:
    if has_command(config, context):
        return refuse_command(config, "use `oc rollout`, or change the policy's holdAt")
    if not config.metadata.deletion_timestamp and (update := follow_image_streams(config, context.index)):
        return Plan(config.ref, (update,))
    if config.status.latest_version or config.spec.has_config_trigger or config.spec.image_triggers:
        observed, actions = observe(config, context)
        work, status, prunes = _first_rule(observed)
    else:  # Until somebody instantiates it, it adopts nothing either.
        observed = ObservedConfig(config, context, [], None, None)
        actions = []
        work, status, prunes = _reported(observed, Work(waiting=[waits.NotTriggered()]))
    actions += work.actions
    actions += forget_tagging(observed, actions)
    if prunes:
        actions += prune(observed, actions)
    if status and status != config.status:
        actions.append(set_status(config, status))

    version = config.status.latest_version
    creates = any(isinstance(action, Create) for action in actions)
    keeps_version = status is None or status.latest_version == version
    current = None
    if keeps_version and (observed.latest or creates):
        current = rc_name(config, version)
    # A fence sends the status first, so that the generation counts as seen even if a new rc is refused.
    fenced = creates or not context.reproduces(Fault.UNFENCED)
    return Plan(
        config.ref, tuple(actions), tuple(work.waiting), work.wake_at, fenced=fenced, current_set=current
    )


def _first_rule(observed: ObservedConfig) -> Outcome:
    for rule in (_when_stopped, _take_request, _tidy_versions, _await_images):
        if outcome := rule(observed):
            return outcome
    return _by_triggers(observed)


def _when_stopped(observed: ObservedConfig) -> Outcome | None:
    if observed.config.metadata.deletion_timestamp:
        return _reported(observed, Work(waiting=[waits.Deleting(len(observed.owned))]))
    if observed.config.spec.paused:  # As on OpenShift, a rollout that has begun goes on.
        return _reported(observed, _driven(observed, drive_latest(observed), waits.Paused()), prunes=True)
    return None


def _take_request(observed: ObservedConfig) -> Outcome | None:
    """Put into the status what a command could only put into an annotation, and then remove that."""
    config = observed.config
    status = observed.config.status
    request = read_annotation(VersionRequest, config, keys.REQUESTED)
    if request is None:
        return None
    # OpenShift's server takes the version from the command's write, but not its cause. A CRD takes neither.
    lacks_version = request.version == status.latest_version + 1
    lacks_cause = request.version == status.latest_version and request.details != status.details
    if lacks_version or (lacks_cause and not observed.latest):
        return _new_version(observed, request.version, request.details)
    removal = writes.annotate(config, {keys.REQUESTED: None}, "its version has started", "VersionStarted")
    return Outcome(Work(removal))


def _tidy_versions(observed: ObservedConfig) -> Outcome | None:
    """Catch up with an rc that is ahead of the config, and end older rollouts before the latest is made."""
    status = observed.config.status
    highest = version_of(observed.owned[-1]) if observed.owned else 0
    if 0 < status.latest_version < highest:
        is_slow = observed.context.reproduces(Fault.SLOW_CATCH_UP)
        return _new_version(observed, status.latest_version + 1 if is_slow else highest, status.details)
    if observed.latest is None and (unfinished := [rc for rc in observed.owned if not is_finished(rc)]):
        cancelling = waits.Cancelling(tuple(rc.name for rc in unfinished))
        return Outcome(Work(wind_down(observed, unfinished), [cancelling]))
    return None


def _await_images(observed: ObservedConfig) -> Outcome | None:
    pod = observed.config.spec.template.spec
    blank = [position for position, image in enumerate(pod.images) if not image.strip()]
    if not blank:
        return None
    unresolved = waits.ImageUnresolved(tuple(pod["containers"][position]["name"] for position in blank))
    return _reported(observed, _driven(observed, drive_latest(observed), unresolved))


def _by_triggers(observed: ObservedConfig) -> Outcome:
    version = observed.config.status.latest_version
    fired, obstacle = judge_triggers(observed)
    if fired:
        return _new_version(observed, next_number(version, "status.latestVersion"), fired)
    if obstacle and not version:
        return _reported(observed, Work(waiting=[obstacle]))
    if obstacle and not observed.drives_rollouts:
        return Outcome(Work(waiting=[obstacle]))
    if observed.latest:
        return _work_on_latest(observed, observed.latest, obstacle)
    return _create(observed)


def _work_on_latest(observed: ObservedConfig, latest: PodSet, obstacle: Wait | None) -> Outcome:
    if not observed.config.spec.has_config_trigger and template_changed(observed.config, latest):
        obstacle = waits.NotTriggered()
    if is_finished(latest):
        return _reported(observed, _driven(observed, settle(observed, latest), obstacle), prunes=True)
    work = _driven(observed, drive_latest(observed), obstacle)
    status = status_of(observed, work)
    if not observed.drives_rollouts:
        # A change of scale has to wait for the deployer pod, so this generation does not count as seen.
        status = evolve(status, observed_generation=observed.config.status.observed_generation)
    return Outcome(work, status, prunes=not observed.context.reproduces(Fault.UNBOUNDED_HISTORY))


def _create(observed: ObservedConfig) -> Outcome:
    config = observed.config
    version = observed.config.status.latest_version
    name = rc_name(config, version)
    namesake = observed.context.index.get(PodSet, REPLICATION_CONTROLLER, config.metadata.namespace, name)
    if namesake is None:
        work = Work([create_rc(config)])
        message = f'Created new replication controller "{name}" for version {version}'
        verdict = "True", "NewReplicationControllerCreated", message
    else:
        work = Work(waiting=[waits.NameTaken(REPLICATION_CONTROLLER.name, name)])
        message = f'replicationcontrollers "{name}" already exists'
        verdict = "False", "ReplicationControllerCreateError", message
        if namesake in observed.owned and not observed.drives_rollouts:
            return Outcome(work)
    status = status_of(observed, work)
    conditions = with_condition(status.conditions, PROGRESSING, *verdict, observed.context.now)
    return Outcome(work, evolve(status, conditions=conditions), prunes=namesake is None)


def _new_version(observed: ObservedConfig, version: int, details: Details | None) -> Outcome:
    return Outcome(Work(), evolve(observed.config.status, latest_version=version, details=details))


def _reported(observed: ObservedConfig, work: Work, *, prunes: bool = False) -> Outcome:
    return Outcome(work, status_of(observed, work), prunes)


def _driven(observed: ObservedConfig, work: Work, wait: Wait | None) -> Work:
    """The work on the latest rc, after that on any older one that was left unfinished."""
    superseded = [rc for rc in observed.owned[:-1] if not is_finished(rc)]
    if superseded and observed.drives_rollouts and observed.latest:
        work = work._replace(actions=[*wind_down(observed, superseded), *work.actions])
    return work._replace(waiting=[wait, *work.waiting]) if wait else work
