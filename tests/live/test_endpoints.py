"""What a live Service's users see, by the real EndpointSlice controller."""

import pytest

from reconcile import rollout, testing, to_requests
from reconcile.testing.builders import service
from tests.helpers import merged
from tests.live.namespace import image_of
from tests.progressive.builders import blue_green, canary, declaring

MANUAL = blue_green(autoPromotionEnabled=False, scaleDownDelaySeconds=0)


@pytest.fixture(scope="module")
def _endpoint_slices(plane):
    plane.call("POST", "/api/v1/nodes", {"metadata": {"name": "node"}})
    with plane.controllers("endpointslice"):
        yield


@pytest.fixture
def served(here, _endpoint_slices):
    here.kinds.append("services")
    for name in ("main", "side"):
        here.create(merged(service(name), {"spec": {"ports": [{"port": 80}]}}))
    return here


def workload(strategy, image):
    on_a_node = {"spec": {"template": {"spec": {"nodeName": "node", "terminationGracePeriodSeconds": 0}}}}
    return testing.deployment(
        image=image, replicas=4, surge=1, unavailable=1, patch=declaring(strategy) | on_a_node
    )


def ready_pods(slices):
    live = [each for each in slices if each["metadata"]["labels"]["kubernetes.io/service-name"] == "main"]
    endpoints = [endpoint for each in live for endpoint in each["endpoints"] or ()]
    return {each["targetRef"]["name"] for each in endpoints if each["conditions"]["ready"]}


def wait_for(here, images):
    """Until these are the images of the live endpoints, and no plan has a write."""

    def is_so():
        ready = ready_pods(here.items("endpointslices"))
        live = sorted(image_of(pod) for pod in here.items("pods") if pod["metadata"]["name"] in ready)
        return live == images and not any(plan.actions for plan in here.plans())

    here.until(is_so, images, here.reconcile, lambda: here.kubelet(1))


def test_the_live_service_keeps_its_floor_through_changes_of_mode(served):
    start = served.bookmark()
    served.create(workload(canary(100, "pause"), "web:1"))
    wait_for(served, ["web:1"] * 4)
    up = int(served.bookmark())

    served.set_image("web:2")
    wait_for(served, ["web:2"] * 4)
    served.patch("deployments", declaring(MANUAL))
    wait_for(served, ["web:1"] * 4)
    served.patch("deployments", declaring(canary(25, "pause")))
    wait_for(served, ["web:1"] * 3 + ["web:2"])
    served.patch("deployments", declaring(MANUAL))
    wait_for(served, ["web:1"] * 4)
    view = served.view()
    assert served.send(to_requests(rollout.promote(view.workloads[0], view, full=True)))
    wait_for(served, ["web:2"] * 4)

    moments = served.moments_since(start, "endpointslices")
    assert min(len(ready_pods(moment["endpointslices"])) for version, moment in moments if version > up) >= 3


def test_the_live_service_gets_its_endpoints_back_when_the_workload_is_made_again(served):
    served.create(workload(MANUAL, "web:1"))
    wait_for(served, ["web:1"] * 4)

    served.plane.call("DELETE", served.path("deployments", "web"))
    wait_for(served, [])
    served.create(workload(MANUAL, "web:2"))

    wait_for(served, ["web:2"] * 4)
