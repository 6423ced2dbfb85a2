"""The example driver connects wherever kubectl does, and nowhere that it was not told to."""

import json
import select
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from reconcile import testing
from tests.helpers import EXAMPLES, blocks_of, merged
from tests.live.control_plane import eventually
from tests.live.programs import killed

pytest.importorskip("aiohttp")


def written(here, folder, cluster=None, user=None):
    config = json.loads(here.plane.kubeconfig.read_text())
    config["clusters"][0]["cluster"] = merged(config["clusters"][0]["cluster"], cluster or {})
    config["users"][0]["user"] = user or config["users"][0]["user"]
    (path := folder / "kubeconfig").write_text(json.dumps(config))
    return str(path)


def assert_it_works(here, folder, kubeconfig):
    command = [sys.executable, EXAMPLES / "controller.py", "--namespace", here.name]
    with killed(command, folder, env={"KUBECONFIG": kubeconfig, "HOME": str(folder)}):
        here.create(testing.deployment())
        assert eventually(here.sizes, "a set", timeout=30) == {"web:1": 3}


def test_without_verifying_the_server(here, tmp_path):
    cluster = {"certificate-authority": None, "insecure-skip-tls-verify": True}

    assert_it_works(here, tmp_path, written(here, tmp_path, cluster))


@contextmanager
def proxy_to(port):
    """Whatever host it is asked for, it connects to that port on loopback."""

    class Tunnel(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            with socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                ends = {far: self.connection, self.connection: far}
                while data := (ready := select.select(ends, [], [])[0][0]).recv(65536):
                    ends[ready].sendall(data)

    with ThreadingHTTPServer(("127.0.0.1", 0), Tunnel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_through_a_proxy_to_an_address_that_its_certificate_lacks(here, tmp_path):
    with proxy_to(here.plane.port) as proxy:
        cluster = {"server": "https://127.0.0.2:1", "proxy-url": proxy, "tls-server-name": "kubernetes"}

        assert_it_works(here, tmp_path, written(here, tmp_path, cluster))


def test_with_a_credential_plugin_that_fails_once(here, tmp_path):
    version = "client.authentication.k8s.io/v1"
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": here.plane.token}}
    script = (
        f"[ -e {tmp_path}/failed ] || {{ : > {tmp_path}/failed; exit 1; }}; echo '{json.dumps(credential)}'"
    )
    plugin = {"apiVersion": version, "command": "/bin/sh", "args": ["-c", script], "interactiveMode": "Never"}

    assert_it_works(here, tmp_path, written(here, tmp_path, user={"exec": plugin}))


def test_with_a_token_file_that_ends_in_a_newline(here, tmp_path):
    (token := tmp_path / "token").write_text(f"{here.plane.token}\n")

    assert_it_works(here, tmp_path, written(here, tmp_path, user={"tokenFile": str(token)}))


def test_it_asks_for_no_key_identifiers(monkeypatch):
    import ssl

    from kubernetes.client import Configuration

    from docs.examples.controller import tls_of

    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT  # As from Python 3.13 on.
    monkeypatch.setattr(ssl, "create_default_context", lambda **_: strict)

    tls = tls_of(Configuration())

    assert (tls.verify_flags & ssl.VERIFY_X509_STRICT, tls.verify_mode) == (0, ssl.CERT_REQUIRED)


def test_it_never_reads_the_users_own_kubeconfig(here, tmp_path):
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube" / "config").write_text(here.plane.kubeconfig.read_text())
    command = [sys.executable, EXAMPLES / "controller.py"]

    ended = subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, text=True, timeout=60)

    assert "Service host/port is not set" in ended.stderr


def test_inside_kopf_the_end_of_the_driver_ends_the_process(here, tmp_path):
    pytest.importorskip("kopf")
    failing = "class Failing:\n    async def run(self):\n        raise OSError('no way')\n"
    recipe = blocks_of("controllers.md", "python")[1]
    (tmp_path / "inside.py").write_text(f"{failing}{recipe}\nrun_inside_kopf(Failing())")
    command = [sys.executable, "-m", "kopf", "run", "--standalone", "-n", here.name, tmp_path / "inside.py"]
    environment = {"KUBECONFIG": str(here.plane.kubeconfig), "HOME": str(tmp_path)}

    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)

    assert (ended.returncode, "no way" in ended.stderr) == (1, True)
