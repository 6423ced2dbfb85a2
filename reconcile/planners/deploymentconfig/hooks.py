"""Pre, mid and post hooks.

An `execNewPod` hook is a pod, and its stage lasts until the pod has ended. A `tagImages` hook runs no pod:
the plan updates the tags itself, before it moves on.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from reconcile.model import waits
from reconcile.model.actions import Action, Update
from reconcile.model.configs import Hook
from reconcile.model.errors import shown
from reconcile.model.kinds import IMAGE_STREAM, IMAGE_STREAM_TAG
from reconcile.model.objects import Ref
from reconcile.model.streams import ImageStream
from reconcile.model.templates import all_containers
from reconcile.model.waits import Wait
from reconcile.planners.deploymentconfig.rollout import Rollout
from reconcile.planners.deploymentconfig.rollout_pods import hook_pod, pod_name
from reconcile.rules.diagnosis import troubles

_TAG = re.compile(r"[a-z0-9][a-z0-9-]{0,62}/[a-z0-9][a-z0-9._-]{0,119}:\w[\w.-]{0,127}", re.ASCII)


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
    images = {
        each.get("name"): each.get("image") for each in all_containers(rollout.new.spec.template.spec.thaw())
    }
    actions: list[Action] = []
    failures = []
    for tag in hook.tag_images:
        stream, _, tag_name = tag.to.name.partition(":")
        target = Ref(
            IMAGE_STREAM_TAG,
            tag.to.namespace or rollout.new.metadata.namespace,
            f"{stream}:{tag_name or 'latest'}",
        )
        if not (image := images.get(tag.container_name)):
            failures.append(f"there is no container {tag.container_name}")
        elif not _TAG.fullmatch(
            f"{target.namespace}/{target.name}"
        ):  # A config can hold one that no server would take.
            failures.append(f"{shown(tag.to.name)} in {shown(target.namespace)} cannot be a tag")
        elif not _is_tagged(rollout, target, image):
            # With no preconditions, a patch makes the tag, or moves it. A namespace that it had would be
            # refused.
            source = {"kind": "DockerImage", "name": image, "namespace": None}
            reason = f"the {stage} hook tags {image}"
            actions.append(
                Update(
                    target.name, {"tag": {"from": source}}, reason=reason, code="ImageTagged", target=target
                )
            )
    return (_failed(hook, stage, failures[0]) if failures else OVER)._replace(actions=actions)


def _is_tagged(rollout: Rollout, target: Ref, image: str) -> bool:
    stream_name, _, tag_name = target.name.partition(":")
    stream = rollout.state.context.index.get(ImageStream, IMAGE_STREAM, target.namespace, stream_name)
    sources = [each.from_ for each in stream.spec.tags if each.name == tag_name] if stream else []
    return any(source and (source.kind, source.name) == ("DockerImage", image) for source in sources)
