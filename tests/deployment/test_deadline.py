"""Only progress renews a deadline."""

from datetime import timedelta

import pytest

import reconcile
from reconcile import UPSTREAM, Policy, rollout, waits
from reconcile.simulation import Change, simulate
from reconcile.testing import assert_waiting, deployment, deployment_config
from tests.helpers import DEFAULT, plan
from tests.stories import BROKEN, LATER, release, stepped, with_image


def seconds_until_failed(counters, policy=DEFAULT, replicas=4):
    """The new set reports these ready and available counts in turn, one every 100 s, and old pods stay."""
    cluster = stepped(
        with_image(simulate(deployment(replicas=replicas, surge="100%", unavailable=0)).final, "new"),
        policy=policy,
    )
    for step, (ready, available) in enumerate(counters):
        old, new = sorted(
            map(reconcile.dump, cluster.sets), key=lambda each: each["metadata"]["creationTimestamp"]
        )
        new["status"] = {"replicas": replicas, "readyReplicas": ready, "availableReplicas": available}
        cluster = stepped(
            reconcile.load([cluster.workloads, old, new]),
            LATER + timedelta(seconds=100 * step),
            policy=policy,
        )
        if rollout.status(cluster).state == "failed":
            return 100 * step
    return None


@pytest.mark.parametrize("available", [0, 1])
def test_a_crash_loop_renews_no_deadline(available):
    flapping = [(0, 0), (1, available)] * 20

    assert seconds_until_failed(flapping) <= 1000
    assert seconds_until_failed(flapping, UPSTREAM) is None


def test_a_slow_rollout_still_makes_progress_after_a_setback():
    slow = [(count, count) for count in range(1, 9) for _ in range(5)]

    assert seconds_until_failed([(1, 1), (0, 0), *slow], replicas=10) is None


@pytest.mark.parametrize("build", [deployment, deployment_config])
def test_an_autoscaler_renews_no_deadline(build):
    policy = Policy(auto_rollback=True)
    scaling = [Change(at=300 * n, replicas=10 + n % 2 * 3) for n in range(1, 20)]

    timeline = simulate(
        simulate(build(replicas=10), policy=policy).final,
        [release("bad"), *scaling],
        environment=BROKEN,
        policy=policy,
    )

    assert (
        max(frame.at for frame in timeline.frames if all(dict(frame.sizes).values()) and len(frame.sizes) > 1)
        <= 1000
    )
    assert "reconcile-rollouts/best" not in timeline.final.workloads[0].metadata.annotations


def test_while_recreate_drains_the_verdict_is_the_new_rollouts():
    good = simulate(deployment(strategy="Recreate", replicas=1)).final
    failed = simulate(good, [release("bad")], environment=BROKEN).final
    assert rollout.status(stepped(with_image(failed, "fix"))).state == "progressing"

    draining = stepped(with_image(good, "web:2"))
    old = reconcile.dump(draining.sets[0]) | {"status": {"observedGeneration": 2, "terminatingReplicas": 1}}
    hung = stepped(reconcile.load([draining.workloads, old]))

    assert_waiting(plan(hung, now=LATER), waits.Terminating, count=1)
    assert rollout.status(stepped(hung, LATER + timedelta(seconds=601))).state == "failed"
