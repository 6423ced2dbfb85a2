"""A controller with 500 parents of 10 children, on a real API server: python -m benchmarks.parents

Each has a Secret, six ConfigMaps, a Job and two Deployments of two pods, which Kubernetes' own controllers
roll.
"""

import argparse
import json
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from benchmarks.cold_start import peak_megabytes, until_quiet
from benchmarks.rolling import cpu_seconds, kubelet
from benchmarks.tenant_operator import TENANT
from reconcile.controller import crd, role
from reconcile.testing import custom_resource
from tests.helpers import ROOT
from tests.live.control_plane import control_plane, eventually, find_programs, running
from tests.live.namespace import Namespace, install
from tests.live.programs import under_role


@contextmanager
def operator(here):
    command = [sys.executable, "-m", "benchmarks.tenant_operator", *under_role(here, [TENANT])]
    with running(command, here.plane.folder / "log", cwd=ROOT) as process:
        yield process
        process.terminate()  # It then gives its Lease up.
        process.wait()


def all_are_ready(here, generation):
    statuses = [each.get("status", {}) for each in here.items("tenants")]
    seen = all(each.get("observedGeneration") == generation for each in statuses)
    return seen and all(each["conditions"][0]["status"] == "True" for each in statuses)


def release(here, title, count, generation, change):
    with operator(here) as process, ThreadPoolExecutor(4) as pool:
        before = until_quiet(process)
        began = time.monotonic()
        list(pool.map(change, [f"tenant-{number}" for number in range(count)]))
        eventually(lambda: all_are_ready(here, generation), title, timeout=1800, pause=5)
        print_row(f"{title}, in {time.monotonic() - began:.0f} s", cpu_seconds(process) - before, process)


def start(here, title):
    with operator(here) as process:
        print_row(title, until_quiet(process), process)


def print_row(title, cpu, process):
    print(f"| {title} | {cpu:.1f} | {peak_megabytes(process):.0f} |", flush=True)


def measure(here, count):
    def create(name):
        here.create(custom_resource(TENANT, name, spec={"image": "v1"}))

    def update(name):
        here.patch("tenants", {"spec": {"image": "v2"}}, name)

    print("| Work | CPU, s | Peak memory, MB |\n|---|--:|--:|")
    start(here, "Starting with no parent")
    release(here, "The first release of each", count, 1, create)
    release(here, "A new version of each", count, 2, update)
    start(here, "Starting on them")
    rights = role("operator", [TENANT], namespace=here.name)
    rights["rules"] = [each for each in rights["rules"] if each["resources"] != ["pods"]]
    here.cli("kubectl", "apply", "-f", "-", stdin=json.dumps(rights))
    start(here, "The same, under a Role that cannot list pods")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500, help="parents")
    count = parser.parse_args().count
    with (
        tempfile.TemporaryDirectory() as folder,
        control_plane(find_programs(), Path(folder), watch_cache=True) as plane,
    ):
        install(plane, crd(TENANT))
        here = Namespace(plane)
        here.api["tenants"] = "apis/example.com/v1"
        threading.Thread(target=kubelet, args=[here], daemon=True).start()
        with plane.controllers("deployment", "replicaset", "job", "garbagecollector"):
            measure(here, count)


if __name__ == "__main__":
    main()
