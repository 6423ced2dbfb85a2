"""OpenShift's commands that start a version, or start one again."""

from collections.abc import Mapping
from typing import NamedTuple

from attrs import evolve

from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Action, Delete, Update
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
from reconcile.planners.deploymentconfig.observed import FAILED, NEW, encoded_config, observe, phase_of
from reconcile.planners.deploymentconfig.replication_controllers import rc_name
from reconcile.planners.deploymentconfig.status import set_status
from reconcile.planners.deploymentconfig.triggers import (
    CONFIG_CHANGE,
    image_change,
    resolve,
    template_changed,
    unresolved_triggers,
    with_triggered,
)
from reconcile.rules.context import lookup_context
from reconcile.rules.metadata import annotate, next_number
from reconcile.wire.converter import write_annotation
from reconcile.wire.objects import patch_for, read_object, write_object


class Parts(NamedTuple):
    """What a rollback takes from the earlier version."""

    template: bool = True
    replication_meta: bool = False
    triggers: bool = False
    strategy: bool = False


def instantiate(config: DeploymentConfig, index: Index, *, latest: bool = False, force: bool = False) -> Plan:
    if config.spec.paused:
        raise _refusal(
            config,
            "spec.paused",
            f'deployment config "{config.name}" is paused - unpause to request a new deployment',
        )
    updated = config
    if latest:
        names = {each.get("name") for each in all_containers(config.spec.template.spec.thaw())}
        resolved = {
            each: resolve(each, index)
            for each in config.spec.image_triggers
            if (each.automatic or force) and not names.isdisjoint(each.container_names)
        }
        updated = with_triggered(
            config, {t: image for t, image in resolved.items() if image not in ("", t.last_triggered_image)}
        )
    previous = _version(config, index, config.status.latest_version) if config.status.latest_version else None
    if unresolved_triggers(updated):
        problem = f'cannot trigger a deployment for "{config.name}" because it contains unresolved images'
        raise _refusal(config, "spec.triggers", problem)
    details = _MANUAL if force else _cause(updated, previous)
    if details is None:
        return Plan(config.ref)
    # OpenShift takes a version in an update, but not its cause. The next plan finds that in this annotation.
    request = write_annotation(VersionRequest(version=config.status.latest_version + 1, details=details))
    metadata = evolve(
        config.metadata, annotations=config.metadata.annotations.updated({keys.REQUESTED: request})
    )
    return _next_version(
        config, evolve(updated, metadata=metadata), details, f"a new version for a {details.message}"
    )


def rollback(
    config: DeploymentConfig, index: Index, revision: int | None, parts: Parts, annotations: Mapping[str, str]
) -> Plan:
    return return_to(config, index, _revision_to_return_to(config, revision), parts, annotations)


def return_to(
    config: DeploymentConfig, index: Index, revision: int, parts: Parts, annotations: Mapping[str, str]
) -> Plan:
    earlier, spec = _version(config, index, revision)[1].spec, config.spec
    triggers = tuple(
        evolve(each, image_change_params=evolve(params, automatic=False))
        if each.type == "ImageChange" and (params := each.image_change_params)
        else each
        for each in (earlier if parts.triggers else spec).triggers
    )
    spec = evolve(
        spec,
        template=(earlier if parts.template else spec).template,
        replicas=(earlier if parts.replication_meta else spec).replicas,
        selector=(earlier if parts.replication_meta else spec).selector,
        strategy=(earlier if parts.strategy else spec).strategy,
        triggers=triggers,
    )
    metadata = evolve(config.metadata, annotations=config.metadata.annotations.updated(annotations))
    updated = evolve(config, metadata=metadata, spec=spec)
    read_object(config.kind, write_object(updated))  # Parts of two valid configs need not make a valid one.
    return _next_version(config, updated, config.status.details, f"back to version {revision}")


def retry(config: DeploymentConfig, index: Index) -> Plan:
    if config.spec.paused:
        raise _refusal(config, "spec.paused", "cannot retry a paused deployment config")
    version = config.status.latest_version
    failed = _controller(config, index, version)
    if phase_of(failed) != FAILED:
        problem = f"rollout #{version} is {phase_of(failed).lower()}; only failed deployments can be retried."
        raise _refusal(config, "status.latestVersion", problem)
    observed, _ = observe(config, lookup_context(index))
    reason = f"rollout #{version} is retried"
    actions: list[Action] = [
        Delete(pod.name, grace_period_seconds=0, reason=reason, target=pod.ref, code="RolloutRetried")
        for pod in observed.rollout_pods(failed)
    ]
    actions += annotate(
        failed,
        {keys.PHASE: NEW, keys.CANCELLED: None, keys.STATUS_REASON: None},
        reason,
        code="RolloutRetried",
    )
    return Plan(config.ref, tuple(actions))


_MANUAL = Details(message="manual change", causes=(Cause(type="Manual"),))


def _next_version(
    config: DeploymentConfig, updated: DeploymentConfig, details: Details | None, reason: str
) -> Plan:
    """One write to the object itself, which the role `edit` may make, and which cannot half succeed."""
    with errors_name_object(config.ref):
        version = next_number(config.status.latest_version, "status.latestVersion")
    patch = {**patch_for(config, updated), "status": {"latestVersion": version}}
    update = Update(config.name, patch, reason=reason, code="VersionStarted", target=config.ref)
    return Plan(
        config.ref,
        (update, set_status(config, evolve(config.status, latest_version=version, details=details))),
    )


def _cause(config: DeploymentConfig, previous: tuple[PodSet, DeploymentConfig] | None) -> Details | None:
    def source(trigger: ImageChangeParams) -> tuple[str, str]:
        return trigger.from_.namespace, trigger.from_.name

    before = (
        {source(each): each.last_triggered_image for each in previous[1].spec.image_triggers}
        if previous
        else {}
    )
    triggers = config.spec.image_triggers
    has_new_source = any(source(each) not in before for each in triggers)
    automatic = [each for each in triggers if each.automatic]
    for position, each in enumerate(automatic):
        if has_new_source or before[source(each)] != each.last_triggered_image:
            return image_change([trigger.from_ for trigger in automatic[position:]])
    if config.spec.has_config_trigger and (previous is None or template_changed(config, previous[0])):
        return CONFIG_CHANGE
    return None


def _revision_to_return_to(config: DeploymentConfig, revision: int | None) -> int:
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


def _controller(config: DeploymentConfig, index: Index, version: int) -> PodSet:
    name = rc_name(config, version)
    if named := index.get(PodSet, REPLICATION_CONTROLLER, config.metadata.namespace, name):
        return named
    raise _refusal(config, "sets", f"ReplicationController {name} is not among them")


def _version(config: DeploymentConfig, index: Index, version: int) -> tuple[PodSet, DeploymentConfig]:
    rc = _controller(config, index, version)
    if made_from := encoded_config(rc):
        return rc, made_from
    raise InvalidInput(f"metadata.annotations[{keys.ENCODED_CONFIG}]", "cannot be decoded", str(rc.ref))


def _refusal(config: DeploymentConfig, path: str, problem: str) -> InvalidInput:
    return InvalidInput(path, problem, str(config.ref))
