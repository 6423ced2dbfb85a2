"""Running the examples beside a test."""

import json
import re
import signal
import sys
from contextlib import contextmanager

from docs.examples.webapp import WEBAPP
from reconcile.controller import role
from tests.helpers import EXAMPLES
from tests.live.control_plane import eventually, running


@contextmanager
def stopping_cleanly(command, folder, **options):
    with running(command, folder / "log", **options) as process:
        yield process
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    assert not re.search("ERROR|Traceback", log := (folder / "log").read_text()), log


def controller(here, folder, *flags):
    return stopping_cleanly(
        [sys.executable, EXAMPLES / "controller.py", "--kubeconfig", here.plane.kubeconfig, *flags], folder
    )


def killed(command, folder, **options):
    return running(command, folder / "log", **options)


def under_role(here, kinds):
    """The flags for an example that has just the Role which the library gives for these kinds."""
    if not any(each["metadata"]["name"] == "operator" for each in here.items("serviceaccounts")):
        here.cli(
            "kubectl", "apply", "-f", "-", stdin=json.dumps(role("operator", kinds, namespace=here.name))
        )
        here.cli("kubectl", "create", "serviceaccount", "operator")
        here.cli(
            "kubectl",
            "create",
            "rolebinding",
            "operator",
            "--role=operator",
            f"--serviceaccount={here.name}:operator",
        )
    token = here.cli("kubectl", "create", "token", "operator").strip()
    return [
        "--kubeconfig",
        here.plane.write_kubeconfig(f"{here.name}-{token[-8:]}", token),
        "--namespace",
        here.name,
    ]


def reaches(here, reason):
    """Wait until the WebApp's condition `Promoted` has this reason."""

    def has_reason():
        conditions = here.get("webapps").get("status", {}).get("conditions", ())
        return any((each["type"], each["reason"]) == ("Promoted", reason) for each in conditions)

    eventually(has_reason, reason)


def operator(here, folder, run=stopping_cleanly):
    here.kinds = ["webapps", "configmaps", "services", "replicasets", "pods"]
    return run([sys.executable, EXAMPLES / "webapp_operator.py", *under_role(here, [WEBAPP])], folder)
