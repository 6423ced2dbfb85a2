"""What `reconcile.rollout` and the simulator ask about a DeploymentConfig."""

from collections.abc import Iterator

from reconcile.model import deploymentconfig as keys
from reconcile.model.deploymentconfig import DeploymentConfig, VersionRequest
from reconcile.model.errors import InvalidInput
from reconcile.model.plan import Plan
from reconcile.model.reports import Revision, RolloutState, Status
from reconcile.model.selectors import Selector
from reconcile.planners.deploymentconfig import commands
from reconcile.planners.deploymentconfig.deployer import unholdable_strategy
from reconcile.planners.deploymentconfig.observed import is_finished, observe, phase_of, version_of
from reconcile.planners.deploymentconfig.status import PROGRESSING
from reconcile.planners.deploymentconfig.triggers import template_changed
from reconcile.rules.conditions import find
from reconcile.rules.context import Context
from reconcile.rules.hold import would_hold
from reconcile.rules.operations import Overview, numbered, status_from
from reconcile.wire.converter import read_annotation


def overview(config: DeploymentConfig, context: Context) -> Overview:
    observed, _ = observe(config, context)
    wanted = None if observed.latest and template_changed(config, observed.latest) else observed.latest
    return Overview(observed.owned, wanted, observed.budget)


def status(config: DeploymentConfig, context: Context) -> Status:
    return status_from(config, _verdict(config), paused=config.spec.paused)


def history(config: DeploymentConfig, context: Context) -> Iterator[Revision]:
    for number, rc in numbered(observe(config, context)[0].owned, version_of):
        changes, images = rc.metadata.annotations, rc.spec.template.spec.images
        yield Revision(
            number,
            rc.name,
            rc.size,
            changes.get(keys.STATUS_REASON),
            images,
            changes.get(keys.PHASE),
        )


def undo(config: DeploymentConfig, context: Context, revision: int | None) -> Plan:
    latest = observe(config, context)[0].latest
    if not revision and latest and template_changed(config, latest):
        # The present template has no version yet, so the latest is the previous one.
        return commands.return_to(config, context.index, version_of(latest), commands.Parts(), {})
    return commands.rollback(config, context.index, revision, commands.Parts(), {})


def restart(config: DeploymentConfig, context: Context) -> Plan:
    latest = observe(config, context)[0].latest
    if latest and not is_finished(latest):
        raise InvalidInput(
            "status.latestVersion",
            f"#{config.status.latest_version} is already in progress ({phase_of(latest)}).",
        )
    return commands.instantiate(config, context.index, force=True)


def scale_of(config: DeploymentConfig) -> tuple[Selector, int]:
    return config.spec.selector.narrowed(
        {"deploymentconfig": config.name}
    ), 0 if config.spec.test else config.spec.replicas


def cannot_hold(config: DeploymentConfig, context: Context) -> str | None:
    observed, _ = observe(config, context)
    is_held = would_hold(context.policy, config.spec.replicas, observed.owned[:-1])
    return unholdable_strategy(observed) if is_held and not config.metadata.deletion_timestamp else None


def _verdict(config: DeploymentConfig) -> tuple[RolloutState, str]:
    progressing, stored = find(config.status.conditions, PROGRESSING), config.status
    if not stored.latest_version and not config.spec.triggers:
        return "failed", f'deployment config "{config.name}" has no trigger, and waits to be instantiated'
    request = read_annotation(VersionRequest, config, keys.REQUESTED)
    if request and request.version == stored.latest_version + 1:
        progressing = None
    reason, message = (progressing.reason, progressing.message or "") if progressing else (None, "")
    # Until the next version has a controller, the condition still speaks of the last. OpenShift's status has
    # no field for which version that is, so this one fact can only come from the message.
    is_outdated = f'"{config.name}-' in message and f'"{config.name}-{stored.latest_version}"' not in message
    if reason == "NewReplicationControllerAvailable" and not is_outdated:
        return "done", message
    if (
        reason in ("ProgressDeadlineExceeded", "RolloutCancelled", "DeploymentConfigPaused")
        and not is_outdated
    ):
        return "failed", message
    updated = f"{stored.updated_replicas} out of {config.spec.replicas} new replicas have been updated"
    return "progressing", f"Waiting for rollout to finish: {updated}..."
