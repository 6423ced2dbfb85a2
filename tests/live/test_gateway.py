"""The manual's routed canary behind a real gateway, under the generated role, as its users see it."""

import contextlib
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from docs.examples.webapp import SCHEMA, WEBAPP
from reconcile.controller import crd
from tests.helpers import EXAMPLES, ROOT
from tests.live import gateway
from tests.live.control_plane import HOW_TO_INSTALL, RefusedError, control_plane, eventually, find_programs
from tests.live.namespace import Namespace, install, repeating
from tests.live.programs import operator, reaches


def test_each_version_gets_its_share_and_no_request_fails(tmp_path):
    if not find_programs():
        pytest.skip(HOW_TO_INSTALL)
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-m", __name__, tmp_path]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr


def schedule(here):
    """An endpoint needs a Node. Without a kubelet, nobody else would end a pod that has one."""
    for pod in here.items("pods"):
        name = pod["metadata"]["name"]
        with contextlib.suppress(RefusedError):
            if "deletionTimestamp" in pod["metadata"]:
                here.plane.call("DELETE", here.path("pods", name), {"gracePeriodSeconds": 0})
            elif "nodeName" not in pod["spec"]:
                binding = {"metadata": {"name": name}, "target": {"name": "node"}}
                here.plane.call("POST", here.path("pods", name, "binding"), binding)


def roll_out(here):
    def serves(reason, shares):
        def has_shares():
            # Other users' requests come between these, so the count is not exact.
            seen = gateway.answers(100)
            return seen.keys() == shares.keys() and all(abs(seen[each] - shares[each]) <= 8 for each in seen)

        reaches(here, reason)
        eventually(has_shares, shares)

    def command(word):
        here.cli("kubectl", "annotate", "webapp", "web", f"reconcile-rollouts/command={word}")

    here.cli("kubectl", "apply", "-f", EXAMPLES / "routed.yaml")
    serves("Stable", {"web:1": 100})

    answers = []
    with repeating(lambda: answers.append(gateway.ask())):
        here.patch("webapps", {"spec": {"image": "web:2"}})
        serves("AtGate", {"web:1": 80, "web:2": 20})
        command("abort")
        serves("Aborted", {"web:1": 100})
        command("retry")
        serves("AtGate", {"web:1": 80, "web:2": 20})
        command("promote")
        serves("Stable", {"web:2": 100})
        eventually(lambda: len(here.items("pods")) == 4, "the old pods to go")
        serves("Stable", {"web:2": 100})
    assert set(answers) == {"web:1", "web:2"}, Counter(answers)


def main(folder):
    gateway.set_up_network()
    with control_plane(find_programs(), folder) as plane, plane.controllers("replicaset", "endpointslice"):
        install(plane, crd(WEBAPP, SCHEMA))
        gateway.install_crds(plane)
        plane.call("POST", "/api/v1/nodes", {"metadata": {"name": "node"}})
        here = Namespace(plane)
        kubelet = repeating(lambda: schedule(here), here.kubelet)
        with gateway.traefik(here), gateway.pods_answering(here), kubelet, operator(here, folder):
            roll_out(here)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
