"""Stages, `at_once`, pruning and the parent's status."""

import pytest

import reconcile
from reconcile import waits
from reconcile.releases import Stage, plan_release
from reconcile.testing import NOON, assert_settled, assert_waiting
from tests.releases.cluster import SHOP, ZONES, Cluster, config, image_of, like, only, released, shop
from tests.simulation.builders import containers, job, manifest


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


def test_a_zone_that_is_not_available_gets_the_new_version_before_a_healthy_one():
    cluster = released()
    stages = [shop("v2", replicas=9)[2]]
    assert cluster.step(stages) == ["Apply a", "Scale b", "Scale c"]
    cluster.finish()
    cluster.report("c", down=7, available="False")

    assert cluster.step() == ["Apply c"]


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


def test_nothing_is_pruned_before_all_is_done_and_a_claim_never():
    claim = config("data", "PersistentVolumeClaim", spec={})
    cluster = released([*shop(), Stage("more", [claim])])

    assert "Delete" not in str(cluster.run(shop("bad", zones="ab"), failing=[("b", "bad")]))
    assert cluster.run(shop("v1", zones="ab"))[-1] == ["Delete c", "Delete migrate"]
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


def test_a_parent_that_is_being_deleted_says_so_and_writes_no_child():
    cluster = released()
    cluster.patch(
        "shop", {"metadata": {"deletionTimestamp": "2026-01-01T12:00:00Z", "finalizers": ["a.b/c"]}}
    )

    assert (cluster.step(shop("v2")), cluster.plan().waiting) == ([], (waits.Deleting(6),))
    assert (cluster.ready["status"], cluster.ready["reason"]) == ("False", "Deleting")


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


def test_a_dead_zone_keeps_a_version_from_the_others_and_the_parent_says_what_to_do():
    cluster = released()
    cluster.report("b", down=2, available="False")
    assert cluster.step([shop("v2")[2]]) == ["Apply b"]
    cluster.report("b", "ProgressDeadlineExceeded", down=2, available="False")

    assert cluster.step() == []
    assert "mend it, or take it out of the stage" in cluster.ready["message"]
    assert cluster.step([shop("v2", zones="ac")[2]]) == ["Apply a"]


def test_a_missing_zone_takes_a_place_and_one_that_is_stuck_goes_before_one_that_is_short():
    cluster = released()
    cluster.server.delete("deployments", "c")
    assert cluster.step([shop("v2")[2]]) == ["Apply c"]

    cluster.report("c", "ReplicaSetUpdated", old=1)
    cluster.report("a", down=1, available="False")
    assert cluster.step([shop("v3")[2]]) == ["Apply c"]


def test_repairs_need_no_turn():
    cluster = released()
    cluster.report("api", down=3, available="False")
    cluster.server.delete("deployments", "a")
    cluster.patch("b", containers(image="by-hand"))

    assert cluster.step() == ["Apply a", "Apply b"]


def test_a_missing_child_whose_manifest_is_new_waits_for_its_turn():
    cluster = released()
    cluster.server.delete("deployments", "a")

    assert cluster.step(shop("v2")) == ["Apply settings", "Apply migrate"]


@pytest.mark.parametrize(("before", "after", "goes_ahead"), [(2, 5, True), (5, 2, False), (0, 2, False)])
def test_a_size_goes_ahead_of_its_template_only_if_it_grows_a_running_child(before, after, goes_ahead):
    cluster = released(shop(replicas=before))

    assert ("Scale c" in cluster.step(shop("v2", replicas=after))) == goes_ahead


def autoscaled(replicas, image="v1", has_autoscaler=True):
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 50}
    autoscaler = config("hpa", "HorizontalPodAutoscaler", "autoscaling/v2", spec=spec)
    return only(manifest(replicas=replicas, image=image), *[autoscaler][:has_autoscaler])


def test_its_own_autoscaler_keeps_the_size_unless_either_is_0():
    cluster = released(autoscaled(3))
    cluster.patch("web", {"spec": {"replicas": 30}})
    sizes = []
    for stages in (autoscaled(3), autoscaled(4, "v2"), autoscaled(0, "v2"), autoscaled(4, "v2")):
        cluster.run(stages)
        sizes.append(cluster["web"]["spec"]["replicas"])

    assert sizes == [30, 30, 0, 4]


def test_an_autoscaler_that_is_leaving_counts_until_it_has_gone():
    cluster = released(autoscaled(3))
    cluster.patch("web", {"spec": {"replicas": 30}})
    cluster.finish()

    assert cluster.run(autoscaled(3, has_autoscaler=False)) == [["Delete hpa"], ["Apply web"]]


def with_disk(size, name="data"):
    claim = {"metadata": {"name": name}, "spec": {"resources": {"requests": {"storage": size}}}}
    return like("StatefulSet", volumeClaimTemplates=[claim])


@pytest.mark.parametrize(
    ("changed", "field"),
    [
        (with_disk("2Gi"), "volumeClaimTemplates"),
        (with_disk("1Gi", "other"), "volumeClaimTemplates"),
        (
            with_disk("1Gi") | {"spec": with_disk("1Gi")["spec"] | {"selector": {"matchLabels": {"a": "b"}}}},
            "selector",
        ),
        (with_disk("1024Mi"), None),
    ],
)
def test_a_version_that_the_server_is_sure_to_refuse_is_not_begun(changed, field):
    cluster = released([Stage("migrate", [job()]), Stage("db", [with_disk("1Gi")])])

    written = cluster.step([Stage("migrate", [job(image="v2")]), Stage("db", [changed])])

    assert written == ([] if field else ["Apply migrate"])
    assert not field or field in assert_waiting(cluster.plan(), waits.ChildFailed).detail


def test_a_child_whose_status_cannot_be_read_holds_back_only_its_own_stage():
    cluster = released()
    cluster.patch("api", {"status": {"replicas": "many"}})

    assert cluster.step(shop(replicas=5)) == ["Apply a", "Apply b", "Apply c"]
    assert "api: it cannot be read" in cluster.ready["message"]


def test_a_zone_that_is_being_restored_takes_a_place():
    cluster = at_zone_b()
    cluster.finish()
    cluster.patch("a", containers(image="by-hand"))
    cluster.report("a")

    assert cluster.step() == ["Apply a"]
