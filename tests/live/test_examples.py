"""The examples and the tutorial, as processes, under their generated roles and steady churn of the pods."""

import json
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import reconcile
from reconcile import testing, waits
from reconcile.controller import Controller
from reconcile.controller.trimming import trimmed
from reconcile.model.kinds import DEPLOYMENT, POD, REPLICA_SET
from tests.helpers import EXAMPLES, blocks_of
from tests.live.control_plane import eventually, free_port
from tests.live.namespace import Namespace, image_of, repeating
from tests.live.programs import controller, operator, stopping_cleanly, under_role
from tests.live.templates import CONTAINER

pytest.importorskip("aiohttp")


def webapp(**spec):
    return {
        "apiVersion": "example.com/v1",
        "kind": "WebApp",
        "metadata": {"name": "web"},
        "spec": {"image": "web:1", **spec},
    }


def test_the_example_controller_serves_kubectl_rollout_and_wakes_for_the_deadline(here, tmp_path):
    command = [sys.executable, EXAMPLES / "controller.py", *under_role(here, ["Deployment"])]
    with stopping_cleanly(command, tmp_path), repeating(here.kubelet, here.churn):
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


def test_the_operator_follows_a_config_map_and_a_real_autoscaler(here, tmp_path):
    def running_with():
        return [pod["spec"]["containers"][0]["env"][0]["value"] for pod in here.items("pods")]

    with operator(here, tmp_path), repeating(here.kubelet, here.churn):
        here.create(webapp(configMap="settings"))
        eventually(lambda: "ObjectMissing" in here.cli("kubectl", "get", "webapps"), "the condition")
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
    here.cli("kubectl", "annotate", "webapp", "web", f"reconcile-rollouts/command={word}")


def test_the_operator_takes_a_canary_through_its_steps(here, tmp_path):
    steps = [
        {"setWeight": 25},
        {"pause": {"duration": "4s"}},
        {"setWeight": 50},
        {"pause": {}},
        {"analysis": {"check": "restarts"}},
    ]
    with repeating(here.kubelet, here.churn):
        with operator(here, tmp_path):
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


def test_what_the_server_refuses_is_in_the_conditions_until_it_is_mended(here, tmp_path):
    def said():
        return {each["type"]: each for each in here.get("webapps").get("status", {}).get("conditions", ())}

    with operator(here, tmp_path), repeating(here.kubelet):
        here.create(webapp(configMap="settings"))
        here.cli("kubectl", "create", "configmap", "settings", "--from-literal=A=b")
        eventually(here.is_settled, "the first rollout")
        quota = {"metadata": {"name": "sets"}, "spec": {"hard": {"count/replicasets.apps": "1"}}}
        path = f"/api/v1/namespaces/{here.name}/resourcequotas"
        here.plane.call("POST", path, quota)
        here.plane.call(
            "PATCH",
            f"{path}/sets/status",
            {"status": {"hard": quota["spec"]["hard"], "used": quota["spec"]["hard"]}},
        )
        time.sleep(1)  # For the server's own cache of quotas.
        here.patch("webapps", {"spec": {"image": "web:2"}})
        eventually(lambda: said()["Progressing"]["reason"] == "ReplicaSetCreateError", "the refusal")
        assert "exceeded quota" in said()["Progressing"]["message"]

        here.patch("webapps", {"spec": {"strategy": {"type": "Rolling"}}})
        eventually(lambda: "strategy.type" in said()["Reconciled"]["message"], "the bad field")
        here.plane.call("DELETE", f"{path}/sets")
        here.patch("webapps", {"spec": {"strategy": None}})
        eventually(lambda: said().keys() == {"Available", "Progressing"} and here.is_settled(), "the rollout")

    assert here.sizes() == {"web:1": 0, "web:2": 1}
    assert {"RequestRefused", "InvalidInput"} <= {each["reason"] for each in here.items("events")}


def test_the_manuals_sync_driver_rolls_out_and_stops(here):
    kubernetes, scope = pytest.importorskip("kubernetes"), {}
    exec(blocks_of("controllers.md", "python")[0], scope)
    api = kubernetes.config.new_client_from_config(str(here.plane.kubeconfig))
    running = Controller(["Deployment"], namespace=here.name, identity="sync")
    arguments = (
        api.rest_client.pool_manager,
        api.configuration.host,
        lambda: {"Authorization": f"Bearer {here.plane.token}"},
    )

    with ThreadPoolExecutor(1) as pool:
        driving = pool.submit(scope["drive"], running, *arguments)
        try:
            here.create(testing.deployment())
            here.until(here.is_settled, "the rollout", here.kubelet)
        finally:
            running.stop()
        driving.result(30)

    assert (here.sizes(), here.items("leases")[0]["spec"]["holderIdentity"]) == ({"web:1": 3}, "")


def test_the_controller_runs_inside_kopf_as_the_manual_shows(here, tmp_path):
    pytest.importorskip("kopf")
    program = [
        f"import sys; sys.path.insert(0, {str(EXAMPLES)!r})",
        "from controller import Controller, Driver",
        blocks_of("controllers.md", "python")[1],
        f"running = Controller(['Deployment'], namespace={here.name!r}, identity='kopf')",
        f"run_inside_kopf(Driver(running, {str(here.plane.kubeconfig)!r}))",
    ]
    (tmp_path / "inside.py").write_text("\n".join(program))
    command = [sys.executable, "-m", "kopf", "run", "--standalone", "-n", here.name, tmp_path / "inside.py"]

    with stopping_cleanly(
        command, tmp_path, env={"KUBECONFIG": str(here.plane.kubeconfig), "HOME": str(tmp_path)}
    ):
        here.create(testing.deployment())
        here.until(here.is_settled, "the rollout", here.kubelet)

    assert here.items("leases")[0]["spec"]["holderIdentity"] == ""


def test_the_driver_works_against_a_plain_http_address(here, tmp_path):
    port, config = free_port(), json.loads(here.plane.kubeconfig.read_text())
    config["clusters"][0]["cluster"], config["users"][0]["user"] = {"server": f"http://127.0.0.1:{port}"}, {}
    (plain := tmp_path / "kubeconfig").write_text(json.dumps(config))
    proxy = here.plane.run(
        "kubectl", f"--kubeconfig={here.plane.kubeconfig}", "proxy", "--address=127.0.0.1", f"--port={port}"
    )
    command = [sys.executable, EXAMPLES / "controller.py", "--kubeconfig", plain, "--namespace", here.name]

    with proxy, stopping_cleanly(command, tmp_path):
        here.create(testing.deployment())
        assert eventually(here.sizes, "a set") == {"web:1": 3}


def test_the_driver_takes_its_credentials_from_its_pod(here, tmp_path):
    _, kubeconfig, *flags = under_role(here, ["Deployment"])
    (token := tmp_path / "token").write_text(json.loads(kubeconfig.read_text())["users"][0]["user"]["token"])
    # A kubelet would mount these two files, and set these two variables.
    program = (
        "from kubernetes.config import incluster_config as pod; import controller; "
        f"pod.SERVICE_TOKEN_FILENAME, pod.SERVICE_CERT_FILENAME = {str(token), str(here.plane.authority)}; "
        "controller.main()"
    )
    address = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(here.plane.port)}

    with stopping_cleanly([sys.executable, "-c", program, *flags], tmp_path, cwd=EXAMPLES, env=address):
        here.create(testing.deployment())
        assert eventually(here.sizes, "a set") == {"web:1": 3}


def test_what_the_controller_cuts_from_a_servers_bytes_is_nothing_that_it_reads(here):
    here.create(
        testing.deployment(
            patch={
                "spec": {
                    "template": {
                        "spec": {
                            "containers": [CONTAINER | {"volumeMounts": [], "env": CONTAINER["env"][:3]}]
                        }
                    }
                }
            }
        )
    )
    here.settle()

    for kind in (DEPLOYMENT, REPLICA_SET, POD):
        whole = here.cli("kubectl", "get", "--raw", here.path(kind.plural)).encode()
        assert len(trimmed(kind, whole)) < 0.7 * len(whole)
        assert reconcile.load(trimmed(kind, whole)) == reconcile.load(whole)
