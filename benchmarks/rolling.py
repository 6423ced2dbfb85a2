"""Many Deployments rolling at once on a real API server: python -m benchmarks.rolling

They run beside the real ReplicaSet controller, by turns under Kubernetes' Deployment controller and under
docs/examples/controller.py. Each is a process of its own, and is measured only while the rollouts last.
"""

import argparse
import os
import re
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from reconcile import testing
from tests.helpers import EXAMPLES
from tests.live.control_plane import RefusedError, control_plane, find_programs, running
from tests.live.namespace import Namespace

READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
WRITES = re.compile(
    r'apiserver_request_total\{[^}]*resource="(\w+)"[^}]*subresource="(\w*)",'
    r'verb="(?:POST|PUT|PATCH|DELETE)"[^}]*\} (\S+)'
)


def kubelet(here):
    """Make each pod ready, or a Job's succeed, as soon as it is seen, until the server goes."""

    def start(pod):
        status = READY if pod["spec"]["restartPolicy"] == "Always" else {"status": {"phase": "Succeeded"}}
        with suppress(RefusedError):
            here.patch("pods", status, pod["metadata"]["name"], "status")

    with ThreadPoolExecutor(4) as pool, suppress(Exception):
        for event in here.plane.watch(here.path("pods"), here.bookmark()):
            if event["type"] == "ADDED":
                pool.submit(start, event["object"])


def until_rolled_out(here, count, generation, begin):
    watch, done = here.plane.watch(here.path("deployments"), here.bookmark()), set()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(begin, [f"web-{number}" for number in range(count)]))
    for event in watch:
        status = event["object"].get("status", {})
        counters = [status.get(name) for name in ("replicas", "updatedReplicas", "availableReplicas")]
        if status.get("observedGeneration", 0) >= generation and counters == [4, 4, 4]:
            done.add(event["object"]["metadata"]["name"])
            if len(done) == count:
                return


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def writes(here):
    """Attempts too: all to Deployments, those to sets but for their status, and Events about Deployments."""
    counted = {("deployments", ""), ("deployments", "status"), ("replicasets", "")}
    requests = sum(
        float(n) for *what, n in WRITES.findall(here.plane.call("GET", "/metrics")) if tuple(what) in counted
    )
    events = here.plane.call(
        "GET", f"/api/v1/namespaces/{here.name}/events?fieldSelector=involvedObject.kind=Deployment"
    )
    return requests + sum(each.get("count") or 1 for each in events["items"])


def one_run(ours, count):
    """Seconds, CPU seconds and writes."""
    with (
        tempfile.TemporaryDirectory() as folder,
        control_plane(find_programs(), Path(folder), watch_cache=True) as plane,
    ):
        here = Namespace(plane)
        command = [sys.executable, EXAMPLES / "controller.py", "--kubeconfig", plane.kubeconfig]
        controller = running(command, Path(folder, "log")) if ours else plane.controllers("deployment")
        with plane.controllers("replicaset"), controller as process:
            threading.Thread(target=kubelet, args=[here], daemon=True).start()
            until_rolled_out(here, count, 1, lambda name: here.create(testing.deployment(name, replicas=4)))
            here.until_still(2)
            new_image = {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "web:2"}]}}}}
            written, cpu, start = writes(here), cpu_seconds(process), time.monotonic()
            until_rolled_out(here, count, 2, lambda name: here.patch("deployments", new_image, name))
            seconds = time.monotonic() - start
            time.sleep(2)  # Events are sent in the background.
            return seconds, cpu_seconds(process) - cpu, writes(here) - written - count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    runs = [[one_run(ours, arguments.count) for ours in (False, True)] for _ in range(arguments.runs)]
    print_comparison(("Time, s", "CPU, s", "Writes"), runs)


def print_comparison(names, runs):
    print(
        "| | Kubernetes' controller | `controller.py` | Ratio | Range of the ratio |\n|---|--:|--:|--:|--:|"
    )
    for column, name in enumerate(names):
        theirs, ours = (statistics.median(run[side][column] for run in runs) for side in (0, 1))
        ratios = [run[1][column] / run[0][column] for run in runs]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"| {name} | {theirs:.4g} | {ours:.4g} | {ours / theirs:.2f}x | {spread} |")


if __name__ == "__main__":
    main()
