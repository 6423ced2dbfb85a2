"""The manual's CI job, against a real cluster, and then the change itself."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import blocks_of, merged
from tests.live.control_plane import eventually
from tests.live.namespace import repeating
from tests.simulation.builders import asking, manifest, thing
from tests.simulation.test_admission import ADMISSIONS

(JOB,) = blocks_of("command.md", "yaml")
# All but the installation.
COMMANDS = re.findall(r"- run: (?:>-\s+)?((?:kubectl|reconcile) .*(?:\n {8}.*)*)", JOB)


@pytest.fixture(scope="module")
def _quota_controller(plane):
    with plane.controllers("resourcequota"):
        yield


def run_job(here, folder):
    """The exit status of the first step that fails, with that step, and the summary."""
    path = os.pathsep.join([str(here.plane.programs), str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = {
        "PATH": path,
        "KUBECONFIG": str(here.plane.kubeconfig),
        "HOME": str(folder),
        "NAMESPACE": here.name,
    }
    (summary := folder / "summary.md").write_text("")
    for command in COMMANDS:
        done = subprocess.run(
            ["bash", "-e", "-c", " ".join(command.split())],
            cwd=folder,
            env=settings | {"GITHUB_STEP_SUMMARY": str(summary)},
        )
        if done.returncode:
            return done.returncode, command.split()[1], summary.read_text()
    return 0, None, summary.read_text()


def write(folder, *objects):
    (folder / "deploy").mkdir(exist_ok=True)
    (folder / "deploy/all.yaml").write_text("\n---\n".join(json.dumps(merged({}, each)) for each in objects))
    (folder / "deploy/kustomization.yaml").write_text("resources: [all.yaml]")


@pytest.mark.usefixtures("_quota_controller")
def test_the_job_passes_what_completes_and_fails_what_sticks_or_is_refused(ordinary, tmp_path):
    here = ordinary
    rules = [
        thing("ResourceQuota", stored=False, spec={"hard": {"requests.cpu": "2"}}),
        thing(
            "LimitRange",
            stored=False,
            spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "500m"}}]},
        ),
    ]
    with repeating(here.kubelet):
        write(tmp_path, *rules)
        here.cli("kubectl", "apply", "-k", tmp_path / "deploy")
        eventually(lambda: "0/2" in here.cli("kubectl", "get", "quota"), "the quota to be counted")

        for version in ("web:1", "web:2"):
            write(tmp_path, *rules, manifest(image=version))
            status, _, summary = run_job(here, tmp_path)
            assert (status, ": ok" in summary) == (0, True)
            here.cli("kubectl", "apply", "-f", tmp_path / "rendered.yaml")
            here.cli("kubectl", "rollout", "status", "deploy/web")
            eventually(lambda: "1500m/2" in here.cli("kubectl", "get", "quota"), "the old pods to go")

        write(tmp_path, *rules, manifest(patch=asking("1", ports=[{"containerPort": 99999}])))
        assert run_job(here, tmp_path)[:2] == (1, "apply")

        here.cli("kubectl", "label", "namespace", here.name, "pod-security.kubernetes.io/enforce=baseline")
        write(tmp_path, *rules, manifest(patch={"spec": {"template": {"spec": {"hostPID": True}}}}))
        assert run_job(here, tmp_path)[:2] == (1, "apply")

        write(tmp_path, *rules, manifest(patch=asking("1")))
        status, step, summary = run_job(here, tmp_path)
        assert (status, step, "exceeded quota: rail" in summary) == (1, "check", True)
        here.cli("kubectl", "apply", "-f", tmp_path / "rendered.yaml")
        eventually(
            lambda: "exceeded quota: rail" in json.dumps(here.get("deployments")["status"]), "it to stick"
        )


@pytest.mark.usefixtures("_quota_controller")
@pytest.mark.parametrize(("rules", "patch", "words"), ADMISSIONS)
def test_the_server_admits_just_the_pods_that_the_model_does(ordinary, rules, patch, words):
    here = ordinary
    for rule in rules if isinstance(rules, list) else [rules]:
        here.create(rule)
    eventually(lambda: all(each["status"].get("used") for each in here.items("resourcequotas")), "the quota")
    here.create(manifest(patch=patch))

    def refusal():
        conditions = here.get("deployments").get("status", {}).get("conditions", ())
        return [
            each["message"]
            for each in conditions
            if each["reason"] in ("FailedCreate", "ReplicaSetCreateError")
        ]

    eventually(lambda: refusal() or len(here.items("pods")) == 3, "pods, or a refusal")
    assert bool(refusal()) == bool(words), refusal()
