"""How DeploymentConfigs are read, with the defaults and checks of OpenShift's server.

They are applied to stored configs too, since a CRD that stands in for that server neither defaults nor
checks.
"""

import re
from typing import TypeVar

from attrs import evolve

from reconcile.model import kinds
from reconcile.model.deploymentconfig import (
    DEFAULT_TIMEOUT,
    ConfigSpec,
    ConfigStrategy,
    DeploymentConfig,
    EnvVar,
    Hook,
    RecreateParams,
    RollingParams,
    Trigger,
)
from reconcile.model.errors import InvalidInput, as_text, expected
from reconcile.model.frozen import Json
from reconcile.model.imagestream import ImageStream
from reconcile.model.kinds import Kind
from reconcile.model.selectors import Selector
from reconcile.model.sets import PodSet
from reconcile.model.templates import PodTemplate, all_containers
from reconcile.wire.converter import structure, with_own_fields
from reconcile.wire.kinds.checks import (
    check_limits,
    check_selector,
    check_written_template,
    require,
    unknown_paths,
)
from reconcile.wire.kinds.deploymentconfig_server import check_written_config, created, updated
from reconcile.wire.kinds.field_moves import FLAT_SELECTOR
from reconcile.wire.kinds.spec import KindSpec, all_fields
from reconcile.wire.sources.clients import fields_of
from reconcile.wire.templates.stored import stored_value

_Params = TypeVar("_Params", RollingParams, RecreateParams)

_C_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def _config_fields(kind: Kind, data: Json) -> Json:
    fields = all_fields(kind, data)
    spec = fields_of(data.get("spec")) or {}
    strategy = fields_of(spec.get("strategy"))
    if not strategy:
        return fields
    strategy["type"] = strategy.get("type") or "Rolling"
    limits = fields_of(strategy.get("rollingParams")) or {}
    # Only "0%" spelled just so leaves the other limit at its default.
    if any(re.fullmatch("00+%", as_text(limits.get(name))) for name in ("maxSurge", "maxUnavailable")):
        strategy["rollingParams"] = {"maxSurge": 0, "maxUnavailable": 0, **limits}
    # The server keeps the parameters of the other strategy unchecked, so they may hold what no field can.
    is_recreate = strategy["type"] == "Recreate"
    name = "rollingParams" if is_recreate else "recreateParams"
    cls = RollingParams if is_recreate else RecreateParams
    if strategy["type"] != "Custom" and strategy.get(name):
        try:
            structure(cls, strategy[name])
        except InvalidInput:
            strategy = with_own_fields(ConfigStrategy, strategy, name)
    return {**fields, "spec": {**spec, "strategy": strategy}}


def finish_config(config: DeploymentConfig) -> DeploymentConfig:
    spec = config.spec
    labels = spec.template.metadata.labels
    selector = Selector(match_labels=labels) if spec.selector.empty else spec.selector
    check_selector(selector, labels)
    pod = _checked_pod(spec.template)
    triggers = tuple(
        _finish_trigger(trigger, config.metadata.namespace, f"spec.triggers[{position}]")
        for position, trigger in enumerate(spec.triggers)
    )
    spec = evolve(spec, selector=selector, triggers=triggers, strategy=_finish_strategy(spec.strategy, pod))
    _check_images(spec, pod)
    # The server looks at one timeout only, whichever strategy is in force.
    timed = spec.strategy.rolling_params or spec.strategy.recreate_params
    deadline = spec.strategy.active_deadline_seconds
    fits = not timed or timed.timeout_seconds < deadline
    require(fits, "spec.strategy.activeDeadlineSeconds", "must exceed timeoutSeconds")
    timeout = (timed.timeout_seconds or deadline) if timed else DEFAULT_TIMEOUT
    fits = spec.min_ready_seconds < min(timeout, deadline)
    require(fits, "spec.minReadySeconds", "must be below the strategy's timeout and deadline")
    if not config.metadata.uid:
        check_written_template(spec.template)
        check_written_config(spec, pod)
    return evolve(config, spec=spec)


def _checked_pod(template: PodTemplate) -> Json:
    pod = template.spec.thaw()
    path = "spec.template.spec"
    # Init containers are the one part read here whose shape nothing has checked yet.
    stored_value(pod.get("initContainers") or [], "[Container]", f"{path}.initContainers")
    require(pod.get("restartPolicy") in (None, "", "Always"), f"{path}.restartPolicy", "must be Always")
    require(pod.get("activeDeadlineSeconds") is None, f"{path}.activeDeadlineSeconds", "may not be set")
    for position, container in enumerate(pod.get("containers") or ()):
        is_named = isinstance(container.get("name"), str)
        require(is_named, f"{path}.containers[{position}].name", "must be a string")
    return pod


def _check_images(spec: ConfigSpec, pod: Json) -> None:
    triggered = [name for trigger in spec.image_triggers for name in trigger.container_names]
    for field, excused in (("containers", triggered), ("initContainers", [])):
        for position, container in enumerate(pod.get(field) or ()):
            is_given = container.get("image") or container.get("name") in excused
            require(is_given, f"spec.template.spec.{field}[{position}].image", "is required")


def _finish_trigger(trigger: Trigger, namespace: str, path: str) -> Trigger:
    require(trigger.type, f"{path}.type", "is required")
    params = trigger.image_change_params
    path = f"{path}.imageChangeParams"
    if trigger.type != "ImageChange":
        return trigger
    if params is None:
        raise expected("the parameters of an ImageChange trigger", None, path)
    require(params.container_names, f"{path}.containerNames", "is required")
    source = params.from_
    is_stream = source.kind in ("ImageStream", "ImageRepository")
    require(is_stream or source.kind in ("", "ImageStreamTag"), f"{path}.from.kind", "must be ImageStreamTag")
    name = f"{source.name}:latest" if is_stream and ":" not in source.name else source.name
    if not all(name.partition(":")[:2]):
        raise expected("'stream:tag'", name, f"{path}.from.name")
    source = evolve(source, kind="ImageStreamTag", name=name, namespace=source.namespace or namespace)
    return evolve(trigger, image_change_params=evolve(params, from_=source))


def _finish_strategy(strategy: ConfigStrategy, pod: Json) -> ConfigStrategy:
    path = "spec.strategy"
    rolling = strategy.rolling_params or (RollingParams() if strategy.type == "Rolling" else None)
    recreate = strategy.recreate_params or (RecreateParams() if strategy.type == "Recreate" else None)
    if rolling:
        surge, unavailable = rolling.limits
        rolling = evolve(rolling, max_surge=surge, max_unavailable=unavailable)
    if rolling and strategy.type != "Recreate":
        check_limits(*rolling.limits, f"{path}.rollingParams")
        require(rolling.interval_seconds, f"{path}.rollingParams.intervalSeconds", "must be at least 1")
        require(
            rolling.update_period_seconds, f"{path}.rollingParams.updatePeriodSeconds", "must be at least 1"
        )
        require(rolling.timeout_seconds, f"{path}.rollingParams.timeoutSeconds", "must be at least 1")
        rolling = _finish_hooks(rolling, pod, f"{path}.rollingParams")
    if recreate and strategy.type != "Rolling":
        require(recreate.timeout_seconds, f"{path}.recreateParams.timeoutSeconds", "must be at least 1")
        recreate = _finish_hooks(recreate, pod, f"{path}.recreateParams")
    require(strategy.custom_params or strategy.type != "Custom", f"{path}.customParams", "is required")
    if strategy.custom_params:
        _check_env(strategy.custom_params.environment, f"{path}.customParams.environment")
    return evolve(strategy, rolling_params=rolling, recreate_params=recreate)


def _finish_hooks(params: _Params, pod: Json, path: str) -> _Params:
    for stage in ("pre", "mid", "post"):
        if hook := getattr(params, stage, None):
            finished: Json = {stage: _finish_hook(hook, pod, f"{path}.{stage}")}
            params = evolve(params, **finished)
    return params


def _finish_hook(hook: Hook, pod: Json, path: str) -> Hook:
    require(hook.failure_policy, f"{path}.failurePolicy", "is required")
    require(bool(hook.exec_new_pod) != bool(hook.tag_images), path, "needs execNewPod or tagImages, not both")
    containers = pod.get("containers") or []
    only = containers[0]["name"] if len(containers) == 1 else ""
    if run := hook.exec_new_pod:
        path = f"{path}.execNewPod"
        require(run.command, f"{path}.command", "is required")
        require(run.container_name or only, f"{path}.containerName", "is required")
        require(all(run.volumes), f"{path}.volumes", "may not hold an empty name")
        _check_env(run.env, f"{path}.env")
        return evolve(hook, exec_new_pod=evolve(run, container_name=run.container_name or only))
    tags = tuple(evolve(tag, container_name=tag.container_name or only) for tag in hook.tag_images)
    names = [container.get("name") for container in all_containers(pod)]
    for position, tag in enumerate(tags):
        at = f"{path}.tagImages[{position}]"
        require(tag.container_name in names, f"{at}.containerName", "names no container of the template")
        require(tag.to.kind == "ImageStreamTag", f"{at}.to.kind", "must be ImageStreamTag")
        require(tag.to.name, f"{at}.to.name", "is required")
    return evolve(hook, tag_images=tags)


def _check_env(variables: tuple[EnvVar, ...], path: str) -> None:
    for position, variable in enumerate(variables):
        if not _C_IDENTIFIER.fullmatch(variable.name):
            raise expected("a C identifier", variable.name, f"{path}[{position}].name")


# OpenShift's kinds were once in the core group, "v1".
KIND_SPECS = (
    KindSpec(
        kind=kinds.DEPLOYMENT_CONFIG,
        cls=DeploymentConfig,
        aliases=("v1",),
        moves=FLAT_SELECTOR,
        fields=_config_fields,
        finish=finish_config,
        set_kind=kinds.REPLICATION_CONTROLLER,
        member_kind=kinds.POD,
        related_kind=kinds.IMAGE_STREAM,
        on_create=created,
        on_update=updated,
        identifying_field="triggers",
        unknown_paths=unknown_paths,
    ),
    KindSpec(kind=kinds.REPLICATION_CONTROLLER, cls=PodSet, moves=FLAT_SELECTOR),
    KindSpec(kind=kinds.IMAGE_STREAM, cls=ImageStream, aliases=("v1",), is_shared=True),
)
