"""Several workloads in one simulation, and what happens to one on a bad day."""

import json
from itertools import groupby

import pytest
from attrs import evolve

from reconcile import Policy, waits
from reconcile.simulation import Change, Environment, draw, simulate
from reconcile.testing import (
    assert_completes,
    assert_stuck,
    assert_within,
    custom_resource,
    deployment,
    openshift_machine_set,
    service,
)
from tests.custom_kinds import SITE, WIDGET
from tests.helpers import annotated
from tests.progressive.builders import blue_green, canary, routed
from tests.simulation.builders import asking, job, live, manifest, quota

RELEASE = Change(images={"app": "web:2"})
NOBODY = Environment(gate_seconds=None)
STEPS = Policy(strategy=canary(25, "pause"))


def changes_of(values):
    return [value for value, _ in groupby(values)]


def test_a_neighbour_that_shares_nothing_changes_nothing():
    alone = simulate(live(), [RELEASE])
    together = simulate(
        [live(), live("api")], [evolve(RELEASE, name="web"), Change(at=5, name="api", replicas=5)]
    )

    assert together.of("web").frames == alone.frames == alone.of("Deployment/web").frames
    assert (together.frames[0].available, together.frames[-1].available) == (6, 8)
    assert (together.outcome, together.duration) == ("complete", alone.duration)
    assert "complete after 35s" in draw(together)


def test_workloads_take_turns_at_the_one_free_slot_of_a_quota():
    names = ["a", "b", "c"]
    timeline = simulate(
        [*map(live, names), quota({"pods": "10"})], [evolve(RELEASE, name=each) for each in names]
    )

    assert_completes(timeline)
    assert_within(timeline, most_pods=10, least_available=9)
    assert timeline.duration == 9 * 15


def test_the_work_grows_with_the_workloads_and_not_with_their_square():
    def plans_for(count):
        asked, names = [], [f"w{number}" for number in range(count)]
        objects = [*(live(each, replicas=1) for each in names), quota({"pods": count + 1})]
        changes = [evolve(RELEASE, name=each) for each in names]
        assert_completes(simulate(objects, changes, policy=lambda each: asked.append(each) or Policy()))
        return len(asked)

    assert plans_for(32) < 4.5 * plans_for(8)


def test_a_job_holds_its_room_until_it_ends():
    objects = [job(), quota({"cpu": "3"}), live(replicas=2, patch=asking("1"))]
    timeline = simulate(objects, [Change(at=1, replicas=3)], environment=Environment(job_seconds=60))

    assert (timeline.of("migrate").duration, timeline.of("web").duration) == (60, 70)
    assert_stuck(simulate([job(cpu="2"), *objects[1:]]).of("migrate"), waits.CreationRefused)
    assert_stuck(simulate(job(), environment=Environment(broken_images=["migrate:1"])), waits.RolloutFailed)


def test_a_built_workload_takes_its_steps_and_stops_at_a_gate_without_being_stuck():
    timeline = simulate(deployment(replicas=4), [RELEASE], policy=STEPS, environment=NOBODY)

    assert (timeline.outcome, timeline.frames[0].old, timeline.frames[-1].new) == ("paused", 4, 1)


@pytest.mark.parametrize(
    ("command", "outcome", "new"), [("promote", "complete", 4), ("abort", "rolled back", 0)]
)
def test_a_command_comes_at_its_time(command, outcome, new):
    changes = [RELEASE, Change(at=300, command=command)]
    timeline = simulate(deployment(replicas=4), changes, policy=STEPS, environment=NOBODY)

    assert (timeline.outcome, timeline.frames[-1].new) == (outcome, new)
    assert 300 < timeline.duration < 400


def test_pods_crash_and_recover_at_their_times():
    sick = [Change(at=50, broken_images=["web:1"]), Change(at=90, broken_images=[])]

    assert_stuck(simulate(deployment(), sick[:1]), waits.CrashLooping)
    assert changes_of((each.at, each.available) for each in simulate(deployment(), sick).frames) == [
        (0, 3),
        (50, 0),
        (100, 3),
    ]
    assert simulate(deployment(), [Change(at=9, crash=2)]).frames[-1].available == 1


def test_a_sick_canary_loses_its_traffic():
    policy, sick = Policy(strategy=routed(25, "pause")), Change(at=100, broken_images=["web:2"])
    frames = simulate(
        deployment(replicas=4), [RELEASE, sick], policy=policy, environment=Environment(gate_seconds=60)
    ).frames

    assert changes_of(each.new_traffic for each in frames) == [0, 25, 0]


@pytest.mark.parametrize(
    ("strategy", "shares", "most_serving"),
    [
        (blue_green(), [0, 100], 4),
        (routed(10, "pause"), [0, 10, 100], 8),
        (None, [0, 20, 25, 40, 50, 60, 75, 80, 100], 5),
    ],
)
def test_each_frame_has_the_traffic_that_is_served(strategy, shares, most_serving):
    objects = [deployment(replicas=4, surge=1, unavailable=0), service("main"), service("side")]
    frames = simulate(objects, [RELEASE], policy=Policy(strategy=strategy)).frames

    assert changes_of(each.new_traffic for each in frames) == shares
    assert (min(each.serving for each in frames), max(each.serving for each in frames)) == (4, most_serving)


def test_no_service_is_invented_when_some_were_passed():
    policy = Policy(strategy=blue_green())

    assert_completes(simulate(deployment(), [RELEASE], policy=policy))
    assert_stuck(
        simulate([deployment(), service("mian"), service("side")], [RELEASE], policy=policy),
        waits.ServiceMissing,
    )


def test_a_custom_resource_is_built_with_its_own_spec_or_a_deployments():
    site = custom_resource(SITE, "blog", spec={"image": "blog:1"})
    timeline = simulate(site, [Change(patch={"spec": {"image": "blog:2"}})], kinds=[SITE])

    assert (timeline.frames[0].old, timeline.frames[-1].new) == (1, 1)
    assert simulate(custom_resource(WIDGET), kinds=[WIDGET]).frames[-1].available == 3


def test_an_argo_rollout_takes_the_place_of_the_deployment_that_it_refers_to(run_command):
    spec = {
        "replicas": 4,
        "workloadRef": {"kind": "Deployment", "name": "web"},
        "strategy": canary(25, "pause"),
    }
    rollout = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Rollout",
        "metadata": {"name": "staged"},
        "spec": spec,
    }
    timeline = simulate([rollout, manifest()], [RELEASE], environment=NOBODY)

    assert (timeline.outcome, timeline.frames[-1].old, timeline.frames[-1].new) == ("paused", 3, 1)
    printed = run_command("simulate", "-", "--set-image", "app=x", stdin=json.dumps([rollout, manifest()]))
    assert (printed.out.splitlines()[0], printed.err) == ("Rollout default/staged", "")


def test_the_machine_sets_of_a_pool_take_turns():
    pooled = annotated({"reconcile-rollouts/pool": "workers"})
    changes = [Change(name=name, images={"machine": "m6"}) for name in "ab"]
    timeline = simulate([openshift_machine_set(name, patch=pooled) for name in "ab"], changes)

    assert_completes(timeline)
    assert next(each.at for each in timeline.of("b").frames if each.unready) >= timeline.of("a").duration - 5
