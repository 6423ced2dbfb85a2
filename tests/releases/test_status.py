"""People can see why: the cause in `Ready`, and the Kind's own fields."""

import pytest

from reconcile import InvalidInput
from reconcile.testing import pod, replica_set, service
from tests.releases.cluster import Cluster, config, like, only, released
from tests.simulation.builders import job, manifest


def test_ready_names_the_trouble_of_a_deployments_pod():
    cluster = Cluster(only(manifest()))
    cluster.step()
    cluster.report("web", "ReplicaSetUpdated", down=3)
    its_set = cluster.server.put(
        "replicasets", replica_set("web-1", owner=cluster["web"], replicas=1, available=0)
    )
    cluster.server.put("pods", pod("stuck", its_set, waiting="ImagePullBackOff"))
    cluster.step()

    assert "an image cannot be pulled for stuck" in cluster.ready["message"]


def test_ready_names_the_trouble_of_a_jobs_pod():
    migration = job()
    migration["spec"]["template"]["metadata"] = {"labels": {}}
    cluster = Cluster(only(migration))
    cluster.step()
    cluster.server.put("pods", pod("stuck", cluster["migrate"], waiting="Unschedulable"))
    cluster.step()

    assert "no node can take stuck" in cluster.ready["message"]


@pytest.mark.parametrize(
    ("revision", "partition", "is_told"), [("bad", 0, True), ("fixed", 0, False), ("bad", 3, False)]
)
def test_ready_says_which_pod_keeps_a_stateful_sets_fix_out(revision, partition, is_told):
    cluster = Cluster(only(like("StatefulSet", updateStrategy={"rollingUpdate": {"partition": partition}})))
    cluster.step()
    cluster.patch(
        "web", {"status": {"observedGeneration": 1, "updateRevision": "fixed", "availableReplicas": 2}}
    )
    labels = {"metadata": {"labels": {"controller-revision-hash": revision}}}
    cluster.server.put("pods", pod("web-2", cluster["web"], waiting="CrashLoopBackOff", patch=labels))
    cluster.step()

    assert "keeps crashing in web-2" in cluster.ready["message"]
    assert ("delete that pod" in cluster.ready["message"]) == is_told


def test_its_own_fields_follow_the_function_and_leave_others_alone():
    returned = {"address": "a", "ports": {"http": 80, "old": 1}, "none": None}
    cluster = released(only(config()), status=lambda shop, children: returned)
    cluster.patch("shop", {"status": {"theirs": 1}})
    assert cluster.plan().actions == ()

    returned = {"ports": {"http": 80}}
    cluster.step()
    cluster.step()
    assert cluster.parent["status"].keys() == {"ports", "theirs", "conditions", "observedGeneration"}
    assert (cluster.parent["status"]["ports"], cluster.plan().actions) == ({"http": 80}, ())


def test_it_is_given_a_service_whole_and_a_secret_without_values():
    seen = []
    objects = only(service(), config("db", "Secret", stringData={"password": "hunter2"}))
    cluster = released(objects, status=lambda shop, children: seen.append(children) or {})
    cluster.patch("web", {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}})
    cluster.plan()

    assert (seen[0], [each["kind"] for each in seen[-1]]) == ([], ["Service", "Secret"])
    assert ["192.0.2.7" in str(seen), "aHVudGVyMg" in str(seen), "managedFields" in str(seen)] == [
        True,
        False,
        False,
    ]


def test_a_status_function_that_raises_stops_nothing_and_is_told():
    cluster = Cluster(only(config()), status=lambda shop, children: {"first": children[0]["kind"]})

    assert cluster.step() == ["Apply settings"]
    assert "`status` raised IndexError" in cluster.ready["message"]


def test_it_may_not_return_what_is_ours():
    with pytest.raises(InvalidInput, match=r"status\.conditions"):
        Cluster(only(config()), status=lambda shop, children: {"conditions": []}).plan()


@pytest.mark.parametrize(
    ("child", "status", "words"),
    [
        (
            manifest(patch={"spec": {"paused": True}}),
            {"observedGeneration": 1},
            "it is paused by spec.paused",
        ),
        (job("web", suspend=True), {}, "it is suspended"),
        (job("web"), {"ready": 0}, "it has no pod"),
    ],
)
def test_ready_says_why_a_child_stands_still(child, status, words):
    cluster = Cluster(only(child))
    cluster.step()
    cluster.patch("web", {"status": status})
    cluster.step()

    assert words in cluster.ready["message"]
