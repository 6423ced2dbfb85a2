"""Deleting comes last, and spares what is in use."""

import pytest

from reconcile import Kind, waits
from reconcile.simulation import Change, simulate
from reconcile.testing import assert_waiting, custom_resource, service
from tests.helpers import annotated, merged
from tests.progressive.builders import blue_green, declaring
from tests.releases.cluster import config, like, only, released
from tests.simulation.builders import manifest


@pytest.mark.parametrize("stages", [[], only()])
def test_stages_with_no_object_delete_nothing_and_are_not_ready(stages):
    cluster = released()

    assert cluster.step(stages) == []
    assert (cluster.plan().waiting, cluster.ready["status"]) == ((waits.StagesEmpty(6),), "False")
    assert released(stages).ready["status"] == "True"


@pytest.mark.parametrize(
    ("kind", "counts", "field"),
    [
        ("StatefulSet", {"replicas": 3, "availableReplicas": 3}, "updatedReplicas"),
        ("DaemonSet", {"desiredNumberScheduled": 3, "numberAvailable": 3}, "updatedNumberScheduled"),
    ],
)
def test_nothing_is_pruned_while_a_child_has_pods_of_an_earlier_template(kind, counts, field):
    child = like(kind, updateStrategy={"type": "OnDelete"})
    cluster = released(only(config("v1"), child))
    cluster.patch("web", {"status": {"observedGeneration": 1, field: 1, **counts}})

    assert cluster.run(only(config("v2"), child)) == [["Apply v2"]]
    assert (cluster.ready["status"], "earlier template" in cluster.ready["message"]) == ("True", True)
    cluster.patch("web", {"status": {field: 3}})
    assert cluster.step() == ["Delete v1"]


def pin(cluster, holder):
    selector = {"spec": {"selector": {"pod-template-hash": "abc"}}}
    cluster.patch(
        "main", annotated({"reconcile-rollouts/selected-by": f"deployments.apps/{holder}"}) | selector
    )


def test_a_service_is_unpinned_once_the_child_that_pinned_it_has_gone_and_no_sooner():
    cluster = released(only(service("main"), manifest("old")))
    pin(cluster, "old")

    assert cluster.run(only(service("main"), manifest("new"))) == [
        ["Apply new"],
        ["Delete old"],
        ["Update main"],
    ]
    assert cluster["main"]["spec"]["selector"] == {"app": "web"}


def test_the_pin_stays_of_a_child_that_will_be_made_again_and_of_a_workload_that_is_no_child():
    cluster = released(only(service("main"), manifest("old")))
    pin(cluster, "old")
    cluster.server.delete("deployments", "old")
    assert cluster.run() == [["Apply old"]]

    pin(cluster, "anothers")
    assert cluster.run() == []


def test_the_wait_names_the_leaving_child_that_holds_a_service():
    def stages(shop):
        web = merged(manifest(image=shop["spec"]["name"]), declaring(blue_green(previewService=None)))
        return only(service("main"), merged(web, {"metadata": {"name": shop["spec"]["name"]}}))

    kind = Kind("example.com/v1", "Shop", "shops", stages=stages, owns=["Service", "Deployment"])
    shop = custom_resource(kind, "shop", spec={"name": "old"})

    timeline = simulate(shop, [Change(patch={"spec": {"name": "new"}})], kinds=[kind])

    assert "Deployment old, which is in no stage, still has the Service main" in timeline.reason


def test_the_wait_names_the_leaving_service_that_holds_a_node_port():
    ports = {"spec": {"ports": [{"port": 80, "nodePort": 30080}]}}
    cluster = released(only(service("old", patch=ports)))

    wait = assert_waiting(cluster.plan(only(service("new", patch=ports))), waits.ChildPending)

    assert wait.detail == "Service old, which is in no stage, still has the nodePort 30080: delete it"


def test_a_service_is_unpinned_before_its_new_manifest_is_applied():
    cluster = released(only(service("main"), manifest("old")))
    pin(cluster, "old")
    cluster.server.delete("deployments", "old")

    written = cluster.run(only(service("main", patch={"spec": {"type": "NodePort"}})))

    assert written == [["Update main"], ["Apply main"]]
