"""The pods that a rollout runs beside the workload's own: its hooks and its deployer."""

from collections.abc import Iterable

from reconcile.model import configs
from reconcile.model.actions import Create
from reconcile.model.configs import CustomParams, ExecNewPod
from reconcile.model.frozen import Document, Json
from reconcile.model.kinds import POD
from reconcile.model.objects import Ref
from reconcile.model.sets import PodSet
from reconcile.planners.deploymentconfig.rollout import Rollout
from reconcile.rules.faults import Fault
from reconcile.rules.ownership import reference_to
from reconcile.wire.records import unstructure
from reconcile.wire.templates.stored import stored_template


def pod_name(controller: PodSet, suffix: str) -> str:
    name = f"{controller.name}-{suffix}"
    if len(name) <= 253:
        return name
    checksum = 0x811C9DC5  # FNV-1a, as OpenShift's tools expect.
    for byte in controller.name.encode():
        checksum = (checksum ^ byte) * 0x01000193 % 2**32
    return f"{controller.name[: 243 - len(suffix)]}-{checksum:08x}-{suffix}"


def hook_pod(rollout: Rollout, stage: str, run: ExecNewPod, *, retries: bool) -> Create | None:
    """None if the container that the hook names does not exist."""
    template = _checked_spec(rollout)
    like = next(
        (each for each in template.get("containers") or () if each.get("name") == run.container_name), None
    )
    if like is None:
        return None
    volumes = [each for each in template.get("volumes") or () if each.get("name") in run.volumes]
    mounts = [
        _picked(mount, "name", "mountPath", "readOnly", "subPath")
        for mount in like.get("volumeMounts") or ()
        if mount.get("name") in [volume["name"] for volume in volumes]
    ]
    container = {
        "name": "lifecycle",
        "command": list(run.command),
        **_picked(like, "image", "imagePullPolicy", "workingDir", "resources", "securityContext"),
        **({} if rollout.state.context.reproduces(Fault.HOOK_LACKS_ENV_FROM) else _picked(like, "envFrom")),
        "env": _environment(rollout, [*(like.get("env") or ()), *map(unstructure, run.env)]),
        **({"volumeMounts": mounts} if mounts else {}),
    }
    seconds_left = int((rollout.deadline - rollout.state.context.second).total_seconds())
    spec = {
        "containers": [container],
        **({"volumes": volumes} if volumes else {}),
        **_picked(template, "securityContext", "nodeSelector", "imagePullSecrets"),
        "restartPolicy": "OnFailure" if retries else "Never",
        "activeDeadlineSeconds": max(1, seconds_left),
    }
    labels = {configs.ROLLOUT_POD_TYPE: f"hook-{stage}"}
    return _create(rollout, f"hook-{stage}", labels, {}, spec, f"the {stage} hook is due")


def deployer_pod(rollout: Rollout, image: str) -> Create:
    strategy, custom = rollout.strategy, rollout.strategy.custom_params or CustomParams()
    container = {
        "name": "deployment",
        "image": image,
        **({"command": list(custom.command)} if custom.command else {}),
        "env": _environment(rollout, map(unstructure, custom.environment)),
        "resources": strategy.resources.thaw(),
        "imagePullPolicy": "IfNotPresent",
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    inherited = (
        "dnsPolicy",
        "dnsConfig",
        "enableServiceLinks",
        "imagePullSecrets",
        "tolerations",
        "nodeSelector",
    )
    spec = {
        "containers": [container],
        **_picked(_checked_spec(rollout), *inherited),
        "restartPolicy": "Never",
        "serviceAccountName": "deployer",
        "shareProcessNamespace": False,
        "activeDeadlineSeconds": strategy.deadline_seconds,
    }
    annotations = {configs.CONFIG_NAME: rollout.state.config.name}
    return _create(rollout, "deploy", {}, annotations, spec, "the strategy runs a program of its own")


def _create(
    rollout: Rollout, suffix: str, labels: Json, annotations: Json, spec: Json, reason: str
) -> Create:
    owner, strategy = rollout.new, rollout.strategy
    target = Ref(POD, owner.metadata.namespace, pod_name(owner, suffix))
    metadata = {
        "name": target.name,
        "namespace": target.namespace,
        "labels": {**strategy.labels, configs.ROLLOUT_POD_FOR: owner.name, **labels},
        "annotations": {**strategy.annotations, configs.DEPLOYMENT_NAME: owner.name, **annotations},
        "ownerReferences": [unstructure(reference_to(owner))],
    }
    spec = {**spec, "terminationGracePeriodSeconds": 10}
    manifest = Document({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    return Create(target.name, manifest=manifest, reason=reason, target=target, code="PodCreated")


def _checked_spec(rollout: Rollout) -> Json:
    stored_template(rollout.new)  # Only a template of the right shape can be picked apart.
    return rollout.new.spec.template.spec.thaw()


def _environment(rollout: Rollout, variables: Iterable[Json]) -> list[Json]:
    """A later variable takes the place of an earlier one of the same name."""
    whose = [
        {"name": "OPENSHIFT_DEPLOYMENT_NAME", "value": rollout.new.name},
        {"name": "OPENSHIFT_DEPLOYMENT_NAMESPACE", "value": rollout.new.metadata.namespace},
    ]
    return list({variable.get("name"): variable for variable in (*variables, *whose)}.values())


def _picked(source: Json, *names: str) -> Json:
    return {name: source[name] for name in names if source.get(name) is not None}
