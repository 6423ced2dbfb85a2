"""The kind of the releases in tests/data/releases-in-flight.jsonl.xz. Its manifests must not change."""

import json

import reconcile
from reconcile.releases import Stage

STEPS = [{"setWeight": 50}, {"pause": {}}, {"plugin": {"name": "reconcile-rollouts/lockstep"}}]
POLICY = {"reconcile-rollouts/policy": json.dumps({"strategy": {"canary": {"steps": STEPS}}})}


def manifest(version, kind, name, metadata=(), **body):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **dict(metadata)}, **body}


def template(name, image, **pod):
    containers = [{"name": "app", "image": image}]
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers, **pod}}


def workload(name, image, metadata=()):
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": template(name, image)}
    return manifest("apps/v1", "Deployment", name, metadata, spec=spec)


def stages_of(shop):
    spec = shop["spec"]
    basics = [
        manifest("v1", "Secret", "keys", stringData={"key": "k"}),
        manifest("v1", "ConfigMap", "exported", {"selfLink": "/api/v1/exported"}, data={"a": "1"}),
        manifest("v1", "PersistentVolumeClaim", "data", spec={"accessModes": ["ReadWriteOnce"]}),
    ]
    migration = {"template": template("migrate", spec["api"], restartPolicy="Never")}
    return [
        Stage("basics", basics),
        Stage("migrate", [manifest("batch/v1", "Job", "migrate", spec=migration)]),
        Stage("api", [workload("api", spec["api"])]),
        Stage("pair", [workload(name, spec[name], {"annotations": POLICY}) for name in "ab"]),
    ]


OWNS = ["Secret", "ConfigMap", "PersistentVolumeClaim", "Job", "Deployment"]
SHOP = reconcile.Kind("example.com/v1", "Shop", "shops", stages=stages_of, owns=OWNS)
