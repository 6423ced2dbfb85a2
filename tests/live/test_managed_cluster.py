"""The examples beside Kubernetes' own Deployment controller, as on any managed cluster."""

import json
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from docs.examples.canary_deployment import CANARY_DEPLOYMENT
from reconcile import testing
from tests.helpers import EXAMPLES, blocks_of
from tests.live.control_plane import control_plane, eventually, running
from tests.live.namespace import image_of, is_ready, repeating
from tests.live.programs import controller, stopping_cleanly, under_role
from tests.progressive.builders import canary, declaring

pytest.importorskip("aiohttp")


def promoted(here, plural):
    conditions = here.get(plural).get("status", {}).get("conditions", ())
    return next((each["reason"] for each in conditions if each["type"] == "Promoted"), None)


def test_two_copies_take_a_deployment_over_and_stage_it_although_the_leader_is_killed(ordinary, tmp_path):
    here, program = ordinary, [sys.executable, EXAMPLES / "canary_deployment.py"]
    manifests = subprocess.run([*program, "manifests"], capture_output=True, text=True, check=True).stdout
    here.cli("kubectl", "apply", "-f", "-", stdin=manifests)
    here.cli("kubectl", "wait", "crd", CANARY_DEPLOYMENT.resource, "--for=condition=Established")

    def until(reason, images):
        def is_so():
            return (promoted(here, "canarydeployments"), sorted(map(image_of, here.items("pods")))) == (
                reason,
                images,
            )

        eventually(is_so, (reason, images))

    def command(word):
        here.cli("kubectl", "annotate", "canarydeployment", "web", f"reconcile-rollouts/command={word}")

    start = here.bookmark()
    with repeating(here.kubelet), ExitStack() as stack:
        here.create(testing.deployment(replicas=4, surge=1, unavailable=0))
        here.cli("kubectl", "rollout", "status", "deploy/web")
        up = int(here.bookmark())
        leader = stack.enter_context(
            running([*program, *under_role(here, [CANARY_DEPLOYMENT])], tmp_path / "leader")
        )
        eventually(lambda: here.items("leases"), "a leader")
        stack.enter_context(stopping_cleanly([*program, *under_role(here, [CANARY_DEPLOYMENT])], tmp_path))

        here.cli("kubectl", "apply", "-f", "-", stdin=blocks_of("custom-kinds.md", "yaml")[0])
        here.cli("kubectl", "wait", "canarydeployment", "web", "--for=condition=Promoted", "--timeout=60s")
        here.cli("kubectl", "scale", "deployment", "web", "--replicas=0")
        until("Stable", ["web:1"] * 4)

        here.cli("kubectl", "set", "image", "deploy/web", "app=web:2")
        until("AtGate", ["web:1"] * 3 + ["web:2"])
        leader.kill()
        command("promote")
        until("Stable", ["web:2"] * 4)

        here.cli("kubectl", "set", "image", "deploy/web", "app=web:3")
        until("AtGate", ["web:2"] * 3 + ["web:3"])
        command("abort")
        until("Aborted", ["web:2"] * 4)

    moments = [moment["pods"] for version, moment in here.moments_since(start, "pods") if version > up]
    assert min(sum(map(is_ready, pods)) for pods in moments) == 4
    assert here.items("leases")[0]["spec"]["leaseTransitions"] == 1
    assert {"GateOpened", "RolloutCompleted", "RolloutAborted"} <= {
        each["reason"] for each in here.items("events")
    }


def test_steps_on_a_deployment_are_reported_as_overtaken(ordinary, tmp_path):
    here = ordinary
    with controller(here, tmp_path, "--namespace", here.name), repeating(here.kubelet):
        here.create(testing.deployment(replicas=4, patch=declaring(canary(25, "pause"))))
        eventually(lambda: promoted(here, "deployments") == "Stable", "the first rollout")
        here.set_image("web:2")
        eventually(lambda: list(map(image_of, here.items("pods"))) == ["web:2"] * 4, "the other controller")
        here.until_still()

        assert promoted(here, "deployments") == "Overtaken"


def test_the_tutorial_ends_with_its_operator_running_under_its_own_role(plane, tmp_path):
    """On a server of its own, since its CRD is not the example's. No node could run its image."""
    python, shell = (
        blocks_of("tutorial.md", "python"),
        "".join(blocks_of("tutorial.md", "sh")[1:]).splitlines(),
    )
    folder = tmp_path / "operator"
    folder.mkdir()
    shutil.copy(EXAMPLES / "controller.py", folder)
    (folder / "webapp.py").write_text(python[0])
    (folder / "main.py").write_text(blocks_of("tutorial.md", "py")[0])
    manifests = subprocess.run(
        [sys.executable, "-c", f"from webapp import WEBAPP\n{python[-1]}"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=True,
    )

    with control_plane(plane.programs, tmp_path) as own, own.controllers("replicaset"):
        own.cli("kubectl", "apply", "-f", "-", stdin=manifests.stdout)
        own.cli("kubectl", "wait", "crd", "webapps.example.com", "--for=condition=Established")
        for line in shell[1:-1]:
            piped, _, command = line.rpartition("| ")
            own.cli(*shlex.split(command.replace("IMAGE", "operator")), stdin=piped and shlex.split(piped)[1])
        token = own.cli("kubectl", "create", "token", "webapp-operator").strip()
        with stopping_cleanly(
            [sys.executable, folder / "main.py", "--kubeconfig", own.write_kubeconfig("operator", token)],
            tmp_path,
        ):
            eventually(lambda: "nginx:1.29" in own.cli("kubectl", "get", "pods", "-o", "json"), "its pod")
        resource = {"apiVersion": "example.com/v1", "kind": "WebApp", "metadata": {"name": "staged"}}
        strategy = json.dumps({**resource, "spec": {"image": "a", "strategy": {}}})
        assert "unknown field" in own.cli("kubectl", "apply", "-f", "-", stdin=strategy, check=False)
