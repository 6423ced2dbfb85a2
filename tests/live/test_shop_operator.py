"""The example of a release, beside Kubernetes' own Deployment, StatefulSet and Job controllers."""

import os
import sys
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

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
    with here.plane.controllers("job", "statefulset"), repeating(kubelet), ExitStack() as stack:
        first = stack.enter_context(running([*program, *under_role(here, [SHOP])], tmp_path / "first"))
        new_shop(here)
        until_ready()

        release("bad", "stage zone-a waits for Deployment shop-a: Waiting for")
        here.until_still(1)
        assert images() == ["bad", "bad", "v1", "v1"]

        release("v3", "stage zone-b waits for Deployment shop-b: Waiting for")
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


@contextmanager
def storage(deleted):
    """A store of buckets, whose first answer is a failure."""

    class Handler(BaseHTTPRequestHandler):
        def do_DELETE(self):
            deleted.append((self.path, self.headers.get("Authorization")))
            self.send_response(204 if deleted[1:] else 503)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_it_soaks_shows_its_address_cleans_up_and_leaves_the_data_for_the_next_shop(ordinary, tmp_path):
    here = ordinary
    deleted = []

    def until_status(words):
        eventually(lambda: words in str(here.get("shops", "shop").get("status")), words)

    with here.plane.controllers("job", "statefulset"), repeating(here.kubelet), storage(deleted) as url:
        program = [sys.executable, EXAMPLES / "shop_operator.py", *under_role(here, [SHOP])]
        with running(program, tmp_path / "log", env=os.environ | {"STORAGE_URL": url}):
            new_shop(here, zones=["a", "b"], soak="1h")
            until_status("every stage is done")
            password = here.get("secrets", "shop-db")["data"]
            balancer = {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}
            here.patch("services", {"status": balancer}, "shop-api", "status")
            until_status("192.0.2.7")

            here.patch("shops", {"spec": {"config": {"THREADS": "8"}}}, "shop")
            until_status("stage zone-a is at the pause gate")
            assert len(here.items("configmaps")) == 2
            here.cli("kubectl", "annotate", "shop", "shop", "reconcile-rollouts/command=promote")
            eventually(lambda: len(here.items("configmaps")) == 1, "the old config to go")

            here.cli("kubectl", "delete", "shop", "shop", "--timeout=60s")
            eventually(
                lambda: not (here.items("deployments") or here.items("statefulsets")), "the children to go"
            )
            assert deleted == [(f"/{here.name}.shop", None)] * 2
            claim = here.get("persistentvolumeclaims", "shop-db")["metadata"]["uid"]

            new_shop(here, zones=["a"])
            until_status("every stage is done")
            assert here.get("secrets", "shop-db")["data"] == password
            assert here.get("persistentvolumeclaims", "shop-db")["metadata"]["uid"] == claim
