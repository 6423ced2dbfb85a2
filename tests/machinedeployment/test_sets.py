"""Claiming, choosing, refreshing and deleting MachineSets, and the status that follows."""

import re
from datetime import timedelta

import attrs
import pytest

import reconcile
from reconcile import (
    UPSTREAM,
    Adopt,
    Create,
    Delete,
    InvalidInput,
    Policy,
    Relabel,
    Scale,
    SetStatus,
    Update,
    rollout,
    waits,
)
from reconcile.simulation import Change, simulate
from reconcile.testing import (
    NOON,
    assert_completes,
    assert_waiting,
    machine_deployment,
    machine_set,
    pod,
    pods_of,
)
from tests.helpers import (
    actions_of,
    annotated,
    applied,
    by_name,
    condition_of,
    merged,
    plan,
    replanned,
    status_of,
)
from tests.machinedeployment.builders import machine_sets
from tests.stories import LATER

HASH = "machine-template-hash"
PREFIX = "machinedeployment.clusters.x-k8s.io/"
GOING = {"metadata": {"deletionTimestamp": "2026-01-01T11:00:00Z"}}
V1BETA1 = {"apiVersion": "cluster.x-k8s.io/v1beta1"}


def machine(**spec):
    return {"spec": {"template": {"spec": spec}}}


def cluster(**spec):
    return {"kind": "Cluster", "metadata": {"name": "main", "uid": "cluster"}, "spec": spec}


def test_a_new_set_has_a_name_and_a_hash_that_never_change():
    (create,) = actions_of(plan(machine_deployment()), Create)

    assert (create.name, create.manifest["metadata"]["labels"][HASH]) == ("web-g242v", "1171269285-g242v")
    assert create.manifest["metadata"]["annotations"] == {
        f"{PREFIX}desired-replicas": "3",
        f"{PREFIX}max-replicas": "4",
        f"{PREFIX}revision": "1",
        "cluster.x-k8s.io/disable-machine-create": "false",
    }
    (other,) = actions_of(plan(machine_deployment(), [machine_set(create.name, owner="api")]), Create)
    assert re.fullmatch("web-[b-z2-9]{5}", other.name)
    assert other.name != create.name


@pytest.mark.parametrize(
    ("change", "rolls"),
    [
        (machine(version="v1.34.0"), True),
        (machine(failureDomain="b"), True),
        (machine(bootstrap={"dataSecretName": "other"}), True),
        (machine(infrastructureRef={"name": "large"}), True),
        (machine(version="1.33.1", failureDomain=""), False),
        (
            machine(infrastructureRef={"apiGroup": None, "apiVersion": "infrastructure.cluster.x-k8s.io/v9"}),
            False,
        ),
        (machine(minReadySeconds=5, taints=[{"key": "a"}]), False),
        ({"spec": {"template": {"metadata": {"labels": {"new": "label"}}}}}, False),
        ({"spec": {"rollout": {"after": "2026-01-01T11:51:00Z"}}}, True),
        ({"spec": {"rollout": {"after": "2026-01-01T11:50:00Z"}}}, False),
        ({"spec": {"rollout": {"after": "2026-01-01T12:01:00Z"}}}, False),
    ],
)
def test_what_calls_for_a_rollout(change, rolls):
    assert (
        bool(actions_of(plan(machine_deployment(patch=change), [machine_set("a", age=10)]), Create)) == rolls
    )


def test_a_forced_rollout_wakes_at_its_time_and_makes_one_set():
    workload = machine_deployment(patch={"spec": {"rollout": {"after": "2026-01-01T12:01:00.5Z"}}})

    wake_at = plan(workload, [machine_set("a")]).wake_at

    assert wake_at == NOON + timedelta(seconds=60.5)
    assert len(replanned([workload, machine_set("a")], now=wake_at).sets) == 2


def test_the_largest_up_to_date_set_is_current_and_gets_the_next_revision():
    sets = [
        machine_set(name, replicas=size, age=9 - size, patch=annotated({f"{PREFIX}revision": revision}))
        for name, size, revision in (("a", 1, "5"), ("b", 2, "2"))
    ]

    after = applied([machine_deployment(), sets], plan(machine_deployment(), sets))

    notes = after["b"]["metadata"]["annotations"]
    assert (notes[f"{PREFIX}revision"], notes[f"{PREFIX}revision-history"]) == ("6", "2")
    assert after["web"]["metadata"]["annotations"] == {f"{PREFIX}revision": "6"}
    with pytest.raises(InvalidInput, match=r"MachineSet default/a: metadata.annotations\[.*revision"):
        plan(machine_deployment(), [machine_set("a", patch=annotated({f"{PREFIX}revision": "x"}))])


def test_a_set_is_never_released_and_its_labels_are_repaired():
    stray = machine_set("a", patch={"metadata": {"labels": {"cluster.x-k8s.io/deployment-name": "other"}}})

    assert actions_of(plan(machine_deployment(), [stray]), Relabel) == [
        Relabel("a", {"cluster.x-k8s.io/deployment-name": "web"})
    ]


def test_keys_that_leave_the_deployment_leave_its_sets_and_other_writers_keys_stay():
    def keyed(labels, annotations):
        metadata = {"labels": labels, "annotations": annotations}
        return {"metadata": metadata, "spec": {"template": {"metadata": metadata}}}

    sets = [
        machine_set(name, instance=name, patch=keyed({"theirs": "1"}, {"theirs": "1"}))
        for name in ("old", "small")
    ]
    copied = replanned(
        [
            machine_deployment(
                replicas=6, patch=merged(keyed({"ours": "1"}, {"ours": "1"}), {"spec": {"paused": True}})
            ),
            sets,
        ]
    )
    removed = replanned(
        [merged(reconcile.dump(copied.workloads[0]), keyed({"ours": None}, {"ours": None})), copied.sets]
    )

    for snapshot, expected in ((copied, {"ours", "theirs"}), (removed, {"theirs"})):
        for found in snapshot.sets:
            for part in (found.metadata, found.spec.template.metadata):
                assert (
                    part.labels.keys() & {"ours", "theirs"}
                    == part.annotations.keys() & {"ours", "theirs"}
                    == expected
                )


def test_v1beta1_is_read_and_written_in_its_own_shape():
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2, "deletePolicy": "Oldest"}}
    spec = {
        "rollout": None,
        "strategy": strategy,
        "minReadySeconds": 30,
        "machineNamingStrategy": {"template": "m-{{ .random }}"},
        "revisionHistoryLimit": 1,
    }
    workload = machine_deployment(
        instance="large", patch=merged({**V1BETA1, "spec": spec}, machine(nodeDrainTimeout="5m0s"))
    )
    old = machine_set("old", patch={**V1BETA1, "status": {"v1beta2": {"availableReplicas": 2}}})

    result = plan(workload, [old])

    assert {request.api_version for request in reconcile.to_requests(result)} == {"cluster.x-k8s.io/v1beta1"}
    after = applied([workload, old], result)
    for found in (after["old"], after[actions_of(result, Create)[0].name]):
        spec = found["spec"]
        assert (
            spec["deletePolicy"],
            spec["minReadySeconds"],
            spec["template"]["spec"]["nodeDrainTimeout"],
        ) == ("Oldest", 30, "5m0s")
        assert spec["machineNamingStrategy"] == {"template": "m-{{ .random }}"}
    status = after["web"]["status"]
    assert (
        actions_of(result, Create)[0].replicas,
        status["availableReplicas"],
        status["v1beta2"]["availableReplicas"],
    ) == (2, 3, 2)
    assert [each["type"] for each in status["conditions"]] == ["Ready", "Available", "MachineSetReady"]
    assert after["web"]["spec"]["revisionHistoryLimit"] == 1
    with pytest.raises(InvalidInput, match="one version"):
        plan(workload, [machine_set("old")])


def test_under_on_delete_old_sets_may_not_refill():
    objects = [machine_deployment(instance="large", strategy="OnDelete"), machine_set("old")]

    flags = {
        each.name == "old": each.metadata.annotations["cluster.x-k8s.io/disable-machine-create"]
        for each in replanned(objects).sets
    }

    assert flags == {True: "true", False: "false"}


@pytest.mark.parametrize(
    ("patch", "related"), [(annotated({"cluster.x-k8s.io/paused": ""}), []), (GOING, [cluster(paused=True)])]
)
def test_a_full_pause_writes_only_its_condition(patch, related):
    result = plan(machine_deployment(instance="large", patch=patch), [machine_set("a")], related=related)

    assert [type(action) for action in result.actions] == [SetStatus]
    assert [(each["type"], each["status"]) for each in status_of(result)["conditions"]] == [
        ("Paused", "True")
    ]


def test_the_finalizer_and_the_clusters_reference_come_first_and_keep_what_was_there():
    workload = machine_deployment(patch={"metadata": {"finalizers": ["theirs"]}})

    first = reconcile.to_requests(plan(workload, related=[cluster()]))[0].body["metadata"]

    assert (first["finalizers"], first["resourceVersion"]) == (
        ["theirs", "cluster.x-k8s.io/machinedeployment"],
        "1",
    )
    assert first["ownerReferences"] == [
        {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "name": "main", "uid": "cluster"}
    ]


def test_deletion_takes_the_sets_and_then_the_finalizer_and_spares_orphans():
    objects = [machine_deployment(patch=GOING), machine_set("a"), machine_set("orphan", orphan=True)]

    assert actions_of(plan(objects[0], objects), Delete) == [Delete("a")]
    assert status_of(plan(objects[0], objects))["phase"] == "ScalingDown"
    assert list(by_name(replanned(objects))) == ["orphan"]
    assert list(by_name(replanned(objects, policy=UPSTREAM))) == []


@pytest.mark.parametrize(
    ("workload_patch", "old", "expected"),
    [
        ({}, {}, [Delete("old")]),
        ({"spec": {"paused": True}}, {}, []),
        ({"metadata": {"generation": 2}}, {}, []),
        ({}, {"metadata": {"generation": 2}}, []),
    ],
)
def test_a_complete_rollout_keeps_no_history(workload_patch, old, expected):
    workload = machine_deployment(patch={**workload_patch, "status": {"observedGeneration": 1}})

    assert (
        actions_of(
            plan(workload, [machine_set("old", instance="x", replicas=0, patch=old), machine_set("a")]),
            Delete,
        )
        == expected
    )


def conditions_of(result):
    return {each["type"]: each["reason"] for each in status_of(result)["conditions"]}


def test_status_without_machines_leaves_their_conditions_alone():
    stale = {"type": "MachinesReady", "status": "False", "reason": "Kept"}
    workload = machine_deployment(instance="large", patch={"status": {"conditions": [stale]}})

    result = plan(
        workload, [machine_set("a", available=2), machine_set("b", instance="large", replicas=1, available=0)]
    )

    status = status_of(result)
    assert (status["replicas"], status["availableReplicas"], status["upToDateReplicas"], status["phase"]) == (
        4,
        2,
        1,
        "ScalingDown",
    )
    assert status["selector"] == "cluster.x-k8s.io/cluster-name=main,cluster.x-k8s.io/deployment-name=web"
    assert conditions_of(result) == {
        "MachinesReady": "Kept",
        "Available": "NotAvailable",
        "ScalingUp": "NotScalingUp",
        "ScalingDown": "ScalingDown",
        "Deleting": "NotDeleting",
        "Paused": "NotPaused",
    }
    assert condition_of(status["deprecated"]["v1beta1"], "Available")["severity"] == "Warning"
    assert conditions_of(plan(machine_deployment()))["Available"] == "WaitingForAvailableReplicasSet"


@pytest.mark.parametrize(
    ("conditions", "seconds_old", "expected"),
    [
        ({"Ready": "True", "UpToDate": "True"}, 60, ("NotRollingOut", "Ready", "UpToDate", "NotRemediating")),
        (
            {"Ready": "False", "UpToDate": "False"},
            60,
            ("RollingOut", "NotReady", "NotUpToDate", "NotRemediating"),
        ),
        (
            {"HealthCheckSucceeded": "False", "OwnerRemediated": "False"},
            11,
            ("NotRollingOut", "ReadyUnknown", "UpToDateUnknown", "Remediating"),
        ),
        ({}, 10, ("NotRollingOut", "ReadyUnknown", "NoReplicas", "NotRemediating")),
    ],
)
def test_conditions_about_machines(conditions, seconds_old, expected):
    born = NOON - timedelta(seconds=seconds_old)
    patch = {
        "metadata": {"creationTimestamp": born},
        "status": {"conditions": [{"type": name, "status": value} for name, value in conditions.items()]},
    }

    result = plan(machine_deployment(), [machine_set("a")], [pod("m", machine_set("a"), patch=patch)])

    assert (
        tuple(
            map(conditions_of(result).get, ("RollingOut", "MachinesReady", "MachinesUpToDate", "Remediating"))
        )
        == expected
    )
    assert result.wake_at == (NOON + timedelta(seconds=1) if seconds_old == 10 else None)


def selecting(labels):
    return {"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}}


@pytest.mark.parametrize("cut_at", range(1, 7))
@pytest.mark.parametrize(
    ("found", "wanted"),
    [
        pytest.param(
            machine_set("a", orphan=True, patch=selecting({"installer": "a"})),
            {"pool": "web"},
            id="a take-over",
        ),
        pytest.param(
            machine_set("a", orphan=True, patch=selecting({"pool": "old"})),
            {"pool": "web"},
            id="one whose label must change",
        ),
        pytest.param(
            machine_set("a", patch=selecting({"pool": "old"})), {"pool": "web"}, id="a new selector"
        ),
    ],
)
def test_cut_off_after_any_action_no_machine_is_replaced_or_lost(found, wanted, cut_at):
    found = merged(found, {"metadata": {"labels": wanted}})
    snapshot = reconcile.load([machine_deployment(patch=selecting(wanted)), found, pods_of([found])])
    while (result := plan(snapshot.workloads[0], snapshot)).actions:
        assert not actions_of(result, Create | Scale | Delete)
        snapshot = reconcile.apply(snapshot, attrs.evolve(result, actions=result.actions[:cut_at]), now=NOON)
        (only,) = snapshot.sets
        assert all(
            only.spec.selector.matches(each.metadata.labels) for each in (*snapshot.pods, only.spec.template)
        )
        seen = merged(reconcile.dump(only), {"status": {"observedGeneration": only.metadata.generation}})
        snapshot = reconcile.load([snapshot.workloads, seen, snapshot.pods])

    assert result.waiting == ()
    assert only.spec.selector.match_labels == {
        **snapshot.workloads[0].spec.selector.match_labels,
        HASH: only.metadata.labels[HASH],
    }


def test_a_set_is_not_narrowed_while_its_machines_are_out_of_sight():
    after = replanned([machine_deployment(), machine_set("a", orphan=True)])
    seen = merged(reconcile.dump(after.sets[0]), {"status": {"observedGeneration": 9}})

    result = plan(after.workloads[0], [seen])

    assert not actions_of(result, Relabel | Update | Adopt)
    assert_waiting(result, waits.Relabelling, labelled=0, members=3)


def test_an_outdated_set_is_taken_over_and_then_rolled_away():
    timeline = simulate(
        [machine_deployment(), machine_set("installed", instance="tiny", orphan=True)], [Change()]
    )

    assert_completes(timeline)
    assert (timeline.lowest_available, timeline.peak_pods, len(timeline.final.sets)) == (3, 4, 1)


def test_a_machine_plan_checks_its_deployment_before_it_scales():
    def first_written(policy):
        sets = machine_sets("3/3/3 0/0/0")
        return reconcile.to_requests(plan(machine_deployment(), sets, policy=policy))[0].kind

    assert (first_written(Policy()), first_written(UPSTREAM)) == ("MachineDeployment", "MachineSet")


@pytest.mark.parametrize(("machines", "deleted"), [(1, []), (0, [Delete("old")])])
def test_a_machine_set_is_deleted_only_once_it_has_no_machines(machines, deleted):
    def reporting(count):
        return {"pods": count, "patch": {"status": {"upToDateReplicas": count}}}

    sets = [
        machine_set("old", instance="old", replicas=0, **reporting(machines)),
        machine_set("new", age=1, **reporting(3 - machines)),
    ]

    result = plan(machine_deployment(patch={"status": {"observedGeneration": 1}}), sets)

    assert actions_of(result, Delete) == deleted


def test_a_set_that_is_labelled_for_a_sibling_is_left_to_it():
    wide = machine_deployment(
        patch={"spec": {"selector": {"matchLabels": {"cluster.x-k8s.io/deployment-name": None}}}}
    )
    restored = [machine_set(name, owner=name, orphan=True) for name in ("web", "sibling")]

    assert actions_of(plan(wide, restored), Adopt) == [Adopt("web")]


def test_a_restart_makes_one_set_although_the_servers_clock_is_behind():
    cluster = simulate(machine_deployment()).final
    cluster = reconcile.apply(cluster, rollout.restart(cluster.workloads[0], now=LATER), now=LATER)

    for _ in range(5):
        cluster = reconcile.apply(cluster, plan(cluster, now=LATER), now=LATER - timedelta(seconds=2))

    assert len(cluster.sets) == 2
