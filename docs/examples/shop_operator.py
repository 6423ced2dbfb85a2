"""An operator for a Shop: a database, a migration, an API, and then workers zone by zone.

    python shop_operator.py manifests | kubectl apply -f -
    python shop_operator.py --kubeconfig FILE

Each shop keeps its uploads in a bucket under $STORAGE_URL, if that is set. The bucket is deleted with the
Shop.
"""

import hashlib
import json
import os
import secrets
import sys

import reconcile
from reconcile.controller import crd, role
from reconcile.releases import Stage

STORAGE_URL = os.environ.get("STORAGE_URL")
SCHEMA = {
    "type": "object",
    "required": ["image", "zones", "workers"],
    "properties": {
        "image": {"type": "string"},
        "zones": {"type": "array", "items": {"type": "string"}},
        "workers": {"type": "integer", "minimum": 0},
        "config": {"type": "object", "additionalProperties": {"type": "string"}},
        "disk": {"type": "string"},
        "soak": {"type": "string"},
    },
}


def stages_of(shop):
    spec = shop["spec"]
    settings = config(shop)
    zones = spec["zones"]
    soak = {"pause": {"duration": spec.get("soak", "10m")}}
    return [
        Stage("database", [password(shop), disk(shop), database(shop), service(shop, "db", 5432)]),
        Stage("migrate", [migration(shop)]),
        Stage("api", [api(shop), service(shop, "api", 80, type="LoadBalancer")]),
        Stage("config", [settings]),
        *(
            Stage(f"zone-{zone}", [workers(shop, zone, settings)], gate=None if zone == zones[-1] else soak)
            for zone in zones
        ),
    ]


def status_of(shop, children):
    services = [each for each in children if each["kind"] == "Service"]
    balancers = [each.get("status", {}).get("loadBalancer", {}) for each in services]
    addresses = [
        each.get("ip") or each.get("hostname") for one in balancers for each in one.get("ingress", ())
    ]
    return {"address": addresses[0]} if addresses else {}


async def clean_up(driver, shop, gate):
    if gate.kind != "finalize":  # A soak ends by itself.
        return
    if STORAGE_URL:
        async with driver.session.delete(bucket(shop.namespace, shop.name)) as reply:
            if reply.status != 404:  # It may be asked twice.
                reply.raise_for_status()
    driver.controller.answer(shop, gate.id)


def password(shop):
    secret = manifest(shop, "v1", "Secret", "db", stringData={"password": secrets.token_urlsafe()})
    secret["metadata"]["annotations"] = {"reconcile-rollouts/child": "once"}
    return secret


def disk(shop):
    size = shop["spec"].get("disk", "10Gi")
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return manifest(shop, "v1", "PersistentVolumeClaim", "db", spec=spec)


def database(shop):
    container = {
        "name": "postgres",
        "image": "postgres:17",
        "env": [password_variable(shop, "POSTGRES_PASSWORD")],
        "readinessProbe": {"tcpSocket": {"port": 5432}},
        "volumeMounts": [{"name": "data", "mountPath": "/var/lib/postgresql/data", "subPath": "data"}],
    }
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": name(shop, "db")}}
    spec = replicated(shop, "db", 1, {"containers": [container], "volumes": [volume]})
    return manifest(shop, "apps/v1", "StatefulSet", "db", spec={**spec, "serviceName": name(shop, "db")})


def migration(shop):
    pod = {"containers": [app(shop, "migrate")], "restartPolicy": "Never"}
    return manifest(shop, "batch/v1", "Job", "migrate", spec={"template": template(shop, "migrate", pod)})


def api(shop):
    pod = {"containers": [app(shop, "serve", readinessProbe={"httpGet": {"path": "/healthz", "port": 80}})]}
    return manifest(shop, "apps/v1", "Deployment", "api", spec=replicated(shop, "api", 2, pod))


def config(shop):
    """Its name has a hash of its content. So a change is a new pod template, and rolls as an image does."""
    data = shop["spec"].get("config", {})
    content_hash = hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:8]
    return manifest(shop, "v1", "ConfigMap", f"config-{content_hash}", data=data)


def workers(shop, zone, settings):
    container = app(shop, "work", envFrom=[{"configMapRef": {"name": settings["metadata"]["name"]}}])
    pod = {"containers": [container], "nodeSelector": {"topology.kubernetes.io/zone": zone}}
    return manifest(
        shop, "apps/v1", "Deployment", zone, spec=replicated(shop, zone, shop["spec"]["workers"], pod)
    )


def app(shop, command, **more):
    variables = [{"name": "PGHOST", "value": name(shop, "db")}, password_variable(shop, "PGPASSWORD")]
    if STORAGE_URL:
        variables.append(
            {"name": "BUCKET", "value": bucket(shop["metadata"]["namespace"], shop["metadata"]["name"])}
        )
    return {"name": "app", "image": shop["spec"]["image"], "args": [command], "env": variables, **more}


def bucket(namespace, shop_name):
    return f"{STORAGE_URL}/{namespace}.{shop_name}"


def password_variable(shop, variable):
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": name(shop, "db"), "key": "password"}}}


def service(shop, part, port, **more):
    return manifest(
        shop, "v1", "Service", part, spec={"selector": labels(shop, part), "ports": [{"port": port}], **more}
    )


def replicated(shop, part, replicas, pod):
    return {
        "replicas": replicas,
        "selector": {"matchLabels": labels(shop, part)},
        "template": template(shop, part, pod),
    }


def template(shop, part, pod):
    return {"metadata": {"labels": labels(shop, part)}, "spec": pod}


def manifest(shop, version, kind, part, **body):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name(shop, part)}, **body}


def labels(shop, part):
    return {"shop": shop["metadata"]["name"], "part": part}


def name(shop, part):
    return f"{shop['metadata']['name']}-{part}"


SHOP = reconcile.Kind(
    "example.com/v1",
    "Shop",
    "shops",
    stages=stages_of,
    owns=["Secret", "PersistentVolumeClaim", "StatefulSet", "Service", "Job", "ConfigMap", "Deployment"],
    status=status_of,
    finalizer="example.com/bucket",
)

if __name__ == "__main__" and sys.argv[1:] == ["manifests"]:
    print(json.dumps(crd(SHOP, SCHEMA)), json.dumps(role("shops", [SHOP])))
elif __name__ == "__main__":
    from controller import main

    main([SHOP], on_gate=clean_up)
