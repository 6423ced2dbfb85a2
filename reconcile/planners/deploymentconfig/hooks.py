"""The pre, mid and post hooks, and the pods that a rollout runs beside the workload's own.

An `execNewPod` hook is a pod, and its phase lasts until the pod has ended. Hook and deployer pods look as
OpenShift's do, so that `oc` finds them.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reconcile import waits
from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Action, Create
from reconcile.model.deploymentconfig import CustomParams, ExecNewPod, Hook
from reconcile.model.frozen import Document, Json
from reconcile.model.kinds import POD
from reconcile.model.objects import Ref
from reconcile.planners.deploymentconfig.active_rollout import ActiveRollout
from reconcile.planners.deploymentconfig.observed import pod_name
from reconcile.planners.deploymentconfig.tag_images import tag_images
from reconcile.rules.context import Fault
from reconcile.rules.explain import troubles
from reconcile.rules.ownership import reference_to
from reconcile.waits import Wait
from reconcile.wire.converter import unstructure
from reconcile.wire.templates.stored import stored_template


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
    run = hook.exec_new_pod
    if run is None:
        actions, failure = tag_images(rollout, stage, hook)
        return (_failed(hook, stage, failure) if failure else OVER)._replace(actions=actions)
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
    if hook.failure_policy == "Ignore":
        return OVER
    return PhaseResult(failure=f"the {stage} hook failed: {why}")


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
    strategy = rollout.strategy
    custom = rollout.strategy.custom_params or CustomParams()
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
    rc = rollout.new
    strategy = rollout.strategy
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
