"""The two example controllers, as processes, under steady churn of the pods."""

import asyncio
import re
import sys

import pytest

from reconcile import testing, waits
from reconcile.fleet import Fleet
from reconcile.testing import NOON
from tests.helpers import EXAMPLES
from tests.live.control_plane import eventually, running
from tests.live.namespace import Namespace, image_of, repeating
from tests.live.programs import controller, stopping_cleanly

pytest.importorskip("kopf")

example = pytest.importorskip("docs.examples.controller")


def operator(here, folder, run=stopping_cleanly):
    """Under the service account of the example's RBAC."""
    here.kinds = ["webapps", "configmaps", "services", "replicasets", "pods"]
    here.plane.cli("kubectl", "apply", "-f", EXAMPLES / "webapp-rbac.yaml")
    token = here.plane.cli("kubectl", "create", "token", "webapp-operator").strip()
    environment = {"KUBECONFIG": str(here.plane.write_kubeconfig("operator", token)), "HOME": str(folder)}
    command = [
        sys.executable,
        "-m",
        "kopf",
        "run",
        "--standalone",
        "-n",
        here.name,
        EXAMPLES / "webapp_operator.py",
    ]
    return run(command, folder, env=environment)


def killed(command, folder, **options):
    return running(command, folder / "log", **options)


def webapp(**spec):
    return {
        "apiVersion": "example.com/v1",
        "kind": "WebApp",
        "metadata": {"name": "web"},
        "spec": {"image": "web:1", **spec},
    }


def test_the_example_controller_serves_kubectl_rollout_and_wakes_for_the_deadline(here, tmp_path):
    with controller(here, tmp_path, "--namespace", here.name), repeating(here.kubelet, here.churn):
        here.create(testing.deployment())
        assert "successfully rolled out" in here.cli("kubectl", "rollout", "status", "deploy/web")
        here.cli("kubectl", "set", "image", "deploy/web", "app=web:2")
        assert "successfully rolled out" in here.cli("kubectl", "rollout", "status", "deploy/web")
        here.cli("kubectl", "rollout", "undo", "deploy/web")
        assert "successfully rolled out" in here.cli("kubectl", "rollout", "status", "deploy/web")
        assert here.sizes() == {"web:1": 3, "web:2": 0}
        history = here.cli("kubectl", "rollout", "history", "deploy/web").splitlines()
        assert [line.split()[0] for line in history[2:] if line] == ["2", "3"]

        here.patch("deployments", {"spec": {"progressDeadlineSeconds": 2}})
        here.set_image("broken")
        assert "exceeded its progress deadline" in here.cli(
            "kubectl", "rollout", "status", "deploy/web", check=False
        )
        testing.assert_waiting(here.plans()[0], waits.RolloutFailed)
    assert "SetCreated" in [each["reason"] for each in here.items("events")]


def test_it_rolls_many_at_once_in_all_namespaces(here, tmp_path):
    there = Namespace(here.plane)
    with controller(here, tmp_path), repeating(here.kubelet, there.kubelet, here.churn):
        for number in range(12):
            (here, there)[number % 2].create(testing.deployment(f"web-{number}", replicas=2))
        eventually(lambda: here.is_settled() and there.is_settled(), "the rollouts to end")

    assert [len(each.items("replicasets")) for each in (here, there)] == [6, 6]


def test_it_lists_by_pages_resumes_its_watch_and_lists_again_only_on_410(here, monkeypatch):
    monkeypatch.setattr(example, "PAGE_SIZE", 2)
    monkeypatch.setattr(example, "WATCH_SECONDS", 1)
    for number in range(3):
        here.create(testing.deployment(f"web-{number}"))
    calls = []

    class Api(example.Api):
        def open(self, method, path, **query):
            calls.append("watch" if "watch" in query else "list")
            if calls.count("watch") == 3 and calls[-1] == "watch":
                raise example.Refused(410, "too old resource version")
            return super().open(method, path, **query)

    async def follow():
        running = example.Controller(Api(str(here.plane.kubeconfig)), Fleet())
        async with running.api.session, asyncio.timeout(60):
            task = asyncio.create_task(example.follow(running, example.WATCHED[0], here.name, set()))
            while len(calls) < 8:
                await asyncio.sleep(0.05)
            task.cancel()
        return running.fleet

    assert len(asyncio.run(follow()).due(now=NOON)) == 3
    assert calls[:8] == ["list", "list", "watch", "watch", "watch", "list", "list", "watch"]


def test_the_operator_finishes_a_rollout_after_being_killed_halfway(here, tmp_path):
    with repeating(here.churn):
        with operator(here, tmp_path, killed):
            here.create(webapp(replicas=4, strategy={"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}))
            here.until(here.is_settled, "the first rollout", here.kubelet)
            here.patch("webapps", {"spec": {"image": "web:2"}})
            here.until(lambda: here.kubelet(most=1), "the first new pod")
            eventually(lambda: here.sizes() == {"web:1": 3, "web:2": 2}, "the halfway point")
        with operator(here, tmp_path), repeating(here.kubelet):
            eventually(here.is_settled, "the rollout to end")

    assert here.sizes() == {"web:1": 0, "web:2": 4}
    assert set(map(image_of, here.items("pods"))) == {"web:2"}


def test_the_operator_follows_a_config_map_and_a_real_autoscaler(here, tmp_path):
    def running_with():
        return [pod["spec"]["containers"][0]["env"][0]["value"] for pod in here.items("pods")]

    with operator(here, tmp_path), repeating(here.kubelet, here.churn):
        here.create(webapp(configMap="settings"))
        testing.assert_waiting(here.plans()[0], waits.ObjectMissing, name="settings")
        here.cli("kubectl", "create", "configmap", "settings", "--from-literal=COLOUR=red")
        eventually(lambda: running_with() == ["red"], "the first rollout")
        here.patch("configmaps", {"data": {"COLOUR": "blue"}}, "settings")
        eventually(lambda: running_with() == ["blue"], "the new settings")

        here.cli("kubectl", "autoscale", "webapp", "web", "--min=3", "--max=5")
        with here.plane.controllers(
            "horizontalpodautoscaling",
            flags=("--secure-port=0", "--horizontal-pod-autoscaler-sync-period=1s"),
        ):
            eventually(lambda: running_with() == ["blue"] * 3, "the autoscaler's minimum")
            # It gets past the selector, and as far as asking for metrics, which nothing here serves.
            eventually(
                lambda: "FailedGetResourceMetric" in here.cli("kubectl", "get", "hpa", "-o", "json"),
                "its verdict",
            )
        eventually(here.is_settled, "the last status")

    assert here.plane.call("GET", here.path("webapps", "web", "scale"))["status"]["selector"] == "app=web"


def test_a_webapp_takes_a_deployments_pods_over(here, tmp_path):
    here.create(testing.deployment())
    here.settle()
    pods = {pod["metadata"]["uid"] for pod in here.items("pods")}

    here.cli("kubectl", "delete", "deployment", "web", "--cascade=orphan", "--wait")
    with operator(here, tmp_path):
        here.create(webapp(replicas=3))
        eventually(here.is_settled, "the adoption")

    assert {pod["metadata"]["uid"] for pod in here.items("pods")} == pods
    assert here.items("replicasets")[0]["metadata"]["ownerReferences"][0]["kind"] == "WebApp"


def at_step(here, message):
    def says_so():
        conditions = here.get("webapps").get("status", {}).get("conditions", ())
        return any(
            each["type"] == "Promoted" and re.search(message, f"{each['reason']} {each['message']}")
            for each in conditions
        )

    eventually(says_so, message)


def command(here, word):
    here.cli("kubectl", "annotate", "webapp", "web", f"example.com/command={word}")


def test_the_operator_takes_a_canary_through_its_steps(here, tmp_path):
    steps = [
        {"setWeight": 25},
        {"pause": {"duration": "4s"}},
        {"setWeight": 50},
        {"pause": {}},
        {"analysis": {"check": "restarts"}},
    ]
    with repeating(here.kubelet, here.churn):
        with operator(here, tmp_path, killed):
            here.create(webapp(replicas=4, strategy={"canary": {"steps": steps}}))
            at_step(here, "Stable")
            here.patch("webapps", {"spec": {"image": "web:2"}})
            at_step(here, "AtGate step 2")
            assert here.sizes() == {"web:1": 3, "web:2": 1}
        with operator(here, tmp_path):
            at_step(here, "AtGate step 4")
            crashed = {"name": "app", "image": "web:2", "imageID": "", "ready": True, "restartCount": 1}
            canary = next(pod for pod in here.items("pods") if image_of(pod) == "web:2")
            here.patch(
                "pods", {"status": {"containerStatuses": [crashed]}}, canary["metadata"]["name"], "status"
            )
            command(here, "promote")
            at_step(here, "Aborted aborted: 1 restarts")
            eventually(lambda: set(map(image_of, here.items("pods"))) == {"web:1"}, "the canary to go")

            command(here, "retry")
            at_step(here, "AtGate step 4")
            command(here, "promote")
            at_step(here, "Stable")

    assert here.sizes() == {"web:1": 0, "web:2": 4}


def test_the_operator_switches_a_real_service(here, tmp_path):
    def behind(name):
        selector = ",".join(
            f"{key}={value}" for key, value in here.get("services", name)["spec"]["selector"].items()
        )
        return [
            image_of(pod)
            for pod in here.plane.call("GET", f"{here.path('pods')}?labelSelector={selector}")["items"]
        ]

    for name in ("live", "preview"):
        here.create(
            {
                "apiVersion": "v1",
                "kind": "Service",
                "metadata": {"name": name},
                "spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]},
            }
        )
    strategy = {
        "activeService": "live",
        "previewService": "preview",
        "autoPromotionEnabled": False,
        "scaleDownDelaySeconds": 2,
    }
    with operator(here, tmp_path), repeating(here.kubelet, here.churn):
        here.create(webapp(replicas=2, strategy={"blueGreen": strategy}))
        at_step(here, "Stable")
        here.patch("webapps", {"spec": {"image": "web:2"}})
        at_step(here, "AtGate")
        assert (behind("live"), behind("preview")) == (["web:1"] * 2, ["web:2"] * 2)

        command(here, "promote")
        eventually(lambda: here.sizes() == {"web:1": 0, "web:2": 2}, "the old set to go")

    assert behind("live") == ["web:2"] * 2
