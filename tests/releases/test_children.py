"""One child: when it is written, when it is done, and what is refused."""

import json
import pickle

import pytest

import reconcile
from reconcile import InvalidInput, Kind, waits
from reconcile.controller import role
from reconcile.fleet import Fleet
from reconcile.model.kinds import OPENSHIFT_MACHINE_SET, POD, REPLICA_SET
from reconcile.releases import Stage, plan_release
from reconcile.releases.drift import drifted_paths
from reconcile.testing import (
    NOON,
    assert_settled,
    assert_waiting,
    custom_resource,
    deployment,
    pod,
    replica_set,
    service,
)
from tests.custom_kinds import SITE, WIDGET, site
from tests.helpers import annotated, merged
from tests.openshift_machineset.builders import zone
from tests.releases.cluster import (
    SHOP,
    Cluster,
    config,
    deployment_status,
    image_of,
    like,
    marked,
    only,
    released,
)
from tests.simulation.builders import containers, job, manifest

CERTIFICATE = Kind("example.com/v1", "Certificate", "certificates")


def test_an_edit_by_hand_is_undone_and_what_others_add_stays():
    cluster = released(only(config(data={"a": "1", "b": "2"})))
    cluster.patch("settings", {"data": {"theirs": "3"}, "metadata": {"labels": {"team": "x"}}})
    assert cluster.step() == []

    cluster.patch("settings", {"data": {"a": "9"}})
    assert cluster.plan().actions[-1].reason == "somebody has changed data.a"
    cluster.step(only(config(data={"a": "1"})))
    assert cluster["settings"]["data"] == {"a": "1", "theirs": "3"}


@pytest.mark.parametrize(
    ("value", "owned", "lost"),
    [
        ([{"name": "a", "image": "x"}], {'k:{"name":"a"}': {".": {}, "f:name": {}, "f:image": {}}}, []),
        ([{"name": "a", "image": "x"}], {'k:{"name":"a"}': {".": {}, "f:name": {}}}, ["[0].image"]),
        ([{"name": "a"}, {"name": "b"}], {'k:{"name":"a"}': {".": {}, "f:name": {}}}, ["[1]"]),
        (
            [{"port": 53, "name": "t"}],
            {
                'k:{"port":53,"protocol":"UDP"}': {"f:port": {}},
                'k:{"port":53,"protocol":"TCP"}': {"f:port": {}, "f:name": {}},
            },
            [],
        ),
        (["x", "y"], {'v:"x"': {}}, ["[1]"]),
        ({"selector": {"a": "b"}, "env": [], "resources": {"limits": {}}}, {"f:selector": {}}, []),
        ({"paused": False, "replicas": 0, "value": ""}, {"f:other": {}}, ["paused", "replicas", "value"]),
    ],
)
def test_drift_is_what_our_fields_no_longer_cover(value, owned, lost):
    assert drifted_paths(value, value, owned, [], is_custom=False) == lost


def test_a_child_that_comes_without_its_managed_fields_is_not_taken_on_trust():
    cluster = released(only(config()))
    bare = merged(cluster["settings"], {"metadata": {"managedFields": None}})

    assert "managedFields" in str(plan_release(cluster.parent, cluster.stages, bare, now=NOON, kinds=[SHOP]))


def test_a_canarys_pin_on_a_service_is_no_drift_and_survives_an_update():
    cluster = released(only(service()))
    pin = annotated({"reconcile-rollouts/selected-by": "deployments.apps/web"}) | {
        "spec": {"selector": {"pod-template-hash": "abc"}}
    }
    cluster.patch("web", pin)
    del cluster["web"]["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"]["f:selector"]  # It is atomic.
    assert cluster.step() == []

    (*_, request) = reconcile.to_requests(cluster.plan(only(service(patch={"spec": {"type": "NodePort"}}))))
    assert request.body["spec"]["selector"] == {"app": "web", "pod-template-hash": "abc"}


def test_a_child_that_has_rolled_itself_back_has_failed_until_its_manifest_changes():
    cluster = released(only(manifest(image="bad")))
    cluster.patch("web", containers() | annotated({"reconcile-rollouts/rolled-back": "no progress"}))
    cluster.finish()

    assert cluster.step() == []
    assert_waiting(cluster.plan(), waits.ChildFailed, detail="no progress")
    assert cluster.step(only(manifest(image="bad", replicas=5))) == ["Scale web"]
    cluster.run(only(manifest(image="fixed")))
    assert_settled(cluster.plan())


@pytest.mark.parametrize("owners", [None, [{"uid": "another", "controller": True}]])
@pytest.mark.parametrize(
    ("plural", "child"),
    [("configmaps", config("web")), ("services", service()), ("deployments", deployment())],
)
def test_a_name_that_is_taken_is_left_alone(plural, child, owners):
    cluster = Cluster([*only(child), Stage("later", [config("later")])])
    cluster.server.put(plural, merged(child, {"metadata": {"ownerReferences": owners}}))

    assert cluster.step() == []
    assert cluster.plan().waiting == (waits.NameTaken(child["kind"], "web"),)
    assert cluster.ready["message"].startswith("stage only: ")


def test_a_child_that_is_being_deleted_is_made_again_once_it_has_gone():
    cluster = released(only(config()))
    cluster.patch("settings", {"metadata": {"deletionTimestamp": "2026-01-01T12:00:00Z"}})
    assert (cluster.step(), cluster.ready["status"]) == ([], "False")

    cluster.server.delete("configmaps", "settings")
    assert cluster.step() == ["Apply settings"]


PARTITION = like("StatefulSet", updateStrategy={"rollingUpdate": {"partition": 2}})
ROLLED = {"observedGeneration": 1, "availableReplicas": 3, "currentRevision": "a", "updateRevision": "a"}
SCHEDULED = {
    "observedGeneration": 1,
    "desiredNumberScheduled": 2,
    "updatedNumberScheduled": 2,
    "numberAvailable": 2,
}


def readiness(status, **more):
    return {"conditions": [{"type": "Ready", "status": status, **more}]}


@pytest.mark.parametrize(
    ("child", "status", "is_done"),
    [
        (like("StatefulSet"), ROLLED, True),
        (like("StatefulSet"), ROLLED | {"observedGeneration": 0}, False),
        (like("StatefulSet"), ROLLED | {"readyReplicas": 3, "availableReplicas": 2}, False),
        (like("StatefulSet"), ROLLED | {"updateRevision": "b"}, False),
        (PARTITION, ROLLED | {"updateRevision": "b", "updatedReplicas": 1}, True),
        (PARTITION, ROLLED | {"updateRevision": "b"}, False),
        (like("DaemonSet", replicas=None), SCHEDULED, True),
        (like("DaemonSet", replicas=None), SCHEDULED | {"updatedNumberScheduled": 1}, False),
        (like("DaemonSet", replicas=None), SCHEDULED | {"numberAvailable": 1}, False),
        (like("DaemonSet", replicas=None), {}, False),
        (config("web", "Certificate", "example.com/v1", spec={}), {}, False),
        (
            config("web", "Certificate", "example.com/v1", spec={}),
            readiness("True", observedGeneration=1),
            True,
        ),
        (config("web", "Certificate", "example.com/v1", spec={}), readiness("False"), False),
        (like("Widget", "example.com/v1"), {}, False),
        (like("Widget", "example.com/v1"), deployment_status(deployment()), True),
        ({**site(image="a"), "metadata": {"name": "web"}}, {}, False),
        ({**site(image="a"), "metadata": {"name": "web"}}, deployment_status(deployment(replicas=1)), True),
    ],
)
def test_each_kind_is_done_in_its_own_way(child, status, is_done):
    cluster = Cluster(only(child), [CERTIFICATE, WIDGET, SITE])
    cluster.step()
    cluster.patch("web", {"status": status})

    assert (cluster.step(), cluster.ready["status"]) == ([], str(is_done))


def test_a_ready_condition_of_an_earlier_generation_does_not_count():
    def certificate(host):
        return only(config("web", "Certificate", "example.com/v1", spec={"host": host}))

    cluster = released(certificate("a"), [CERTIFICATE])
    cluster.patch("web", {"status": readiness("True", observedGeneration=1)})
    cluster.run(certificate("b"))

    assert cluster.ready["status"] == "False"


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        (
            lambda: [Stage("a", [config()]), Stage("b", [config()])],
            "configmaps/settings: metadata.name: is given 2 times",
        ),
        (lambda: only(job(), job(image="other")), "jobs.batch/migrate: metadata.name: is given 2 times"),
        (lambda: [Stage("a", []), Stage("a", [])], "stage a: stages: is given 2 times"),
        (lambda: only(config("x", "Gadget")), "Gadget x: kind: is not among"),
        (lambda: only(config("x", "CronJob", "batch/v1beta1")), "only in batch/v1"),
        (
            lambda: only(merged(config(), {"metadata": {"namespace": "other"}})),
            "metadata.namespace: expected the parent's",
        ),
        (lambda: only(config("a/../b")), "metadata.name"),
        (
            lambda: only(
                merged(config(), {"metadata": {"ownerReferences": [{"uid": "x", "controller": True}]}})
            ),
            "controller other",
        ),
        (lambda: only(job(ttlSecondsAfterFinished=0)), "ttlSecondsAfterFinished"),
        (
            lambda: [*only(config()), Stage("last", [manifest(replicas="3")])],
            "Deployment default/web: spec.replicas",
        ),
        (lambda: [Stage("a", [], at_once=0)], "at_once: expected 1 or more"),
        (lambda: [Stage("a", None)], r"objects: expected manifests, or \[\]"),
        (lambda: [Stage("a", [b""])], "only a blank text"),
        (lambda: [Stage("a", [], gate={"setWeight": 5})], "gate: expected one step"),
        (lambda: [Stage("a", [], gate={"pause": {}, "analysis": {}})], "gate: expected one step"),
        (lambda: [Stage("a", [], gate={"pause": {"duration": "soon"}})], "gate.pause.duration"),
        (lambda: only(marked(config(), "keep,forever")), "expected keep, once or adopt"),
        (lambda: only(marked(job(), "keep")), "is not for a Job"),
        (lambda: only(config("x", "ClusterRole", "rbac.authorization.k8s.io/v1")), "belongs to no namespace"),
        (lambda: only(config("db", "Secret", data={"key": "plain text"})), "data.key: is not base64"),
        (lambda: [[config()]], "expected a reconcile.releases.Stage"),
        (lambda: Stage("a", []), "expected a list"),
    ],
)
def test_bad_input_is_refused_before_any_write(stages, message):
    with pytest.raises(InvalidInput, match=message):
        Cluster().plan(stages())


@pytest.mark.parametrize(
    ("parent", "kinds", "message"),
    [
        (custom_resource(SHOP), [CERTIFICATE], "in `kinds`"),
        (custom_resource(SHOP, patch={"metadata": {"uid": None}}), [SHOP], "uid"),
        ([], [SHOP], "one object"),
    ],
)
def test_the_parent_is_one_stored_object_of_a_declared_kind(parent, kinds, message):
    with pytest.raises(InvalidInput, match=message):
        plan_release(parent, [], [], now=NOON, kinds=kinds)


def test_a_secrets_values_are_in_its_request_and_nowhere_else():
    def secret(value):
        return only(config("db", "Secret", stringData={"password": value}))

    cluster = Cluster(secret("hunter2"))
    plan = cluster.plan()
    assert reconcile.to_requests(plan)[-1].body["data"] == {"password": "aHVudGVyMg=="}
    cluster.run()
    cluster.patch("db", {"data": {"password": "eA=="}})
    shown = [
        plan,
        repr(plan),
        cluster.stages,
        cluster.plan(),
        cluster.parent,
        reconcile.dump(reconcile.load(cluster["db"])),
    ]
    assert cluster.run() == [["Apply db"]]
    for bad in (31337, b"31337"):
        with pytest.raises(InvalidInput) as raised:
            cluster.plan(secret(bad))
        shown.append(raised.value)

    assert [word for word in ("hunter2", "aHVudGVyMg", "31337") if word in " ".join(map(str, shown))] == []
    other = plan_release(custom_resource(SHOP, "other"), secret("hunter2"), [], now=NOON, kinds=[SHOP])
    assert (
        other.actions[-1].manifest["metadata"]["annotations"]
        != plan.actions[-1].manifest["metadata"]["annotations"]
    )


def test_the_digest_that_children_carry_never_changes():
    assert Cluster(only(job())).plan().actions[-1].name == "migrate-ws7x44gdfq"


@pytest.mark.parametrize("holds_parent", [True, False])
def test_its_plans_dump_load_apply_and_print(holds_parent):
    kind = Kind("example.com/v1", "Shop", "shops", stages=list, owns=["Job"]) if holds_parent else SHOP
    children = [
        config(data={"a": "1"}),
        config("db", "Secret", data={"a": "eA=="}),
        service(),
        manifest(),
        job(),
    ]
    parent = custom_resource(SHOP, "shop", spec={})
    snapshot = reconcile.load(parent, kinds=[kind] * holds_parent)

    for objects in (children, [config(data={"b": "2"}), *children[1:3], manifest(image="web:2"), job()]):
        plan = plan_release(
            next((each for each in snapshot if each.kind == SHOP), parent),
            only(*objects),
            snapshot,
            now=NOON,
            kinds=[kind],
        )
        assert (
            reconcile.load_plan(json.dumps(reconcile.dump(plan))) == plan == pickle.loads(pickle.dumps(plan))
        )
        assert "apply ConfigMap settings: it" in str(plan)
        after = reconcile.apply(snapshot, plan, now=NOON)
        with pytest.raises(InvalidInput, match="stale"):
            reconcile.apply(after, plan, now=NOON)
        snapshot = reconcile.load(reconcile.dump(after), kinds=[kind] * holds_parent)
        again = plan_release(parent, only(*objects), snapshot, now=NOON, kinds=[kind])
        assert {each.name for each in again.actions} == {"shop"}

    stored = {
        each["metadata"]["name"]: each
        for each in reconcile.dump(snapshot)["items"]
        if each["kind"] != "Service"
    }
    assert (stored["settings"]["data"], image_of(stored["web"]), stored["web"]["metadata"]["generation"]) == (
        {"b": "2"},
        "web:2",
        2,
    )


def test_a_size_that_leaves_the_manifest_stays_until_an_autoscaler_takes_it():
    cluster = released(only(manifest(replicas=8)))
    cluster.run(only(manifest(replicas=None)))
    assert cluster["web"]["spec"]["replicas"] == 8

    cluster.patch("web", {"spec": {"replicas": 5}})
    assert cluster.step() == []
    assert (
        "replicas" not in cluster.plan(only(manifest(replicas=None, image="v2"))).actions[-1].manifest["spec"]
    )


def test_a_hash_that_no_canary_put_into_a_selector_is_drift():
    cluster = released(only(service()))
    cluster.patch("web", {"spec": {"selector": {"pod-template-hash": "by-hand"}}})
    del cluster["web"]["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"]["f:selector"]  # It is atomic.

    assert cluster.plan().actions[-1].manifest["spec"]["selector"] == {"app": "web"}


def test_a_child_that_is_a_parent_itself_is_not_done_before_it_has_said_so():
    inner = Kind("example.com/v1", "Aisle", "aisles", stages=list, owns=["Job"])
    cluster = released(only(config("inner", "Aisle", "example.com/v1", spec={})), [inner])

    assert cluster.ready["status"] == "False"


def test_a_child_that_once_completed_is_not_done_while_something_stalls_it():
    cluster = released(only(manifest()))
    status = deployment_status(cluster["web"])
    status["conditions"].append(
        {"type": "Stalled", "status": "True", "reason": "ServiceMissing", "message": "no Service"}
    )
    cluster.patch("web", {"status": status})

    assert "no Service" in assert_waiting(cluster.plan(), waits.ChildPending).detail


@pytest.mark.parametrize(
    ("kind", "child"),
    [
        (POD, pod("web", replica_set("web-1"))),
        (REPLICA_SET, replica_set("web-1")),
        (OPENSHIFT_MACHINE_SET, merged(zone()["a"], {"metadata": {"annotations": None}})),
    ],
)
def test_what_does_not_roll_out_by_itself_is_no_child(kind, child):
    unowned_child = merged(child, {"metadata": {"ownerReferences": None, "namespace": None}})

    with pytest.raises(InvalidInput, match="kind: does not roll out by itself"):
        Cluster(only(unowned_child), [kind]).plan()


def test_a_machine_set_that_opts_in_is_judged_by_its_machines():
    machine_set, *machines_and_nodes = zone().values()
    cluster = Cluster(only(merged(machine_set, {"metadata": {"namespace": None}})), [OPENSHIFT_MACHINE_SET])
    cluster.step()
    cluster.patch("a", {"status": machine_set["status"]})
    stored = merged(cluster["a"], {"metadata": {"uid": machine_set["metadata"]["uid"]}})
    kind = Kind("example.com/v1", "Shop", "shops", stages=list, owns=[OPENSHIFT_MACHINE_SET])

    plan = plan_release(cluster.parent, cluster.stages, [stored, *machines_and_nodes], now=NOON, kinds=[kind])

    assert "3 old machines are left" in assert_waiting(plan, waits.ChildPending).detail
    assert {"machines", "nodes"} <= {each["resources"][0] for each in role("shop", [kind])["rules"]}


def test_a_machine_set_is_judged_again_when_only_its_machines_change():
    machine_set, *machines_and_nodes = zone().values()
    stages = only(merged(machine_set, {"metadata": {"namespace": None}}))
    cluster = Cluster(stages, [OPENSHIFT_MACHINE_SET])
    cluster.step()
    stored = merged(
        cluster["a"], {"metadata": {"uid": machine_set["metadata"]["uid"]}, "status": machine_set["status"]}
    )
    fleet = Fleet(
        kinds=[Kind("example.com/v1", "Shop", "shops", stages=lambda _: stages, owns=[OPENSHIFT_MACHINE_SET])]
    )

    def detail_after(*objects):
        for each in objects:
            fleet.observe(("ADDED", each))
        parent = next(each for each in fleet.due(now=NOON) if each.name == "shop")
        return fleet.plan(parent, now=NOON).waiting[0].detail

    assert detail_after(cluster.parent, stored) != detail_after(*machines_and_nodes)
