"""Starting on a settled fleet: python -m benchmarks.cold_start

Kubernetes' Deployment controller and docs/examples/controller.py start by turns on one real API server. Each
is measured from its start until it has dealt with a new Deployment, and has gone quiet.
"""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.controller import store
from benchmarks.fleets import objects_of
from benchmarks.rolling import cpu_seconds, print_comparison
from reconcile import testing
from tests.helpers import EXAMPLES
from tests.live.control_plane import control_plane, eventually, find_programs, running
from tests.live.namespace import Namespace


def one_start(plane, *, ours):
    """CPU seconds, and the peak of resident memory in MB."""
    here = Namespace(plane)
    here.create(testing.deployment(replicas=0))
    command = [sys.executable, EXAMPLES / "controller.py", "--kubeconfig", plane.kubeconfig]
    with running(command, plane.folder / "log") if ours else plane.controllers("deployment") as process:
        eventually(lambda: here.items("replicasets"), "its first write", pause=0.5)
        measured = until_quiet(process), peak_megabytes(process)
        process.terminate()  # Ours then gives its Lease up.
        process.wait()
        return measured


def until_quiet(process):
    """The CPU seconds that it has used by then."""
    cpu = -1
    while (latest := cpu_seconds(process)) > cpu + 0.03:
        cpu = latest
        time.sleep(1)
    return latest


def peak_megabytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--count", type=int, default=1500, help="Deployments, each with three sets and five pods"
    )
    parser.add_argument("--runs", type=int, default=4)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        control_plane(find_programs(), Path(folder), watch_cache=True) as plane,
    ):
        store(plane, list(objects_of(arguments.count, replicas=5)))
        runs = [[one_start(plane, ours=ours) for ours in (False, True)] for _ in range(arguments.runs)]
    print_comparison(("CPU, s", "Peak memory, MB"), runs)


if __name__ == "__main__":
    main()
