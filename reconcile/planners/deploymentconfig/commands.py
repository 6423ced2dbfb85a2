"""OpenShift's commands: instantiate, roll back, cancel and retry. Their refusals are in OpenShift's words.

There they are subresources of its API server. Here each is a plan of ordinary patches, which later plans act
on.
"""

from collections.abc import Mapping
from typing import NamedTuple

from attrs import evolve

from reconcile.model import deploymentconfig as keys
from reconcile.model.deploymentconfig import (
    Cause,
    DeploymentConfig,
    Details,
    ImageChangeParams,
    VersionRequest,
)
from reconcile.model.errors import InvalidInput, errors_name_object, expected, with_object
from reconcile.model.index import Index
from reconcile.model.kinds import REPLICATION_CONTROLLER
from reconcile.model.plan import Plan
from reconcile.model.sets import PodSet
from reconcile.model.templates import all_containers
from reconcile.planners.deploymentconfig.deployer import mark_cancelled
from reconcile.planners.deploymentconfig.observed import (
    FAILED,
    NEW,
    PENDING,
    RUNNING,
    encoded_config,
    is_cancelled,
    observe,
    phase_of,
    rc_name,
)
from reconcile.planners.deploymentconfig.status import set_status
from reconcile.planners.deploymentconfig.triggers import (
    CONFIG_CHANGE,
    image_change,
    resolve,
    template_changed,
    unresolved_triggers,
    with_triggered,
)
from reconcile.rules import writes
from reconcile.rules.context import lookup_context
from reconcile.rules.revisions import next_number
from reconcile.wire.annotations import annotation_path, write_annotation
from reconcile.wire.objects import patch_for, read_object, write_object

_MANUAL = Details(message="manual change", causes=(Cause(type="Manual"),))


class RollbackParts(NamedTuple):
    """What a rollback takes from the earlier version."""

    template: bool = True
    replication_meta: bool = False
    triggers: bool = False
    strategy: bool = False


def instantiate(config: DeploymentConfig, index: Index, *, latest: bool = False, force: bool = False) -> Plan:
    if config.spec.paused:
        problem = f'deployment config "{config.name}" is paused - unpause to request a new deployment'
        raise _refusal(config, "spec.paused", problem)
    updated = _with_latest_images(config, index, force) if latest else config
    version = config.status.latest_version
    previous = _version(config, index, version) if version else None
    if unresolved_triggers(updated):
        problem = f'cannot trigger a deployment for "{config.name}" because it contains unresolved images'
        raise _refusal(config, "spec.triggers", problem)
    details = _MANUAL if force else _cause(updated, previous)
    if details is None:
        return Plan(config.ref)
    # OpenShift takes a version in an update, but not its cause. The next plan finds that in this annotation.
    request = {keys.REQUESTED: write_annotation(VersionRequest(version=version + 1, details=details))}
    reason = f"a new version for a {details.message}"
    return _next_version(config, _annotated(updated, request), details, reason)


def _with_latest_images(config: DeploymentConfig, index: Index, force: bool) -> DeploymentConfig:
    containers = {each.get("name") for each in all_containers(config.spec.template.spec.thaw())}
    images = {}
    for trigger in config.spec.image_triggers:
        applies = (trigger.automatic or force) and containers.intersection(trigger.container_names)
        if applies and (image := resolve(trigger, index)) not in ("", trigger.last_triggered_image):
            images[trigger] = image
    return with_triggered(config, images)


def _cause(config: DeploymentConfig, previous: tuple[PodSet, DeploymentConfig] | None) -> Details | None:
    def source(trigger: ImageChangeParams) -> tuple[str, str]:
        return trigger.from_.namespace, trigger.from_.name

    triggers = config.spec.image_triggers
    former_triggers = previous[1].spec.image_triggers if previous else []
    before = {source(each): each.last_triggered_image for each in former_triggers}
    has_new_source = any(source(each) not in before for each in triggers)
    automatic = [each for each in triggers if each.automatic]
    for position, each in enumerate(automatic):
        if has_new_source or before[source(each)] != each.last_triggered_image:
            return image_change([trigger.from_ for trigger in automatic[position:]])
    if config.spec.has_config_trigger and (previous is None or template_changed(config, previous[0])):
        return CONFIG_CHANGE
    return None


def may_need_instantiating(config: DeploymentConfig, cache: Index) -> tuple[bool, str]:
    """Whether its template may differ from its latest version's, going by a cache that can lag, and why."""
    name = rc_name(config, config.status.latest_version)
    latest = cache.get(PodSet, REPLICATION_CONTROLLER, config.metadata.namespace, name)
    owner = latest.metadata.controller if latest else None
    # A namesake from a deleted config is one more way for the cache to lag.
    if latest is None or (owner and owner.uid != config.metadata.uid):
        return True, f"the cache does not have {name} yet, and instantiate checks again"
    changed = template_changed(config, latest)
    if changed is None:
        return False, f"the config encoded in {name} cannot be decoded, and a retry would not help"
    return changed, f"its template {'differs from' if changed else 'is'} that of {name}"


def version_to_return_to(config: DeploymentConfig, revision: int | None) -> int:
    latest = config.status.latest_version
    if revision is not None and (type(revision) is not int or revision < 0):
        raise with_object(config.ref, expected("a version number", revision, "revision"))
    if latest == 0:
        raise _refusal(config, "status.latestVersion", "cannot rollback an undeployed config")
    if latest == 1:
        problem = f'no previous deployment exists for "{config.metadata.namespace}/{config.name}"'
        raise _refusal(config, "status.latestVersion", problem)
    if revision == latest:
        raise _refusal(config, "revision", f"version {latest} is already the latest")
    return revision or latest - 1


def roll_back(
    config: DeploymentConfig, index: Index, version: int, parts: RollbackParts, annotations: Mapping[str, str]
) -> Plan:
    earlier = _version(config, index, version)[1].spec
    present = config.spec
    # An automatic image trigger would undo the rollback at once.
    triggers = [
        each.with_params(automatic=False) if each.type == "ImageChange" else each
        for each in (earlier if parts.triggers else present).triggers
    ]
    spec = evolve(
        present,
        template=(earlier if parts.template else present).template,
        replicas=(earlier if parts.replication_meta else present).replicas,
        selector=(earlier if parts.replication_meta else present).selector,
        strategy=(earlier if parts.strategy else present).strategy,
        triggers=tuple(triggers),
    )
    updated = _annotated(evolve(config, spec=spec), annotations)
    read_object(config.kind, write_object(updated))  # Parts of two valid configs need not make a valid one.
    return _next_version(config, updated, config.status.details, f"back to version {version}")


def cancel(config: DeploymentConfig, index: Index) -> Plan:
    actions = []
    for rc in observe(config, lookup_context(index))[0].owned:
        if phase_of(rc) in (NEW, PENDING, RUNNING) and not is_cancelled(rc):
            actions += mark_cancelled(rc, "cancelled by the user")
    return Plan(config.ref, tuple(actions))


def retry(config: DeploymentConfig, index: Index) -> Plan:
    if config.spec.paused:
        raise _refusal(config, "spec.paused", "cannot retry a paused deployment config")
    version = config.status.latest_version
    failed = _rc_of(config, index, version)
    if phase_of(failed) != FAILED:
        problem = f"rollout #{version} is {phase_of(failed).lower()}; only failed deployments can be retried."
        raise _refusal(config, "status.latestVersion", problem)
    pods = observe(config, lookup_context(index))[0].rollout_pods(failed)
    reason = f"rollout #{version} is retried"
    deletions = [evolve(writes.delete(pod, reason, "RolloutRetried"), grace_period_seconds=0) for pod in pods]
    as_new = {keys.PHASE: NEW, keys.CANCELLED: None, keys.STATUS_REASON: None}
    return Plan(config.ref, (*deletions, *writes.annotate(failed, as_new, reason, "RolloutRetried")))


def _next_version(
    config: DeploymentConfig, updated: DeploymentConfig, details: Details | None, reason: str
) -> Plan:
    """One write to the object itself, which the role `edit` may make, and which cannot half succeed."""
    with errors_name_object(config.ref):
        version = next_number(config.status.latest_version, "status.latestVersion")
    patch = {**patch_for(config, updated), "status": {"latestVersion": version}}
    status = evolve(config.status, latest_version=version, details=details)
    update = writes.update(config, patch, reason, "VersionStarted")
    return Plan(config.ref, (update, set_status(config, status)))


def _annotated(config: DeploymentConfig, changes: Mapping[str, str]) -> DeploymentConfig:
    annotations = config.metadata.annotations.updated(changes)
    return evolve(config, metadata=evolve(config.metadata, annotations=annotations))


def _rc_of(config: DeploymentConfig, index: Index, version: int) -> PodSet:
    name = rc_name(config, version)
    if named := index.get(PodSet, REPLICATION_CONTROLLER, config.metadata.namespace, name):
        return named
    raise _refusal(config, "sets", f"ReplicationController {name} is not among them")


def _version(config: DeploymentConfig, index: Index, version: int) -> tuple[PodSet, DeploymentConfig]:
    """Its rc, and the config as it was then."""
    rc = _rc_of(config, index, version)
    if made_from := encoded_config(rc):
        return rc, made_from
    raise InvalidInput(annotation_path(keys.ENCODED_CONFIG), "cannot be decoded", str(rc.ref))


def _refusal(config: DeploymentConfig, path: str, problem: str) -> InvalidInput:
    return InvalidInput(path, problem, str(config.ref))
