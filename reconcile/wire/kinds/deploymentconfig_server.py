"""What OpenShift's server does when a DeploymentConfig is created or updated.

Previews and `apply` use this, so that they store and refuse what that server would.
"""

import re

from attrs import evolve

from reconcile.model.deploymentconfig import ConfigSpec, ConfigStatus, DeploymentConfig
from reconcile.model.errors import shown
from reconcile.model.frozen import Json
from reconcile.model.templates import all_containers
from reconcile.wire.kinds.checks import check_label, require
from reconcile.wire.templates.images import parse_image
from reconcile.wire.templates.quantities import read_quantity
from reconcile.wire.templates.stored import stored_value

_STREAM = re.compile(r"[a-z0-9]+(?:[._-][a-z0-9]+)*")
_SUBDOMAIN = re.compile(r"[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?")


def check_written_config(spec: ConfigSpec, pod: Json) -> None:
    """What the server would have checked, for a config that none has seen."""
    for position, trigger in enumerate(spec.triggers):
        if trigger.type == "ImageChange" and (params := trigger.image_change_params):
            path = f"spec.triggers[{position}].imageChangeParams.from"
            is_stream = _STREAM.fullmatch(params.from_.name.partition(":")[0])
            problem = "must name its stream in lower-case letters, digits, '.', '_' and '-'"
            require(is_stream, f"{path}.name", problem)
            is_namespace = _SUBDOMAIN.fullmatch(params.from_.namespace)
            require(is_namespace, f"{path}.namespace", "is not a namespace's name")
    strategy = spec.strategy
    for key, value in strategy.labels.items():
        check_label(key, (value,), "spec.strategy.labels")
    resources = stored_value(strategy.resources, "ResourceRequirements", "spec.strategy.resources")
    for name, limit in resources.get("limits", {}).items():
        fits = read_quantity(resources.get("requests", {}).get(name, 0)) <= read_quantity(limit)
        require(fits, f"spec.strategy.resources.requests.{name}", "may not be above its limit")
    images = {container.get("name"): container.get("image") or "" for container in all_containers(pod)}
    hooks = filter(None, map(strategy.hook, ("pre", "mid", "post")))
    for name in (tag.container_name for hook in hooks for tag in hook.tag_images):
        problem = f"tagImages names the container {shown(name)}, whose image is no valid reference"
        require(parse_image(images.get(name, "")), "spec.strategy", problem)


def created(config: DeploymentConfig) -> DeploymentConfig:
    spec = config.spec
    triggers = tuple(each.with_params(last_triggered_image="") for each in spec.triggers)
    limit = 10 if spec.revision_history_limit is None else spec.revision_history_limit
    spec = evolve(spec, triggers=triggers, revision_history_limit=limit)
    return evolve(config, spec=spec, status=ConfigStatus())


def updated(
    before: DeploymentConfig, after: DeploymentConfig, body: Json, subresource: str | None
) -> tuple[DeploymentConfig, bool]:
    """The config as it is stored, and whether it is a new generation for more than its spec."""
    version = before.status.latest_version
    if subresource:
        require(after.status.latest_version >= version, "status.latestVersion", "cannot be decremented")
        is_later = after.status.observed_generation >= before.status.observed_generation
        require(is_later, "status.observedGeneration", "cannot be decremented")
    elif (body.get("status") or {}).get("latestVersion") == version + 1:
        return evolve(after, status=evolve(after.status, latest_version=version + 1)), True
    return after, False
