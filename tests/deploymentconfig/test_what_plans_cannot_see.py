"""A deployer pod that was not passed, and a tag that the server refuses."""

from datetime import timedelta
from itertools import takewhile

import pytest
from attrs import evolve

import reconcile
from reconcile import waits
from reconcile.simulation import simulate
from reconcile.testing import NOON, assert_waiting, deployment_config, replication_controller
from tests.deploymentconfig.builders import PHASE, ended, hooks
from tests.helpers import annotated, merged

NAMED = annotated({"openshift.io/deployer-pod.name": "web-2-deploy"})
CANCELLED = annotated({"openshift.io/deployment.cancelled": "true"})


def rolling_out(strategy, phase, patch=None, config=None):
    first = deployment_config(strategy=strategy, version=1)
    second = deployment_config(image="web:2", strategy=strategy, version=2, patch=config)
    new = replication_controller(second, 2, phase=phase, replicas=0, age=1, patch=patch)
    return reconcile.load([second, replication_controller(first, 1), new])


def to_controllers(plan):
    return [action for action in plan.actions if action.target.kind.name == "ReplicationController"]


def annotations(cluster):
    return next(each for each in cluster.sets if each.name == "web-2").metadata.annotations


@pytest.mark.parametrize("strategy", ["Rolling", "Recreate"])
@pytest.mark.parametrize("phase", ["Pending", "Running"])
@pytest.mark.parametrize(("more", "wait"), [({}, waits.DeployerRunning), (CANCELLED, waits.Cancelling)])
def test_a_rollout_that_names_a_deployer_is_left_to_it_for_as_long_as_that_can_run(
    strategy, phase, more, wait
):
    cluster = rolling_out(strategy, phase, merged(NAMED, more))

    plan = reconcile.plan(cluster, now=NOON)

    assert (to_controllers(plan), plan.wake_at) == ([], NOON + timedelta(hours=6, seconds=-59))
    assert_waiting(plan, wait)
    late = reconcile.apply(cluster, reconcile.plan(cluster, now=plan.wake_at), now=plan.wake_at)
    assert annotations(late)[PHASE] == "Failed"


def test_a_cancelled_rollout_fails_once_the_deployer_that_was_seen_has_gone():
    pod = merged(ended("web-2-deploy", "Running"), {"metadata": {"resourceVersion": "1"}})
    cluster = reconcile.load([list(rolling_out("Rolling", "Running", merged(NAMED, CANCELLED))), pod])

    for _ in range(2):
        cluster = reconcile.apply(cluster, reconcile.plan(cluster, now=NOON), now=NOON)

    assert annotations(cluster)[PHASE] == "Failed"


def test_a_retried_rollout_does_not_wait_for_the_deployer_of_its_first_try():
    timeline = simulate(rolling_out("Rolling", "New", NAMED), now=NOON)

    assert (timeline.outcome, timeline.duration < 600) == ("complete", True)


def refusing_tags(cluster, until):
    """Each minute, a plan is sent up to its first tag, and the sets catch up."""
    for minute in range(until):
        now = NOON + timedelta(minutes=minute)
        plan = reconcile.plan(cluster, now=now)
        sent = tuple(takewhile(lambda action: action.code != "ImageTagged", plan.actions))
        objects = reconcile.dump(reconcile.apply(cluster, evolve(plan, actions=sent), now=now))["items"]
        cluster = reconcile.load([caught_up(each) for each in objects])
    return cluster


def caught_up(found):
    if found["kind"] != "ReplicationController":
        return found
    counts = dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), found["spec"]["replicas"])
    return merged(found, {"status": {"observedGeneration": found["metadata"]["generation"], **counts}})


@pytest.mark.parametrize("stage", ["pre", "mid", "post"])
@pytest.mark.parametrize(
    ("policy", "phase", "sizes"),
    [("Abort", "Failed", [3, 0]), ("Retry", "Failed", [3, 0]), ("Ignore", "Complete", [0, 3])],
)
def test_a_tag_that_is_refused_ends_its_hook_after_the_timeout(stage, policy, phase, sizes):
    tag = {"containerName": "app", "to": {"kind": "ImageStreamTag", "name": "web:live"}}
    cluster = rolling_out("Recreate", "New", config=hooks("recreateParams", policy, stage, tagImages=[tag]))

    assert annotations(refusing_tags(cluster, 10))[PHASE] in ("New", "Running")
    end = refusing_tags(cluster, 20)
    assert (annotations(end)[PHASE], [each.size for each in end.sets]) == (phase, sizes)
    assert not end.workloads[0].metadata.annotations


def test_each_hook_has_the_whole_time_although_both_are_due_at_once():
    tag = {"containerName": "app", "to": {"kind": "ImageStreamTag", "name": "web:live"}}
    config = deployment_config(
        strategy="Recreate", version=2, patch=hooks("recreateParams", "Ignore", "pre mid", tagImages=[tag])
    )
    cluster = reconcile.load([config, replication_controller(config, 2, phase="New", replicas=0)])

    assert [refusing_tags(cluster, minutes).sets[0].size for minutes in (20, 30)] == [0, 3]
