"""Pre, mid and post hooks.

An `execNewPod` hook is a pod, and its stage lasts until the pod has ended. A `tagImages` hook runs no pod:
the plan updates the tags itself, before it moves on.
"""

from collections.abc import Sequence
from typing import NamedTuple

from reconcile.model import waits
from reconcile.model.actions import Action, Create, Update
from reconcile.model.configs import Hook, TagImage
from reconcile.model.frozen import Document
from reconcile.model.kinds import IMAGE_STREAM, IMAGE_STREAM_TAG
from reconcile.model.objects import Ref
from reconcile.model.streams import ImageStream
from reconcile.model.templates import all_containers
from reconcile.model.waits import Wait
from reconcile.planners.deploymentconfig.rollout import Rollout
from reconcile.planners.deploymentconfig.rollout_pods import hook_pod, pod_name
from reconcile.rules.diagnosis import troubles


class Stage(NamedTuple):
    """What one stage of a rollout asks for, and whether the next may follow in the same plan."""

    actions: Sequence[Action] = ()
    waiting: Sequence[Wait] = ()
    over: bool = False
    failure: str | None = None


OVER = Stage(over=True)


def run_hook(rollout: Rollout, stage: str) -> Stage:
    hook = rollout.strategy.hook(stage)
    if hook is None:
        return OVER
    if (run := hook.exec_new_pod) is None:
        return _tag_images(rollout, stage, hook)
    name = pod_name(rollout.new, f"hook-{stage}")
    running = waits.HookRunning(stage, name)
    pod = rollout.state.pod_named(name)
    if pod is None:
        create = hook_pod(rollout, stage, run, retries=hook.failure_policy == "Retry")
        return (
            Stage([create], [running])
            if create
            else _failed(hook, stage, f"there is no container {run.container_name}")
        )
    if pod.status.phase == "Succeeded":
        return OVER
    # One that is being deleted has not failed by itself. It runs again once it is gone.
    if pod.status.phase == "Failed" and not pod.metadata.deletion_timestamp:
        return _failed(hook, stage, f"pod {name} failed")
    return Stage(waiting=[running, *troubles([pod])])


def _failed(hook: Hook, stage: str, why: str) -> Stage:
    return OVER if hook.failure_policy == "Ignore" else Stage(failure=f"the {stage} hook failed: {why}")


def _tag_images(rollout: Rollout, stage: str, hook: Hook) -> Stage:
    containers = all_containers(rollout.new.spec.template.spec.thaw())
    images = {each.get("name"): each.get("image") for each in containers}
    actions = [
        action
        for tag in hook.tag_images
        if (image := images.get(tag.container_name))
        for action in _tag(rollout, tag, image, f"the {stage} hook tags {image}")
    ]
    missing = [tag.container_name for tag in hook.tag_images if not images.get(tag.container_name)]
    return (_failed(hook, stage, f"there is no container {missing[0]}") if missing else OVER)._replace(
        actions=actions
    )


def _tag(rollout: Rollout, tag: TagImage, image: str, reason: str) -> list[Action]:
    namespace = tag.to.namespace or rollout.new.metadata.namespace
    stream_name, _, tag_name = tag.to.name.partition(":")
    name = f"{stream_name}:{tag_name or 'latest'}"
    fields = {"tag": {"from": {"kind": "DockerImage", "name": image}}}
    stream = rollout.state.context.index.get(ImageStream, IMAGE_STREAM, namespace, stream_name)
    if stream is None:
        header = {"apiVersion": IMAGE_STREAM_TAG.api_version, "kind": IMAGE_STREAM_TAG.name}
        manifest = Document({**header, "metadata": {"name": name, "namespace": namespace}, **fields})
        reason = f"{reason}, in a stream that is not among the related objects"
        return [
            Create(
                name,
                manifest=manifest,
                reason=reason,
                target=Ref(IMAGE_STREAM_TAG, namespace, name),
                code="ImageTagged",
            )
        ]
    if any(
        name == f"{stream_name}:{each.name}" and each.from_ and each.from_.name == image
        for each in stream.spec.tags
    ):
        return []
    # A tag is a view of its stream, and has the stream's uid and resourceVersion.
    target = Ref(IMAGE_STREAM_TAG, namespace, name, stream.metadata.uid, stream.metadata.resource_version)
    return [Update(name, fields, reason=reason, target=target, code="ImageTagged")]
