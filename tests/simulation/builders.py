"""Manifests, and the live objects that they are applied to."""

import json

import reconcile
from reconcile.simulation import check, simulate
from reconcile.testing import NOON, deployment, pods_of, replica_set
from tests.helpers import annotated, merged

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def containers(**fields):
    return {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "web:1", **fields}]}}}}


def manifest(name="web", **options):
    return {**deployment(name, **options), "metadata": {"name": name}, "status": None}


def live(name="web", **options):
    """A settled Deployment that was applied client-side, with its set and pods."""
    applied = merged(
        manifest(name, **options), annotated({LAST_APPLIED: json.dumps(manifest(name, **options))})
    )
    return reconcile.dump(simulate(applied, now=NOON).final)["items"]


def failing(**status):
    sets = [
        replica_set("old", revision=1),
        replica_set("new", image="web:2", replicas=1, available=0, revision=2),
    ]
    return [deployment(image="web:2", patch={"status": status}), *sets, *pods_of(sets[:1])]


def found(*objects, **options):
    """The findings that fail the change."""
    return [each.kind for verdict in check(objects, **options) for each in verdict.findings if each.fails]


def cause(*objects, **options):
    return "; ".join(each.message for verdict in check(objects, **options) for each in verdict.findings)


def thing(kind, name="rail", version="v1", *, stored=True, **fields):
    metadata = {"name": name, "uid": f"{kind}-{name}" if stored else None}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def quota(hard, used=None, **spec):
    return thing("ResourceQuota", spec={"hard": hard, **spec}, status={"used": used or {}})


def budget(labels=None, **spec):
    return thing(
        "PodDisruptionBudget", version="policy/v1", spec={"selector": {"matchLabels": labels}, **spec}
    )


def asking(cpu, **fields):
    return containers(resources={"requests": {"cpu": cpu}}, **fields)


def job(name="migrate", image="migrate:1", cpu="1", **spec):
    template = merged(asking(cpu, image=image)["spec"]["template"], {"spec": {"restartPolicy": "Never"}})
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {"template": template, **spec},
    }
