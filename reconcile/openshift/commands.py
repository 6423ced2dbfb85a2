"""Instantiate, rollback, cancel and retry, as plans."""

from collections.abc import Collection, Mapping

from attrs import evolve

from reconcile.model import configs
from reconcile.model.actions import Action, Delete, Update
from reconcile.model.configs import Cause, DeploymentConfig, Details, ImageChangeParams
from reconcile.model.errors import InvalidInput, about, expected
from reconcile.model.index import Index
from reconcile.model.kinds import REPLICATION_CONTROLLER
from reconcile.model.plan import Plan
from reconcile.model.sets import PodSet
from reconcile.planners.deploymentconfig import deployer
from reconcile.planners.deploymentconfig.controllers import controller_name
from reconcile.planners.deploymentconfig.images import resolve, with_triggered
from reconcile.planners.deploymentconfig.planner import set_status
from reconcile.planners.deploymentconfig.state import (
    FAILED,
    NEW,
    PENDING,
    RUNNING,
    encoded_config,
    is_cancelled,
    phase_of,
    survey,
)
from reconcile.planners.deploymentconfig.triggers import (
    CONFIG_CHANGE,
    image_change,
    template_changed,
    unresolved_triggers,
)
from reconcile.rules.annotations import annotate
from reconcile.rules.context import timeless
from reconcile.wire.arguments import read_config
from reconcile.wire.objects import patch_for, read_object, write_object

_MANUAL = Details(message="manual change", causes=(Cause(type="Manual"),))


def instantiate(
    config: object,
    sets: object = (),
    *,
    related: object = (),
    latest: bool = False,
    force: bool = False,
    exclude_triggers: Collection[str] = (),
) -> Plan:
    """Start a rollout if a trigger calls for one, or with `force` in any case.

    With `latest`, image triggers are first resolved through the ImageStreams in `related`.
    """
    found, index = read_config(config, sets, related=related)
    if found.spec.paused:
        raise _refusal(
            found,
            "spec.paused",
            f'deployment config "{found.name}" is paused - unpause to request a new deployment',
        )
    updated = found
    if latest and "ImageChange" not in exclude_triggers:
        resolved = {
            each: resolve(each, index) for each in found.spec.image_triggers if each.automatic or force
        }
        updated = with_triggered(
            found, {t: image for t, image in resolved.items() if image not in ("", t.last_triggered_image)}
        )
    previous = _version(found, index, found.status.latest_version) if found.status.latest_version else None
    if unresolved_triggers(updated):
        problem = f'cannot trigger a deployment for "{found.name}" because it contains unresolved images'
        raise _refusal(found, "spec.triggers", problem)
    details = _MANUAL if force else _cause(updated, previous)
    return (
        _next_version(found, updated, details, "its image triggers resolved") if details else Plan(found.ref)
    )


def rollback(
    config: object,
    sets: object,
    *,
    revision: int | None = None,
    include_template: bool = True,
    include_replication_meta: bool = False,
    include_triggers: bool = False,
    include_strategy: bool = False,
    annotations: Mapping[str, str] | None = None,
) -> Plan:
    """Roll out parts of an earlier version's config, by default the previous one's, as a new version.

    Image triggers stop being automatic, or they would undo the rollback at once.
    """
    found, index = read_config(config, sets)
    revision = _revision_to_return_to(found, revision)
    earlier, spec = _version(found, index, revision)[1].spec, found.spec
    triggers = tuple(
        evolve(each, image_change_params=evolve(params, automatic=False))
        if each.type == "ImageChange" and (params := each.image_change_params)
        else each
        for each in (earlier if include_triggers else spec).triggers
    )
    spec = evolve(
        spec,
        template=(earlier if include_template else spec).template,
        replicas=(earlier if include_replication_meta else spec).replicas,
        selector=(earlier if include_replication_meta else spec).selector,
        strategy=(earlier if include_strategy else spec).strategy,
        triggers=triggers,
    )
    metadata = evolve(found.metadata, annotations=found.metadata.annotations.updated(annotations or {}))
    updated = evolve(found, metadata=metadata, spec=spec)
    read_object(found.kind, write_object(updated))  # Parts of two valid configs need not make a valid one.
    return _next_version(found, updated, found.status.details, f"back to version {revision}")


def cancel(config: object, sets: object) -> Plan:
    """Cancel every rollout that has not finished. Later plans then restore the active version."""
    found, index = read_config(config, sets)
    state, _ = survey(found, timeless(index))
    running = [
        each for each in state.owned if phase_of(each) in (NEW, PENDING, RUNNING) and not is_cancelled(each)
    ]
    return Plan(
        found.ref,
        tuple(action for each in running for action in deployer.cancel(each, "cancelled by the user")),
    )


def retry(config: object, sets: object, pods: object = ()) -> Plan:
    """Run the latest rollout again, if it failed. Pass its hook pods, so that they run anew."""
    found, index = read_config(config, sets, pods)
    if found.spec.paused:
        raise _refusal(found, "spec.paused", "cannot retry a paused deployment config")
    version = found.status.latest_version
    failed = _controller(found, index, version)
    if phase_of(failed) != FAILED:
        problem = f"rollout #{version} is {phase_of(failed).lower()}; only failed deployments can be retried."
        raise _refusal(found, "status.latestVersion", problem)
    state, _ = survey(found, timeless(index))
    reason = f"rollout #{version} is retried"
    actions: list[Action] = [
        Delete(pod.name, grace_period_seconds=0, reason=reason, target=pod.ref)
        for pod in state.rollout_pods(failed)
    ]
    actions += annotate(
        failed, {configs.PHASE: NEW, configs.CANCELLED: None, configs.STATUS_REASON: None}, reason
    )
    return Plan(found.ref, tuple(actions))


def _next_version(
    found: DeploymentConfig, updated: DeploymentConfig, details: Details | None, reason: str
) -> Plan:
    version = found.status.latest_version + 1
    actions: list[Action] = [set_status(found, evolve(found.status, latest_version=version, details=details))]
    if patch := patch_for(found, updated):
        # OpenShift takes the next version in an ordinary update, so no trigger can fire in between. A CRD
        # ignores it there, and gets it from the status write.
        patch["status"] = {"latestVersion": version}
        actions.insert(0, Update(found.name, patch, reason=reason, target=found.ref))
    return Plan(found.ref, tuple(actions))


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
        raise about(config.ref, expected("a version number", revision, "revision"))
    if latest == 0:
        raise _refusal(config, "status.latestVersion", "cannot rollback an undeployed config")
    if latest == 1:
        problem = f'no previous deployment exists for "{config.metadata.namespace}/{config.name}"'
        raise _refusal(config, "status.latestVersion", problem)
    if revision == latest:
        raise _refusal(config, "revision", f"version {latest} is already the latest")
    return revision or latest - 1


def _controller(config: DeploymentConfig, index: Index, version: int) -> PodSet:
    name = controller_name(config, version)
    if found := index.get(PodSet, REPLICATION_CONTROLLER, config.metadata.namespace, name):
        return found
    raise _refusal(config, "sets", f"ReplicationController {name} is not among them")


def _version(config: DeploymentConfig, index: Index, version: int) -> tuple[PodSet, DeploymentConfig]:
    controller = _controller(config, index, version)
    if made_from := encoded_config(controller):
        return controller, made_from
    raise InvalidInput(
        f"metadata.annotations[{configs.ENCODED_CONFIG}]", "cannot be decoded", str(controller.ref)
    )


def _refusal(config: DeploymentConfig, path: str, problem: str) -> InvalidInput:
    return InvalidInput(path, problem, str(config.ref))
