from datetime import timedelta

import pytest

from reconcile import UPSTREAM, Policy, waits
from reconcile.testing import NOON, assert_settled, assert_waiting, deployment, pod, pods_of, replica_set
from tests.helpers import annotated, condition_of, plan, replanned, status_of

EARLIER = "2026-01-01T11:55:00Z"
STUCK = {"replicas": 4, "updatedReplicas": 1, "readyReplicas": 3, "availableReplicas": 3}
OLD = replica_set("old", revision=1)


def new(**options):
    return replica_set(
        "new", **{"image": "web:2", "replicas": 1, "available": 0, "revision": 2, "age": 5, **options}
    )


def rolling(reason="ReplicaSetUpdated", spec=None, **counters):
    status = "False" if reason == "ProgressDeadlineExceeded" else "True"
    condition = {
        "type": "Progressing",
        "status": status,
        "reason": reason,
        "message": "kept",
        "lastUpdateTime": EARLIER,
        "lastTransitionTime": EARLIER,
    }
    return deployment(
        image="web:2", patch={"spec": spec or {}, "status": {**STUCK, **counters, "conditions": [condition]}}
    )


def test_counters_and_availability():
    sets = [replica_set("old", available=2, patch={"status": {"terminatingReplicas": 2}}), new()]
    assert "terminatingReplicas" not in status_of(plan(deployment(image="web:2"), sets)), (
        "one set does not say"
    )
    sets[1]["status"]["terminatingReplicas"] = 0

    status = status_of(plan(deployment(image="web:2", patch={"metadata": {"generation": 7}}), sets))

    available = condition_of(status, "Available")
    del status["conditions"]
    assert status == {
        **STUCK,
        "observedGeneration": 7,
        "readyReplicas": 2,
        "availableReplicas": 2,
        "unavailableReplicas": 2,
        "terminatingReplicas": 2,
    }
    assert (available["status"], available["reason"]) == ("False", "MinimumReplicasUnavailable")


@pytest.mark.parametrize(
    ("workload", "sets", "seconds", "reason", "is_renewed"),
    [
        pytest.param(rolling(), [OLD, new()], 300, "ReplicaSetUpdated", False, id="at the deadline"),
        pytest.param(rolling(), [OLD, new()], 301, "ProgressDeadlineExceeded", True, id="past it"),
        pytest.param(
            rolling(updatedReplicas=0, replicas=3),
            [OLD, new()],
            999,
            "ReplicaSetUpdated",
            True,
            id="more updated",
        ),
        pytest.param(rolling(replicas=5), [OLD, new()], 999, "ReplicaSetUpdated", True, id="fewer old"),
        pytest.param(rolling(readyReplicas=2), [OLD, new()], 999, "ReplicaSetUpdated", True, id="more ready"),
        pytest.param(
            rolling(), [new(replicas=3, available=3)], 999, "NewReplicaSetAvailable", True, id="complete"
        ),
        pytest.param(
            rolling("NewReplicaSetAvailable"),
            [new(replicas=3)],
            999,
            "NewReplicaSetAvailable",
            False,
            id="pods lost later",
        ),
        pytest.param(
            rolling(spec={"paused": True}), [OLD, new()], 999, "DeploymentPaused", True, id="paused"
        ),
        pytest.param(rolling("DeploymentPaused"), [OLD, new()], 999, "DeploymentResumed", True, id="resumed"),
        pytest.param(
            rolling("ProgressDeadlineExceeded", {"paused": True}),
            [OLD, new()],
            0,
            "ProgressDeadlineExceeded",
            False,
            id="paused too late",
        ),
        pytest.param(
            deployment(image="web:2", patch={"status": STUCK}),
            [OLD, new()],
            0,
            "FoundNewReplicaSet",
            True,
            id="found",
        ),
        pytest.param(deployment(), [], 0, "NewReplicaSetCreated", True, id="created"),
    ],
)
def test_progressing(workload, sets, seconds, reason, is_renewed):
    condition = condition_of(
        status_of(plan(workload, sets, now=NOON + timedelta(seconds=seconds))), "Progressing"
    )

    assert (condition["reason"], condition["lastUpdateTime"] != EARLIER) == (reason, is_renewed)


def test_it_wakes_just_after_the_deadline_and_only_then():
    wake_at = plan(rolling(), [OLD, new()]).wake_at

    assert wake_at == NOON + timedelta(seconds=301)
    late = plan(rolling(), [OLD, new()], now=wake_at)
    assert_waiting(late, waits.RolloutFailed)
    assert late.wake_at is None
    assert plan(rolling(spec={"paused": True}), [OLD, new()]).wake_at is None


def test_without_a_deadline_there_is_no_progressing():
    result = plan(rolling(spec={"progressDeadlineSeconds": 2**31 - 1}), [OLD, new()])

    assert (condition_of(status_of(result), "Progressing"), result.wake_at) == (None, None)


def test_a_replica_failure_is_mirrored_with_its_own_time_and_named_as_the_cause():
    failure = {
        "type": "ReplicaFailure",
        "status": "True",
        "reason": "FailedCreate",
        "message": "exceeded quota",
        "lastTransitionTime": EARLIER,
    }
    sets = [OLD, new(pods=0, patch={"status": {"conditions": [failure]}})]

    result = plan(rolling(), sets)

    assert condition_of(status_of(result), "ReplicaFailure") == {**failure, "lastUpdateTime": EARLIER}
    assert_waiting(result, waits.CreationRefused, set_name="new", missing=1, detail="exceeded quota")
    mended = plan(replanned([rolling(), sets]).workloads[0], [OLD, new()])
    assert condition_of(status_of(mended), "ReplicaFailure") is None


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("Unschedulable", waits.Unschedulable),
        ("CrashLoopBackOff", waits.CrashLooping),
        ("ImagePullBackOff", waits.ImagePullFailing),
        ("CreateContainerConfigError", waits.ContainerBlocked),
        ("ContainerCreating", waits.Unavailable),
    ],
)
def test_a_stuck_rollout_names_its_pods_and_the_limit_that_would_free_it(trouble, cause):
    result = plan(rolling(), [OLD, new()], [*pods_of([OLD]), pod("surge", new(), waiting=trouble)])

    assert_waiting(result, cause, pods=("surge",))
    assert_waiting(result, waits.SurgeLimit, counted=4, cap=4)
    floor = assert_waiting(result, waits.AvailabilityFloor, available=3, floor=3)
    assert "maxUnavailable of 25% rounds to 0 at 3 replicas, and 1 would let it go on" in floor.message


def test_min_ready_seconds_and_a_lagging_status_are_causes():
    warming = new(
        patch={"metadata": {"generation": 2}, "spec": {"minReadySeconds": 30}, "status": {"readyReplicas": 1}}
    )

    result = plan(rolling(spec={"minReadySeconds": 30}), [OLD, warming], pods_of([warming]))

    assert_waiting(result, waits.MinReady, count=1, seconds=30, pods=("new-0",))
    assert_waiting(result, waits.StatusLagging, set_name="new")


def test_pods_lost_after_a_rollout_are_reported_though_the_condition_stays_silent():
    settled = replanned([deployment(), replica_set("a")])
    assert_settled(plan(settled.workloads[0], settled))
    ailing = replica_set("a", available=2, revision=1)

    result = plan(
        settled.workloads[0], [ailing], [pod("sick", ailing, waiting="CrashLoopBackOff")], policy=UPSTREAM
    )

    assert_waiting(result, waits.CrashLooping, pods=("sick",))
    assert condition_of(status_of(result), "Progressing")["reason"] == "NewReplicaSetAvailable"


def test_an_automatic_rollback_does_not_return_to_a_twin_of_the_current_set():
    failed = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    workload = deployment(patch={"status": {"replicas": 3, "updatedReplicas": 3, "conditions": [failed]}})
    completed = annotated({"reconcile-rollouts/completed-revision": "1"})
    sets = [
        replica_set("current", revision=2, available=0, age=20),
        replica_set("twin", revision=1, replicas=0, patch=completed),
    ]

    result = plan(workload, sets, policy=Policy(auto_rollback=True))

    assert_waiting(result, waits.RolloutFailed)
