"""OpenShift's own MachineSets."""

import hashlib
import json
from datetime import timedelta

import pytest

import reconcile
from reconcile import Delete, InvalidInput, Kind, Update, rollout, waits
from reconcile.fleet import Fleet, shard
from reconcile.simulation import Change, Environment, draw, simulate
from reconcile.testing import (
    NOON,
    assert_settled,
    assert_stuck,
    assert_waiting,
    deployment,
    node,
    openshift_machine,
    openshift_machine_set,
)
from tests.helpers import annotated, merged
from tests.openshift_machineset.builders import (
    LEAVING,
    OURS,
    POOLED,
    SET_ASIDE,
    changed,
    planned,
    provider,
    steps,
    with_replacement,
    zone,
)
from tests.openshift_machineset.openshift import LABEL


def test_a_set_that_has_not_opted_in_is_neither_planned_nor_validated():
    plain = openshift_machine_set(patch=annotated({f"{OURS}strategy": None, f"{OURS}max-surge": "lots"}))
    assert not reconcile.load(plain).workloads
    assert not list(reconcile.load(merged(plain, {"spec": {"replicas": "three"}})))
    with pytest.raises(InvalidInput, match=r"spec\.replicas"):
        reconcile.load(openshift_machine_set(patch={"spec": {"replicas": "three"}}))


def test_the_record_has_the_digest_that_every_release_must_give():
    value = {
        "kind": "AWSMachineProviderConfig",
        "instanceType": "m6",
        "metadata": {"creationTimestamp": None},
    }
    objects = zone(old=2)
    objects["a"]["spec"]["template"]["spec"] = provider(value)
    text = json.dumps([value, None, None], sort_keys=True).replace(" ", "").encode()
    (action,) = planned(objects).actions
    record = {"template": hashlib.sha256(text).hexdigest()[:16], "outdated": ["a0", "a1"]}
    assert json.loads(action.annotations[f"{OURS}record"]) == record


def test_the_oldest_is_set_aside_behind_a_fence_and_retired_once_its_replacement_serves():
    plan = planned(zone())
    noted = merged(annotated({f"{OURS}scale-down-disabled-before": ""}), SET_ASIDE)
    noted["metadata"]["labels"] = {LABEL: None}
    held = {"metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}}}
    assert steps(plan) == (Update("a0", {**noted, "spec": held}),)
    assert [request.name for request in reconcile.to_requests(plan)] == ["a", "a0"]
    assert reconcile.load_plan(reconcile.dump(plan)) == plan
    assert not steps(planned(with_replacement(zone(), phase="Provisioning")))
    assert planned(with_replacement(zone())).actions == (Delete("a0"),)


def test_the_lesser_of_nodes_and_status_is_believed():
    assert not planned(with_replacement(zone(available=2))).actions


def test_without_a_surge_a_machine_is_deleted_outright():
    assert steps(planned(zone(surge=0, unavailable="34%"))) == (Delete("a0"),)


def test_a_failed_replacement_stops_the_rollout_and_a_new_template_clears_it():
    failed = with_replacement(
        zone(surge=2), phase="Failed", patch={"status": {"errorMessage": "no capacity"}}
    )
    assert not steps(planned(failed))
    assert_waiting(planned(failed), waits.MachineFailed, name="new", detail="no capacity")
    assert rollout.status(failed["a"], failed.values()).state == "failed"
    mended = reconcile.load(
        changed(failed, a={"spec": {"template": {"spec": provider({"instanceType": "m7"})}}}).values()
    )
    mended = reconcile.apply(mended, next(reconcile.plan_all(mended, now=NOON)), now=NOON)
    assert Delete("new") in next(reconcile.plan_all(mended, now=NOON)).actions


def test_a_new_machine_that_differs_stops_the_rollout():
    objects = with_replacement(zone(surge=2), instance="rewritten")
    assert steps(planned(objects)) == (Delete("a0"),)
    assert_waiting(planned(objects), waits.MachineAltered, name="new", fields=("instanceType",))


def test_a_hung_drain_keeps_its_slot_and_says_why():
    stuck = {"status": {"conditions": [{"type": "Drainable", "status": "False", "message": "hook: backup"}]}}
    plan = planned(changed(with_replacement(zone()), a0=merged(LEAVING, stuck)))
    assert not plan.actions
    assert_waiting(plan, waits.MachineLeaving, name="a0", detail="hook: backup")


def test_nothing_starts_without_every_node():
    objects = zone()
    del objects["node a2"]
    assert not planned(objects).actions
    assert_waiting(planned(objects), waits.NodeMissing, machine="a2")


def test_a_node_that_stays_down_is_broken_when_the_plan_says():
    objects = zone(available=2, surge=0, unavailable=1, replicas=3) | {
        f"node a{n}": node(f"a{n}", ready=False, age=4) for n in (1, 2)
    }
    plan = planned(objects)
    assert not plan.actions
    assert plan.wake_at == NOON + timedelta(minutes=6, seconds=1)
    assert steps(planned(objects, now=plan.wake_at)) == (Delete("a1"),)


def test_a_replacement_must_outlast_min_ready_seconds():
    objects = with_replacement(zone(patch={"spec": {"minReadySeconds": 300}})) | {
        "node new": node("new", age=1)
    }
    assert not steps(plan := planned(objects))
    assert planned(objects, now=plan.wake_at).actions == (Delete("a0"),)


@pytest.mark.parametrize(
    "patches",
    [
        {"a": LEAVING},
        {"a": {"spec": {"selector": {"matchLabels": {LABEL: None}}}}},
        {"a": {"status": {"authoritativeAPI": "ClusterAPI"}}},
        {"a": {"spec": {"template": {"spec": {"authoritativeAPI": "ClusterAPI"}}}}},
        {"a1": {"status": {"authoritativeAPI": "Migrating"}}},
        {
            "a": {
                "spec": {
                    "template": {
                        "metadata": {"labels": {"machine.openshift.io/cluster-api-machine-role": "master"}}
                    }
                }
            }
        },
        {"a1": {"metadata": {"labels": {"machine.openshift.io/cluster-api-machine-type": "control-plane"}}}},
        {"node a1": {"metadata": {"labels": {"node-role.kubernetes.io/master": ""}}}},
    ],
)
def test_some_sets_are_refused(patches):
    plan = planned(changed(zone(), **patches))
    assert not plan.actions
    assert_waiting(plan, waits.Refused)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("strategy", "Rolling"),
        ("max-surge", "-1"),
        ("max-surge", "0"),
        ("max-unavailable", "101%"),
        ("replace-before", "soon"),
        ("ignore", "disks[0].type"),
        ("progress-deadline-seconds", "30m"),
    ],
)
def test_a_bad_annotation_is_named(key, value):
    with pytest.raises(InvalidInput, match=rf"MachineSet default/workers.*{key}"):
        reconcile.plan(openshift_machine_set(patch=annotated({OURS + key: value})), now=NOON)


AWS, GCP = {"kind": "AWSMachineProviderConfig"}, {"kind": "GCPMachineProviderSpec"}
UNSHIELDED = dict.fromkeys(
    ("secureBoot", "virtualizedTrustedPlatformModule", "integrityMonitoring"), "Disabled"
)


@pytest.mark.parametrize(
    ("template", "machine", "is_outdated"),
    [
        (
            {**AWS, "ami": {"id": "new"}},
            {"ami": {"id": "old"}, "deviceIndex": 0, "subnet": {"id": None}},
            False,
        ),
        (AWS, {"instanceType": "m5", "placement": {"region": "x"}, "userDataSecret": {"name": "u"}}, False),
        ({**AWS, "placement": {"region": "y"}}, {"placement": {"region": "x"}}, True),
        ({**AWS, "spotMarketOptions": {}}, {}, True),
        (AWS, {"spotMarketOptions": {"maxPrice": ""}}, True),
        (AWS, {"keyName": "removed"}, True),
        ({**AWS, "publicIp": False}, {}, True),
        (AWS, {"publicIp": False}, True),
        ({**GCP, "publicIP": False}, {}, False),
        ({**AWS, "ignored": [{"a": 1}]}, {"ignored": [{"a": 2}]}, False),
        (
            {**GCP, "disks": [{"image": "new", "sizeGb": 9}]},
            {"disks": [{"image": "old", "sizeGb": 9, "type": "ssd"}]},
            False,
        ),
        ({**GCP, "disks": [{"type": "hdd"}]}, {"disks": [{"type": "ssd"}]}, True),
        (GCP, {"shieldedInstanceConfig": UNSHIELDED}, False),
        ({**GCP, "tags": ["a", "b"]}, {"tags": ["b", "a"]}, True),
        ({"kind": "Other", "image": "new"}, {"image": "old"}, True),
    ],
)
def test_what_makes_a_machine_outdated(template, machine, is_outdated):
    owner, member = (
        openshift_machine_set(replicas=1, patch=annotated({f"{OURS}ignore": "x, ignored[].a"})),
        openshift_machine("m"),
    )
    owner["spec"]["template"]["spec"], member["spec"] = provider(template), provider(machine)
    (action,) = reconcile.plan(owner, (), member, now=NOON).actions
    assert json.loads(action.annotations[f"{OURS}record"])["outdated"] == ["m"] * is_outdated


def test_zones_take_turns():
    pool = zone("a", patch=POOLED) | zone("b", patch=POOLED)
    assert_waiting(planned(pool, "b"), waits.PoolBusy, set_name="a", why="goes first")
    assert {ref.name for ref in planned(pool).guards} == {"a", "b"}
    paused = changed(pool, a=annotated({f"{OURS}paused": ""}))
    assert (len(planned(paused).actions), len(steps(planned(paused, "b")))) == (0, 1)
    assert not planned(with_replacement(paused), "b").actions
    assert not planned(pool | {"node b1": node("b1", ready=False)}).actions
    assert not planned(changed(pool, b={"metadata": {"generation": 2}})).actions


def test_opting_out_retires_what_is_aside_and_then_removes_the_record():
    out = annotated({f"{OURS}strategy": None})
    assert planned(changed(with_replacement(zone()), a=out)).actions == (Delete("a0"),)
    assert planned(changed(zone(), a=out)).actions == (reconcile.Annotate("a", {f"{OURS}record": None}),)


def test_controls():
    cluster = reconcile.load(zone(old=0).values())
    assert rollout.status(cluster).state == rollout.status(cluster.workloads[0]).state == "done"
    cluster = reconcile.apply(cluster, rollout.restart(cluster, now=NOON), now=NOON)
    assert rollout.status(cluster).state == "progressing"
    paused = reconcile.apply(cluster, rollout.pause(cluster), now=NOON)
    assert rollout.status(paused).state == "paused"
    done = simulate(reconcile.apply(paused, rollout.resume(paused), now=NOON), now=NOON).final
    assert rollout.status(done).state == "done"
    assert {each.name for each in done.pods}.isdisjoint(["a0", "a1", "a2"])
    for control in (
        lambda: rollout.undo(cluster, ()),
        lambda: rollout.history(cluster, ()),
        lambda: rollout.scale(cluster, 5),
        lambda: rollout.promote(cluster, ()),
        lambda: rollout.restart(paused, now=NOON),
        lambda: rollout.status(done.workloads[0]),
    ):
        with pytest.raises(InvalidInput, match="MachineSet default/a"):
            control()


def test_a_simulation_keeps_the_floor_and_stops_at_a_bad_template():
    owner, change = (
        openshift_machine_set(patch={"spec": {"minReadySeconds": 30}}),
        Change(images={"machine": "m6"}),
    )
    timeline = simulate(owner, [change])
    assert (timeline.outcome, timeline.lowest_available, timeline.peak_pods) == ("complete", 3, 4)
    assert [(each.old, each.new) for each in timeline.frames][-1] == (0, 3)
    assert "ooo###" in draw(timeline)
    assert_stuck(
        simulate(owner, [change], environment=Environment(broken_images=["m6"])), waits.MachineFailed
    )


def test_a_node_wakes_only_its_own_set_and_keeps_few_fields():
    fleet, pool = Fleet(), zone("a", old=0, patch=POOLED) | zone("b", old=0, patch=POOLED)
    for each in pool.values():
        fleet.observe(("ADDED", each))
    for each in fleet.due(now=NOON):
        assert_settled(fleet.plan(each, now=NOON))
    fleet.observe(
        ("MODIFIED", node("b1", patch={"metadata": {"resourceVersion": "2"}, "status": {"images": [{}]}}))
    )
    assert not fleet.due(now=NOON)
    fleet.observe(("MODIFIED", node("b1", ready=False, patch={"metadata": {"resourceVersion": "3"}})))
    assert [each.name for each in fleet.due(now=NOON)] == ["b"]
    fleet.observe(
        ("MODIFIED", merged(pool["b"], {"metadata": {"annotations": None, "resourceVersion": "2"}}))
    )
    assert not fleet.due(now=NOON)


def test_dumps_and_shards_give_the_same_plan():
    objects = [*zone().values(), deployment(patch={"metadata": {"namespace": "other"}})]
    snapshot = reconcile.load(objects)
    assert reconcile.load(json.dumps(reconcile.dump(snapshot))) == snapshot
    assert planned(zone()) in [
        plan for each in shard(objects, 2) for plan in reconcile.plan_all(each, now=NOON)
    ]


def test_a_declared_kind_wins_and_the_bare_name_is_cluster_apis():
    kind = Kind(
        "machine.openshift.io/v1beta1", "MachineSet", "machinesets", derive=lambda _: deployment()["spec"]
    )
    plan = reconcile.plan(openshift_machine_set(), now=NOON, kinds=[kind])
    assert plan.actions[0].target.kind.name == "ReplicaSet"
    assert reconcile.load_plan(reconcile.dump(plan)) == plan
    bare = merged(reconcile.testing.machine_set("s"), {"kind": None, "apiVersion": None})
    assert (
        reconcile.load(bare, default_kind="MachineSet")
        .sets[0]
        .kind.api_version.startswith("cluster.x-k8s.io")
    )


@pytest.mark.parametrize("old", [SET_ASIDE, LEAVING], ids=["set aside", "being deleted"])
def test_a_set_waits_while_a_later_one_of_its_pool_still_has_a_replaced_machine(old):
    later = zone("b", patch=POOLED, old=0) | {"old": openshift_machine("old", "b", instance="m5", patch=old)}

    result = planned(zone(patch=POOLED) | later)

    assert not result.actions
    assert_waiting(result, waits.PoolBusy, set_name="b", why="is replacing a machine")
