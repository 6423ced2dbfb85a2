"""One test for each fault that users of Argo Rollouts have reported, or that its source shows."""

import pytest

from reconcile import InvalidInput, Policy, rollout
from tests.histories.watcher import Watcher
from tests.progressive.builders import ANALYSIS, blue_green, canary, declaring, routed
from tests.progressive.driver import Run

MANUAL = blue_green(autoPromotionEnabled=False)


def test_a_high_weight_still_has_a_canary_and_a_stable_pod():
    assert Run(canary(98, "pause"), 25, surge=0, unavailable=5).push("v1").sizes == {"v0": 1, "v1": 24}


def test_rounding_promotes_nothing():
    run = Run(canary(70, "pause"), 1, surge=0, unavailable=1).push("v1")

    assert run.sizes == {"v0": 1}
    assert run.do(rollout.promote).sizes == {"v1": 1}


def test_a_scale_down_gets_under_the_cap_although_the_stable_pods_are_unavailable():
    run = Run(canary(20, "pause"), 20, surge=2, unavailable=3).push("v1").sicken("v0")

    assert run.change(replicas=10).sizes == {"v0": 8, "v1": 4}


def test_an_abort_keeps_the_floor():
    run = Run(canary(50, "pause"), 6, surge=3, unavailable=0).push("v1").sicken("v0").do(rollout.abort)

    assert run.sizes == {"v0": 6, "v1": 3}
    assert run.heal().sizes == {"v0": 6}


def test_the_fix_for_a_broken_first_deploy_skips_the_steps():
    assert Run(canary(20, "pause"), first="broken").push("v1").sizes == {"v1": 6}


def test_the_old_set_stays_until_the_switch():
    run = Run(routed(100, "pause"), 5).push("broken")

    assert (run.sizes, run.last.traffic.weight, run.selects("main")) == ({"v0": 5, "broken": 5}, 0, "v0")


def test_a_new_template_does_not_inherit_the_weight():
    run = Run(routed(50, "pause")).push("v1").passes("route").push("v2")

    assert (run.last.traffic.weight, run.selects("side"), run.sizes["v1"]) == (0, "v1", 3)
    assert (run.passes("route").last.traffic.weight, run.selects("side")) == (50, "v2")


def test_a_lost_selector_skips_no_gate():
    run = Run(MANUAL).push("v1").edit_service("main", {"spec": {"selector": {"pod-template-hash": None}}})

    assert (run.selects("main"), run.status.state) == ("v0", "paused")


def test_the_side_service_moves_once_the_pods_are_up_and_before_the_gate_opens():
    run = Run(blue_green(prePromotionAnalysis=ANALYSIS), 3).push("broken")
    assert (run.selects("side"), run.last.gates) == ("v0", ())

    assert (run.push("v1").selects("side"), run.gate("prePromotionAnalysis").body) == ("v1", ANALYSIS)


def test_scaling_is_followed_while_paused_in_preview_and_in_a_delay():
    assert Run(canary(50, "pause")).push("v1").change(paused=True, replicas=12).sizes == {"v0": 6, "v1": 6}
    run = Run(MANUAL, 3).push("v1")
    assert run.change(replicas=5).sizes == {"v0": 5, "v1": 5}
    assert run.do(rollout.promote).change(replicas=7).sizes == {"v0": 5, "v1": 7}


def test_an_aborted_canary_does_not_grow():
    run = Run(routed(50, "pause")).push("v1").passes("route").do(rollout.abort).passes("route")

    assert run.change(replicas=9).sizes == {"v0": 9, "v1": 3}
    assert run.later(31).sizes == {"v0": 9}


def test_waiting_does_not_time_out():
    run = Run(
        blue_green(autoPromotionSeconds=1000, scaleDownDelaySeconds=1000), policy=Policy(auto_rollback=True)
    ).push("v1")

    assert run.later(900).status.state == "paused"
    assert run.later(200).later(900).condition("Progressing").reason == "NewReplicaSetAvailable"
    assert run.sicken("v1").later(900).condition("Progressing").reason == "NewReplicaSetAvailable"


def test_a_control_never_hits_the_wrong_step():
    run = Run(canary(20, "pause", 50, "pause")).push("v1")
    stale, first = run.plan_of(rollout.promote), run.gate("pause").id
    run._send(rollout.promote)

    assert run.plan_of(rollout.promote).actions == ()
    run.rest().cluster.watcher = Watcher()
    assert not run.cluster.send(stale)
    assert run.plan_of(rollout.answer, first).actions == ()
    assert "step 4 of 4, weight 50" in run.rest().status.message


def test_only_an_edit_of_a_step_that_was_entered_goes_back():
    run = Run(canary(20, "pause", 50, "pause", 70, "pause")).push("v1").do(rollout.promote)
    gate = run.gate("pause").id

    assert run.change(declaring(canary(20, "pause", 50, "pause", 90))).gate("pause").id == gate
    assert run.change(declaring(canary(20, "pause", 33, "pause", 90))).gate("pause").id != gate
    assert run.sizes == {"v0": 4, "v1": 2}


@pytest.mark.parametrize("field", [{"maxSurge": "10%"}, {"dynamicStableScale": True}])
def test_what_a_routed_canary_would_ignore_is_refused(field):
    with pytest.raises(InvalidInput, match=f"strategy.canary.{next(iter(field))}: is not supported"):
        Run(routed(20, **field))
