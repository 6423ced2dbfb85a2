"""Seeded fleets of realistic objects, as a server would send them, in JSON text."""

import json
import random
from functools import cache

import reconcile
from reconcile import applying, testing
from reconcile.applying import execute
from reconcile.planners import plan_workload, planner_of
from reconcile.planners.policies import context_for
from reconcile.simulation import Change, Environment, simulate
from reconcile.simulation.cluster.sets import SimulatedCluster
from reconcile.simulation.cluster.world import World
from reconcile.simulation.inputs.inventory import Inventory
from reconcile.simulation.inputs.proposal import Proposal
from reconcile.simulation.runs.workload import MEMBERS
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.requests import addressed_requests
from reconcile.wire.templates.stored import stored_form

KINDS = ("Deployment", "DeploymentConfig", "MachineDeployment")
# Stand-ins that are replaced in a prototype's text, to stamp out each workload.
NAME, NAMESPACE = "namehole", "spacehole"
PROBE = {"httpGet": {"path": "/healthz", "port": 8080}, "initialDelaySeconds": 5}


def pod_template(release, *, differs_in):
    """Two containers with probes, env and volumes. Releases differ in the image, an env value or a limit."""
    version = {"image": 1, "env": 1, "resources": 1, differs_in: release}
    app = {
        "name": "app",
        "image": f"example.com/shop/{NAME}:1.{version['image']}.0",
        "ports": [{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}],
        "env": [
            {"name": "CONFIG_VERSION", "value": str(version["env"])},
            *({"name": f"FEATURE_{n}", "value": "enabled"} for n in range(4)),
            {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}},
        ],
        "resources": {
            "requests": {"cpu": "250m", "memory": "256Mi"},
            "limits": {"memory": f"{version['resources']}Gi"},
        },
        "livenessProbe": PROBE,
        "readinessProbe": PROBE,
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/app"},
            {"name": "cache", "mountPath": "/cache"},
        ],
    }
    proxy = {
        "name": "proxy",
        "image": "example.com/proxy:2.3",
        "args": ["--port", "9000"],
        "readinessProbe": PROBE,
    }
    volumes = [{"name": "config", "configMap": {"name": NAME}}, {"name": "cache", "emptyDir": {}}]
    labels = {"app": NAME, "team": "shop"}
    sparse = {"metadata": {"labels": labels}, "spec": {"containers": [app, proxy], "volumes": volumes}}
    return stored_form(
        reconcile.load(testing.deployment(NAME, patch={"spec": {"template": sparse}}))
        .workloads[0]
        .spec.template
    )


def release_of(kind, release, differs_in):
    if kind == "MachineDeployment":
        return {"spec": {"template": {"spec": {"infrastructureRef": {"name": f"m{release}-large"}}}}}
    return {"spec": {"template": pod_template(release, differs_in=differs_in)}}


@cache
def prototype(kind, replicas, differs_in, rolling, managed=False):
    """One workload after three releases. If it is rolling, a fourth is under way and its next step is due."""
    build = dict(
        zip(KINDS, (testing.deployment, testing.deployment_config, testing.machine_deployment), strict=True)
    )
    first = build[kind](
        NAME,
        replicas=replicas,
        patch={"metadata": {"namespace": NAMESPACE}, **release_of(kind, 1, differs_in)},
    )
    changes = [Change(at=1000 * n, patch=release_of(kind, n, differs_in)) for n in (2, 3)]
    snapshot = simulate(first, changes, now=testing.NOON.replace(hour=1)).final
    if rolling:
        snapshot = _in_mid_rollout(snapshot, release_of(kind, 4, differs_in))
    objects = reconcile.dump(snapshot)["items"]
    templates = {each["metadata"]["name"]: each["spec"]["template"] for each in objects if "spec" in each}
    for each in objects:
        each["metadata"]["uid"] += NAME
        for owner in each["metadata"].get("ownerReferences", ()):
            owner["uid"] += NAME
        if each["kind"] in ("Pod", "Machine"):
            _flesh_out(each, templates[each["metadata"]["ownerReferences"][0]["name"]])
        if managed:
            each["metadata"]["managedFields"] = _managed_fields(each)
    return json.dumps(objects, separators=(",", ":"))[1:-1]


def _managed_fields(stored):
    """One entry for whoever made or applied the object, and one for whoever writes its status."""
    meta = stored["metadata"]
    written = {name: meta[name] for name in ("labels", "annotations", "ownerReferences") if name in meta}
    entry = {
        "operation": "Update",
        "apiVersion": stored["apiVersion"],
        "time": meta["creationTimestamp"],
        "fieldsType": "FieldsV1",
    }
    return [
        {
            "manager": "maker",
            **entry,
            "operation": "Update" if "ownerReferences" in meta else "Apply",
            "fieldsV1": _owned({"metadata": written, "spec": stored["spec"]}),
        },
        {
            "manager": "reporter",
            **entry,
            "fieldsV1": _owned({"status": stored["status"]}),
            "subresource": "status",
        },
    ]


def _owned(value):
    """In the server's notation. A list is owned item by item if it has a key, and otherwise whole."""
    if isinstance(value, dict):
        return {f"f:{name}": _owned(part) for name, part in value.items()}
    items = [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
    for key in ("uid", "containerPort", "mountPath", "name", "type"):
        if items and all(key in each and "containerID" not in each for each in items):
            return {f'k:{{"{key}":{json.dumps(each[key])}}}': {".": {}, **_owned(each)} for each in items}
    return {}


def _in_mid_rollout(snapshot, patch):
    environment = Environment(startup_seconds=0, termination_seconds=0)
    proposal = Proposal(Inventory(Catalogue()), {each.key: each for each in snapshot})
    world = World(proposal, environment, testing.NOON)
    index = world.index
    (workload,) = snapshot.workloads
    applying.patch(index, workload, patch)
    cluster = SimulatedCluster(world, workload.key, MEMBERS[type(workload)])
    for found in snapshot.sets:
        cluster.populate(found, has_failed=False)
    while True:
        workload = index.objects[snapshot.workloads[0].key]
        context = context_for(workload, index, testing.NOON, reconcile.Policy())
        sets, current, _ = planner_of(workload).overview(workload, context)
        cluster.sync(sets, current)
        plan = plan_workload(workload, context)
        if current and current.size and any(isinstance(each, reconcile.Scale) for each in plan.actions):
            return reconcile.load(index.objects.values())
        for target, request in addressed_requests(plan):
            execute(index, target, request, testing.NOON)


def _flesh_out(member, template):
    """Give a pod or a machine the spec and the status that plans never read."""
    member["spec"] = {**template["spec"], "nodeName": "node-17"}
    since = member["metadata"]["creationTimestamp"]
    if member["kind"] == "Pod":
        others = ("PodReadyToStartContainers", "Initialized", "ContainersReady", "PodScheduled")
        member["status"].setdefault("conditions", []).extend(
            {"type": name, "status": "True", "lastProbeTime": None, "lastTransitionTime": since}
            for name in others
        )
        running = {
            "state": {"running": {"startedAt": since}},
            "ready": True,
            "restartCount": 0,
            "started": True,
        }
        member["status"] |= {"podIP": "192.0.2.17", "qosClass": "Burstable", "startTime": since}
        member["status"]["containerStatuses"] = [
            {
                "name": each["name"],
                "image": each["image"],
                "containerID": f"containerd://{'3f' * 32}",
                **running,
            }
            for each in template["spec"]["containers"]
        ]
    else:
        others = (
            "Available",
            "BootstrapConfigReady",
            "InfrastructureReady",
            "NodeHealthy",
            "NodeReady",
            "HealthCheckSucceeded",
        )
        conditions = [*member["status"]["conditions"], *({"type": name, "status": "True"} for name in others)]
        member["status"] = {
            "conditions": [
                {
                    **each,
                    "reason": each["type"],
                    "message": "",
                    "observedGeneration": 1,
                    "lastTransitionTime": since,
                }
                for each in conditions
            ],
            "addresses": [{"type": "InternalIP", "address": "192.0.2.17"}],
            "nodeRef": {"name": "node-17"},
            "nodeInfo": {
                "architecture": "amd64",
                "kubeletVersion": "v1.33.1",
                "osImage": "Debian GNU/Linux 12",
            },
            "phase": "Running",
        }


def fleet(
    count,
    *,
    kind="Deployment",
    replicas=3,
    rolling=0.0,
    per_namespace=10,
    orphans=False,
    first=0,
    managed=False,
):
    """A JSON array of `count` workloads with their sets and pods.

    Seven in ten change only their image from one release to the next, two an env value, and one a limit.
    With `orphans`, every tenth has an ownerless set beside it that no workload selects. With `managed`, every
    object has `managedFields`.
    """
    chance, parts = random.Random(first), []
    for number in range(first, first + count):
        differs_in = chance.choices(("image", "env", "resources"), (7, 2, 1))[0]
        text = prototype(kind, replicas, differs_in, chance.random() < rolling, managed)
        if orphans and number % 10 == 0:
            stray = {"metadata": {"namespace": NAMESPACE, "labels": {"team": "shop"}}}
            text += "," + json.dumps(
                testing.replica_set(
                    f"stray-{NAME}", owner=f"gone-{NAME}", orphan=True, replicas=0, patch=stray
                )
            )
        parts.append(
            text.replace(NAME, f"service-{number}").replace(NAMESPACE, f"team-{number // per_namespace}")
        )
    return f"[{','.join(parts)}]"


def objects_of(count, **options):
    """The same objects parsed a thousand workloads at a time, so that the largest fleets fit in memory."""
    for first in range(0, count, 1000):
        yield from json.loads(fleet(min(1000, count - first), first=first, **options))
