"""Faults that take a long history to show: deadlines, verdicts, old versions, pruning and falling back."""

from datetime import timedelta

import pytest

import reconcile
from reconcile import UPSTREAM, Adopt, InvalidInput, Policy, Scale, rollout, waits
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import (
    NOON,
    assert_scales,
    assert_waiting,
    deployment,
    deployment_config,
    machine_deployment,
    machine_set,
    replica_set,
    replication_controller,
)
from tests.deployment.test_sizing import fleet as replica_sets
from tests.exhaustive.world import version_of
from tests.helpers import DEFAULT, actions_of, plan
from tests.machines.test_sizing import fleet as machine_sets

BROKEN = Environment(broken_images=["bad", *(f"bad{n}" for n in range(20))])
PAUSED = {"spec": {"paused": True}}
LATER = NOON + timedelta(hours=2)


def release(version, at=0, container="app"):
    return Change(at=at, images={container: version})


def with_image(cluster, image):
    workload = reconcile.dump(cluster.workloads[0])
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image
    workload["metadata"]["generation"] += 1
    return reconcile.load([workload, cluster.sets, cluster.pods])


def stepped(cluster, now=LATER, **options):
    return reconcile.apply(cluster, plan(cluster, now=now, **options), now=now)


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


@pytest.mark.parametrize("build", [deployment, deployment_config])
def test_undo_of_a_template_that_has_no_set_returns_to_what_ran_last(build):
    cluster = with_image(simulate(simulate(build()).final, [release("web:2")]).final, "bad")

    undone = reconcile.apply(cluster, rollout.undo(cluster.workloads[0], cluster), now=NOON)

    assert version_of(undone.workloads[0]) == "web:2"


@pytest.mark.parametrize(
    ("workload", "sets", "expected"),
    [
        pytest.param(
            deployment(image="web:3", replicas=9, strategy="Recreate"),
            replica_sets("1/1", 1, 1),
            {"a": 0},
            id="scaled with a new image",
        ),
        pytest.param(
            deployment(image="web:2", replicas=10, patch=PAUSED),
            replica_sets("7/7 3/3", 10, 13),
            {},
            id="paused",
        ),
        pytest.param(
            deployment(image="web:2", replicas=12, surge=9),
            replica_sets("10/10 1/0", 10, 11),
            {"a": 12, "b": 2},
            id="scaled with a higher surge",
        ),
        pytest.param(
            machine_deployment(replicas=4, surge=2, patch=PAUSED),
            machine_sets("3/3/3 1/1/1"),
            {},
            id="paused machines",
        ),
    ],
)
def test_the_version_that_is_replaced_grows_no_more_than_the_scale_needs(workload, sets, expected):
    assert_scales(plan(workload, sets), expected)


@pytest.mark.parametrize(
    "workload",
    [
        deployment(patch={"spec": {"revisionHistoryLimit": 2}}),
        deployment(strategy="Recreate", patch={"spec": {"revisionHistoryLimit": 2}}),
        deployment_config(patch={"spec": {"revisionHistoryLimit": 2}}),
        machine_deployment(instance="web:1"),
    ],
)
def test_history_stays_short_while_stuck_and_keeps_the_good_version(workload):
    container = "machine" if workload["kind"] == "MachineDeployment" else "app"

    final = simulate(
        simulate(workload).final,
        [release(f"bad{n}", 30 * n, container) for n in range(20)],
        environment=BROKEN,
    ).final

    assert len(final.sets) <= 5
    assert "web:1" in map(version_of, final.sets)


def test_no_revision_passes_64_bits():
    with pytest.raises(InvalidInput, match=r"deployment.kubernetes.io/revision.*64 bits"):
        plan(deployment(image="web:2"), [replica_set("old", revision=2**63 - 1)])
    last = deployment_config(version=2**63 - 1)
    with pytest.raises(InvalidInput, match=r"status.latestVersion.*64 bits"):
        plan(deployment_config(image="web:2", version=2**63 - 1), [replication_controller(last, 2**63 - 1)])


@pytest.mark.parametrize("hold", [None, "60%"])
def test_a_config_that_shrinks_beside_a_superseded_version_keeps_its_floor(hold):
    running = simulate(deployment_config(replicas=10, surge=1, unavailable=0)).final

    timeline = simulate(
        running,
        [release("web:2"), release("web:3", 55), Change(at=58, replicas=4)],
        policy=Policy(hold_at=hold),
    )

    assert all(frame.available >= frame.floor for frame in timeline.frames)


def test_a_cancelled_version_serves_until_the_active_one_is_back():
    config = deployment_config(replicas=4, surge=1, unavailable=0, version=2)
    sets = [
        replication_controller(config, 1, replicas=1),
        replication_controller(config, 2, phase="Failed", replicas=4),
    ]

    assert_scales(plan(config, sets), {"web-2": 3, "web-1": 2})
    assert_scales(plan(config, sets, policy=UPSTREAM), {"web-2": 0, "web-1": 4})


def test_falling_back_counts_terminating_pods():
    running = simulate(deployment_config(replicas=10, surge=0, unavailable=5)).final

    timeline = simulate(running, [release("bad")], environment=BROKEN, policy=Policy(count_terminating=True))

    assert (timeline.peak_pods, timeline.frames[-1].available) == (10, 10)


def test_machines_that_are_on_their_way_out_are_not_spent_again():
    workload, sets = machine_deployment(replicas=4, surge=4), machine_sets("0/2/2 6/6/2 2/2/2")

    assert all(each.replicas >= 2 for each in actions_of(plan(workload, sets), Scale))
    assert_scales(plan(workload, machine_sets("3/3/3 1/2/2")), {})


def test_a_set_that_is_labelled_for_a_sibling_is_left_to_it():
    wide = machine_deployment(
        patch={"spec": {"selector": {"matchLabels": {"cluster.x-k8s.io/deployment-name": None}}}}
    )
    restored = [machine_set(name, owner=name, orphan=True) for name in ("web", "sibling")]

    assert actions_of(plan(wide, restored), Adopt) == [Adopt("web")]


def test_a_restart_makes_one_set_although_the_servers_clock_is_behind():
    cluster = simulate(machine_deployment()).final
    cluster = reconcile.apply(cluster, rollout.restart(cluster.workloads[0], now=LATER), now=LATER)

    for _ in range(5):
        cluster = reconcile.apply(cluster, plan(cluster, now=LATER), now=LATER - timedelta(seconds=2))

    assert len(cluster.sets) == 2


def test_a_canary_that_was_left_behind_does_not_take_a_paused_workloads_growth():
    script = [
        release("web:2"),
        Change(at=60, replicas=0),
        Change(at=90, patch=PAUSED),
        release("web:3", at=120),
        Change(at=150, replicas=9),
    ]
    final = simulate(simulate(deployment()).final, script, policy=Policy(hold_at=1)).final
    assert {version_of(each): each.size for each in final.sets} == {"web:1": 9, "web:2": 0}
