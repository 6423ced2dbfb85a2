"""Routes are followed once a workload names one, and stay apart from the rest of a plan."""

import pytest

from reconcile import Kind
from reconcile.releases import Stage
from reconcile.testing import deployment, service
from tests.controller.builders import conditions, failing, parent_of, parents, release, running
from tests.controller.server import refusal
from tests.helpers import annotated, merged
from tests.progressive.builders import declaring, route, routed, through_gateway
from tests.progressive.gateway import RESET

STRATEGY = through_gateway(20, "pause")


def weights(process):
    return [each["weight"] for each in stored_route(process)["spec"]["rules"][0]["backendRefs"]]


def stored_route(process):
    return process.server.objects["httproutes", "route"]


def selected(process, name):
    return process.server.objects["services", name]["spec"]["selector"]["pod-template-hash"]


def with_gateway(process, seconds=15):
    for _ in range(seconds):
        for found in process.server.items("httproutes"):
            accepted = {"type": "Accepted", "status": "True"}
            accepted["observedGeneration"] = found["metadata"]["generation"]
            parent = {"parentRef": {"name": "gateway"}, "conditions": [accepted]}
            process.server.patch("httproutes", "route", {"status": {"parents": [parent]}})
        process.run(1)
    return process


def in_mid_canary():
    process = running(deployment(patch=declaring(STRATEGY)), service("main"), service("side"), route())
    release(process, "v2")
    return with_gateway(process)


def test_a_kind_of_route_is_listed_only_once_a_workload_names_one():
    assert running().times_of("GET", "httproutes") == []

    process = in_mid_canary()

    assert (weights(process), [gate.kind for _, gate in process.gates]) == ([80, 20], ["pause"])
    assert process.times_of("GET", "grpcroutes") == []


@pytest.mark.parametrize("status", [403, 404])
def test_routes_that_cannot_be_listed_are_left_to_the_route_gate(status):
    process = running(deployment(), service("main"), service("side"), route())
    process.intercept = failing("GET", "httproutes", refusal(status, "no"))
    process.server.patch("deployments", "web", declaring(STRATEGY))
    release(process.run(5), "v2")

    assert [gate.kind for _, gate in process.run(20).gates] == ["route"]


def test_a_refused_write_to_a_route_stops_no_abort():
    process = in_mid_canary()
    process.intercept = failing("PATCH", "httproutes", refusal(403, "frozen"))

    process.server.patch("deployments", "web", annotated({"reconcile-rollouts/command": "abort"}))

    assert selected(process.run(10), "side") == selected(process, "main")
    assert "Reconciled" in conditions(process)


def test_a_route_that_cannot_be_put_right_is_told_in_the_status():
    process = in_mid_canary()
    process.intercept = failing("PATCH", "httproutes", refusal(403, "frozen"))

    process.server.patch("httproutes", "route", RESET)

    assert "does not have the weight 20" in str(
        process.run(10).server.objects["deployments", "web"]["status"]
    )


def test_a_route_that_is_refused_for_long_delays_no_other_write():
    process = in_mid_canary()
    process.intercept = failing("PATCH", "httproutes", refusal(403, "frozen"))
    process.server.patch("httproutes", "route", RESET)
    pin = selected(process.run(140), "main")

    process.server.patch("services", "main", {"spec": {"selector": {"pod-template-hash": "by-hand"}}})

    assert selected(process.run(1), "main") == pin


def manifest_of(built):
    name = built["metadata"]["name"]
    kept = {"name": name, "annotations": built["metadata"].get("annotations", {})}
    return {"apiVersion": built["apiVersion"], "kind": built["kind"], "metadata": kept, "spec": built["spec"]}


def releasing(strategy, router, kind):
    """A release of a canary and its router, at the first step of a second version."""

    def children(parent):
        web = deployment(image=parent["spec"]["image"], patch=declaring(strategy))
        edited = merged(router, {"spec": parent["spec"].get("router", {})})
        return [manifest_of(each) for each in (service("main"), service("side"), edited, web)]

    shop = parent_of(children, "Service", "Deployment", kind)
    process = with_gateway(running(*parents(shop, "shop", image="v1"), kinds=[shop, "Deployment"]))
    process.server.patch("shops", "shop", {"spec": {"image": "v2"}})
    return with_gateway(process)


def test_a_release_leaves_a_canary_its_weights_and_guards_the_rest_of_the_route():
    process = releasing(STRATEGY, route(), "HTTPRoute")
    writes = len(process.times_of("PATCH", "httproutes"))
    assert (weights(with_gateway(process)), len(process.times_of("PATCH", "httproutes"))) == (
        [80, 20],
        writes,
    )

    process.server.patch("shops", "shop", {"spec": {"router": {"hostnames": ["example.com"]}}})
    assert (weights(with_gateway(process)), stored_route(process)["spec"]["hostnames"]) == (
        [80, 20],
        ["example.com"],
    )

    process.server.patch("httproutes", "route", {"spec": {"rules": [*RESET["spec"]["rules"], {}]}})
    assert (weights(with_gateway(process)), len(stored_route(process)["spec"]["rules"])) == ([80, 20], 1)


@pytest.mark.parametrize("mishap", ["deleted", "without the canary's Service"])
def test_a_route_of_a_later_stage_does_not_wait_for_the_canary_that_waits_for_it(mishap):
    def stages(parent):
        image = parent["spec"]["image"]
        web = deployment(image=image, patch=declaring(STRATEGY))
        edge = route(patch={"spec": {"hostnames": [image]}})
        if image == "v1" and mishap != "deleted":
            del edge["spec"]["rules"][0]["backendRefs"][1]
        workload = [manifest_of(each) for each in (service("main"), service("side"), web)]
        return [Stage("web", workload), Stage("edge", [manifest_of(edge)])]

    shop = Kind("example.com/v1", "Shop", "shops", stages=stages, owns=["Service", "Deployment", "HTTPRoute"])
    process = with_gateway(running(*parents(shop, "shop", image="v1"), kinds=[shop, "Deployment"]))
    process.server.patch("shops", "shop", {"spec": {"image": "v2"}})
    if mishap == "deleted":
        assert stored_route(with_gateway(process))["spec"]["hostnames"] == ["v1"]
        process.server.delete("httproutes", "route")

    assert weights(with_gateway(process)) == [80, 20]


def test_a_release_restores_another_routers_resource_only_once_the_canary_has_no_weight():
    kind = Kind("mesh.example.com/v1", "Splitter", "splitters", ready=True)
    splitter = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "split"}}
    splitter["spec"] = {"host": "side", "weight": 0}
    process = releasing(routed(20, "pause"), splitter, kind)

    process.server.patch("splitters", "split", {"spec": {"weight": 20}})
    assert process.run(10).server.objects["splitters", "split"]["spec"]["weight"] == 20

    process.server.patch("deployments", "web", annotated({"reconcile-rollouts/command": "abort"}))
    workload, gate = process.run(5).gates[0]
    process.controller.answer(workload, gate.id)
    process.step()
    workload, gate = process.run(5).gates[-1]
    process.controller.answer(workload, gate.id)
    process.step()
    assert process.run(10).server.objects["splitters", "split"]["spec"]["weight"] == 0
