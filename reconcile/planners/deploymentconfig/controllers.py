"""Making the controller for a version, and pruning old ones."""

import json
from collections.abc import Collection

from reconcile.model import configs
from reconcile.model.actions import Action, Create, Delete
from reconcile.model.configs import DeploymentConfig
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import NO_LABELS, Document
from reconcile.model.kinds import REPLICATION_CONTROLLER
from reconcile.model.objects import Metadata
from reconcile.model.sets import PodSet, PodSetSpec
from reconcile.model.templates import PodSpec, PodTemplate, TemplateMetadata
from reconcile.planners.deploymentconfig.state import NEW, State, is_finished, version_of
from reconcile.rules.faults import Fault
from reconcile.rules.ownership import controller_reference
from reconcile.wire.objects import write_object
from reconcile.wire.sources.clients import plain

_MOST_ANNOTATION_BYTES = 256 * 1024


def controller_name(config: DeploymentConfig, version: int) -> str:
    return f"{config.name}-{version}"


def create_controller(config: DeploymentConfig) -> Create:
    meta, spec, version = config.metadata, config.spec, config.status.latest_version
    name = controller_name(config, version)
    if len(name) > 63:
        raise InvalidInput(
            "metadata.name", f"is too long: with -{version} it must fit in a label of 63 characters"
        )
    origin = {configs.CONFIG_NAME: config.name, configs.VERSION: str(version)}
    own_pods = {"deploymentconfig": config.name, "deployment": name}
    cause = config.status.details.message if config.status.details else ""
    annotations = {
        **origin,
        configs.PHASE: NEW,
        configs.FINAL_REPLICAS: "0",
        configs.TARGET_REPLICAS: str(spec.replicas),
        configs.ENCODED_CONFIG: _encode(config),
        configs.STATUS_REASON: cause or None,
        configs.LEFT_TO_OTHERS: meta.annotations.get(configs.LEFT_TO_OTHERS),
    }
    if sum(len(f"{key}{value}".encode()) for key, value in annotations.items()) > _MOST_ANNOTATION_BYTES:
        raise InvalidInput(
            "spec", "is too large: a version keeps a copy of its config in annotations, of at most 256 KiB"
        )
    pod = spec.template.spec.thaw()
    for container in pod.get("containers") or ():
        container["image"] = (container.get("image") or "").strip()
    pod_metadata = TemplateMetadata(
        labels=spec.template.metadata.labels.updated(own_pods),
        annotations=spec.template.metadata.annotations.updated({**origin, configs.DEPLOYMENT_NAME: name}),
    )
    controller = PodSet(
        kind=REPLICATION_CONTROLLER,
        metadata=Metadata(
            name=name,
            namespace=meta.namespace,
            labels=meta.labels.updated({configs.CONFIG_NAME: config.name}),
            annotations=NO_LABELS.updated(annotations),
            owner_references=(controller_reference(config),),
        ),
        spec=PodSetSpec(
            replicas=0,
            selector=spec.selector.narrowed(own_pods),
            template=PodTemplate(metadata=pod_metadata, spec=PodSpec(pod)),
            min_ready_seconds=spec.min_ready_seconds,
        ),
    )
    reason = f"version {version} ({cause or 'no cause recorded'}) has no controller yet"
    return Create(
        name,
        0,
        manifest=Document(write_object(controller)),
        reason=reason,
        target=controller.ref,
        code="SetCreated",
    )


def _encode(config: DeploymentConfig) -> str:
    wire = write_object(config)
    for container in wire["spec"]["template"]["spec"].get("containers") or ():
        if not container.get("image"):
            container.pop("image", None)
    return json.dumps(plain(wire), sort_keys=True, separators=(",", ":"))


def prune(state: State, written: Collection[Action]) -> list[Action]:
    """Delete the empty controllers beyond the history limit. One that is written to waits a pass."""
    limit = state.config.spec.revision_history_limit
    if limit is None or len(state.owned) <= limit:
        return []
    if state.active:
        history = [each for each in state.owned if version_of(each) < version_of(state.active)]
    else:
        history = [each for each in state.owned if version_of(each) != state.config.status.latest_version]
    spent = history[: max(0, len(history) - limit)]
    if state.active and not state.context.reproduces(Fault.UNBOUNDED_HISTORY):
        failed = [
            each
            for each in state.owned[:-1]
            if version_of(each) > version_of(state.active) and is_finished(each)
        ]
        spent += failed[: max(0, len(failed) - limit)]
    spared = {action.name for action in written}
    return [
        Delete(
            each.name,
            reason=f"it is empty, and beyond the history limit of {limit}",
            target=each.ref,
            code="SetPruned",
        )
        for each in spent
        if not (each.size or each.name in spared or each.metadata.deletion_timestamp)
    ]
