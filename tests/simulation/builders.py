"""Manifests, and the live objects that they are applied to."""

import json

import reconcile
from reconcile.simulation import simulate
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


def quota_or_pdb(kind, version, **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "rail", "uid": kind}, **fields}


def failing(**status):
    sets = [
        replica_set("old", revision=1),
        replica_set("new", image="web:2", replicas=1, available=0, revision=2),
    ]
    return [deployment(image="web:2", patch={"status": status}), *sets, *pods_of(sets[:1])]
