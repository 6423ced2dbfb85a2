"""The example driver left to run, under its generated role: upgrades, probes, fights and failing gates."""

import json
import sys
import time
import urllib.error
import urllib.request
from contextlib import ExitStack

import pytest

from docs.examples.shop_operator import SHOP
from reconcile import Kind, testing
from reconcile.controller import crd
from tests.helpers import EXAMPLES, blocks_of, merged
from tests.live.control_plane import control_plane, eventually, free_port
from tests.live.namespace import Namespace, install, new_shop, repeating
from tests.live.programs import controller, killed, stopping_cleanly, under_role
from tests.progressive.builders import canary, declaring

pytest.importorskip("aiohttp")
SHOPS = """
import reconcile
from controller import main
from reconcile.releases import Stage

def stages(shop):
    motd = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"motd": chr(0x1F680)}}
    return [Stage("all", [motd | {"metadata": {"name": name}} for name in NAMES])]

SHOP = reconcile.Kind("example.com/v1", "Shop", "shops", stages=stages, owns=["ConfigMap"])
"""
OWNER = Kind(SHOP.api_version, SHOP.name, SHOP.plural, stages=list, owns=["ConfigMap"])


def script(text, flags, folder, run=stopping_cleanly):
    folder.mkdir(exist_ok=True)
    return run([sys.executable, "-c", text, *flags], folder, cwd=EXAMPLES)


def holders(here):
    return {each["metadata"]["name"]: each["spec"]["holderIdentity"] for each in here.items("leases")}


def children(here):
    return {each["metadata"]["name"]: each["data"] for each in here.items("configmaps")}


def test_an_upgrade_from_one_kind_to_two_has_one_writer_throughout(here, tmp_path):
    flags, start = under_role(here, [OWNER, "Deployment"]), here.bookmark()
    new_shop(here)
    with ExitStack() as old:
        old.enter_context(script(f"{SHOPS}NAMES = ['old']; main([SHOP])", flags, tmp_path / "old"))
        eventually(lambda: children(here), "the old version's child")
        upgraded = f"{SHOPS}NAMES = ['old', 'new']; main([SHOP, 'Deployment'])"
        with script(upgraded, flags, tmp_path / "new"):
            eventually(lambda: "it waits for" in (tmp_path / "new" / "log").read_text(), "the standby")
            time.sleep(4)
            assert (list(holders(here)), list(children(here))) == (["reconcile.shops.example.com"], ["old"])

            old.close()
            eventually(lambda: "new" in children(here), "the new version's child")
            first, second = holders(here).values()

    assert first == second
    assert children(here)["new"] == {"motd": "\N{ROCKET}"}
    here.kinds = ["configmaps"]
    counts = [len(moment["configmaps"]) for _, moment in here.moments_since(start, "configmaps")]
    assert counts == sorted(counts)


def test_a_fight_names_the_field_and_the_real_manager(here, tmp_path):
    def undo():
        path = here.path("configmaps", "motd") + "?fieldManager=greeter"
        here.plane.call("PATCH", path, {"data": {"motd": "hello"}})

    def said():
        return json.dumps(here.get("shops", "shop")["status"])

    new_shop(here)
    with script(f"{SHOPS}NAMES = ['motd']; main([SHOP])", under_role(here, [OWNER]), tmp_path):
        eventually(lambda: children(here), "the child")
        with repeating(undo):
            eventually(lambda: "greeter changes data.motd of ConfigMap motd" in said(), "the condition")


def test_a_gate_whose_work_raises_is_tried_again_and_one_that_closes_is_cancelled(here, tmp_path):
    operator = """
import asyncio, logging
from controller import main
tries = []

async def check(driver, workload, gate):
    tries.append(gate)
    if len(tries) == 1:
        raise ConnectionError("the metrics server restarts")
    try:
        logging.info("second try")
        await asyncio.sleep(600)
    finally:
        logging.info("cancelled")

main(["Deployment"], on_gate=check)
"""
    log = tmp_path / "log"
    with (
        script(operator, under_role(here, ["Deployment"]), tmp_path, killed) as process,
        repeating(here.kubelet),
    ):
        here.create(testing.deployment(patch=declaring(canary(50, "analysis"))))
        eventually(here.is_settled, "the first version")
        here.set_image("web:2")
        eventually(lambda: "second try" in log.read_text(), "the second try")
        here.cli("kubectl", "annotate", "deploy/web", "reconcile-rollouts/command=abort")
        eventually(lambda: "cancelled" in log.read_text(), "the cancellation")

        assert (process.poll(), "the metrics server restarts" in log.read_text()) == (None, True)


def test_the_manuals_two_roles_do_for_leases_in_another_namespace(here, tmp_path):
    there, scope = Namespace(here.plane), {}
    recipe = (
        blocks_of("running.md", "python")[0].replace("team-a", here.name).replace("operators", there.name)
    )
    exec(recipe, scope)
    here.cli("kubectl", "create", "serviceaccount", "team")
    for place, rights in ((here, scope["rights"]), (there, scope["for_leases"])):
        place.cli("kubectl", "apply", "-f", "-", stdin=json.dumps(rights))
        binding = f"--role={here.name}", f"--serviceaccount={here.name}:team"
        place.cli("kubectl", "create", "rolebinding", "team", *binding)
    kubeconfig = here.plane.write_kubeconfig("team", here.cli("kubectl", "create", "token", "team").strip())
    operator = f"""
import asyncio
from controller import Controller, Driver
running = Controller(["Deployment"], identity="a", namespace={here.name!r}, lease_namespace={there.name!r})
asyncio.run(Driver(running, {str(kubeconfig)!r}).run())
"""
    with script(operator, [], tmp_path, killed):
        here.create(testing.deployment())
        assert eventually(here.sizes, "a set") == {"web:1": 3}

    assert holders(there) == {f"reconcile.deployments.apps.{here.name}": "a"}


def test_a_resource_without_replicas_has_a_scale(here):
    gizmo = Kind("example.com/v1", "Gizmo", "gizmos")
    install(here.plane, crd(gizmo))
    here.api["gizmos"] = "apis/example.com/v1"
    here.create(merged(testing.custom_resource(gizmo), {"spec": {"replicas": None}}))

    assert here.plane.call("GET", here.path("gizmos", "web", "scale"))["spec"]["replicas"] == 1


def get(port, path):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}", timeout=5) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""
    except OSError:
        return 0, ""


def test_prometheus_reads_its_metrics_and_its_health_fails_while_the_server_is_down(plane, tmp_path):
    parse = pytest.importorskip("prometheus_client.parser").text_string_to_metric_families
    port = free_port()

    def samples():
        return [each for family in parse(get(port, "/metrics")[1]) for each in family.samples]

    def value(name, **labels):
        return sum(
            each.value for each in samples() if each.name == name and labels.items() <= each.labels.items()
        )

    with control_plane(plane.programs, tmp_path) as own:
        here = Namespace(own)
        here.create(testing.deployment())
        flags = [*under_role(here, ["Deployment"]), "--listen", f"127.0.0.1:{port}"]
        with controller(here, tmp_path, *flags):
            eventually(lambda: value("reconcile_rollouts_workloads", state="progressing") == 1, "the metrics")
            assert (get(port, "/healthz")[0], value("leader_election_master_status")) == (200, 1)
            eventually(lambda: value("rest_client_requests_total", method="POST", code="201") >= 2, "writes")
            eventually(lambda: value("controller_runtime_reconcile_total", result="success") >= 1, "a plan")

            with own.server_down():
                eventually(
                    lambda: get(port, "/healthz")[0] == 503, "it to be unhealthy", timeout=120, pause=1
                )
                assert value("leader_election_master_status") == 0
            eventually(lambda: value("leader_election_master_status") == 1, "it to lead again")
            eventually(lambda: get(port, "/healthz")[0] == 200, "it to be healthy again")
