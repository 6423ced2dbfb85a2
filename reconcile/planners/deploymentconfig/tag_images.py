"""A `tagImages` hook, which runs no pod: the plan updates the tags itself, before it moves on.

A planner never hears that the server has refused a request. But a refusal ends the plan, so the time of the
first try is written before the tags, and a hook that is still due `timeoutSeconds` later has failed. That
time is on the config, since the rc's one request must follow the tags.
"""

import re
from collections.abc import Iterable, Sequence

from reconcile import waits
from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Action, Update
from reconcile.model.deploymentconfig import Hook
from reconcile.model.errors import shown
from reconcile.model.imagestream import ImageStream
from reconcile.model.kinds import IMAGE_STREAM, IMAGE_STREAM_TAG
from reconcile.model.objects import Ref
from reconcile.model.templates import all_containers
from reconcile.planners.deploymentconfig.active_rollout import ActiveRollout
from reconcile.planners.deploymentconfig.observed import ObservedConfig, is_finished, read_stamp, write_stamp
from reconcile.rules import writes

_TAG = re.compile(r"[a-z0-9][a-z0-9-]{0,62}/[a-z0-9][a-z0-9._-]{0,119}:\w[\w.-]{0,127}", re.ASCII)


def tag_images(rollout: ActiveRollout, stage: str, hook: Hook) -> tuple[list[Action], str | None]:
    """The hook's writes, and why it has failed, if it has."""
    tagging, failure = _wanted_tags(rollout, stage, hook)
    if not tagging:
        return [], failure
    config = rollout.observed.config
    now = rollout.context.now
    prefix = f"{rollout.new.name} {stage} "
    stored = config.metadata.annotations.get(keys.TAGGING, "")
    since = read_stamp(stored.removeprefix(prefix)) or now
    if now > since + rollout.patience:
        tags = waits.listed([each.name for each in tagging])
        return [], f"{tags} could not be tagged for {rollout.strategy.timeout_seconds}s"
    starting = {keys.TAGGING: prefix + write_stamp(since)}
    return [
        *writes.annotate(config, starting, f"the {stage} hook starts", "ProgressRecorded"),
        *tagging,
    ], failure


def has_tags(actions: Iterable[Action]) -> bool:
    return any(action.code == "ImageTagged" for action in actions)


def forget_tagging(observed: ObservedConfig, actions: Sequence[Action]) -> list[Action]:
    """Once a rollout is over, so that a retry gets the whole time again."""
    if keys.TAGGING not in observed.config.metadata.annotations or has_tags(actions):
        return []
    fails = any(action.code == "RolloutFailed" for action in actions)
    if observed.latest and not (fails or is_finished(observed.latest)):
        return []
    return writes.annotate(observed.config, {keys.TAGGING: None}, "its rollout is over", "ProgressRecorded")


def _wanted_tags(rollout: ActiveRollout, stage: str, hook: Hook) -> tuple[list[Action], str | None]:
    containers = all_containers(rollout.new.spec.template.spec.thaw())
    images = {each.get("name"): each.get("image") for each in containers}
    actions: list[Action] = []
    failures = []
    for tag in hook.tag_images:
        stream, _, tag_name = tag.to.name.partition(":")
        namespace = tag.to.namespace or rollout.new.metadata.namespace
        name = f"{stream}:{tag_name or 'latest'}"
        target = Ref(IMAGE_STREAM_TAG, namespace, name)
        image = images.get(tag.container_name)
        if not image:
            failures.append(f"there is no container {tag.container_name}")
        elif not _TAG.fullmatch(f"{namespace}/{name}"):  # A config can hold one that no server would take.
            failures.append(f"{shown(tag.to.name)} in {shown(namespace)} cannot be a tag")
        elif not _is_tagged(rollout, target, image):
            # With no preconditions, a patch makes the tag or moves it. The server refuses a namespace here.
            patch = {"tag": {"from": {"kind": "DockerImage", "name": image, "namespace": None}}}
            reason = f"the {stage} hook tags {image}"
            actions.append(Update(name, patch, reason=reason, code="ImageTagged", target=target))
    return actions, next(iter(failures), None)


def _is_tagged(rollout: ActiveRollout, target: Ref, image: str) -> bool:
    stream_name, _, tag_name = target.name.partition(":")
    stream = rollout.context.index.get(ImageStream, IMAGE_STREAM, target.namespace, stream_name)
    sources = []
    if stream:
        sources = [each.from_ for each in stream.spec.tags if each.name == tag_name]
    return any(source and (source.kind, source.name) == ("DockerImage", image) for source in sources)
