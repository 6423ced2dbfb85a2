import pytest

import reconcile
from reconcile import UPSTREAM, InvalidInput, Kind, Policy, waits
from reconcile.simulation import Change, Environment, draw, simulate
from reconcile.testing import (
    assert_completes,
    assert_stuck,
    assert_within,
    deployment,
    deployment_config,
    machine_deployment,
    replica_set,
)
from tests.helpers import sizes

KINDS = [deployment, deployment_config, machine_deployment]
BROKEN = Environment(broken_images=["bad"])


def settled(workload, policy=Policy()):  # noqa: B008
    return simulate(workload, policy=policy).final


def release(build, name="next", **options):
    return Change(images={"machine" if build is machine_deployment else "app": name}, **options)


def active(timeline):
    return [size for size in sizes(timeline.final) if size]


@pytest.mark.parametrize(
    ("build", "duration", "peak"),
    [(deployment, 35, 5), (deployment_config, 35, 5), (machine_deployment, 45, 4)],
)
def test_every_kind_rolls_one_at_a_time(build, duration, peak):
    timeline = simulate(settled(build(surge=1, unavailable=0)), [release(build)])

    assert_completes(timeline)
    assert (timeline.duration, timeline.peak_pods, timeline.lowest_available) == (duration, peak, 3)
    assert (timeline.frames[0].old, timeline.frames[-1].new) == (3, 3)
    assert timeline == simulate(settled(build(surge=1, unavailable=0)), [release(build)])


def test_a_bare_manifest_of_a_custom_kind_is_brought_up_first():
    manifest = {**deployment(), "apiVersion": "example.com/v1", "kind": "WebApp", "metadata": {"name": "web"}}
    kinds = [Kind("example.com/v1", "WebApp", "webapps")]

    assert simulate(manifest, kinds=kinds).lowest_available == 0
    assert simulate(manifest, [release(deployment)], kinds=kinds).lowest_available == 3


def test_pods_are_made_up_for_a_set_that_was_passed_without_them():
    timeline = simulate([deployment(), replica_set("a", available=1)])

    assert (timeline.frames[0].new, timeline.frames[0].unready, timeline.duration) == (1, 2, 10)


def test_min_ready_seconds_slows_it_and_requests_are_summed_as_the_scheduler_does():
    containers = [
        {
            "name": "app",
            "image": "web:1",
            "resources": {"requests": {"cpu": 0.25}, "limits": {"memory": "1Gi"}},
        }
    ]
    init = [{"name": "setup", "image": "a", "resources": {"requests": {"cpu": 1}}}]
    spec = {"minReadySeconds": 20, "template": {"spec": {"containers": containers, "initContainers": init}}}

    timeline = simulate(deployment(patch={"spec": spec}))

    assert (timeline.duration, timeline.peak_cpu, timeline.peak_memory) == (30, 3000, 3 * 2**30)


@pytest.mark.parametrize("build", KINDS)
def test_a_broken_image_or_a_quota_ends_as_stuck_with_the_reason(build):
    start = settled(build(surge=1, unavailable=0))

    broken = simulate(start, [release(build, "bad")], environment=BROKEN)
    limited = simulate(start, [release(build)], environment=Environment(quota=3))

    assert (broken.outcome, broken.lowest_available, limited.outcome, limited.peak_pods) == (
        "stuck",
        3,
        "stuck",
        3,
    )
    assert_stuck(broken, waits.Unavailable if build is machine_deployment else waits.ImagePullFailing)
    assert_stuck(limited, waits.CreationRefused, missing=1)


def test_on_delete_moves_as_machines_are_deleted():
    start = settled(machine_deployment(strategy="OnDelete"))

    assert_stuck(
        simulate(start, [release(machine_deployment), Change(at=9, delete=2)]), waits.ManualDeletion, count=1
    )
    assert_completes(simulate(start, [release(machine_deployment), Change(at=9, delete=3)]))


def test_a_planner_that_never_settles_does_not_hang_it():
    trigger = {"containerNames": ["app"], "from": {"name": "web:1"}, "lastTriggeredImage": "web:1"}
    padded = deployment_config(
        image=" web:1",
        replicas=0,
        patch={"spec": {"triggers": [{"type": "ImageChange", "imageChangeParams": trigger}]}},
    )

    timeline = simulate(padded, policy=Policy(upstream_faults=True))

    assert (timeline.outcome, timeline.reason) == ("stuck", "the plans never settle")
    assert_stuck(simulate(deployment_config(), policy=UPSTREAM), waits.DeployerRunning)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda: simulate([]), "a workload to simulate"),
        (
            lambda: simulate([deployment(), deployment("api")], [Change(replicas=1)]),
            "name: expected one of api, web",
        ),
        (lambda: simulate(deployment(), [Change(name="wbe", replicas=1)]), "name: expected one of web"),
        (lambda: simulate(deployment(replicas=10**9)), "can be simulated"),
        (lambda: simulate(deployment(), [Change(images={"typo": "x"})]), "no container 'typo', only app"),
        (lambda: Change(at=-1), "at: expected"),
        (lambda: Environment(broken_images="bad"), "a list of names"),
    ],
)
def test_refusals(run, message):
    with pytest.raises(InvalidInput, match=message):
        run()


def test_the_drawing_of_a_long_wide_rollout_fits_a_terminal():
    timeline = simulate(settled(deployment(replicas=70, surge=1, unavailable=1)), [release(deployment)])

    lines = draw(timeline).splitlines()

    assert (max(map(len, lines)) < 100, len(lines) < 50) == (True, True)
    assert lines[-3] == "complete after 5m55s"


@pytest.mark.parametrize("build", KINDS)
@pytest.mark.parametrize("limits", [{"surge": 3, "unavailable": 2}, {"surge": 0, "unavailable": 1}])
@pytest.mark.parametrize(
    ("hold", "changes", "expected"),
    [
        pytest.param(2, [], [8, 2], id="a count"),
        pytest.param("25%", [], [7, 3], id="a percentage"),
        pytest.param(2, [Change(at=200, replicas=20)], [18, 2], id="scaled up"),
        pytest.param("20%", [Change(at=200, replicas=20)], [16, 4], id="a percentage scaled up"),
        pytest.param(2, [Change(at=200, replicas=4)], [2, 2], id="scaled down"),
        pytest.param("20%", [Change(at=200, replicas=2)], [1, 1], id="a percentage scaled down"),
        pytest.param("20%", [Change(at=200, replicas=1)], [1], id="never promoted by rounding"),
        pytest.param(
            2, [Change(at=99_000, policy=Policy(hold_at=5))], [5, 5], id="raised, long after the deadline"
        ),
    ],
)
def test_a_hold_keeps_the_rest_on_the_old_version(build, limits, hold, changes, expected):
    policy = Policy(hold_at=hold)
    start = settled(build(replicas=10, **limits), policy)
    assert sizes(start) == [10]

    timeline = simulate(start, [release(build), *changes], policy=policy)

    assert active(timeline) == expected
    assert [type(wait) for wait in timeline.waiting] == [waits.Held]


@pytest.mark.parametrize("build", KINDS)
def test_removing_a_hold_completes_the_rollout(build):
    changes = [release(build), Change(at=99_000, policy=Policy())]

    timeline = simulate(settled(build(replicas=4, surge=1, unavailable=0)), changes, policy=Policy(hold_at=1))

    assert_completes(timeline)
    assert_within(timeline, least_available=4)


@pytest.mark.parametrize(("build", "first"), [(deployment, "web:1"), (machine_deployment, "small")])
def test_going_back_from_a_canary_is_not_held(build, first):
    timeline = simulate(
        settled(build(replicas=10)), [release(build), release(build, first, at=200)], policy=Policy(hold_at=2)
    )

    assert_completes(timeline)


@pytest.mark.parametrize(
    ("build", "strategy"),
    [(deployment, "Recreate"), (deployment_config, "Recreate"), (machine_deployment, "OnDelete")],
)
def test_a_strategy_that_cannot_hold_says_so(build, strategy):
    policy = Policy(hold_at=1)
    start = settled(build(strategy=strategy), policy)

    with pytest.raises(InvalidInput, match=f"policy.hold_at: .*{strategy}"):
        simulate(start, [release(build)], policy=policy)


@pytest.mark.parametrize("policy", [Policy(auto_rollback=True), Policy(auto_rollback=True, hold_at=1)])
@pytest.mark.parametrize("marked", [True, False])
def test_an_automatic_rollback_returns_to_the_revision_that_completed(policy, marked):
    start = settled(deployment(patch={"spec": {"revisionHistoryLimit": 0}}), policy if marked else Policy())
    changes = [release(deployment, "bad"), release(deployment, "worse", at=500)]

    timeline = simulate(
        start, changes, environment=Environment(broken_images=["bad", "worse"]), policy=policy
    )

    assert timeline.outcome == "rolled back"
    assert timeline.reason.startswith("revision 3 made no progress for 600s, while an image cannot be pulled")
    assert timeline.reason.endswith("; returning to revision 1, the last that completed")
    assert [(each.spec.template.spec.images, each.size) for each in timeline.final.sets] == [(("web:1",), 3)]
    assert timeline.duration > 1100


def test_it_never_flips_between_two_bad_revisions():
    policy = Policy(auto_rollback=True)
    start = settled(deployment(strategy="Recreate"), policy)

    timeline = simulate(
        start,
        [release(deployment, "bad")],
        environment=Environment(broken_images=["bad", "web:1"]),
        policy=policy,
    )

    assert_stuck(timeline, waits.RolloutFailed)
    assert (
        reconcile.dump(timeline.final.workloads[0])["metadata"]["annotations"][
            "deployment.kubernetes.io/revision"
        ]
        == "3"
    )
    assert simulate(deployment(image="bad"), environment=BROKEN, policy=policy).outcome == "stuck"
    with pytest.raises(InvalidInput, match="auto_rollback"):
        simulate(machine_deployment(), policy=policy)


def test_pruning_spares_the_revision_that_a_rollback_would_return_to():
    policy = Policy(auto_rollback=True)
    start = settled(deployment(strategy="Recreate", patch={"spec": {"revisionHistoryLimit": 0}}), policy)
    changes = [release(deployment, "bad"), Change(at=60, patch={"spec": {"paused": True}})]

    assert sizes(simulate(start, changes, environment=BROKEN, policy=policy).final) == [0, 3]
    assert sizes(simulate(start, changes, environment=BROKEN).final) == [3]


@pytest.mark.parametrize("build", [deployment, deployment_config])
def test_counting_terminating_pods_keeps_real_pods_under_the_cap(build):
    start, slow = settled(build(replicas=15)), Environment(termination_seconds=30)

    assert simulate(start, [release(build)], environment=slow).peak_pods > 19
    counted = simulate(start, [release(build)], environment=slow, policy=Policy(count_terminating=True))
    assert_completes(counted)
    assert_within(counted, most_pods=19, least_available=12)


def test_a_lockstep_gate_is_answered_unless_a_release_is_the_parent():
    steps = [{"setWeight": 50}, {"plugin": {"name": "reconcile-rollouts/lockstep"}}]
    owner = {"apiVersion": "example.com/v1", "kind": "Other", "name": "a", "uid": "1", "controller": True}
    owned = deployment(patch={"metadata": {"ownerReferences": [owner]}})
    policy = Policy(strategy={"canary": {"steps": steps}})

    assert simulate(owned, [Change(images={"app": "web:2"})], policy=policy).outcome == "complete"
