"""Whether a config calls for a new version."""

from collections.abc import Sequence
from typing import NamedTuple

from reconcile.model import waits
from reconcile.model.configs import Cause, DeploymentConfig, Details, ImageCause, ImageReference
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.sets import PodSet
from reconcile.model.templates import PodTemplate
from reconcile.model.waits import Wait
from reconcile.planners.deploymentconfig.state import State, encoded_wire
from reconcile.rules.faults import Fault
from reconcile.wire.records import structure, unstructure
from reconcile.wire.templates.equality import same_template
from reconcile.wire.templates.stored import stored_value

CONFIG_CHANGE = Details(message="config change", causes=(Cause(type="ConfigChange"),))


class Verdict(NamedTuple):
    fired: Details | None = None
    # Why a trigger could not be judged.
    obstacle: Wait | None = None


def judge_triggers(state: State) -> Verdict:
    config, latest = state.config, state.latest
    if config.status.latest_version == 0:
        unresolved = unresolved_triggers(config)
        return Verdict(obstacle=waits.ImageUnresolved(unresolved)) if unresolved else Verdict(CONFIG_CHANGE)
    if latest is None:
        return Verdict()
    if config.spec.image_triggers and (images := _new_images(state, latest)):
        return Verdict(image_change([ImageReference(kind="DockerImage", name=image) for image in images]))
    changed = config.spec.has_config_trigger and template_changed(config, latest)
    if changed is None:
        return Verdict(obstacle=waits.ConfigUnreadable(latest.name))
    return Verdict(CONFIG_CHANGE if changed else None)


def image_change(sources: list[ImageReference]) -> Details:
    causes = tuple(Cause(type="ImageChange", image_trigger=ImageCause(from_=source)) for source in sources)
    return Details(message="image change", causes=causes)


def unresolved_triggers(config: DeploymentConfig) -> tuple[str, ...]:
    return tuple(each.from_.name for each in config.spec.image_triggers if not each.last_triggered_image)


def template_changed(config: DeploymentConfig, controller: PodSet) -> bool | None:
    """Whether the template differs from the one encoded in the controller. None if that cannot be read."""
    wanted, wire = config.spec.template, encoded_wire(controller)
    if wire and wire["spec"].get("template") == unstructure(wanted):
        return False
    if (made_from := _template_in(wire)) is None:
        return None
    try:
        return made_from.metadata.labels != wanted.metadata.labels or not same_template(made_from, wanted)
    except InvalidInput:
        return None


def images_of(state: State, template: PodTemplate) -> Sequence[str]:
    """Those of its containers, and of the init containers that a trigger names."""
    if not (triggers := state.config.spec.image_triggers) or state.context.reproduces(Fault.INIT_TRIGGER):
        return template.spec.images
    named = {name for trigger in triggers for name in trigger.container_names}
    inits = stored_value(
        template.spec.get("initContainers") or [], "[Container]", "spec.template.spec.initContainers"
    )
    return [*template.spec.images, *(each.get("image", "") for each in inits if each.get("name") in named)]


def _template_in(wire: Json | None) -> PodTemplate | None:
    try:
        return structure(PodTemplate, wire["spec"].get("template")) if wire else None
    except InvalidInput:
        return None


def _new_images(state: State, latest: PodSet) -> list[str]:
    running = images_of(state, latest.spec.template)
    images = [image for image in images_of(state, state.config.spec.template) if image not in running]
    if not images or state.context.reproduces(Fault.ENDLESS_TRIGGER):
        return images
    # A controller's images can differ from those it was made for: they are trimmed, and webhooks rewrite
    # them. Another controller would fare no better, and the version would rise without end.
    made_from = _template_in(encoded_wire(latest))
    known = {image.strip() for image in (*running, *(images_of(state, made_from) if made_from else ()))}
    return [image for image in images if image.strip() not in known]
