"""Triggers: whether a config calls for a new version.

An ImageChange trigger works in two plans. One copies the image that its tag points to into the template, and
the next finds that the latest rc does not run that image. A ConfigChange trigger compares the template with
the copy of the config in the latest rc.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Update
from reconcile.model.deploymentconfig import (
    Cause,
    DeploymentConfig,
    Details,
    ImageCause,
    ImageChangeParams,
    ImageReference,
)
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.imagestream import ImageStream
from reconcile.model.index import Index
from reconcile.model.kinds import IMAGE_STREAM
from reconcile.model.sets import PodSet
from reconcile.model.templates import PodTemplate
from reconcile.planners.deploymentconfig.observed import ObservedConfig, encoded_wire
from reconcile.rules import writes
from reconcile.rules.context import Fault
from reconcile.waits import Wait
from reconcile.wire.converter import structure, unstructure
from reconcile.wire.objects import patch_for
from reconcile.wire.templates.equality import same_template
from reconcile.wire.templates.stored import stored_value

_REPOSITORY = re.compile(r"([A-Za-z0-9.-]+(:[0-9]+)?/)?[a-z0-9][a-z0-9._/-]{0,255}")
CONFIG_CHANGE = Details(message="config change", causes=(Cause(type="ConfigChange"),))


class TriggerResult(NamedTuple):
    fired: Details | None = None
    # Why a trigger could not be judged.
    obstacle: Wait | None = None


def judge_triggers(observed: ObservedConfig) -> TriggerResult:
    config = observed.config
    latest = observed.latest
    if config.status.latest_version == 0:
        if unresolved := unresolved_triggers(config):
            return TriggerResult(obstacle=waits.ImageUnresolved(unresolved))
        return TriggerResult(CONFIG_CHANGE)
    if latest is None:
        return TriggerResult()
    if config.spec.image_triggers and (images := _new_images(observed, latest)):
        sources = [ImageReference(kind="DockerImage", name=image) for image in images]
        return TriggerResult(image_change(sources))
    changed = config.spec.has_config_trigger and template_changed(config, latest)
    if changed is None:
        return TriggerResult(obstacle=waits.ConfigUnreadable(latest.name))
    return TriggerResult(CONFIG_CHANGE if changed else None)


def image_change(sources: list[ImageReference]) -> Details:
    causes = tuple(Cause(type="ImageChange", image_trigger=ImageCause(from_=source)) for source in sources)
    return Details(message="image change", causes=causes)


def unresolved_triggers(config: DeploymentConfig) -> tuple[str, ...]:
    return tuple(each.from_.name for each in config.spec.image_triggers if not each.last_triggered_image)


def template_changed(config: DeploymentConfig, rc: PodSet) -> bool | None:
    """Whether the template differs from the one encoded in the rc. None if that cannot be read."""
    wanted = config.spec.template
    wire = encoded_wire(rc)
    if wire and wire["spec"].get("template") == unstructure(wanted):
        return False
    made_from = _template_in(wire)
    if made_from is None:
        return None
    try:
        return made_from.metadata.labels != wanted.metadata.labels or not same_template(made_from, wanted)
    except InvalidInput:
        return None


def images_of(observed: ObservedConfig, template: PodTemplate) -> Sequence[str]:
    """Those of its containers, and of the init containers that a trigger names."""
    triggered = {name for trigger in observed.config.spec.image_triggers for name in trigger.container_names}
    if not triggered or observed.context.reproduces(Fault.INIT_TRIGGER):
        return template.spec.images
    given = template.spec.get("initContainers") or []
    inits = stored_value(given, "[Container]", "spec.template.spec.initContainers")
    return [
        *template.spec.images,
        *(each.get("image", "") for each in inits if each.get("name") in triggered),
    ]


def _template_in(wire: Json | None) -> PodTemplate | None:
    try:
        return structure(PodTemplate, wire["spec"].get("template")) if wire else None
    except InvalidInput:
        return None


def _new_images(observed: ObservedConfig, latest: PodSet) -> list[str]:
    running = images_of(observed, latest.spec.template)
    images = [image for image in images_of(observed, observed.config.spec.template) if image not in running]
    if not images or observed.context.reproduces(Fault.ENDLESS_TRIGGER):
        return images
    # An rc's images can differ from those it was made for: they are trimmed, and webhooks rewrite them.
    # Another rc would fare no better, and the version would rise without end.
    made_from = _template_in(encoded_wire(latest))
    known = {image.strip() for image in running}
    if made_from:
        known |= {image.strip() for image in images_of(observed, made_from)}
    return [image for image in images if image.strip() not in known]


def follow_image_streams(config: DeploymentConfig, index: Index) -> Update | None:
    automatic = [trigger for trigger in config.spec.image_triggers if trigger.automatic]
    # A caller who passes no stream leaves resolving to OpenShift's own trigger controller.
    if not [trigger for trigger in automatic if stream_of(trigger, index)]:
        return None
    images = {trigger: resolve(trigger, index) or trigger.last_triggered_image for trigger in automatic}
    if not all(images.values()) or (updated := with_triggered(config, images)) == config:
        return None
    reason = ", ".join(f"{trigger.from_.name} is {image}" for trigger, image in images.items())
    return writes.update(config, patch_for(config, updated), reason, "ImageResolved")


def resolve(trigger: ImageChangeParams, index: Index) -> str:
    """The image that the trigger's tag points to, or an empty string."""
    stream = stream_of(trigger, index)
    if stream is None:
        return ""
    history = next((each.items for each in stream.status.tags if each.tag == trigger.tag), ())
    if not history:
        return ""
    policy = next((each.reference_policy for each in stream.spec.tags if each.name == trigger.tag), None)
    repository = stream.status.docker_image_repository
    if policy and policy.type == "Local" and history[0].image and _REPOSITORY.fullmatch(repository):
        return f"{repository}@{history[0].image}"  # Pulled through the cluster's own registry.
    return history[0].docker_image_reference


def with_triggered(config: DeploymentConfig, images: Mapping[ImageChangeParams, str]) -> DeploymentConfig:
    """The config with each image in its trigger, and in the containers that the trigger names."""
    by_container = {name: image for trigger, image in images.items() for name in trigger.container_names}
    triggers = []
    for trigger in config.spec.triggers:
        image = trigger.image_change_params and images.get(trigger.image_change_params)
        triggers.append(trigger if image is None else trigger.with_params(last_triggered_image=image))
    template = config.spec.template.with_images(by_container)
    return evolve(config, spec=evolve(config.spec, template=template, triggers=tuple(triggers)))


def stream_of(trigger: ImageChangeParams, index: Index) -> ImageStream | None:
    return index.get(ImageStream, IMAGE_STREAM, trigger.from_.namespace, trigger.from_.name.partition(":")[0])
