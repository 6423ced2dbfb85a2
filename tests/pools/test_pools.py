import attrs
import pytest

import reconcile
from reconcile import Create, Delete, InvalidInput, Relabel, Scale, Update, waits
from reconcile.pools import Pool, machine_deployments, plan_pool
from reconcile.simulation import simulate
from reconcile.testing import (
    NOON,
    assert_completes,
    assert_settled,
    assert_waiting,
    assert_within,
    machine_set,
)
from tests.helpers import actions_of, machine_template, merged

POOL = Pool(
    cluster="main", name="worker", replicas=5, zones=["a", "b", "c"], template=machine_template("small")
)


def carried_out(pool, observed=()):
    """The pool's plan applied, and then each zone's rollout."""
    snapshot = reconcile.load(observed)
    snapshot = reconcile.apply(snapshot, plan_pool(pool, snapshot), now=NOON)
    return [
        simulate(
            [
                each,
                [
                    found
                    for found in (*snapshot.sets, *snapshot.pods)
                    if found.name.startswith(each.name)
                    or (
                        not found.metadata.controller
                        and found.metadata.labels.get("cluster.x-k8s.io/deployment-name") == each.name
                    )
                ],
            ]
        )
        for each in snapshot.workloads
    ]


@pytest.fixture(scope="module")
def running():
    return [timeline.final for timeline in carried_out(POOL)]


@pytest.mark.parametrize(
    ("total", "expected"), [(5, [2, 2, 1]), (1, [1, 0, 0]), (0, [0, 0, 0]), (6, [2, 2, 2])]
)
def test_the_total_is_split_in_the_order_of_the_zones(total, expected):
    manifests = machine_deployments(attrs.evolve(POOL, replicas=total, zones=["c", "a", "b"]))

    assert [each["spec"]["replicas"] for each in manifests] == expected
    assert [each["metadata"]["name"] for each in manifests] == [
        "main-worker-c",
        "main-worker-a",
        "main-worker-b",
    ]
    assert manifests[0]["spec"]["template"]["spec"]["failureDomain"] == "c"
    assert manifests[0]["spec"]["rollout"]["strategy"]["rollingUpdate"] == {
        "maxSurge": 1,
        "maxUnavailable": 0,
    }


def test_a_pool_of_five_rolls_to_a_new_instance_type_one_machine_at_a_time_in_each_zone(running):
    larger = attrs.evolve(POOL, template=machine_template("large"))
    assert_settled(plan_pool(POOL, running))

    timelines = carried_out(larger, running)

    for timeline, size in zip(timelines, [2, 2, 1], strict=True):
        assert_completes(timeline)
        assert_within(timeline, most_pods=size + 1, least_available=size)
        assert [
            (each.spec.template.spec.infrastructure_ref.name, each.size) for each in timeline.final.sets
        ] == [("large", size)]
    assert_settled(plan_pool(larger, [timeline.final for timeline in timelines]))


def test_a_changed_total_and_an_added_zone(running):
    assert plan_pool(attrs.evolve(POOL, replicas=6), running).actions == (Scale("main-worker-c", 2),)
    assert plan_pool(attrs.evolve(POOL, zones=[*"abcd"]), running).actions == (
        Scale("main-worker-b", 1),
        Create("main-worker-d", 1),
    )


def test_a_removed_zone_goes_only_once_the_others_have_their_share(running):
    smaller = attrs.evolve(POOL, zones=["a", "b"])

    first = plan_pool(smaller, running)
    assert first.actions == (Scale("main-worker-a", 3),)
    scaled = plan_pool(smaller, reconcile.apply(reconcile.load(running), first, now=NOON))
    assert (scaled.actions, len(scaled.waiting)) == ((), 1)
    grown = [timeline.final for timeline in carried_out(smaller, running)]
    assert plan_pool(smaller, grown).actions == (Delete("main-worker-c"),)


def test_a_pool_never_claims_another_pools_objects(running):
    others = [
        *machine_deployments(attrs.evolve(POOL, name="worker-gpu")),
        *machine_deployments(attrs.evolve(POOL, zones=["z"], namespace="elsewhere")),
    ]
    unlabelled = {
        "metadata": {"labels": {"hive.openshift.io/machine-pool": None, "hive.openshift.io/managed": "true"}}
    }

    assert_settled(plan_pool(POOL, [running, others]))
    assert_settled(plan_pool(POOL, [running, [merged(each, unlabelled) for each in others]]))
    clash = plan_pool(attrs.evolve(POOL, zones=["gpu-a"]), others)
    assert clash.actions == ()
    assert_waiting(clash, waits.NameTaken, name="main-worker-gpu-a")


def test_an_autoscaled_zone_keeps_its_size_within_its_range(running):
    result = plan_pool(attrs.evolve(POOL, replicas=3, max_replicas=4), running)

    assert actions_of(result, Scale) == [Scale("main-worker-b", 1)]
    assert list(actions_of(result, Update)[0].patch["metadata"]["annotations"].values()) == ["1", "2"]


def test_an_installers_set_is_handed_to_its_zone_and_keeps_its_machines():
    labels = {"cluster.x-k8s.io/deployment-name": None, "set": "installed"}
    spec = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"failureDomain": "a"}},
    }
    installed = machine_set(
        "installed",
        replicas=2,
        orphan=True,
        patch={"metadata": {"labels": {**labels, "hive.openshift.io/machine-pool": "worker"}}, "spec": spec},
    )

    assert isinstance(plan_pool(POOL, [installed]).actions[0], Relabel)
    timeline = carried_out(POOL, [installed])[0]
    assert_completes(timeline)
    assert_within(timeline, most_pods=2, least_available=2)
    assert [each.name for each in timeline.final.sets] == ["installed"]


@pytest.mark.parametrize(
    ("changes", "path"),
    [
        ({"zones": []}, "zones"),
        ({"zones": "abc"}, "zones"),
        ({"zones": ["a", "a"]}, "zones[1]"),
        ({"zones": ["a" * 60]}, "zones[0]"),
        ({"replicas": -1}, "replicas"),
        ({"max_replicas": 1}, "max_replicas"),
        ({"template": {"spec": {"failureDomain": "a"}}}, "template.spec.failureDomain"),
        ({"template": {}}, "spec.template.spec.infrastructureRef.name"),
    ],
)
def test_a_pool_that_is_invalid(changes, path):
    with pytest.raises(InvalidInput) as raised:
        attrs.evolve(POOL, **changes)

    assert raised.value.path == path
