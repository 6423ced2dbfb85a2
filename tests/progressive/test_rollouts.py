import json
from datetime import timedelta
from fractions import Fraction
from functools import partial
from itertools import product

import pytest
from attrs import evolve

import reconcile
from reconcile import UPSTREAM, InvalidInput, Policy, rollout, waits
from reconcile.applying import patch
from reconcile.planners.deployment.progressive.replica_counts import split
from reconcile.simulation import Change, Environment, draw, simulate
from reconcile.testing import (
    assert_settled,
    assert_waiting,
    deployment,
    deployment_config,
    machine_deployment,
)
from reconcile.testing.builders import service
from tests.custom_kinds import SITE, WIDGET, as_deployment, site, widget
from tests.helpers import annotated, merged, plan
from tests.progressive.builders import ANALYSIS, blue_green, canary, declaring, routed
from tests.progressive.driver import Run
from tests.progressive.stored import record_of


@pytest.mark.parametrize("may_surge", [True, False])
def test_goals_are_the_nearest_of_all_pairs(may_surge):
    for replicas, weight in product(range(2, 22), range(1, 100)):
        pairs = [
            (n, total - n) for total in range(replicas, replicas + 1 + may_surge) for n in range(1, total)
        ]
        nearest = min(
            pairs, key=lambda pair: (abs(Fraction(100 * pair[0], sum(pair)) - weight), sum(pair), -pair[0])
        )
        assert split(replicas, Fraction(weight), may_surge=may_surge) == nearest


@pytest.mark.parametrize(
    ("strategy", "sizes"),
    [
        (canary({"setCanaryScale": {"replicas": 2}}, "pause"), {"v0": 4, "v1": 2}),
        (canary({"setCanaryScale": {"replicas": 9}}, "pause", maxSurge=0), {"v0": 1, "v1": 5}),
        (canary({"pause": {}, "setWeight": 50}), {"v0": 3, "v1": 3}),
        (routed({"setCanaryScale": {"weight": 50}}, "pause"), {"v0": 6, "v1": 3}),
        (
            routed(
                {"setCanaryScale": {"weight": 50}}, {"setCanaryScale": {"matchTrafficWeight": True}}, "pause"
            ),
            {"v0": 6},
        ),
        (blue_green(previewReplicaCount=9, autoPromotionEnabled=False), {"v0": 6, "v1": 6}),
        (blue_green(previewReplicaCount=2, autoPromotionEnabled=False), {"v0": 6, "v1": 2}),
        (canary(), {"v1": 6}),
    ],
)
def test_sizes_at_the_first_pause(strategy, sizes):
    assert Run(strategy, judged=False).push("v1").sizes == sizes


@pytest.mark.parametrize(("duration", "seconds"), [(90, 90), ("90", 90), ("1h30m", 5400), ("1.5m", 90)])
def test_a_timed_pause_wakes_at_its_end(duration, seconds):
    run = Run(canary(50, {"pause": {"duration": duration}}), judged=False).push("v1")
    gate = run.gate("pause")

    assert run.last.wake_at == gate.until == gate.since + timedelta(seconds=seconds)
    assert run.later(seconds - 10).sizes == {"v0": 3, "v1": 3}
    assert run.later(10).sizes == {"v1": 6}


def test_the_end_of_a_routed_rollout():
    run = Run(routed(50)).push("v1").passes("route")
    assert (run.last.traffic.weight, run.selects("main")) == (100, "v0")

    run.passes("route")
    assert (run.last.traffic.weight, run.selects("main"), run.condition("Promoted").status) == (
        0,
        "v1",
        "True",
    )
    assert_waiting(run.passes("route").last, waits.ScaleDownDelayed, set_name=run.set_of("v0").name)
    assert run.status.state == "progressing"
    assert_settled(run.later(31).last)
    assert run.status.state == "done"


def test_a_failed_gate_aborts_and_a_retry_has_new_ids():
    run = Run(canary(50, {"analysis": ANALYSIS})).push("v1")
    first = run.gate("analysis").id

    run.do(rollout.answer, first, passed=False, detail="5% errors")
    assert (run.sizes, run.status.state, "5% errors" in run.status.message) == ({"v0": 6}, "failed", True)
    with pytest.raises(InvalidInput, match="retry it first"):
        run.plan_of(rollout.promote)
    assert run.do(rollout.retry).gate("analysis").id != first
    assert run.plan_of(rollout.retry).actions == run.plan_of(rollout.promote).actions == ()
    assert run.do(rollout.promote, full=True).sizes == {"v1": 6}
    with pytest.raises(InvalidInput, match="undo"):
        run.plan_of(rollout.abort)


def test_a_background_analysis_holds_nothing_up_but_can_fail():
    run = Run(canary("pause", 50, "pause", analysis={**ANALYSIS, "startingStep": 1})).push("v1")
    assert [gate.kind for gate in run.last.gates] == ["pause"]

    watching = run.do(rollout.promote).gate("analysis").id

    assert run.plan_of(rollout.answer, watching).actions == ()
    assert run.do(rollout.answer, watching, passed=False).sizes == {"v0": 6}


def test_a_failed_check_after_promotion_switches_back():
    run = Run(blue_green(postPromotionAnalysis=ANALYSIS, abortScaleDownDelaySeconds=0)).push("v1")
    assert run.selects("main") == "v1"

    run.do(rollout.answer, run.gate("postPromotionAnalysis").id, passed=False).later(9000)

    assert (run.selects("main"), run.selects("side"), run.sizes) == ("v0", "v0", {"v0": 6, "v1": 6})


def test_rollbacks_skip_the_steps_and_abandoned_versions_do_not():
    run = Run(canary(50, "pause")).push("v1").push("v2").do(rollout.promote)

    assert run.push("v1").sizes == {"v2": 3, "v1": 3}
    assert run.push("v0").sizes == {"v0": 6}


@pytest.mark.parametrize(
    ("strategy", "dies"),
    [(canary(50, "pause"), True), (routed(50), False)],
    ids=["the canary dies", "the router is silent"],
)
def test_a_deadline_runs_away_from_rest_and_can_abort(strategy, dies):
    for policy, message in ((Policy(), "deadline"), (Policy(auto_rollback=True), "aborted")):
        run = Run(strategy, policy=policy).push("v1").later(500)
        assert (run.sicken("v1").later(500) if dies else run).status.state != "failed"
        assert message in run.later(200).status.message


def test_a_service_that_is_missing_or_anothers_stops_the_steps():
    run = Run(blue_green(), services=["main"]).push("v1")
    assert (run.sizes, waits.ServiceMissing("side") in run.last.waiting) == ({"v0": 6}, True)

    run.cluster.server.put(
        reconcile.load(
            merged(service("side"), annotated({"reconcile-rollouts/selected-by": "other"}))
        ).related[0]
    )
    assert_waiting(run.rest().last, waits.NameTaken, name="side")
    assert (
        run.edit_service("side", annotated({"reconcile-rollouts/selected-by": None})).selects("main") == "v1"
    )


def test_without_its_strategy_a_workload_gives_traffic_and_services_back_and_rolls_on():
    run = Run(routed(50, "pause")).push("v1").passes("route").change(declaring(None))
    assert (run.last.traffic.weight, run.selects("main"), run.sizes) == (0, None, {"v0": 6, "v1": 3})

    assert_settled(run.passes("route").last)
    assert (run.sizes, run.last.traffic, record_of(run.set_of("v1"))) == ({"v1": 6}, None, {})
    assert "Promoted" not in [each.type for each in run.cluster.workload.status.conditions]


def test_a_paused_workload_takes_no_step_but_an_abort_still_acts():
    run = Run(canary(50, {"pause": {"duration": 5}})).push("v1").change(paused=True).later(99).push("v2")

    assert run.sizes == {"v0": 3, "v1": 3}
    assert run.do(rollout.abort).sizes == {"v0": 6}


def test_stored_digests_never_change():
    assert record_of(Run(canary(50, "pause")).push("v1").set_of("v1"))["steps"] == ["bccqqq", "4wll2q"]


@pytest.mark.parametrize(
    ("strategy", "path"),
    [
        (canary() | blue_green(), "strategy: has both"),
        ({"blueGreen": {}}, "activeService: is required"),
        (blue_green(previewService="main"), "twice"),
        (canary(101), r"steps\[0\].setWeight"),
        (canary({"pause": {"duration": "soon"}}), "pause.duration"),
        (canary({"pause": {"duration": -1}}), "pause.duration"),
        (canary({"pause": None}), "is empty"),
        (canary({"setCanaryScale": {"replicas": 1, "weight": 5}}), "just one"),
        (canary({"setweight": 5}), "setweight: is not supported"),
        (canary(stableService="main"), "stableService: is not supported"),
        (canary(maxUnavailable="101%"), "maxUnavailable"),
    ],
)
def test_bad_strategies(strategy, path):
    with pytest.raises(InvalidInput, match=path):
        Policy(strategy=strategy)
    with pytest.raises(InvalidInput, match=f"Widget default/web: spec.*{path}"):
        plan(widget(patch={"spec": {"strategy": strategy}}), kinds=[WIDGET])


@pytest.mark.parametrize(
    "build", [partial(deployment, strategy="Recreate"), deployment_config, machine_deployment]
)
def test_a_fleets_strategy_passes_over_what_it_does_not_fit_and_a_workloads_own_is_refused(build):
    assert plan(build(), policy=Policy(strategy=canary(5))) == plan(build())
    with pytest.raises(InvalidInput, match=r"policy\].strategy"):
        plan(build(patch=declaring(canary(5))))


def test_a_strategy_in_a_spec_is_for_custom_kinds_and_not_for_upstream():
    spec = {"spec": {"strategy": canary(5)}}
    with pytest.raises(InvalidInput, match="dropped by the server"):
        plan(deployment(patch=spec))
    with pytest.raises(InvalidInput, match="UPSTREAM"):
        plan(widget(patch=spec), kinds=[WIDGET], policy=UPSTREAM)


def test_a_derived_kind_rolls_back_by_aborting():
    kind = evolve(SITE, derive=lambda resource: as_deployment(resource) | {"strategy": canary(50, "pause")})
    options = {
        "environment": Environment(broken_images=["bad"]),
        "policy": Policy(auto_rollback=True),
        "kinds": [kind],
    }

    timeline = simulate(site(uid=None, image="good"), [Change(patch={"spec": {"image": "bad"}})], **options)

    assert (timeline.outcome, timeline.lowest_available) == ("rolled back", 1)


def argo(**spec):
    manifest = deployment(patch={"spec": {"strategy": None}})
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Rollout",
        "metadata": {"name": "web"},
        "spec": manifest["spec"] | spec,
    }


@pytest.mark.parametrize(
    ("environment", "outcome"),
    [({}, "complete"), ({"failing_gates": [1]}, "rolled back"), ({"gate_seconds": None}, "stuck")],
)
def test_an_argo_manifest_is_simulated(environment, outcome):
    timeline = simulate(
        argo(strategy=routed(20, "analysis", "pause")),
        [Change(images={"app": "web:2"})],
        environment=Environment(**environment),
    )

    assert timeline.outcome == outcome
    assert "step 1 of 3, weight 20: route" in draw(timeline)
    assert "differ from Argo's" in draw(timeline)


def test_an_argo_manifest_is_never_planned_and_only_the_command_drops_its_other_fields(run_command):
    manifest = argo(strategy=canary(20, antiAffinity={"a": 1}), rollbackWindow={"revisions": 3})

    assert reconcile.load(manifest).workloads == ()
    for refused, path in (
        (manifest, "spec.rollbackWindow"),
        (argo(workloadRef={"name": "a"}), "spec.workloadRef"),
        (merged(argo(), {"metadata": {"uid": "1"}}), "metadata.uid"),
    ):
        with pytest.raises(InvalidInput, match=path):
            simulate(refused)
    assert run_command("simulate", "-", stdin=json.dumps(manifest)).err.count("is left out") == 2


@pytest.mark.parametrize(
    "bad",
    [
        {"spec": 5},
        {"metadata": {"name": "${NAME}"}},
        {"spec": {"selector": {"v": 1}}},
        {"apiVersion": "core/v1"},
    ],
)
def test_a_bad_service_makes_no_input_fail(bad):
    assert reconcile.load([deployment(), merged(service("main"), bad)]).related == ()


def test_a_stable_set_that_is_to_go_keeps_the_floors_worth_of_pods_although_they_are_unavailable():
    run = Run(canary(), 4, surge=1, unavailable=0).sicken("v0")

    assert run.push("broken").sizes == {"v0": 4, "broken": 1}


def test_a_set_keeps_its_pods_until_the_router_confirms_a_lower_weight():
    run = Run(routed(50, "pause", 0, "pause")).push("v1").passes("route", "pause")

    assert (run.last.traffic.weight, run.sizes) == (0, {"v0": 6, "v1": 3})
    assert run.passes("route").sizes == {"v0": 6}


def test_traffic_does_not_go_back_to_a_stable_set_that_is_still_marked_idle():
    run = Run(routed(50, "pause")).push("v1").passes("route")
    run._send(rollout.abort)
    idle = annotated({"reconcile-rollouts/idle-since": "2026-01-01T11:00:00Z"})
    patch(run.cluster.server, run.set_of("v0"), idle)
    run.cluster.catch_up()

    first, second = ({action.code for action in run.cluster.reconcile().actions} for _ in range(2))

    assert ("SetInUse" in first, "WeightSet" in first, "WeightSet" in second) == (True, False, True)


def test_a_plan_checks_all_that_it_went_by_before_it_moves_anything_and_dumps_whole():
    run = Run(routed(50, "pause")).push("v1").passes("route")
    run._send(rollout.abort)
    run.cluster.catch_up()
    lowering = run.cluster.reconcile(most=0)

    *checks, last = [each for each in reconcile.to_requests(lowering) if each.kind != "Deployment"]
    assert [each.name for each in checks] == [run.set_of("v0").name, "main"]
    assert (last.name, "resourceVersion" in last.body["metadata"]) == (run.set_of("v1").name, True)
    assert reconcile.load_plan(json.dumps(reconcile.dump(lowering))) == lowering
    assert not {"guards", "gates", "traffic"} & reconcile.dump(plan(deployment())).keys()
