"""The example of a release, beside Kubernetes' own Deployment and Job controllers."""

import sys
from contextlib import ExitStack

import pytest

from docs.examples.shop_operator import SHOP
from tests.helpers import EXAMPLES
from tests.live.control_plane import eventually, running
from tests.live.namespace import image_of, new_shop, repeating
from tests.live.programs import stopping_cleanly, under_role

pytest.importorskip("aiohttp")
PARTS = ["api", "a", "b", "c"]


def is_rolled_out(deployment):
    status, size = deployment.get("status", {}), deployment["spec"]["replicas"]
    counts = [status.get(name) for name in ("replicas", "updatedReplicas", "availableReplicas")]
    return status.get("observedGeneration") == deployment["metadata"]["generation"] and counts == [size] * 3


def test_it_releases_in_order_stops_a_bad_version_undoes_an_edit_and_survives_being_killed(
    ordinary, tmp_path
):
    here, program = ordinary, [sys.executable, EXAMPLES / "shop_operator.py"]
    held = {("bad", "a"), ("v3", "b")}

    def kubelet():
        here.kubelet(is_broken=lambda pod: (image_of(pod), pod["metadata"]["labels"]["part"]) in held)

    def images():
        return [image_of(here.get("deployments", f"shop-{part}")) for part in PARTS]

    def release(image, until):
        here.patch("shops", {"spec": {"image": image}}, "shop")
        eventually(lambda: until in here.cli("kubectl", "get", "shop", "shop"), until)

    def until_ready():
        here.cli("kubectl", "wait", "shop", "shop", "--for=condition=Ready", "--timeout=90s")

    start = here.bookmark()
    with here.plane.controllers("job"), repeating(kubelet), ExitStack() as stack:
        first = stack.enter_context(running([*program, *under_role(here, [SHOP])], tmp_path / "first"))
        new_shop(here)
        until_ready()

        release("bad", "stage workers waits for Deployment shop-a: Waiting for")
        here.until_still(1)
        assert images() == ["bad", "bad", "v1", "v1"]

        release("v3", "stage workers waits for Deployment shop-b: Waiting for")
        first.kill()
        held.clear()
        stack.enter_context(stopping_cleanly([*program, *under_role(here, [SHOP])], tmp_path))
        until_ready()
        assert images() == ["v3"] * 4
        eventually(lambda: [image_of(each) for each in here.items("jobs")] == ["v3"], "old Jobs to go")
        history = [moment for _, moment in here.moments_since(start, "deployments", "jobs")]

        here.cli("kubectl", "set", "image", "deploy/shop-c", "app=by-hand")
        eventually(lambda: images() == ["v3"] * 4, "the edit to be undone")
        until_ready()

    written = set()
    for moment in history:
        live = {each["metadata"]["name"].removeprefix("shop-"): each for each in moment["deployments"]}
        migrated = {image_of(each) for each in moment["jobs"] if each["status"].get("succeeded")}
        for part, image in {(part, image_of(each)) for part, each in live.items()} - written:
            earlier = [live[each] for each in PARTS[: PARTS.index(part)]]
            assert image in migrated
            assert all(image_of(each) == image and is_rolled_out(each) for each in earlier)
            written.add((part, image))
    assert len(written) == 4 + 2 + 4
    assert len({each["metadata"]["uid"] for moment in history for each in moment["jobs"]}) == 3
