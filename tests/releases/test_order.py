"""Stages, `at_once`, pruning and the parent's status."""

import pytest

import reconcile
from reconcile import waits
from reconcile.releases import Stage, plan_release
from reconcile.testing import NOON, assert_settled, assert_waiting
from tests.releases.cluster import SHOP, ZONES, Cluster, config, image_of, released, shop
from tests.simulation.builders import job


def images(cluster):
    return [image_of(cluster[name]) for name in ("api", *ZONES)]


def at_zone_b():
    """v2 is done in zone a, and has just been written to zone b."""
    cluster = released()
    while "Apply b" not in cluster.step(shop("v2")):
        cluster.finish()
    return cluster


def test_stages_go_in_order_and_then_it_is_settled():
    cluster = released()

    assert cluster.run(shop("v2", at_once=2)) == [
        ["Apply settings", "Apply migrate"],
        ["Apply api"],
        ["Apply a", "Apply b"],
        ["Apply c"],
        ["Delete migrate"],
    ]
    assert_settled(cluster.plan())
    assert (cluster.ready["status"], cluster.parent["status"]["observedGeneration"]) == ("True", 1)


@pytest.mark.parametrize(("child", "updated"), [("migrate", 0), ("api", 1), ("a", 2)])
def test_a_bad_version_stops_where_it_fails_and_the_parent_says_so(child, updated):
    cluster = released()
    cluster.run(shop("bad"), failing=[(child, "bad")])

    assert images(cluster) == ["bad"] * updated + ["v1"] * (4 - updated)
    failure = assert_waiting(cluster.plan(), waits.ChildFailed)
    assert (cluster.ready["status"], cluster.ready["message"]) == ("False", failure.message)
    assert child in failure.name
    cluster.run(shop("fixed"), failing=[(child, "bad")])
    assert images(cluster) == ["fixed"] * 4


@pytest.mark.parametrize("reason", ["ReplicaSetUpdated", "ProgressDeadlineExceeded"])
def test_a_zone_that_is_busy_with_an_earlier_version_keeps_its_place(reason):
    cluster = at_zone_b()
    stages = [shop("v3")[2]]
    assert cluster.step(stages) == []  # Its controller has yet to say whether it rolls.

    cluster.report("b", reason, old=1)
    assert cluster.run(stages)[:3] == [["Apply b"], ["Apply a"], ["Apply c"]]


def test_a_new_size_waits_for_nothing_and_takes_no_new_template_along():
    cluster = at_zone_b()

    assert cluster.step(shop("v2", replicas=9)) == ["Apply a", "Apply b", "Scale c"]
    assert ([cluster[zone]["spec"]["replicas"] for zone in ZONES], images(cluster)[-1]) == ([9, 9, 9], "v1")
    assert cluster.step() == []


def test_a_zone_that_was_only_resized_does_not_jump_the_line():
    cluster = released()
    stages = [shop("v2", replicas=9)[2]]
    assert cluster.step(stages) == ["Apply a", "Scale b", "Scale c"]
    cluster.finish()
    cluster.report("c", down=7, available="False")

    assert cluster.step() == ["Apply b"]


def test_a_pod_that_falls_sick_later_stops_nothing_while_its_workload_is_available():
    cluster = at_zone_b()
    cluster.finish()

    cluster.report("api", down=1)
    assert [each.name for each in cluster.plan().actions[1:]] == ["c"]
    for reason, options in [
        ("NewReplicaSetAvailable", {"available": "False"}),
        ("NewReplicaSetAvailable", {"old": 1}),
        ("ReplicaSetUpdated", {}),
    ]:
        cluster.report("api", reason, down=1, **options)
        assert cluster.step() == []
    cluster.report("api", down=3)
    assert cluster.step() == []


def test_a_job_runs_once_for_each_manifest_and_never_beside_its_predecessor():
    cluster = Cluster([Stage("only", [job()])])
    cluster.step()
    cluster.patch(
        "migrate",
        {
            "status": {"active": 1, "ready": 1},
            "spec": {"suspend": False, "template": {"spec": {"restartPolicy": "x"}}},
        },
    )
    assert cluster.step() == cluster.step([Stage("only", [job(image="v2")])]) == []
    assert "still running" in cluster.ready["message"]

    cluster.patch("migrate", {"status": {"ready": 0}})
    assert cluster.step() == ["Apply migrate"]


def test_nothing_is_pruned_before_all_is_done_and_a_claim_is_only_let_go():
    claim = config("data", "PersistentVolumeClaim", spec={})
    cluster = released([*shop(), Stage("more", [claim])])

    assert "Delete" not in str(cluster.run(shop("bad", zones="ab"), failing=[("b", "bad")]))
    assert cluster.run(shop("v1", zones="ab"))[-1] == ["Delete c", "Release data", "Delete migrate"]
    assert "ownerReferences" not in cluster["data"]["metadata"]


def test_nothing_is_pruned_when_a_list_was_not_passed_or_is_only_a_page():
    cluster = released()
    deployments = cluster.server.items("deployments")

    plan = plan_release(cluster.parent, shop(zones="ab"), deployments, now=NOON, kinds=[SHOP])
    assert [each for each in plan.actions if isinstance(each, reconcile.Delete)] == []
    assert cluster.serve(reconcile.to_requests(plan)[1]).status == 409
    with pytest.raises(reconcile.InvalidInput, match="not the whole list"):
        plan_release(
            cluster.parent,
            [],
            {"kind": "List", "metadata": {"continue": "x"}, "items": deployments},
            now=NOON,
            kinds=[SHOP],
        )


def test_a_parent_that_is_being_deleted_gets_no_writes():
    cluster = released()
    cluster.patch("shop", {"metadata": {"deletionTimestamp": "2026-01-01T12:00:00Z"}})

    assert (cluster.plan(shop("v2")).actions, cluster.plan().waiting) == ((), (waits.Deleting(6),))


@pytest.mark.parametrize("has_status", [True, False])
def test_a_plan_for_an_earlier_spec_fails_before_it_touches_a_child(has_status):
    cluster = released()
    if has_status:
        cluster.serve(reconcile.to_requests(cluster.plan(shop("v2")))[0])
    first = reconcile.to_requests(cluster.plan(shop("v2")))[0]
    cluster.patch("shop", {"spec": {"anything": 2}})

    assert (first.name, cluster.serve(first).status) == ("shop", 409)


def test_the_callers_own_conditions_and_fields_survive():
    own = {
        "type": "Paid",
        "status": "True",
        "lastTransitionTime": "2026-01-01T13:00:00.25+01:00",
        "reason": "",
        "by": 1,
    }
    cluster = Cluster(shop())
    cluster.patch("shop", {"status": {"replicas": "many", "conditions": [own]}})
    cluster.run()

    assert (cluster.parent["status"]["replicas"], cluster.parent["status"]["conditions"][0]) == ("many", own)


@pytest.mark.parametrize("pruned", [{"observedGeneration": None}, {}])
def test_it_settles_under_a_crd_that_prunes_a_generation(pruned):
    cluster = released()
    ready = (
        cluster.ready
        if pruned
        else {name: value for name, value in cluster.ready.items() if name != "observedGeneration"}
    )
    cluster.patch("shop", {"status": {"conditions": [ready], **pruned}})

    assert_settled(cluster.plan())


def test_zones_that_all_fail_get_the_fix_one_at_a_time():
    cluster = released()
    for zone in ZONES:
        cluster.report(zone, "ProgressDeadlineExceeded", old=1)

    assert cluster.step([shop("v2")[2]]) == ["Apply a"]


def test_a_pruned_child_that_lingers_is_not_deleted_again():
    cluster = released()
    cluster.patch("c", {"metadata": {"deletionTimestamp": "2026-01-01T12:00:00Z"}})

    assert cluster.step(shop(zones="ab")) == []
