"""Where traffic goes when a set is sick, the mode changes or an object is deleted.

`Run` also holds every request to the rule, so each of these checks the way there as well as the end.
"""

import pytest

import reconcile
from reconcile import rollout, waits
from reconcile.planners.deployment.progressive.traffic_split import TrafficSplit
from reconcile.testing import assert_waiting, replica_set
from tests.histories.progressive import objects_of
from tests.progressive.builders import ANALYSIS, blue_green, canary, declaring, routed
from tests.progressive.driver import Run

MANUAL = blue_green(autoPromotionEnabled=False)
CHECKED = blue_green(postPromotionAnalysis=ANALYSIS)


@pytest.mark.parametrize(
    ("weight", "selected", "canary_pods", "stable_pods", "served"),
    [
        (25, {"stable"}, 1, 10, 7),
        (25, {"stable"}, 2, 10, 8),
        (25, {"stable"}, 0, 10, 6),
        (25, set(), 9, 10, 2),
        (0, {"stable", "canary"}, 3, 4, 7),
        (50, {"stable", "canary"}, 5, 0, 5),
    ],
)
def test_what_a_placement_serves(weight, selected, canary_pods, stable_pods, served):
    placement = TrafficSplit(weight, "canary", frozenset(selected))
    counts = {"canary": canary_pods, "stable": stable_pods}
    sets = reconcile.load(
        [replica_set(name, replicas=10, available=count) for name, count in counts.items()]
    ).sets

    assert placement.among(sets).served(8) == 100 * served


def test_a_promoted_fix_takes_over_from_a_dead_set_before_it_is_whole():
    run = Run(MANUAL, 10).sicken("v0").limit("v1", 3).push("v1")
    assert run.selects("main") == "v0"

    assert run.do(rollout.promote, full=True).selects("main") == "v1"


def test_a_promoted_version_below_the_floor_takes_nothing_from_a_healthy_one():
    run = Run(MANUAL, 10).limit("v1", 7).push("v1").do(rollout.promote, full=True)

    assert run.selects("main") == "v0"
    assert_waiting(run.last, waits.TrafficBlocked, set_name=run.set_of("v1").name)


def test_a_dead_canary_loses_its_weight_and_gets_it_back_at_the_same_gate():
    run = Run(routed(40, "pause"), 10).push("v1").routes()
    gate = run.gate("pause").id

    assert run.sicken("v1").routes().last.traffic.weight == 0
    assert (run.heal().routes().last.traffic.weight, run.gate("pause").id) == (40, gate)


@pytest.mark.parametrize(("failed", "live"), [(3, "v0"), (4, "v1")])
def test_after_an_abort_traffic_goes_back_once_half_the_stable_pods_are_up(failed, live):
    run = Run(CHECKED, 6).push("v1").sicken("v0", failed).do(rollout.abort)

    assert run.selects("main") == live
    assert any(isinstance(wait, waits.TrafficBlocked) for wait in run.last.waiting) == (live == "v1")


def test_a_fix_takes_the_weight_of_an_earlier_canary_that_a_dead_stable_set_cannot():
    run = Run(routed(40, "pause"), 10).push("v1").routes().sicken("v0").push("v2").routes()
    assert (run.last.traffic.weight, run.selects("side")) == (40, "v2")

    assert run.do(rollout.promote).routes().later(31).sizes == {"v2": 10}


def test_the_stable_set_grows_before_the_live_service_is_narrowed_to_it():
    run = Run(canary(100, "pause"), 10).push("v1").limit("v0", 7).change(declaring(MANUAL))
    assert (run.selects("main"), run.sizes["v0"]) == (None, 10)

    assert run.heal().selects("main") == "v0"


def test_a_canary_that_serves_keeps_its_pods_until_the_stable_set_has_its_own():
    run = Run(canary(90, "pause"), 10).push("v1").limit("v0", 3).change(declaring(routed(10, "pause")))

    assert run.sizes == {"v0": 10, "v1": 5}


def test_a_strategy_that_is_added_half_way_empties_no_set_that_serves():
    run = Run(None, 10, surge=0, unavailable=2).limit("v1", 4).push("v1").limit("v0", 4)

    assert run.change(declaring(MANUAL)).later(31).sizes == {"v0": 10, "v1": 6}


def test_an_aborted_preview_loses_its_pods_before_the_service_selects_them():
    run = (
        Run(blue_green(autoPromotionEnabled=False, abortScaleDownDelaySeconds=0)).push("v1").do(rollout.abort)
    )

    assert (run.change(declaring(canary(20))).sizes, run.selects("main")) == ({"v0": 6}, None)


def test_a_canary_gets_no_share_by_its_pods_until_its_weight_is_gone():
    run = Run(routed(20, "pause"), 10).push("v1").routes().change(declaring(None, holdAt="20%"))
    assert run.selects("main") == "v0"

    assert (run.routes().selects("main"), run.sizes) == (None, {"v0": 8, "v1": 2})


def test_the_live_set_follows_replicas_while_the_preview_service_is_missing():
    run = Run(CHECKED, 4).push("v1").lose("side").change(replicas=12)

    assert (run.selects("main"), run.sizes["v1"]) == ("v1", 12)


def test_the_weight_of_a_deleted_set_is_taken_back():
    run = Run(routed(50, "pause")).push("v1").routes()
    run.limit("v1", 0)

    assert run.lose("v1").gate("route").body == {"weight": 0}
    assert run.passes("route").last.gates == ()


def test_a_service_whose_set_was_deleted_goes_to_any_allowed_pod():
    run = Run(MANUAL, 10).limit("v1", 2).push("v1").do(rollout.promote, full=True)

    assert run.lose("v0").selects("main") == "v1"


def test_no_service_is_pinned_to_pods_that_it_cannot_select():
    tier = {"tier": "front"}
    run = Run(blue_green(), judged=False).change(template={"metadata": {"labels": tier}}).later(31)
    live = run.edit_service("main", {"spec": {"selector": tier}}).last.current_hash

    run.change(template={"metadata": {"labels": {"tier": "back"}}}).later(31)

    assert objects_of(run.cluster)["main"].spec.selector["pod-template-hash"] == live
    assert "Service main does not match" in str(run.last)


def test_replaced_previews_never_add_up_to_more_than_three_copies():
    run = Run(MANUAL, 10)

    assert max(sum(run.push(f"v{number}").sizes.values()) for number in range(1, 7)) == 30


def test_a_replaced_preview_waits_out_no_long_delay_even_beside_a_sick_stable_set():
    run = Run(blue_green(autoPromotionEnabled=False, scaleDownDelaySeconds=3600), 3).sicken("v0", 1)

    assert run.push("v1").push("v2").later(31).sizes == {"v0": 3, "v2": 3}


def test_in_place_growth_goes_to_the_version_that_works():
    assert Run(canary(), 5).push("broken").change(replicas=15).sizes["v0"] == 12


def test_the_stable_set_replaces_an_aborted_version_whose_fix_does_not_come_up():
    run = Run(canary(50, "pause"), 10).push("v1")
    run._send(rollout.abort)

    assert "v1" not in run.push("broken").sizes


def test_a_second_fix_reaches_its_gate_beside_a_dead_stable_set():
    run = Run(canary(20, "pause"), 10).sicken("v0").push("v1").push("v2")

    assert run.gate("pause").canary == run.last.current_hash


def test_in_place_a_scale_does_not_promote():
    run = Run(canary({"setCanaryScale": {"weight": 100}}, "pause"), judged=False)

    assert run.push("v1").sizes["v0"] == 1


def test_not_even_a_dead_set_loses_its_service_to_pods_that_it_cannot_select():
    tier = {"tier": "front"}
    run = (
        Run(MANUAL, judged=False)
        .change(template={"metadata": {"labels": tier}})
        .do(rollout.promote)
        .later(31)
    )
    live = run.edit_service("main", {"spec": {"selector": tier}}).last.current_hash
    run.cluster.sicken(next(each for each in run.cluster.sets if each.size))
    run.change(
        template={
            "metadata": {"labels": {"tier": "back"}},
            "spec": {"containers": [{"name": "app", "image": "v1"}]},
        }
    )
    run.edit_service("main", {"spec": {"selector": {"tier": None}}}).edit_service(
        "main", {"spec": {"selector": tier}}
    )

    run.do(rollout.promote, full=True)

    assert objects_of(run.cluster)["main"].spec.selector["pod-template-hash"] == live


def test_traffic_waits_for_the_plan_after_a_shrink():
    run = Run(routed(50, "pause"), 10).push("v1").routes()
    run._send(rollout.abort)
    run.cluster.change({"spec": {"replicas": 4}})
    run.cluster.catch_up()

    first, second = ({action.code for action in run.cluster.reconcile().actions} for _ in range(2))

    assert ("ScaledDown" in first, "WeightSet" in first, "WeightSet" in second) == (True, False, True)


def test_without_a_strategy_a_fix_takes_over_from_a_canary_that_has_all_the_traffic():
    run = Run(routed(100, "pause")).push("v1").routes().sicken("v0")

    assert run.change(declaring(None)).push("v2").routes().sizes == {"v2": 6}


def test_until_a_weight_is_confirmed_the_router_may_still_send_everything_to_the_live_service():
    run = Run(routed(100, "pause")).push("v1")
    assert run.gate("route").body["weight"] == 100

    run.sicken("v0", 3).edit_service("main", {"spec": {"selector": {"pod-template-hash": None}}})

    assert run.selects("main") is None
    assert run.passes("route").selects("main") == "v0"


def test_a_set_that_has_shrunk_reports_that_before_it_grows_again():
    run = Run(MANUAL, judged=False)
    for replicas in (2, 6):
        run.cluster.change({"spec": {"replicas": replicas}})
        run.cluster.catch_up()
        run.cluster.reconcile()

    assert (run.sizes, run.rest().sizes) == ({"v0": 2}, {"v0": 6})


def test_an_answer_is_void_once_its_step_has_been_edited():
    run = Run(canary(50, {"analysis": {"query": "errors"}})).push("v1")
    run.cluster.change(declaring(canary(50, {"analysis": {"query": "latency"}})))

    answers = [run.plan_of(rollout.answer, run.gate("analysis").id, passed=each) for each in (True, False)]

    assert [each.actions for each in answers] == [(), ()]


def test_a_strategy_that_comes_mistyped_in_a_plain_rollout_is_not_overtaken_once_it_is_mended():
    run = Run(canary(50)).change(declaring(None)).limit("v1", 5).push("v1")
    run.cluster.sick.clear()
    run.cluster.start(run.set_of("v1"))
    run.cluster.sync(run.set_of("v1"))

    run.change(declaring(canary(101))).change(declaring(canary(50, "pause")))

    assert run.condition("Promoted").reason == "Stable"
