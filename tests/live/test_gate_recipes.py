"""The manual's recipes for answering gates, as they stand on the page."""

import os
import re
import sys

from docs.examples.webapp import WEBAPP
from reconcile.testing import custom_resource, service
from tests.helpers import DOCS, EXAMPLES
from tests.live.control_plane import eventually, free_port
from tests.live.namespace import repeating
from tests.live.programs import killed, reaches
from tests.progressive.builders import canary, routed


def operator_with(recipe, here, folder, **environment):
    blocks = re.findall(r"```py\n(.*?)```", (DOCS / "routed-canaries.md").read_text(), re.S)
    (block,) = [each for each in blocks if f"def {recipe}(" in each]
    program = f"{block}\nimport controller, webapp\ncontroller.main([webapp.WEBAPP], on_gate={recipe})"
    command = [sys.executable, "-c", program, "--kubeconfig", here.plane.kubeconfig, "--namespace", here.name]
    return killed(command, folder, cwd=EXAMPLES, env=os.environ | environment)


def release_under(strategy, here):
    here.create(custom_resource(WEBAPP, spec={"image": "web:1", "replicas": 2, "strategy": strategy}))
    reaches(here, "Stable")
    here.patch("webapps", {"spec": {"image": "web:2"}})


def test_a_router_of_ones_own_has_its_weight_before_the_step_passes(here, tmp_path):
    here.create(service("main"))
    here.create(service("side"))
    here.cli("kubectl", "create", "ingress", "web-canary", "--default-backend=side:80")

    with operator_with("set_weight", here, tmp_path), repeating(here.kubelet):
        release_under(routed(20, "pause"), here)
        reaches(here, "AtGate")

    assert 'canary-weight: "20"' in here.cli("kubectl", "get", "ingress", "web-canary", "-o", "yaml")


def test_a_check_passes_fails_and_takes_no_data_for_no_answer(here, tmp_path):
    def checking(query):
        return canary(50, {"analysis": {"query": query, "below": 0.01}})

    address = f"127.0.0.1:{free_port()}"
    prometheus = here.plane.run(
        "prometheus",
        f"--config.file={os.devnull}",
        f"--web.listen-address={address}",
        f"--storage.tsdb.path={tmp_path / 'data'}",
    )
    operator = operator_with("ask_prometheus", here, tmp_path, PROMETHEUS_URL=f"http://{address}")
    with prometheus, operator, repeating(here.kubelet):
        release_under(checking('errors{pod_template_hash="$hash"}'), here)
        eventually(lambda: "no data of the canary" in (tmp_path / "log").read_text(), "a query with no data")
        reaches(here, "AtGate")

        here.patch("webapps", {"spec": {"strategy": checking("vector(0.5)")}})
        reaches(here, "Aborted")

        here.patch("webapps", {"spec": {"image": "web:3", "strategy": checking("vector(0.001)")}})
        reaches(here, "Stable")

    assert here.sizes() == {"web:1": 0, "web:2": 0, "web:3": 2}
