"""What Kubernetes' own Deployment controller takes for a settled Deployment, by its work-queue metric."""

import http.client
import re
import ssl
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.fleets import objects_of
from tests.helpers import merged
from tests.live.control_plane import control_plane, eventually, find_programs, free_port

PATHS = {
    "Deployment": "/apis/apps/v1/namespaces/{}/deployments",
    "ReplicaSet": "/apis/apps/v1/namespaces/{}/replicasets",
    "Pod": "/api/v1/namespaces/{}/pods",
}
PASSES = 5


def real_controller(count, per_namespace):
    """The best of several passes, each by a controller that has just started on the settled fleet."""
    programs, objects = find_programs(), list(objects_of(count, per_namespace=per_namespace))
    with tempfile.TemporaryDirectory() as folder, control_plane(programs, Path(folder)) as plane:
        store(plane, objects)
        before = _versions(plane)
        best = min(_one_pass(plane, count) for _ in range(PASSES))
        if _versions(plane) != before:
            raise RuntimeError("the controller wrote, so the fleet was not settled")
        return best


def store(plane, objects):
    for name in {each["metadata"]["namespace"] for each in objects}:
        plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
    uids = {}

    def create(found):
        metadata = found["metadata"]
        owners = [{**each, "uid": uids[each["uid"]]} for each in metadata.get("ownerReferences", ())]
        body = merged(found, {"metadata": {"uid": None, "resourceVersion": None, "ownerReferences": owners}})
        path = PATHS[found["kind"]].format(metadata["namespace"])
        uids[metadata["uid"]] = plane.call("POST", path, body)["metadata"]["uid"]
        if found["kind"] != "Pod":
            status = {**found["status"], "observedGeneration": 1}
            plane.call("PATCH", f"{path}/{metadata['name']}/status", {"status": status})

    with ThreadPoolExecutor(4) as pool:
        for kind in PATHS:
            list(pool.map(create, [each for each in objects if each["kind"] == kind]))


def _versions(plane):
    lists = (
        plane.call("GET", f"/apis/apps/v1/{plural}")["items"] for plural in ("deployments", "replicasets")
    )
    return [each["metadata"]["resourceVersion"] for items in lists for each in items]


def _one_pass(plane, count):
    port, certificates = free_port(), plane.folder / "controller-certs"
    flags = [
        f"--secure-port={port}",
        f"--cert-dir={certificates}",
        "--authorization-always-allow-paths=/metrics",
        "--concurrent-deployment-syncs=1",
    ]

    def read():
        try:
            context = ssl.create_default_context(cafile=certificates / "kube-controller-manager.crt")
            connection = http.client.HTTPSConnection("127.0.0.1", port, context=context)
            connection.request("GET", "/metrics")
            text = connection.getresponse().read().decode()
        except OSError:
            return None
        found = dict(
            re.findall(r'workqueue_work_duration_seconds_(sum|count)\{name="deployment"\} (\S+)', text)
        )
        return (
            float(found["sum"]) / float(found["count"]) * 1e6
            if float(found.get("count", 0)) >= count
            else None
        )

    with plane.controllers("deployment", flags=flags):
        time.sleep(3)  # Asking for metrics would compete with the pass.
        return eventually(read, "the controller's pass", pause=2)
