"""Seeded namespaces of every kind, in any state, for property tests."""

import random

from hypothesis import strategies as st

from reconcile import UPSTREAM, Policy, testing
from reconcile.wire.patches import merged
from tests.helpers import annotated

HOOK = {
    "failurePolicy": "Abort",
    "execNewPod": {"command": ["run"], "env": [{"name": "A", "value": "b"}], "volumes": ["v"]},
}
TAG = {"failurePolicy": "Ignore", "tagImages": [{"to": {"kind": "ImageStreamTag", "name": "app:live"}}]}
IMAGE_TRIGGER = {
    "type": "ImageChange",
    "imageChangeParams": {"automatic": True, "containerNames": ["app"], "from": {"name": "app:stable"}},
}
GOING = {"metadata": {"deletionTimestamp": "2026-01-01T11:00:00Z", "finalizers": ["example.com/hold"]}}

policies = st.sampled_from(
    [Policy(), Policy(), UPSTREAM, Policy(count_terminating=True, mutable_selectors=True)]
)


def world(seed):
    chance = random.Random(seed)
    objects = [*_deployment(chance, "web"), *_deployment(chance, "api"), *_config(chance), *_machines(chance)]
    sets = [each for each in objects if each["kind"] in ("ReplicaSet", "ReplicationController", "MachineSet")]
    pods = testing.pods_of(sets)
    pods += [
        testing.pod(
            f"odd-{n}",
            each,
            waiting=chance.choice(["Unschedulable", "CrashLoopBackOff", None]),
            terminating=chance.random() < 0.5,
        )
        for n, each in enumerate(sets)
        if chance.random() < 0.2
    ]
    return [*objects, *pods]


worlds = st.integers(0, 10**9).map(world)


def _mood(chance):
    return chance.choice(
        [{}, {}, {}, {}, {"spec": {"paused": True}}, GOING, annotated({"team": "a", "cost": "b"})]
    )


def _limits(chance):
    surge, unavailable = chance.choice([("25%", "25%"), (1, 0), (0, 1), (3, 2)])
    return {"replicas": chance.randint(0, 5), "surge": surge, "unavailable": unavailable}


def _counts(chance):
    size = chance.randint(0, 3)
    pods = chance.choice([size, size, chance.randint(0, 3)])
    return {"replicas": size, "pods": pods, "available": chance.randint(0, pods), "age": chance.randint(1, 3)}


def _deployment(chance, name):
    patch = merged(_mood(chance), {"spec": {"revisionHistoryLimit": chance.randint(0, 2)}})
    strategy = chance.choice(["RollingUpdate", "RollingUpdate", "Recreate"])
    yield testing.deployment(
        name, image=f"app:{chance.randint(0, 3)}", strategy=strategy, patch=patch, **_limits(chance)
    )
    for number in range(chance.randint(0, 3)):
        notes = annotated({"deployment.kubernetes.io/desired-replicas": chance.choice([None, None, "3"])})
        options = {
            "revision": chance.choice([None, 1, 2, 3]),
            "orphan": chance.random() < 0.3,
            "patch": notes,
        }
        yield testing.replica_set(
            f"{name}-{number}", owner=name, image=f"app:{chance.randint(0, 2)}", **options, **_counts(chance)
        )


def _config(chance):
    strategy, versions = chance.choice(["Rolling", "Recreate"]), chance.randint(0, 3)
    hooks = {stage: chance.choice([None, None, HOOK, TAG]) for stage in ("pre", "post")}
    spec = {"strategy": {f"{strategy.lower()}Params": hooks}, "revisionHistoryLimit": 1}
    if chance.random() < 0.3:
        spec["triggers"] = [{"type": "ConfigChange"}, IMAGE_TRIGGER]
    config = testing.deployment_config(
        "db",
        strategy=strategy,
        version=versions,
        patch=merged(_mood(chance), {"spec": spec}),
        **_limits(chance),
    )
    yield config
    tags = [{"tag": "stable", "items": [{"dockerImageReference": "web:1"}]}]
    yield {
        "apiVersion": "image.openshift.io/v1",
        "kind": "ImageStream",
        "metadata": {"name": "app", "namespace": "default", "uid": "app", "resourceVersion": "1"},
        "status": {"tags": tags},
    }
    for version in range(1, versions + chance.randint(0, 1)):
        phase = chance.choice(["Complete", "Complete", "Failed", "New", "Running"])
        yield testing.replication_controller(config, version, phase=phase, **_counts(chance))


def _machines(chance):
    strategy = chance.choice(["RollingUpdate", "RollingUpdate", "OnDelete"])
    yield testing.machine_deployment(
        "pool", instance=f"m{chance.randint(0, 2)}", strategy=strategy, patch=_mood(chance), **_limits(chance)
    )
    for number in range(chance.randint(0, 3)):
        yield testing.machine_set(
            f"pool-{number}",
            owner="pool",
            instance=f"m{chance.randint(0, 2)}",
            orphan=chance.random() < 0.2,
            **_counts(chance),
        )
