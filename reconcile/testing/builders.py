"""Short ways to write stored objects. Each returns a wire dict, for a test to change further as it likes.

Objects refer to each other by name, and the defaults fit together: a set belongs to the workload "web".
`patch` is a JSON merge patch for anything that has no argument of its own.
"""

import json
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from reconcile.model import deploymentconfig, kinds, machinedeployment
from reconcile.model.deployment import REVISION, Deployment
from reconcile.model.errors import InvalidInput, expected
from reconcile.model.frozen import Json
from reconcile.model.kinds import DEPLOYMENT, REPLICA_SET, Kind
from reconcile.model.objects import Limit
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.wire.arguments import read_arguments
from reconcile.wire.converter import structure, unstructure
from reconcile.wire.kinds.checks import check_name
from reconcile.wire.kinds.custom import require_derived
from reconcile.wire.kinds.spec import all_fields
from reconcile.wire.merge_patch import merged
from reconcile.wire.sources.clients import plain_dict
from reconcile.wire.templates.digest import digest
from reconcile.wire.times import write_time

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
"""A time to plan at. An object's `age` is in minutes before it."""


def deployment(
    name: str = "web",
    *,
    image: str = "web:1",
    replicas: int = 3,
    surge: Limit = "25%",
    unavailable: Limit = "25%",
    strategy: str = "RollingUpdate",
    patch: Json | None = None,
) -> Json:
    """A Deployment with one container, "app", and no status yet."""
    limits = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "strategy": {"type": strategy, **(limits if strategy == "RollingUpdate" else {})},
        "template": _pod_template({"app": name}, image),
    }
    return stored(kinds.DEPLOYMENT, name, {"spec": spec}, patch)


def replica_set(
    name: str,
    *,
    image: str | None = None,
    replicas: int = 3,
    available: int | None = None,
    pods: int | None = None,
    revision: int | None = None,
    age: int = 10,
    owner: object = "web",
    orphan: bool = False,
    patch: Json | None = None,
    kinds: Iterable[Kind] = (),
) -> Json:
    """A ReplicaSet whose pods all exist and are available, unless told otherwise.

    `owner` is the name of a `deployment`, whose image is then "web:1" by default. Or it is a workload itself,
    of a kind in `kinds` too and in a list with any objects that it reads, and the set has its template.

    An `orphan` is as if made by hand: it matches the owner's selector, but has no controller and no hash.
    """
    if isinstance(owner, str):
        workload = structure(Deployment, all_fields(DEPLOYMENT, deployment(owner)))
    else:
        workload = _owner(owner, tuple(kinds))
    template = workload.spec.template
    selector = workload.spec.selector
    if image is not None:
        template = template.with_images({template.spec["containers"][0]["name"]: image})
    if not orphan:
        own_hash = {POD_TEMPLATE_HASH: digest(name)}
        template = template.labelled(own_hash)
        selector = selector.narrowed(own_hash)
    metadata = {
        "namespace": workload.metadata.namespace,
        "labels": template.metadata.labels,
        "annotations": None if revision is None else {REVISION: str(revision)},
        "ownerReferences": None if orphan else owned_by(workload.kind, workload.name, workload.metadata.uid),
    }
    spec = {"replicas": replicas, "selector": unstructure(selector), "template": unstructure(template)}
    fields = {"metadata": metadata, "spec": spec, "status": _counters(replicas, pods, available)}
    return stored(REPLICA_SET, name, fields, patch, age)


def service(name: str = "web", *, app: str = "web", patch: Json | None = None) -> Json:
    """A Service that selects the pods of the `deployment` called `app`."""
    return stored(kinds.SERVICE, name, {"spec": {"selector": {"app": app}, "ports": [{"port": 80}]}}, patch)


def http_route(
    name: str = "web",
    *,
    stable: str = "web",
    canary: str = "web-canary",
    weight: int = 0,
    patch: Json | None = None,
) -> Json:
    """An HTTPRoute that sends `weight` percent to the Service `canary`, and that its gateway has accepted."""
    if not 0 <= structure(int, weight, "weight") <= 100:
        raise expected("a percentage from 0 to 100", weight, "weight")
    backends = [
        {"name": stable, "port": 80, "weight": 100 - weight},
        {"name": canary, "port": 80, "weight": weight},
    ]
    gateway = {"name": "gateway"}
    accepted = {"type": "Accepted", "status": "True", "observedGeneration": 1}
    fields = {
        "spec": {"parentRefs": [gateway], "rules": [{"backendRefs": backends}]},
        "status": {"parents": [{"parentRef": gateway, "conditions": [accepted]}]},
    }
    return stored(kinds.HTTP_ROUTE, name, fields, patch)


def custom_resource(
    kind: Kind, name: str = "web", *, spec: Json | None = None, patch: Json | None = None
) -> Json:
    """A stored resource of a kind of your own. Without a `spec`, it has that of a `deployment`."""
    if not isinstance(kind, Kind):
        raise expected("a reconcile.Kind", kind, "kind")
    return stored(kind, name, {"spec": deployment(name)["spec"] if spec is None else spec}, patch)


def deployment_config(
    name: str = "web",
    *,
    image: str = "web:1",
    replicas: int = 3,
    surge: Limit = "25%",
    unavailable: Limit = "25%",
    strategy: str = "Rolling",
    version: int = 0,
    patch: Json | None = None,
) -> Json:
    """A DeploymentConfig with a ConfigChange trigger, whose latest version is `version`."""
    limits = {"rollingParams": {"maxSurge": surge, "maxUnavailable": unavailable}}
    spec = {
        "replicas": replicas,
        "selector": {"app": name},
        "strategy": {"type": strategy, **(limits if strategy == "Rolling" else {})},
        "triggers": [{"type": "ConfigChange"}],
        "template": _pod_template({"app": name}, image),
    }
    return stored(kinds.DEPLOYMENT_CONFIG, name, {"spec": spec, "status": {"latestVersion": version}}, patch)


def replication_controller(
    config: Json,
    version: int,
    *,
    phase: str = "Complete",
    replicas: int = 3,
    available: int | None = None,
    pods: int | None = None,
    age: int = 1,
    patch: Json | None = None,
) -> Json:
    """The ReplicationController that was made for this version from this config."""
    owner = config["metadata"]["name"]
    name = f"{owner}-{version}"
    labels = {**config["spec"]["selector"], "deploymentconfig": owner, "deployment": name}
    annotations = {
        deploymentconfig.CONFIG_NAME: owner,
        deploymentconfig.VERSION: str(version),
        deploymentconfig.PHASE: phase,
        deploymentconfig.ENCODED_CONFIG: json.dumps(config),
        deploymentconfig.TARGET_REPLICAS: None if phase == "Complete" else str(config["spec"]["replicas"]),
    }
    metadata = {
        "labels": {deploymentconfig.CONFIG_NAME: owner},
        "annotations": annotations,
        "ownerReferences": owned_by(kinds.DEPLOYMENT_CONFIG, owner),
    }
    spec = {
        "replicas": replicas,
        "selector": labels,
        "template": merged(config["spec"]["template"], {"metadata": {"labels": labels}}),
    }
    fields = {"metadata": metadata, "spec": spec, "status": _counters(replicas, pods, available)}
    return stored(kinds.REPLICATION_CONTROLLER, name, fields, patch, age)


def machine_deployment(
    name: str = "web",
    *,
    instance: str = "small",
    replicas: int = 3,
    surge: Limit = 1,
    unavailable: Limit = 0,
    strategy: str = "RollingUpdate",
    patch: Json | None = None,
) -> Json:
    """A v1beta2 MachineDeployment of the cluster "main". `instance` names its infrastructure template."""
    limits = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    rollout = {"strategy": {"type": strategy, **(limits if strategy == "RollingUpdate" else {})}}
    spec = {**_machine_spec(_machine_labels(name), instance, replicas), "rollout": rollout}
    fields = {"metadata": {"finalizers": [machinedeployment.FINALIZER]}, "spec": spec}
    return stored(kinds.MACHINE_DEPLOYMENT, name, fields, patch)


def machine_set(
    name: str,
    *,
    instance: str = "small",
    replicas: int = 3,
    available: int | None = None,
    pods: int | None = None,
    age: int = 10,
    owner: str = "web",
    orphan: bool = False,
    patch: Json | None = None,
) -> Json:
    """A MachineSet, as `replica_set` makes a ReplicaSet. `pods` counts its machines, draining ones too."""
    labels = _machine_labels(owner)
    if not orphan:
        labels[machinedeployment.MACHINE_TEMPLATE_HASH] = digest(name)
    metadata = {
        "labels": labels,
        "ownerReferences": None if orphan else owned_by(kinds.MACHINE_DEPLOYMENT, owner),
    }
    status = {**_counters(replicas, pods, available), "fullyLabeledReplicas": None}
    fields = {"metadata": metadata, "spec": _machine_spec(labels, instance, replicas), "status": status}
    return stored(kinds.MACHINE_SET, name, fields, patch, age)


def pod(
    name: str,
    owner: Json,
    *,
    ready: bool = True,
    waiting: str | None = None,
    terminating: bool = False,
    patch: Json | None = None,
) -> Json:
    """A member of this set: a Pod, or a Machine for a MachineSet.

    `waiting` is why a pod is not ready: "Unschedulable", or a container's reason such as "CrashLoopBackOff".
    """
    owner_kind = Kind(owner["apiVersion"], owner["kind"], f"{owner['kind'].lower()}s")
    metadata = {
        "namespace": owner["metadata"]["namespace"],
        "labels": owner["spec"]["template"]["metadata"]["labels"],
        "ownerReferences": owned_by(owner_kind, owner["metadata"]["name"], owner["metadata"]["uid"]),
        "deletionTimestamp": write_time(NOON) if terminating else None,
    }
    conditions = [
        {"type": "Ready", "status": str(ready and not waiting), "lastTransitionTime": write_time(NOON)}
    ]
    status: Json = {"phase": "Running", "conditions": conditions}
    if waiting == "Unschedulable":
        status["phase"] = "Pending"
        conditions.append(
            {"type": "PodScheduled", "status": "False", "reason": waiting, "message": "0 nodes are available"}
        )
    elif waiting:
        status["containerStatuses"] = [{"name": "app", "state": {"waiting": {"reason": waiting}}}]
    kind = kinds.MACHINE if owner_kind.name == kinds.MACHINE_SET.name else kinds.POD
    return stored(kind, name, {"metadata": metadata, "status": status}, patch, age=1)


def pods_of(sets: Iterable[Json]) -> list[Json]:
    """The members that these sets' statuses speak of, called `<set>-0`, `<set>-1` and so on."""
    return [
        pod(f"{each['metadata']['name']}-{number}", each, ready=number < each["status"]["readyReplicas"])
        for each in sets
        for number in range(each["status"]["replicas"])
    ]


def _owner(source: object, declared: tuple[Kind, ...]) -> Deployment:
    workload, _ = read_arguments(source, declared=declared)
    if not (isinstance(workload, Deployment) and workload.metadata.uid):
        problem = "must be a Deployment or a custom resource, with a uid"
        raise InvalidInput("owner", problem, str(workload.ref))
    return require_derived(workload)


def stored(kind: Kind, name: str, fields: Json, patch: Json | None, age: int = 60) -> Json:
    metadata = {
        "name": name,
        "namespace": "default",
        "uid": _uid(kind, name),
        "resourceVersion": "1",
        "generation": 1,
        "creationTimestamp": write_time(NOON - timedelta(minutes=age)),
    }
    header = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
    return plain_dict(merged(merged(header, fields), patch or {}))


def _uid(kind: Kind, name: str) -> str:
    return f"{kind.name.lower()}-{name}"


def owned_by(kind: Kind, name: str, uid: str = "") -> list[Json]:
    owner = {"apiVersion": kind.api_version, "kind": kind.name, "name": name}
    return [{**owner, "uid": uid or _uid(kind, name), "controller": True}]


def _pod_template(labels: Json, image: str) -> Json:
    return {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": image}]}}


def _counters(replicas: int, pods: int | None, available: int | None) -> Json:
    pods = max(replicas, available or 0) if pods is None else pods
    available = pods if available is None else available
    counts = {
        "replicas": pods,
        "fullyLabeledReplicas": pods,
        "readyReplicas": available,
        "availableReplicas": available,
    }
    return {"observedGeneration": 1, **counts}


def _machine_labels(owner: str) -> Json:
    check_name(owner, "owner")
    return {machinedeployment.CLUSTER_NAME: "main", machinedeployment.DEPLOYMENT_NAME: owner}


def _machine_spec(labels: Json, instance: str, replicas: int) -> Json:
    infrastructure = {
        "apiGroup": "infrastructure.cluster.x-k8s.io",
        "kind": "AWSMachineTemplate",
        "name": instance,
    }
    machine = {
        "clusterName": "main",
        "version": "v1.33.1",
        "bootstrap": {"dataSecretName": "boot"},
        "infrastructureRef": infrastructure,
    }
    template = {"metadata": {"labels": labels}, "spec": machine}
    return {
        "clusterName": "main",
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": template,
    }
