"""What `reconcile.rollout` and the simulator ask about a DeploymentConfig. See `planners/interface.py`."""

from collections.abc import Collection, Iterator, Mapping

from attrs import evolve

from reconcile.model import deploymentconfig as keys
from reconcile.model.deploymentconfig import DeploymentConfig, VersionRequest
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.imagestream import ImageStream
from reconcile.model.index import Index
from reconcile.model.objects import Condition
from reconcile.model.plan import Plan
from reconcile.model.reports import Revision, RolloutState, Status
from reconcile.model.selectors import Selector
from reconcile.planners.deploymentconfig.commands import (
    RollbackParts,
    instantiate,
    roll_back,
    version_to_return_to,
)
from reconcile.planners.deploymentconfig.deployer import unholdable_strategy
from reconcile.planners.deploymentconfig.observed import is_finished, observe, phase_of, rc_name, version_of
from reconcile.planners.deploymentconfig.triggers import stream_of, template_changed, with_triggered
from reconcile.rules.conditions import PROGRESSING, TIMED_OUT, find
from reconcile.rules.context import Context
from reconcile.rules.hold import would_hold
from reconcile.rules.operations import Overview, numbered, status_from
from reconcile.wire.annotations import read_annotation
from reconcile.wire.objects import patch_for


def overview(config: DeploymentConfig, context: Context) -> Overview:
    observed, _ = observe(config, context)
    is_outdated = observed.latest and template_changed(config, observed.latest)
    return Overview(observed.owned, None if is_outdated else observed.latest, observed.limits)


def status(config: DeploymentConfig, context: Context) -> Status:
    return status_from(config, _verdict(config), paused=config.spec.paused)


def _verdict(config: DeploymentConfig) -> tuple[RolloutState, str]:
    if not config.status.latest_version and not config.spec.triggers:
        return "failed", f'deployment config "{config.name}" has no trigger, and waits to be instantiated'
    if progressing := _progress_of_latest(config):
        if progressing.reason == "NewReplicationControllerAvailable":
            return "done", progressing.message or ""
        if progressing.reason in (TIMED_OUT, "RolloutCancelled", "DeploymentConfigPaused"):
            return "failed", progressing.message or ""
    updated = f"{config.status.updated_replicas} out of {config.spec.replicas} new replicas have been updated"
    return "progressing", f"Waiting for rollout to finish: {updated}..."


def _progress_of_latest(config: DeploymentConfig) -> Condition | None:
    """`Progressing`, unless it still speaks of the version before, as it does until the next has an rc."""
    version = config.status.latest_version
    progressing = find(config.status.conditions, PROGRESSING)
    request = read_annotation(VersionRequest, config, keys.REQUESTED)
    if progressing is None or (request and request.version == version + 1):
        return None
    # OpenShift's status has no field for which version it means, so this one fact must come from the message.
    message = progressing.message or ""
    names_another = f'"{config.name}-' in message and f'"{rc_name(config, version)}"' not in message
    return None if names_another else progressing


def history(config: DeploymentConfig, context: Context) -> Iterator[Revision]:
    for number, rc in numbered(observe(config, context)[0].owned, version_of):
        cause, phase = map(rc.metadata.annotations.get, (keys.STATUS_REASON, keys.PHASE))
        yield Revision(number, rc.name, rc.size, cause, rc.spec.template.spec.images, phase)


def undo(config: DeploymentConfig, context: Context, revision: int | None) -> Plan:
    latest = observe(config, context)[0].latest
    if not revision and latest and template_changed(config, latest):
        version = version_of(latest)  # The present template has no version yet, so this is the previous one.
    else:
        version = version_to_return_to(config, revision)
    return roll_back(config, context.index, version, RollbackParts(), {})


def restart(config: DeploymentConfig, context: Context) -> Plan:
    latest = observe(config, context)[0].latest
    if latest and not is_finished(latest):
        problem = f"#{config.status.latest_version} is already in progress ({phase_of(latest)})."
        raise InvalidInput("status.latestVersion", problem)
    return instantiate(config, context.index, force=True)


def scale_of(config: DeploymentConfig) -> tuple[Selector, int]:
    selector = config.spec.selector.narrowed({"deploymentconfig": config.name})
    return selector, 0 if config.spec.test else config.spec.replicas


def cannot_hold(config: DeploymentConfig, context: Context) -> str | None:
    observed, _ = observe(config, context)
    is_held = would_hold(context.policy, config.spec.replicas, observed.owned[:-1])
    if is_held and not config.metadata.deletion_timestamp:
        return unholdable_strategy(observed)
    return None


def push_images(config: DeploymentConfig, images: Mapping[str, str]) -> Json:
    """The patch for new images by container, as if each had been pushed to the tag that a trigger follows."""
    triggers = config.spec.image_triggers
    pushed = {each: images[name] for each in triggers for name in each.container_names if name in images}
    changed = evolve(config, spec=evolve(config.spec, template=config.spec.template.with_images(images)))
    return patch_for(config, with_triggered(changed, pushed))


def streams_behind(config: DeploymentConfig, containers: Collection[str], index: Index) -> set[ImageStream]:
    """The ImageStreams that these containers get their images from."""
    triggers = [each for each in config.spec.image_triggers if set(containers) & set(each.container_names)]
    return {stream for each in triggers if (stream := stream_of(each, index))}
