"""A child is what we wrote: `keep`, `once`, `adopt`, and taking children back."""

import pytest

import reconcile
from reconcile import waits
from reconcile.releases import Stage
from reconcile.testing import assert_settled, assert_waiting, deployment, service
from tests.helpers import annotated, merged
from tests.releases.cluster import MANIFEST, Cluster, config, marked, only, released, shop
from tests.simulation.builders import job, manifest

KEPT_BY = "reconcile-rollouts/kept-by"
CLAIM = config("data", "PersistentVolumeClaim", spec={})


def owned_by(cluster):
    owner = {"kind": "Shop", "name": "shop", "uid": cluster.parent["metadata"]["uid"], "controller": True}
    return {"metadata": {"ownerReferences": [owner]}}


def password(value, words="once"):
    return only(marked(config("db", "Secret", data={"password": value}), words))


def test_what_the_parent_controls_and_we_did_not_write_is_not_deleted():
    cluster = released(only(config()))
    cluster.server.put("secrets", merged(config("theirs", "Secret"), owned_by(cluster)))

    assert cluster.step() == []


def test_a_restored_parent_takes_its_children_back_and_runs_no_job_again():
    cluster = released()
    cluster.restore_parent()

    assert cluster.step()[:3] == ["Update settings", "Apply settings", "Adopt migrate"]
    assert cluster.step() == []
    assert cluster.ready["status"] == "True"
    assert cluster["c"]["metadata"]["ownerReferences"][0]["uid"] == cluster.parent["metadata"]["uid"]


def test_a_job_that_has_lost_its_annotation_gets_it_back_and_does_not_run_again():
    cluster = released(only(job()))
    before = cluster["migrate"]["metadata"]["annotations"]
    cluster.patch("migrate", annotated({MANIFEST: None}))

    assert cluster.run() == [["Update migrate"]]
    assert cluster["migrate"]["metadata"]["annotations"] == before


@pytest.mark.parametrize("child", [CLAIM, marked(config("data"), "keep")])
def test_a_kept_child_has_no_owner_outlives_its_stage_and_comes_back(child):
    cluster = released(only(config(), child))
    assert "ownerReferences" not in cluster["data"]["metadata"]
    assert cluster["data"]["metadata"]["annotations"][KEPT_BY] == "shops.example.com/shop"

    assert cluster.run(only(config())) == []
    cluster.restore_parent()
    assert cluster.run(only(merged(child, {"metadata": {"labels": {"a": "b"}}}))) == [["Apply data"]]


def test_a_child_is_let_go_as_soon_as_its_manifest_says_keep():
    cluster = released([Stage("first", [manifest()]), *only(config())])

    written = cluster.step([Stage("first", [manifest(image="v2")]), *only(marked(config(), "keep"))])

    assert written == ["Apply web", "Update settings", "Release settings"]
    assert "ownerReferences" not in cluster["settings"]["metadata"]


def test_a_child_that_is_no_longer_kept_has_its_owner_again():
    cluster = released(only(marked(config(), "keep")))
    cluster.run(only(config()))

    assert cluster["settings"]["metadata"]["annotations"].keys() == {MANIFEST}
    assert cluster.run(only(config("other"))) == [["Apply other"], ["Delete settings"]]


def test_what_another_parent_has_kept_is_taken_even_with_adopt_until_somebody_frees_it():
    cluster = Cluster(only(marked(CLAIM, "adopt")))
    cluster.server.put(
        "persistentvolumeclaims", merged(CLAIM, annotated({MANIFEST: "a", KEPT_BY: "shops.example.com/b"}))
    )
    assert cluster.step() == []
    assert_waiting(cluster.plan(), waits.NameTaken)

    cluster.patch("data", annotated({KEPT_BY: None}))
    assert cluster.step() == ["Update data", "Apply data"]


def test_a_password_is_made_once_and_made_again_only_if_it_is_missing():
    cluster = released(password("MQ=="))
    cluster.patch("db", {"data": {"password": "Mg=="}})
    assert cluster.run(password("Mw==")) == []
    assert_settled(cluster.plan(password("NA==")))

    cluster.server.delete("secrets", "db")
    assert cluster.run() == [["Apply db"]]


def test_a_password_that_was_replaced_by_hand_stops_nothing():
    cluster = released(password("MQ=="))
    cluster.server.delete("secrets", "db")
    cluster.server.put("secrets", config("db", "Secret", data={"password": "Mg=="}))

    assert cluster.run() == [["Update db"]]
    assert (cluster["db"]["data"], cluster.ready["status"]) == ({"password": "Mg=="}, "True")


@pytest.mark.parametrize(("words", "reason"), [("once", "NameTaken"), (" once, adopt ", "Released")])
def test_a_password_that_was_there_before_takes_adopt_and_is_not_changed(words, reason):
    cluster = Cluster(password("MQ==", words))
    cluster.server.put("secrets", config("db", "Secret", data={"password": "Mg=="}))
    cluster.run()

    assert (cluster["db"]["data"], cluster.ready["reason"]) == ({"password": "Mg=="}, reason)


def test_adopting_first_makes_us_the_only_manager():
    cluster = Cluster(only(marked(manifest(), "adopt")))
    cluster.server.put("deployments", deployment())

    *_, claiming, applying = reconcile.to_requests(cluster.plan())

    assert [each["manager"] for each in claiming.body["metadata"]["managedFields"]] == ["reconcile-rollouts"]
    assert applying.body["metadata"]["ownerReferences"][0]["name"] == "shop"


def test_an_object_of_which_little_was_read_is_marked_before_it_is_adopted():
    cluster = Cluster(only(marked(service(), "adopt")))
    cluster.server.put("services", service())

    assert cluster.run() == [["Update web"], ["Update web", "Apply web"]]


def test_what_is_to_be_adopted_gets_no_owner_and_no_size_before_its_turn():
    cluster = Cluster([shop()[0], *only(marked(manifest(replicas=9), "adopt"))])
    cluster.server.put("deployments", deployment())

    assert cluster.step() == ["Apply settings", "Apply migrate"]


def test_what_has_another_controller_is_not_adopted():
    cluster = Cluster(only(marked(manifest(), "adopt")))
    owners = {"metadata": {"ownerReferences": [{"uid": "another", "controller": True}]}}
    cluster.server.put("deployments", deployment(patch=owners))

    assert cluster.plan().waiting == (waits.NameTaken("Deployment", "web"),)


def test_a_password_that_another_has_taken_is_not_ours_again():
    cluster = released(password("MQ=="))
    cluster.patch("db", annotated({KEPT_BY: "shops.example.com/other"}))

    assert (cluster.step(), cluster.ready["reason"]) == ([], "NameTaken")
