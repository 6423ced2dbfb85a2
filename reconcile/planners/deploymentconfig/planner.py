"""One pass over a DeploymentConfig. The first rule that applies ends it."""

from typing import NamedTuple

from attrs import evolve

from reconcile.model import waits
from reconcile.model.actions import Action, Create, SetStatus
from reconcile.model.configs import ConfigStatus, DeploymentConfig, Details
from reconcile.model.kinds import REPLICATION_CONTROLLER
from reconcile.model.plan import Plan
from reconcile.model.sets import PodSet
from reconcile.model.waits import Wait
from reconcile.planners.deploymentconfig.controllers import controller_name, create_controller, prune
from reconcile.planners.deploymentconfig.deployer import drive_latest, wind_down
from reconcile.planners.deploymentconfig.images import follow_image_streams
from reconcile.planners.deploymentconfig.reporting import PROGRESSING, status_of
from reconcile.planners.deploymentconfig.settling import settle
from reconcile.planners.deploymentconfig.state import State, Work, is_finished, survey, version_of
from reconcile.planners.deploymentconfig.triggers import judge_triggers, template_changed
from reconcile.rules.conditions import with_condition
from reconcile.rules.context import Context
from reconcile.rules.reasons import counted


class Outcome(NamedTuple):
    work: Work
    # None where the pass ends without reporting.
    status: ConfigStatus | None = None
    prunes: bool = False


def plan_config(config: DeploymentConfig, context: Context) -> Plan:
    if not config.metadata.deletion_timestamp and (update := follow_image_streams(config, context.index)):
        return Plan(config.ref, (update,))
    if not (config.status.latest_version or config.spec.has_config_trigger or config.spec.image_triggers):
        state = State(config, context, [], None, None)
        actions: list[Action] = []
        work, status, prunes = _reported(state, Work(waiting=[waits.NotTriggered()]))
    else:
        state, actions = survey(config, context)
        work, status, prunes = _first_rule(state)
    actions += work.actions
    if prunes:
        actions += prune(state, actions)
    if status and status != config.status:
        actions.append(set_status(config, status))
    # The status goes out first, so that the generation counts as seen even if a new controller is refused.
    fenced = not context.policy.upstream_faults or any(isinstance(action, Create) for action in actions)
    return Plan(config.ref, tuple(actions), tuple(work.waiting), work.wake_at, fenced=fenced)


def set_status(config: DeploymentConfig, status: ConfigStatus) -> SetStatus:
    if status.latest_version != config.status.latest_version:
        cause = (
            status.details.message if status.details and status.details is not config.status.details else ""
        )
        reason = f"the latest version becomes {status.latest_version}" + (f", for a {cause}" if cause else "")
    else:
        reason = counted(
            status.updated_replicas, config.spec.replicas, status.available_replicas, status.replicas
        )
    return SetStatus(config.name, status, previous=config.status, reason=reason, target=config.ref)


def _first_rule(state: State) -> Outcome:
    config, version = state.config, state.config.status.latest_version
    if config.metadata.deletion_timestamp:
        return _reported(state, Work(waiting=[waits.Deleting(len(state.owned))]))
    if config.spec.paused:
        return _reported(state, _driven(state, drive_latest(state), waits.Paused()), prunes=True)
    if version and state.owned and (top := version_of(state.owned[-1])) > version:
        return _new_version(
            state, version + 1 if state.context.policy.upstream_faults else top, config.status.details
        )
    if state.latest is None and (unfinished := [each for each in state.owned if not is_finished(each)]):
        return Outcome(
            Work(wind_down(state, unfinished), [waits.Cancelling(tuple(each.name for each in unfinished))])
        )
    if blank := _containers_without_image(config):
        return _reported(state, _driven(state, drive_latest(state), waits.ImageUnresolved(blank)))

    fired, obstacle = judge_triggers(state)
    if fired:
        return _new_version(state, version + 1, fired)
    if obstacle and not version:
        return _reported(state, Work(waiting=[obstacle]))
    if obstacle and not state.drives_rollouts:
        return Outcome(Work(waiting=[obstacle]))

    if state.latest is None:
        return _create(state)
    if not config.spec.has_config_trigger and template_changed(config, state.latest):
        obstacle = waits.NotTriggered()
    if is_finished(state.latest):
        return _reported(state, _driven(state, settle(state, state.latest), obstacle), prunes=True)
    work = _driven(state, drive_latest(state), obstacle)
    return Outcome(work, status_of(state, work, observed=state.drives_rollouts))


def _reported(state: State, work: Work, *, prunes: bool = False) -> Outcome:
    return Outcome(work, status_of(state, work), prunes)


def _driven(state: State, work: Work, wait: Wait | None) -> Work:
    """The work on the latest controller, after that on any older one that was left unfinished."""
    if state.drives_rollouts and state.latest:
        superseded = [each for each in state.owned[:-1] if not is_finished(each)]
        work = work._replace(actions=[*wind_down(state, superseded), *work.actions]) if superseded else work
    return work._replace(waiting=[wait, *work.waiting]) if wait else work


def _new_version(state: State, version: int, details: Details | None) -> Outcome:
    return Outcome(Work(), evolve(state.config.status, latest_version=version, details=details))


def _containers_without_image(config: DeploymentConfig) -> tuple[str, ...]:
    pod = config.spec.template.spec
    return tuple(
        pod["containers"][position]["name"] for position, image in enumerate(pod.images) if not image.strip()
    )


def _create(state: State) -> Outcome:
    config, version = state.config, state.config.status.latest_version
    name = controller_name(config, version)
    namesake = state.context.index.get(PodSet, REPLICATION_CONTROLLER, config.metadata.namespace, name)
    if namesake is None:
        work = Work([create_controller(config)])
        message = f'Created new replication controller "{name}" for version {version}'
        verdict = "True", "NewReplicationControllerCreated", message
    else:
        work = Work(waiting=[waits.NameTaken(REPLICATION_CONTROLLER.name, name)])
        verdict = (
            "False",
            "ReplicationControllerCreateError",
            f'replicationcontrollers "{name}" already exists',
        )
        if namesake in state.owned and not state.drives_rollouts:
            return Outcome(work)
    status = status_of(state, work)
    conditions = with_condition(status.conditions, PROGRESSING, *verdict, state.context.now)
    return Outcome(work, evolve(status, conditions=conditions), prunes=namesake is None)
