"""A Job runs once for each manifest, and never beside another of its name."""

import json

import pytest

import reconcile
from reconcile.releases import Stage
from reconcile.testing import pod
from tests.helpers import merged
from tests.releases.cluster import Cluster, config, ending, only, released
from tests.simulation.builders import job, manifest

RUNNING = {"name": "sidecar", "state": {"running": {}}}
PULLING = {"name": "app", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
STARTING = {"name": "app", "state": {"waiting": {"reason": "PodInitializing"}}}


def version(image):
    return only(job(image=image))


def with_pod(cluster, status, **job_status):
    """Give the newest Job a pod, if there is a `status` for one."""
    cluster.patch("migrate", {"status": job_status})
    if status:
        owner = merged(cluster["migrate"], {"spec": {"template": {"metadata": {"labels": {}}}}})
        cluster.server.put("pods", pod("its-pod", owner) | {"status": {"phase": "Pending", **status}})


@pytest.mark.parametrize(
    ("status", "job_status", "is_stopped"),
    [
        pytest.param(None, {}, True, id="no pod"),
        pytest.param(None, {"failed": 1}, True, id="between two tries"),
        pytest.param({"containerStatuses": [PULLING]}, {"active": 1}, True, id="cannot pull"),
        pytest.param(
            {"conditions": [{"type": "PodScheduled", "status": "False"}]}, {"active": 1}, True, id="no node"
        ),
        pytest.param(
            {"initContainerStatuses": [RUNNING], "containerStatuses": [PULLING]},
            {},
            True,
            id="only init runs",
        ),
        pytest.param(
            {"containerStatuses": [PULLING, RUNNING]}, {"active": 1}, False, id="another container runs"
        ),
        pytest.param(
            {"initContainerStatuses": [RUNNING], "containerStatuses": [STARTING]},
            {},
            False,
            id="works in init",
        ),
        pytest.param(None, {"active": 1}, False, id="its pods were not passed"),
        pytest.param(
            {"containerStatuses": [PULLING]}, {"active": 1, "ready": 1}, False, id="the view of its pod lags"
        ),
        pytest.param({"phase": "Succeeded"}, {}, False, id="about to complete"),
    ],
)
def test_a_superseded_job_is_stopped_only_if_it_is_not_at_work(status, job_status, is_stopped):
    cluster = Cluster(version("v1"))
    cluster.step()
    with_pod(cluster, status, **job_status)

    assert cluster.step(version("v2")) == (["Delete migrate"] if is_stopped else [])


def test_a_container_that_runs_beside_a_blocked_one_survives_a_dump():
    stuck = {"kind": "Pod", "metadata": {"name": "a"}, "status": {"containerStatuses": [PULLING, RUNNING]}}
    snapshot = reconcile.load(stuck)

    assert reconcile.load(reconcile.dump(snapshot)).pods[0].status.still_running == ("sidecar",)


def test_it_is_stopped_whoevers_turn_it_is_and_the_next_waits_until_it_has_gone():
    cluster = Cluster(version("v1"))
    cluster.step()
    *_, deletion = reconcile.to_requests(cluster.plan([Stage("first", [config()]), *version("v2")]))
    assert (deletion.method, deletion.body["propagationPolicy"]) == ("DELETE", "Foreground")

    cluster.patch("migrate", {"metadata": {"deletionTimestamp": "2026-01-01T12:00:00Z"}})
    assert cluster.step(version("v2")) == []
    assert "has not ended" in cluster.ready["message"]


def test_the_next_waits_for_the_pod_of_a_job_that_has_failed():
    cluster = Cluster(version("v1"))
    cluster.step()
    with_pod(cluster, {"phase": "Running"}, **ending("Failed"))

    assert cluster.step(version("v2")) == []


def test_the_next_waits_for_a_job_that_an_earlier_parent_left_running():
    cluster = Cluster(version("v1"))
    cluster.step()
    cluster.restore_parent()

    assert cluster.step(version("v2")) == []


def test_going_back_neither_kills_the_running_job_nor_prunes_what_it_may_need():
    cluster = released(version("v1"))
    cluster.step(only(job(image="v2"), config()))
    with_pod(cluster, {"phase": "Running"}, active=1)

    assert cluster.step(version("v1")) == []
    assert (cluster.ready["status"], "has not ended" in cluster.ready["message"]) == ("True", True)


def test_a_job_that_completed_while_it_was_superseded_or_was_pruned_does_not_run_again():
    cluster = released(version("v1"))
    cluster.step(version("v2"))
    cluster.finish()
    cluster.run(version("v3"))

    assert [cluster.run(version(image)) for image in ("v2", "v1")] == [[["Delete migrate"]], []]
    assert cluster.ready["status"] == "True"


def test_a_failed_job_runs_again_once_it_is_deleted():
    cluster = Cluster(version("v1"))
    cluster.run(failing=[("migrate", "v1")])
    cluster.server.delete("jobs", cluster["migrate"]["metadata"]["name"])

    assert cluster.step() == ["Apply migrate"]


def record_of(cluster):
    return cluster.parent["metadata"]["annotations"]["reconcile-rollouts/release"]


def test_the_record_has_the_jobs_of_the_last_release_and_200_others():
    cluster = released(only(*(job(f"j{number}") for number in range(210))))
    assert len(json.loads(record_of(cluster))["jobs"]) == 210

    cluster.run(version("v2"))
    assert len(json.loads(record_of(cluster))["jobs"]) == 201


def test_the_record_stays_under_64_kb_at_1000_children():
    cluster = released(only(*(job(f"j{number}") for number in range(1000))))
    gated = [Stage(f"s{number}", [job(f"j{number}", "v2")], gate={"pause": {}}) for number in range(1000)]
    cluster.stages = gated
    assert cluster.command("promote-full")

    # By the end, each new Job's digest is there too.
    assert len(record_of(cluster)) + 1000 * len('"0123456789",') < 64_000


@pytest.mark.parametrize(("phase", "written"), [("Running", []), ("Failed", ["Apply migrate"])])
def test_a_job_that_somebody_has_deleted_is_made_again_only_once_its_pod_has_ended(phase, written):
    cluster = Cluster(version("v1"))
    cluster.step()
    name = cluster["migrate"]["metadata"]["name"]
    with_pod(cluster, {"phase": phase})
    cluster.patch("its-pod", {"metadata": {"labels": {"job-name": name}, "ownerReferences": None}})
    cluster.server.delete("jobs", name)

    assert cluster.step() == written


def test_the_pod_of_a_cron_job_of_the_same_name_is_in_nobodys_way():
    cluster = Cluster(version("v1"))
    cluster.server.put(
        "pods", {"kind": "Pod", "metadata": {"name": "a", "labels": {"job-name": "migrate-29000000"}}}
    )

    assert cluster.step() == ["Apply migrate"]


def test_jobs_whose_long_names_begin_alike_run_side_by_side():
    cluster = Cluster(only(job("a" * 45 + "-1")))
    cluster.step()

    assert len(cluster.step(only(job("a" * 45 + "-1"), job("a" * 45 + "-2")))) == 1


def test_a_job_that_never_completed_is_no_repair():
    stages = [Stage("first", [manifest()]), *version("v1")]
    cluster = Cluster(stages)
    cluster.run(failing=[("migrate", "v1")])
    cluster.annotate(release=None)
    cluster.step()
    cluster.report("web", down=3, available="False")
    cluster.server.delete("jobs", cluster["migrate"]["metadata"]["name"])

    assert cluster.step() == []
