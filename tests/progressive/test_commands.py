"""Steering by an annotation, and a rollout that another controller steers."""

import pytest

import reconcile
from reconcile import UPSTREAM, rollout
from reconcile.applying import patch
from reconcile.testing import NOON, deployment, deployment_config, machine_deployment
from tests.helpers import annotated, plan
from tests.progressive.builders import blue_green, canary
from tests.progressive.driver import Run

COMMAND = "reconcile-rollouts/command"


def told(run, text):
    """The first plan's code and reason, once the rollout has come to rest again."""
    run.cluster.change(annotated({COMMAND: text}))
    run.cluster.catch_up()
    first = run.cluster.reconcile().actions[0]
    run.rest()
    assert not any(COMMAND in each.metadata.annotations for each in (run.cluster.workload, *run.cluster.sets))
    return f"{first.code} {first.reason}"


def at_a_pause():
    return Run(canary(25, "pause", 50, "analysis", 75, "pause"), 4, judged=False).push("v1")


@pytest.mark.parametrize(
    ("commands", "sizes"),
    [
        (["promote"], {"v0": 2, "v1": 2}),
        ([" promote-full\n"], {"v1": 4}),
        (["abort"], {"v0": 4}),
        (["abort", "retry"], {"v0": 3, "v1": 1}),
        (["promote", "pass ID"], {"v0": 1, "v1": 3}),
        (["promote", "fail ID"], {"v0": 4}),
    ],
)
def test_each_command_acts_once(commands, sizes):
    run = at_a_pause()

    for text in commands:
        words = run.condition("Promoted").message.split()
        gate_id = words[words.index("gate") + 1] if "gate" in words else ""
        assert told(run, text.replace("ID", gate_id)).startswith("CommandTaken")

    assert run.sizes == sizes


@pytest.mark.parametrize(
    ("text", "why"),
    [("promot", "none of promote"), ("", "none of"), ("retry", "not where"), ("pass x", "not where")],
)
def test_a_command_that_cannot_act_is_removed_with_the_reason(text, why):
    run = at_a_pause()

    assert why in told(run, text).partition("CommandRefused")[2]
    assert run.sizes == {"v0": 3, "v1": 1}


def test_the_annotation_goes_after_the_set_is_checked_and_before_it_is_written():
    run = at_a_pause()
    run.cluster.change(annotated({COMMAND: "promote"}))
    run.cluster.catch_up()

    requests = reconcile.to_requests(run.cluster.reconcile(most=0))

    written = [(each.kind, "annotations" in each.body["metadata"]) for each in requests]
    assert written == [("ReplicaSet", False), ("Deployment", True), ("ReplicaSet", True)]


def test_a_command_does_not_wait_for_a_strategy_and_upstream_knows_none():
    workload = deployment(patch=annotated({COMMAND: "promote"}))

    assert [each.code for each in plan(workload).actions] == ["CommandRefused"]
    assert plan(workload, policy=UPSTREAM).actions[0].code == "SetCreated"


def scaled_by_another(run, **sizes):
    for version, size in sizes.items():
        patch(run.cluster.server, run.set_of(version), {"spec": {"replicas": size}})
    return run.rest()


def test_a_canary_that_another_controller_has_finished_is_not_called_promoted():
    run = scaled_by_another(at_a_pause(), v0=0, v1=4)

    assert (run.sizes, run.condition("Promoted").reason, run.status.state) == (
        {"v1": 4},
        "Overtaken",
        "failed",
    )
    assert run.do(rollout.promote, full=True).status.state == "done"


def test_growth_by_hand_is_taken_back_once():
    run = at_a_pause()

    assert scaled_by_another(run, v1=2).sizes == {"v0": 3, "v1": 1}
    assert scaled_by_another(run, v1=2).condition("Promoted").reason == "Overtaken"
    assert scaled_by_another(run, v1=1).condition("Promoted").reason == "AtGate"


def test_a_set_that_another_controller_made_is_overtaken_and_its_service_follows_the_pods():
    run = Run(blue_green(autoPromotionEnabled=False), judged=False).push("v1")
    patch(run.cluster.server, run.set_of("v1"), annotated({"reconcile-rollouts/progress": None}))

    assert (run.rest().condition("Promoted").reason, run.selects("main")) == ("Overtaken", "v0")
    assert scaled_by_another(run, v0=0).selects("main") is None


def test_an_abort_after_the_last_step_is_not_taken_for_another_controllers_work():
    run = Run(canary(50, "pause"), 4, surge=1, unavailable=1).push("v1").limit("v1", 3).do(rollout.promote)

    assert run.sizes == {"v1": 4}
    assert run.do(rollout.abort).sizes == {"v0": 4}


@pytest.mark.parametrize("build", [deployment_config, machine_deployment])
def test_a_kind_without_steps_removes_a_command_and_says_why(build):
    plan = reconcile.plan(build(patch=annotated({"reconcile-rollouts/command": "abort"})), now=NOON)

    (removal,) = plan.actions
    assert (removal.code, "is not for a" in removal.reason) == ("CommandRefused", True)
    assert removal.patch == {"metadata": {"annotations": {"reconcile-rollouts/command": None}}}
