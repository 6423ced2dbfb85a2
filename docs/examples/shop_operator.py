"""An operator for a Shop: a migration, then an API, then workers zone by zone. It runs on any cluster.

python shop_operator.py manifests | kubectl apply -f -
python shop_operator.py --kubeconfig FILE
"""

import json
import sys

import reconcile
from reconcile.controller import crd, role
from reconcile.releases import Stage


def stages_of(shop):
    name, spec = shop["metadata"]["name"], shop["spec"]

    def manifest(version, kind, part, body):
        return {"apiVersion": version, "kind": kind, "metadata": {"name": f"{name}-{part}"}, "spec": body}

    def labels(part):
        return {"shop": name, "part": part}

    def template(part, command, **pod):
        container = {"name": "app", "image": spec["image"], "args": [command]}
        return {"metadata": {"labels": labels(part)}, "spec": {"containers": [container], **pod}}

    def deployment(part, replicas, command, **pod):
        body = {"replicas": replicas, "selector": {"matchLabels": labels(part)}}
        return manifest("apps/v1", "Deployment", part, body | {"template": template(part, command, **pod)})

    migration = {"template": template("migrate", "migrate", restartPolicy="Never")}
    service = manifest("v1", "Service", "api", {"selector": labels("api"), "ports": [{"port": 80}]})
    workers = [
        deployment(zone, spec["workers"], "work", nodeSelector={"topology.kubernetes.io/zone": zone})
        for zone in spec["zones"]
    ]
    return [
        Stage("migrate", [manifest("batch/v1", "Job", "migrate", migration)]),
        Stage("api", [service, deployment("api", 2, "serve")]),
        Stage("workers", workers, at_once=1),
    ]


SHOP = reconcile.Kind(
    "example.com/v1", "Shop", "shops", stages=stages_of, owns=["Job", "Service", "Deployment"]
)
SCHEMA = {
    "type": "object",
    "required": ["image", "zones", "workers"],
    "properties": {
        "image": {"type": "string"},
        "zones": {"type": "array", "items": {"type": "string"}},
        "workers": {"type": "integer", "minimum": 0},
    },
}

if __name__ == "__main__" and sys.argv[1:] == ["manifests"]:
    print(json.dumps(crd(SHOP, SCHEMA)), json.dumps(role("shops", [SHOP])))
elif __name__ == "__main__":
    from controller import main

    main([SHOP])
