"""Plans set the Gateway API's routes. Every request is also judged by the weight that the gateway has."""

from contextlib import nullcontext

import pytest

import reconcile
from reconcile import rollout, waits
from reconcile.applying import patch
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import NOON, assert_settled, assert_waiting, deployment, replica_set, service
from tests.helpers import merged
from tests.histories.routes import RouteHistory, route_of
from tests.progressive import gateway
from tests.progressive.builders import canary, declaring, route, through_gateway
from tests.progressive.driver import Run

PAUSED = through_gateway(20, "pause")
TIMED = {"pause": {"duration": 60}}


class RoutedRun(Run, RouteHistory):
    def gateway(self, state):
        self.gateway_is = state
        return self.rest()

    def edit_route(self, body, subresource=None):
        patch(self.cluster.server, route_of(self.cluster), body, subresource)
        return self.rest()

    @property
    def weight(self):
        return gateway.weight_in(route_of(self.cluster))


def test_a_canary_gets_its_weight_and_completes_with_no_route_gate():
    run = RoutedRun(PAUSED).push("v1")
    assert (run.weight, run.selects("main"), run.selects("side")) == (20, "v0", "v1")

    run.do(rollout.promote).later(30)

    assert (run.weight, run.selects("main"), run.sizes) == (0, "v1", {"v1": 6})
    assert len(run.gates) == 1
    assert_settled(run.last)


def test_no_step_passes_until_the_gateway_has_accepted_the_weight():
    run = RoutedRun(PAUSED).gateway("down").push("v1")
    assert (run.weight, run.last.gates) == (20, ())
    assert_waiting(run.last, waits.RoutePending)

    assert run.gateway("up").gate("pause")


def test_a_weight_that_is_reset_comes_back_and_its_pause_stands_still_meanwhile():
    run = RoutedRun(through_gateway(20, TIMED, 50, "pause")).push("v1").later(40)

    run.gateway("down").edit_route(gateway.RESET).later(600)
    assert run.weight == 20
    assert run.gateway("up").weight == 20
    assert run.later(20).weight == 50


def test_a_refused_route_gets_no_weight_and_runs_into_the_deadline():
    run = RoutedRun(PAUSED).gateway("refusing")
    assert_settled(run.last)

    assert run.push("v1").weight == 0
    assert "no such listener" in str(assert_waiting(run.last, waits.TrafficBlocked))
    assert run.later(700).status.state == "failed"


def test_an_abort_does_not_wait_for_the_gateway():
    run = RoutedRun(PAUSED).push("v1").gateway("down").do(rollout.abort)

    assert (run.weight, run.selects("side")) == (0, "v0")


def test_a_second_release_is_not_shown_while_the_gateway_may_have_the_first_ones_weight():
    run = RoutedRun(PAUSED).push("v1").gateway("down").push("v2")
    assert (run.weight, run.selects("side")) == (0, "v0")

    assert (run.gateway("up").weight, run.selects("side")) == (20, "v2")


def test_the_canarys_service_does_not_go_to_a_sick_stable_set_under_a_weight():
    run = RoutedRun(through_gateway(100, "pause"), 4).gateway("down").push("v1").sicken("v0", 3)
    run.edit_service("main", {"spec": {"selector": {"pod-template-hash": None}}}).push("v2")

    assert (run.weight, run.selects("side")) == (0, "v1")


def test_no_new_set_is_shown_while_the_gateway_may_have_a_weight_of_somebody_elses():
    run = RoutedRun(PAUSED).gateway("down").edit_route({"spec": route(weight=90)["spec"]}).push("v1")

    assert (run.weight, run.selects("side")) == (0, "v0")


def test_an_abort_does_not_first_restore_a_weight_that_was_reset():
    run = RoutedRun(PAUSED).push("v1")
    run.reset(0)
    run._send(rollout.abort)

    run.round(0)

    assert run.weight == 0


def test_a_route_that_is_no_longer_named_keeps_its_weight_beside_a_dead_stable_set():
    run = RoutedRun(through_gateway(100, "pause")).push("v1").sicken("v0")

    assert run.change(declaring(through_gateway(100, "pause", routes={"httpRoute": "next"}))).weight == 100


def test_a_workload_that_names_anothers_services_leaves_their_weights_alone():
    cluster = RoutedRun(PAUSED).push("v1").cluster
    objects = [reconcile.dump(each) for each in cluster.server.objects.values()]
    view = reconcile.load(
        [objects, deployment("copy", patch=declaring(PAUSED)), replica_set("c", owner="copy")]
    )

    plans = reconcile.plan_all(view, now=cluster.now)

    assert "RouteUpdated" not in [action.code for each in plans for action in each.actions]


def test_no_weight_rises_while_a_reference_is_not_resolved():
    run = RoutedRun(PAUSED).gateway("down")
    verdict = gateway.verdict_on(route_of(run.cluster))
    unresolved = {"type": "ResolvedRefs", "status": "False", "message": "no port 80", "observedGeneration": 1}
    verdict["status"]["parents"][0]["conditions"].append(unresolved)

    assert run.edit_route(verdict, "status").push("v1").weight == 0
    assert "no port 80" in str(assert_waiting(run.last, waits.TrafficBlocked))


def test_a_gateway_that_the_route_does_not_name_confirms_nothing():
    run = RoutedRun(PAUSED).gateway("down").push("v1")
    verdict = gateway.verdict_on(route_of(run.cluster))
    verdict["status"]["parents"][0]["parentRef"] = {"name": "former"}

    assert run.edit_route(verdict, "status").last.gates == ()


@pytest.mark.parametrize(
    "strategy", [None, canary(20, "pause"), through_gateway(20, "pause", routes={"httpRoute": "another"})]
)
def test_a_route_that_is_no_longer_named_loses_its_weight(strategy):
    assert RoutedRun(PAUSED).push("v1").change(declaring(strategy)).weight == 0


def test_an_unreadable_strategy_keeps_its_weight_until_an_abort():
    run = RoutedRun(PAUSED).push("v1").change(declaring(canary(101)))

    assert run.weight == 20
    assert run.do(rollout.abort).weight == 0


def test_a_workload_that_is_being_deleted_takes_its_weight_back():
    run = RoutedRun(PAUSED).push("v1")
    run.cluster.watcher.judging = lambda *_: nullcontext()  # Its Services are let go, whatever the steps.

    assert run.change({"metadata": {"deletionTimestamp": "2026-01-01T12:00:00Z"}}).weight == 0


def backends(**weights):
    return {"backendRefs": [{"name": name, "port": 80, "weight": each} for name, each in weights.items()]}


def with_rules(*rules):
    return route(patch={"spec": {"rules": list(rules)}})


def released(*routes, strategy=PAUSED):
    objects = [deployment(replicas=4, patch=declaring(strategy)), service("main"), service("side"), *routes]
    changes = [Change(at=60, images={"app": "web:2"})]
    return simulate(objects, changes, environment=Environment(gate_seconds=None))


def routes_in(snapshot):
    return [reconcile.dump(each) for each in snapshot.related if each.kind.name.endswith("Route")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (backends(main=1, side=1), backends(main=80, side=20)),
        (backends(side=0, main=1), backends(side=20, main=80)),
        (backends(main=90, side=0, other=10), backends(main=72, side=18, other=10)),
    ],
)
def test_only_the_two_weights_of_a_rule_with_both_services_change(before, after):
    filters = {"filters": [{"type": "Anything"}]}

    timeline = released(with_rules(backends(main=7), before | filters))

    assert routes_in(timeline.final)[0]["spec"]["rules"] == [backends(main=7), after | filters]
    assert timeline.frames[-1].new_traffic == 20


def test_each_of_several_routes_of_either_kind_gets_the_weight():
    routes = {"httpRoutes": [{"name": "route"}, {"name": "second"}], "grpcRoute": "route"}
    strategy = through_gateway(20, "pause", routes=routes)

    final = released(
        route(), route("second"), merged(route(), {"kind": "GRPCRoute"}), strategy=strategy
    ).final

    assert [each["spec"]["rules"] for each in routes_in(final)] == [[backends(main=80, side=20)]] * 3


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (backends(main=1), "has no rule with both"),
        (backends(main=1, side=0, other=1), "use larger weights"),
        (backends(main="all", side=0), "cannot be read"),
        ({"backendRefs": "main"}, "cannot be read"),
    ],
)
def test_a_route_that_cannot_carry_the_weight_lets_a_first_version_up_and_no_step_pass(rule, words):
    timeline = released(with_rules(rule))

    assert timeline.frames[-1].old == 4
    assert not timeline.frames[-1].new_traffic
    assert [words in str(each) for each in timeline.waiting if isinstance(each, waits.TrafficBlocked)] == [
        True
    ]


@pytest.mark.parametrize("weight", ["20", None, 120, 0.2])
def test_the_builder_takes_only_a_percentage(weight):
    with pytest.raises(reconcile.InvalidInput, match="weight"):
        route(weight=weight)


@pytest.mark.parametrize(
    ("routes", "words"),
    [
        ({"httpRoute": "missing"}, "was not observed"),
        ({"httpRoute": "route", "namespace": "edge"}, "another namespace"),
        ({"httpRoute": "route", "tcpRoute": "route"}, "tcpRoute"),
        ({"httpRoute": {"name": "route"}}, "httpRoute that is not a name"),
        ({"httpRoutes": ["route"]}, "httpRoutes that is not a list of {name: NAME}"),
        ("route", "{httpRoute: NAME}"),
    ],
)
def test_what_plans_cannot_set_is_left_to_the_route_gate(routes, words):
    run = RoutedRun(through_gateway(20, "pause", routes=routes)).push("v1")

    assert (run.weight, run.gate("route").body) == (0, {"weight": 20})
    assert words in str(assert_waiting(run.last, waits.RoutePending))


def test_a_route_that_cannot_be_read_stops_only_who_names_it_and_no_abort():
    run = RoutedRun(PAUSED).push("v1")
    objects = [reconcile.dump(each) for each in run.cluster.server.objects.values()]
    objects = [each for each in objects if each["kind"] not in ("HTTPRoute", "Pod")]
    view = reconcile.load([objects, with_rules("nonsense"), deployment("other")])

    assert all(each.actions for each in reconcile.plan_all(view, now=NOON) if each.workload.name == "other")
    web = next(each for each in view.workloads if each.name == "web")
    final = simulate(reconcile.apply(view, rollout.abort(web, view), now=NOON)).final
    selectors = [each.spec.selector for each in final.related if each.kind.name == "Service"]
    assert selectors[0] == selectors[1]
