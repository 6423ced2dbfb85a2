"""What approves a version, and what does not. Holds and steps have one answer."""

import pytest

from reconcile import InvalidInput, Policy, rollout, waits
from reconcile.testing import assert_waiting
from tests.progressive.builders import ANALYSIS, blue_green, canary, declaring, routed
from tests.progressive.driver import Run

HALF = canary(50, "pause")
BRAKES = pytest.mark.parametrize(
    "brake", [declaring(HALF), declaring(None, holdAt="50%")], ids=["steps", "hold"]
)


def aborted(strategy=HALF):
    return Run(strategy).push("v1").routes().do(rollout.abort).routes().later(31)


@pytest.mark.parametrize("strategy", [HALF, routed(50, "pause"), blue_green(autoPromotionEnabled=False)])
@pytest.mark.parametrize(
    "event",
    [
        lambda run: run.change(declaring(None)),
        lambda run: run.lose("v1"),
        lambda run: run.change(declaring(HALF)),
    ],
    ids=["no strategy", "its set is deleted", "another mode"],
)
def test_an_abort_lasts_until_a_retry(strategy, event):
    run = event(aborted(strategy)).routes()
    assert (run.sizes, run.status.state) == ({"v0": 6}, "failed")

    assert "v1" in run.do(rollout.retry).sizes


def test_an_abort_ends_with_its_template():
    assert aborted().change(declaring(None)).push("v2").sizes == {"v2": 6}


def test_an_aborted_version_serves_when_nothing_else_can_and_stays_failed():
    run = aborted().lose("v0")

    assert (run.sizes, run.status.state) == ({"v1": 6}, "failed")


def test_an_abort_acts_on_a_held_canary_even_while_a_later_template_is_paused():
    run = Run(None).change(declaring(None, holdAt=2)).push("v1").change(paused=True).push("v2")

    assert run.do(rollout.abort).sizes == {"v0": 6}


def test_a_hold_does_not_approve_a_preview():
    run = Run(blue_green(autoPromotionEnabled=False), 10).push("v1")

    assert run.change(declaring(None, holdAt="20%")).later(31).sizes == {"v0": 8, "v1": 2}


@BRAKES
def test_a_brake_that_is_added_in_mid_rollout_applies(brake):
    run = Run(None).limit("v1", 0).push("v1").change(brake)

    assert run.heal().sizes == {"v0": 3, "v1": 3}


@BRAKES
def test_a_release_at_no_replicas_is_done_and_still_not_approved(brake):
    run = Run(None).change(brake).change(replicas=0).push("v1")
    assert run.status.state == "done"

    assert run.change(replicas=6).sizes == {"v0": 3, "v1": 3}


def released(*versions):
    run = Run(HALF)
    for version in versions:
        run.push(version).do(rollout.promote)
    return run


def test_only_the_version_just_before_is_a_rollback():
    assert released("v1", "v2").push("v1").sizes == {"v1": 6}
    assert released("v1", "v2").push("v0").sizes == {"v2": 3, "v0": 3}
    assert released("v1", "v2").push("v1").push("v2").sizes == {"v1": 3, "v2": 3}


def test_undo_skips_the_steps_once():
    run = released("v1", "v2").do(rollout.undo, revision=1)
    assert run.sizes == {"v0": 6}

    run.push("v3").do(rollout.promote).push("v4").do(rollout.promote)
    assert run.push("v0").sizes == {"v4": 3, "v0": 3}


def test_a_gate_has_a_new_id_after_a_hold():
    checked = canary(50, "analysis")
    run = Run(checked).push("v1")
    first = run.gate("analysis").id

    run.change(declaring(None, holdAt="50%")).change(declaring(checked))

    assert run.gate("analysis").id != first
    assert run.plan_of(rollout.answer, first).actions == ()


@pytest.mark.parametrize("steps", [(), (25,)])
def test_a_background_check_stays_open_until_the_new_set_is_stable(steps):
    run = Run(canary(*steps, analysis=ANALYSIS), 8).limit("v1", 3).push("v1")

    assert run.do(rollout.answer, run.gate("analysis").id, passed=False).sizes == {"v0": 8}


def test_a_typo_stops_the_steps_but_neither_scaling_nor_an_abort():
    run = Run(canary(25, {"pause": {"duration": 5}}), 8).push("v1").change(declaring(canary(101))).later(99)
    assert_waiting(run.last, waits.StrategyInvalid)
    assert (run.sizes, run.condition("Promoted").reason) == ({"v0": 6, "v1": 2}, "Blocked")
    with pytest.raises(InvalidInput, match="setWeight"):
        run.plan_of(rollout.promote)

    assert run.push("v2").change(replicas=12).sizes == {"v0": 10, "v1": 2}
    assert run.do(rollout.abort).sizes == {"v0": 12}


def test_weights_are_parts_of_100():
    assert Policy(strategy=routed(5, trafficRouting={"maxTrafficWeight": 100}))
    with pytest.raises(InvalidInput, match="maxTrafficWeight"):
        Policy(strategy=routed(5, trafficRouting={"maxTrafficWeight": 1000}))
