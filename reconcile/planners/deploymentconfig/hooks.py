"""The pre, mid and post hooks, and the pods that a rollout runs beside the workload's own.

An `execNewPod` hook is a pod, and its phase lasts until the pod has ended. A `tagImages` hook runs no pod:
the plan updates the tags itself, before it moves on. Hook and deployer pods look as OpenShift's do, so that
`oc` finds them.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reconcile import waits
from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Action, Create, Update
from reconcile.model.deploymentconfig import CustomParams, ExecNewPod, Hook
from reconcile.model.errors import shown
from reconcile.model.frozen import Document, Json
from reconcile.model.imagestream import ImageStream
from reconcile.model.kinds import IMAGE_STREAM, IMAGE_STREAM_TAG, POD
from reconcile.model.objects import Ref
from reconcile.model.templates import all_containers
from reconcile.planners.deploymentconfig.active_rollout import ActiveRollout
from reconcile.planners.deploymentconfig.observed import pod_name
from reconcile.rules.context import Fault
from reconcile.rules.explain import troubles
from reconcile.rules.ownership import reference_to
from reconcile.waits import Wait
from reconcile.wire.converter import unstructure
from reconcile.wire.templates.stored import stored_template

_TAG = re.compile(r"[a-z0-9][a-z0-9-]{0,62}/[a-z0-9][a-z0-9._-]{0,119}:\w[\w.-]{0,127}", re.ASCII)


class PhaseResult(NamedTuple):
    """What one phase of a rollout asks for, and whether the next may follow in the same plan."""

    actions: Sequence[Action] = ()
    waiting: Sequence[Wait] = ()
    is_over: bool = False
    failure: str | None = None


OVER = PhaseResult(is_over=True)


def run_hook(rollout: ActiveRollout, stage: str) -> PhaseResult:
    hook = rollout.strategy.hook(stage)
    if hook is None:
        return OVER
    if (run := hook.exec_new_pod) is None:
        return _tag_images(rollout, stage, hook)
    running = waits.HookRunning(stage, pod_name(rollout.new, f"hook-{stage}"))
    pod = rollout.observed.rollout_pod(rollout.new, f"hook-{stage}")
    if pod is None:
        if create := _hook_pod(rollout, stage, run, retries=hook.failure_policy == "Retry"):
            return PhaseResult([create], [running])
        return _failed(hook, stage, f"there is no container {run.container_name}")
    if pod.status.phase == "Succeeded":
        return OVER
    # One that is being deleted has not failed by itself. It runs again once it is gone.
    if pod.status.phase == "Failed" and not pod.metadata.deletion_timestamp:
        return _failed(hook, stage, f"pod {pod.name} failed")
    return PhaseResult(waiting=[running, *troubles([pod])])


def _failed(hook: Hook, stage: str, why: str) -> PhaseResult:
    return OVER if hook.failure_policy == "Ignore" else PhaseResult(failure=f"the {stage} hook failed: {why}")


def _tag_images(rollout: ActiveRollout, stage: str, hook: Hook) -> PhaseResult:
    containers = all_containers(rollout.new.spec.template.spec.thaw())
    images = {each.get("name"): each.get("image") for each in containers}
    actions, failures = [], []
    for tag in hook.tag_images:
        stream, _, tag_name = tag.to.name.partition(":")
        namespace = tag.to.namespace or rollout.new.metadata.namespace
        name = f"{stream}:{tag_name or 'latest'}"
        target, image = Ref(IMAGE_STREAM_TAG, namespace, name), images.get(tag.container_name)
        if not image:
            failures.append(f"there is no container {tag.container_name}")
        elif not _TAG.fullmatch(f"{namespace}/{name}"):  # A config can hold one that no server would take.
            failures.append(f"{shown(tag.to.name)} in {shown(namespace)} cannot be a tag")
        elif not _is_tagged(rollout, target, image):
            # With no preconditions, a patch makes the tag or moves it. The server refuses a namespace here.
            patch = {"tag": {"from": {"kind": "DockerImage", "name": image, "namespace": None}}}
            reason = f"the {stage} hook tags {image}"
            actions.append(Update(name, patch, reason=reason, code="ImageTagged", target=target))
    return (_failed(hook, stage, failures[0]) if failures else OVER)._replace(actions=actions)


def _is_tagged(rollout: ActiveRollout, target: Ref, image: str) -> bool:
    stream_name, _, tag_name = target.name.partition(":")
    stream = rollout.context.index.get(ImageStream, IMAGE_STREAM, target.namespace, stream_name)
    sources = [each.from_ for each in stream.spec.tags if each.name == tag_name] if stream else []
    return any(source and (source.kind, source.name) == ("DockerImage", image) for source in sources)


def _hook_pod(rollout: ActiveRollout, stage: str, run: ExecNewPod, *, retries: bool) -> Create | None:
    """None if the container that the hook names does not exist."""
    template = _checked_spec(rollout)
    containers = template.get("containers") or ()
    model = next((each for each in containers if each.get("name") == run.container_name), None)
    if model is None:
        return None
    volumes = [each for each in template.get("volumes") or () if each.get("name") in run.volumes]
    mounts = [
        _picked(mount, "name", "mountPath", "readOnly", "subPath")
        for mount in model.get("volumeMounts") or ()
        if mount.get("name") in [volume["name"] for volume in volumes]
    ]
    container = {
        "name": "lifecycle",
        "command": list(run.command),
        **_picked(model, "image", "imagePullPolicy", "workingDir", "resources", "securityContext"),
        **({} if rollout.context.reproduces(Fault.HOOK_LACKS_ENV_FROM) else _picked(model, "envFrom")),
        "env": _environment(rollout, [*(model.get("env") or ()), *map(unstructure, run.env)]),
        **({"volumeMounts": mounts} if mounts else {}),
    }
    seconds_left = int((rollout.deadline - rollout.context.second).total_seconds())
    spec = {
        "containers": [container],
        **({"volumes": volumes} if volumes else {}),
        **_picked(template, "securityContext", "nodeSelector", "imagePullSecrets"),
        "restartPolicy": "OnFailure" if retries else "Never",
        "activeDeadlineSeconds": max(1, seconds_left),
    }
    labels = {keys.ROLLOUT_POD_TYPE: f"hook-{stage}"}
    return _create(rollout, f"hook-{stage}", labels, {}, spec, f"the {stage} hook is due")


def deployer_pod(rollout: ActiveRollout, image: str) -> Create:
    strategy, custom = rollout.strategy, rollout.strategy.custom_params or CustomParams()
    template = _checked_spec(rollout)
    container = {
        "name": "deployment",
        "image": image,
        **({"command": list(custom.command)} if custom.command else {}),
        "env": _environment(rollout, map(unstructure, custom.environment)),
        "resources": strategy.resources.thaw(),
        "imagePullPolicy": "IfNotPresent",
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    spec = {
        "containers": [container],
        **_picked(template, "dnsPolicy", "dnsConfig", "enableServiceLinks", "imagePullSecrets"),
        **_picked(template, "tolerations", "nodeSelector"),
        "restartPolicy": "Never",
        "serviceAccountName": "deployer",
        "shareProcessNamespace": False,
        "activeDeadlineSeconds": strategy.deadline_seconds,
    }
    annotations = {keys.CONFIG_NAME: rollout.observed.config.name}
    return _create(rollout, "deploy", {}, annotations, spec, "the strategy runs a program of its own")


def _create(
    rollout: ActiveRollout, suffix: str, labels: Json, annotations: Json, spec: Json, reason: str
) -> Create:
    rc, strategy = rollout.new, rollout.strategy
    target = Ref(POD, rc.metadata.namespace, pod_name(rc, suffix))
    metadata = {
        "name": target.name,
        "namespace": target.namespace,
        "labels": {**strategy.labels, keys.ROLLOUT_POD_FOR: rc.name, **labels},
        "annotations": {**strategy.annotations, keys.DEPLOYMENT_NAME: rc.name, **annotations},
        "ownerReferences": [unstructure(reference_to(rc))],
    }
    spec = {**spec, "terminationGracePeriodSeconds": 10}
    manifest = Document({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    return Create(target.name, manifest=manifest, reason=reason, target=target, code="PodCreated")


def _checked_spec(rollout: ActiveRollout) -> Json:
    stored_template(rollout.new)  # Only a template of the right shape can be picked apart.
    return rollout.new.spec.template.spec.thaw()


def _environment(rollout: ActiveRollout, variables: Iterable[Json]) -> list[Json]:
    """A later variable takes the place of an earlier one of the same name."""
    whose = [
        {"name": "OPENSHIFT_DEPLOYMENT_NAME", "value": rollout.new.name},
        {"name": "OPENSHIFT_DEPLOYMENT_NAMESPACE", "value": rollout.new.metadata.namespace},
    ]
    return list({variable.get("name"): variable for variable in (*variables, *whose)}.values())


def _picked(source: Json, *names: str) -> Json:
    return {name: source[name] for name in names if source.get(name) is not None}
