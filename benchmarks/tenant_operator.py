"""The operator that `benchmarks.parents` measures. It imports nothing that a real one would not."""

import reconcile
from reconcile.releases import Stage


def stages_of(tenant):
    def manifest(version, kind, part, **body):
        return {"apiVersion": version, "kind": kind, "metadata": {"name": name(part)}, **body}

    def name(part):
        return f"{tenant['metadata']['name']}-{part}"

    def template(part, **pod):
        containers = [{"name": "app", "image": tenant["spec"]["image"]}]
        return {"metadata": {"labels": {"app": name(part)}}, "spec": {"containers": containers, **pod}}

    def deployment(part):
        spec = {"replicas": 2, "selector": {"matchLabels": {"app": name(part)}}, "template": template(part)}
        return manifest("apps/v1", "Deployment", part, spec=spec)

    settings = [manifest("v1", "ConfigMap", str(number), data={"a": "x" * 200}) for number in range(6)]
    migration = {"template": template("migrate", restartPolicy="Never")}
    return [
        Stage("config", [manifest("v1", "Secret", "keys", stringData={"key": "k"}), *settings]),
        Stage("migrate", [manifest("batch/v1", "Job", "migrate", spec=migration)]),
        Stage("zones", [deployment("a"), deployment("b")], at_once=1),
    ]


OWNS = ["Secret", "ConfigMap", "Job", "Deployment"]
TENANT = reconcile.Kind("example.com/v1", "Tenant", "tenants", stages=stages_of, owns=OWNS)

if __name__ == "__main__":
    from docs.examples.controller import main

    main([TENANT])
