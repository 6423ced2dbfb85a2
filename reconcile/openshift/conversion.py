"""From a DeploymentConfig to the nearest Deployment, with a list of all that is left behind.

Only fields that are known to mean the same are copied. Any other becomes a `Loss`, and none goes in silence.
"""

import json
from collections.abc import Iterator

import attrs

from reconcile.model import deploymentconfig as keys
from reconcile.model.deployment import LAST_APPLIED
from reconcile.model.deploymentconfig import ConfigStrategy, DeploymentConfig, RollingParams
from reconcile.model.frozen import Json
from reconcile.model.kinds import DEPLOYMENT
from reconcile.model.objects import MAX_INT32, KeepsUnknownFields
from reconcile.model.templates import all_containers
from reconcile.wire.arguments import read_config
from reconcile.wire.converter import unstructure
from reconcile.wire.sources.clients import fields_of, plain_dict
from reconcile.wire.sources.items import Items
from reconcile.wire.templates.stored import stored_template, unknown_fields

_TRIGGERS = "image.openshift.io/triggers"
# Stands for a namespace that the manifest leaves open, which the result must leave open too.
_ANY_NAMESPACE = "left.open"


@attrs.frozen
class Loss:
    """Something of the config, at `path`, that the Deployment does not do."""

    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


@attrs.frozen
class Conversion:
    """A Deployment's manifest as plain JSON, and what could not be carried over to it."""

    manifest: Json = attrs.field(hash=False, repr=False)
    losses: tuple[Loss, ...]


def to_deployment(config: object) -> Conversion:
    """Convert a DeploymentConfig. Values are spelled out wherever the two kinds default differently."""
    items = list(Items(lambda _: None).of(config))
    stored_template(read_config(items)[0])  # Any fault is reported for the config as it was written.
    source, _ = read_config([_with_namespace(item) for item in items])
    spec = _spec(source)
    # A stored config's fields are known to its server, however new they are. A manifest's may be long gone.
    dropped = [] if source.metadata.uid else list(_drop_unknown_fields(spec["template"]))
    header = {"apiVersion": DEPLOYMENT.api_version, "kind": DEPLOYMENT.name}
    manifest = plain_dict({**header, "metadata": _metadata(source), "spec": spec})
    return Conversion(manifest, (*_losses(source), *_strategy_losses(source.spec.strategy), *dropped))


def _with_namespace(item: object) -> object:
    if not isinstance(item, dict) or not (metadata := fields_of(item.get("metadata"))):
        return item
    return {**item, "metadata": {**metadata, "namespace": metadata.get("namespace") or _ANY_NAMESPACE}}


def _metadata(config: DeploymentConfig) -> Json:
    meta = config.metadata
    annotations = meta.annotations.updated(dict.fromkeys((LAST_APPLIED, keys.LEFT_TO_OTHERS, keys.REQUESTED)))
    if triggers := list(_image_triggers(config)):
        annotations = annotations.updated({_TRIGGERS: json.dumps(triggers)})
    metadata = {
        "name": meta.name,
        "namespace": None if meta.namespace == _ANY_NAMESPACE else meta.namespace,
        "labels": meta.labels,
        "annotations": annotations,
        "ownerReferences": [unstructure(owner) for owner in meta.owner_references],
    }
    return {name: value for name, value in metadata.items() if value}


def _spec(config: DeploymentConfig) -> Json:
    spec = config.spec
    history = config.spec.revision_history_limit
    if history is None:
        # OpenShift fills in 10 when it creates a config, and takes a later absence for "keep everything".
        history = MAX_INT32 if config.metadata.uid else 10
    strategy: Json = {"type": "Recreate" if spec.strategy.type == "Recreate" else "RollingUpdate"}
    if rolling := spec.strategy.rolling:
        strategy["rollingUpdate"] = dict(zip(("maxSurge", "maxUnavailable"), rolling.limits, strict=True))
    return {
        "replicas": spec.replicas,
        "selector": unstructure(spec.selector),
        "strategy": strategy,
        "progressDeadlineSeconds": spec.strategy.timeout_seconds,
        "revisionHistoryLimit": history,
        **({"minReadySeconds": spec.min_ready_seconds} if spec.min_ready_seconds else {}),
        **({"paused": True} if spec.paused else {}),
        "template": _template(config),
    }


def _template(config: DeploymentConfig) -> Json:
    template = plain_dict(unstructure(config.spec.template))
    triggers = config.spec.image_triggers
    triggered = {name: each.last_triggered_image for each in triggers for name in each.container_names}
    for container in all_containers(template["spec"]):
        image = (container.get("image") or "").strip() or triggered.get(container.get("name", ""))
        # A Deployment's image may not be empty, so a blank holds the place until the trigger fills it.
        container["image"] = image or " "
    return template


def _drop_unknown_fields(template: Json) -> Iterator[Loss]:
    for name, parent, path, _ in list(unknown_fields(template)):
        del parent[name]
        yield Loss(f"{path}.{name}", "Kubernetes 1.34 has no such field, and would refuse it")


def _image_triggers(config: DeploymentConfig) -> Iterator[Json]:
    pod = config.spec.template.spec.thaw()
    for trigger in config.spec.image_triggers:
        source = {"kind": trigger.from_.kind, "name": trigger.from_.name}
        if trigger.from_.namespace != config.metadata.namespace:
            source["namespace"] = trigger.from_.namespace
        for field in ("containers", "initContainers"):
            for container in pod.get(field) or ():
                name = container.get("name")
                if name in trigger.container_names:
                    path = f'spec.template.spec.{field}[?(@.name=="{name}")].image'
                    paused = {} if trigger.automatic else {"paused": True}
                    yield {"from": source, "fieldPath": path, **paused}


def _losses(config: DeploymentConfig) -> Iterator[Loss]:
    meta = config.metadata
    spec = config.spec
    if meta.finalizers:
        yield Loss("metadata.finalizers", "whatever removes them may not know the Deployment")
    if keys.LEFT_TO_OTHERS in meta.annotations:
        yield Loss(f"metadata.annotations[{keys.LEFT_TO_OTHERS}]", "a Deployment has no deployer pod")
    if spec.test:
        yield Loss("spec.test", "a Deployment keeps its pods running after a rollout")
    if not spec.has_config_trigger:
        message = "a Deployment rolls out every change of its template, unless it is paused"
        yield Loss("spec.triggers", message)
    names = [each.get("name") for each in all_containers(spec.template.spec.thaw())]
    for position, trigger in enumerate(spec.triggers):
        path = f"spec.triggers[{position}]"
        params = trigger.image_change_params
        if trigger.type not in ("ConfigChange", "ImageChange"):
            yield Loss(path, f"a Deployment has no trigger of type {trigger.type}")
        elif params and (missing := [name for name in params.container_names if name not in names]):
            message = f"the template has no container {missing[0]}"
            yield Loss(f"{path}.imageChangeParams.containerNames", message)
        yield from _unknown(trigger, path)
        yield from _unknown(params, f"{path}.imageChangeParams")
    if spec.template.metadata.labels.get("deploymentconfig") != config.name:
        message = "pods no longer get the label deploymentconfig: check Services that select by it"
        yield Loss("spec.template.metadata.labels", message)
    yield from _unknown(config, "")
    yield from _unknown(spec, "spec")


def _strategy_losses(strategy: ConfigStrategy) -> Iterator[Loss]:
    path = "spec.strategy"
    if strategy.type == "Custom":
        yield Loss(f"{path}.type", "a Deployment has no Custom strategy, so it gets RollingUpdate")
    if strategy.custom_params:
        yield Loss(f"{path}.customParams", "a Deployment runs no program of its own for a rollout")
    both = {"rollingParams": strategy.rolling_params, "recreateParams": strategy.recreate_params}
    for name, params in both.items():
        for stage in ("pre", "mid", "post"):
            if getattr(params, stage, None):
                message = "a Deployment has no lifecycle hooks: use an init container or a Job"
                yield Loss(f"{path}.{name}.{stage}", message)
        yield from _unknown(params, f"{path}.{name}")
    pace = strategy.rolling_params or RollingParams()
    usual = ConfigStrategy()
    paces = {"intervalSeconds": pace.interval_seconds, "updatePeriodSeconds": pace.update_period_seconds}
    for name, seconds in paces.items():
        if seconds != 1:
            message = "a Deployment has no pace: minReadySeconds is the nearest"
            yield Loss(f"{path}.rollingParams.{name}", message)
    for name in ("resources", "labels", "annotations"):
        if getattr(strategy, name):
            message = "they are for deployer and hook pods, which a Deployment does not have"
            yield Loss(f"{path}.{name}", message)
    if strategy.active_deadline_seconds != usual.active_deadline_seconds:
        yield Loss(f"{path}.activeDeadlineSeconds", "a Deployment has no limit on a rollout's whole duration")
    yield from _unknown(strategy, path)


def _unknown(part: KeepsUnknownFields | None, path: str) -> Iterator[Loss]:
    for name in part.extra if part else ():
        yield Loss(f"{path}.{name}".lstrip("."), "this field is not known here")
