"""Resolving ImageChange triggers through ImageStreams."""

import re
from collections.abc import Mapping

from attrs import evolve

from reconcile.model.actions import Update
from reconcile.model.configs import DeploymentConfig, ImageChangeParams
from reconcile.model.index import Index
from reconcile.model.kinds import IMAGE_STREAM
from reconcile.model.streams import ImageStream
from reconcile.wire.objects import patch_for

_REPOSITORY = re.compile(r"([A-Za-z0-9.-]+(:[0-9]+)?/)?[a-z0-9][a-z0-9._/-]{0,255}")


def follow_image_streams(config: DeploymentConfig, index: Index) -> Update | None:
    automatic = [trigger for trigger in config.spec.image_triggers if trigger.automatic]
    # A caller who passes no stream leaves resolving to OpenShift's own trigger controller.
    if not [trigger for trigger in automatic if stream_of(trigger, index)]:
        return None
    images = {trigger: resolve(trigger, index) or trigger.last_triggered_image for trigger in automatic}
    if not all(images.values()) or (updated := with_triggered(config, images)) == config:
        return None
    reason = ", ".join(f"{trigger.from_.name} is {image}" for trigger, image in images.items())
    return Update(
        config.name, patch_for(config, updated), reason=reason, target=config.ref, code="ImageResolved"
    )


def resolve(trigger: ImageChangeParams, index: Index) -> str:
    """The image that the trigger's tag points to, or an empty string."""
    stream, tag = stream_of(trigger, index), trigger.tag
    history = next((each.items for each in stream.status.tags if each.tag == tag), ()) if stream else ()
    if not (stream and history):
        return ""
    policy = next((each.reference_policy for each in stream.spec.tags if each.name == tag), None)
    repository = stream.status.docker_image_repository
    if policy and policy.type == "Local" and history[0].image and _REPOSITORY.fullmatch(repository):
        return f"{repository}@{history[0].image}"
    return history[0].docker_image_reference


def with_triggered(config: DeploymentConfig, images: Mapping[ImageChangeParams, str]) -> DeploymentConfig:
    """The config with each image in its trigger, and in the containers that the trigger names."""
    spec = config.spec
    template = spec.template.with_images(
        {name: image for trigger, image in images.items() for name in trigger.container_names}
    )
    triggers = tuple(
        evolve(each, image_change_params=evolve(params, last_triggered_image=images[params]))
        if (params := each.image_change_params) and params in images
        else each
        for each in spec.triggers
    )
    return evolve(config, spec=evolve(spec, template=template, triggers=triggers))


def stream_of(trigger: ImageChangeParams, index: Index) -> ImageStream | None:
    return index.get(ImageStream, IMAGE_STREAM, trigger.from_.namespace, trigger.from_.name.partition(":")[0])
