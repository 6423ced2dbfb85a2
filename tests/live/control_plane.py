"""Real etcd, kube-apiserver and kube-controller-manager, on loopback."""

import http.client
import json
import os
import secrets
import socket
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PROGRAMS = (
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kubectl",
    "oc",
    "openssl",
    "traefik",
    "prometheus",
)
HOW_TO_INSTALL = (
    "needs a control plane: micromamba create -y -p .control-plane -c conda-forge kubernetes-server=1.34.3 "
    "kubernetes-client=1.34.3 etcd openshift-cli openssl traefik prometheus "
    "&& export KUBEBUILDER_ASSETS=$PWD/.control-plane/bin"
)
MERGE_PATCH = "application/merge-patch+json"


def find_programs():
    folder = os.environ.get("KUBEBUILDER_ASSETS")
    return Path(folder) if folder and all(Path(folder, name).exists() for name in PROGRAMS) else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, what, timeout=90, pause=0.05):
    deadline = time.monotonic() + timeout
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
    return result


@contextmanager
def running(command, log, **options):
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class RefusedError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class ControlPlane:
    def __init__(self, programs, folder):
        self.programs, self.folder = programs, folder
        self.port, self.token = free_port(), secrets.token_hex(16)
        self.authority = folder / "certs" / "apiserver.crt"
        self.kubeconfig = self.write_kubeconfig("admin", self.token)
        self._thread = threading.local()
        self.server, self._server_flags = ExitStack(), ()

    def write_kubeconfig(self, user, token):
        server = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.authority)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
        }
        path = self.folder / f"{user}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def run(self, program, *flags):
        return running([self.programs / program, *flags], self.folder / f"{program}.log")

    def start_server(self, flags):
        self._server_flags = flags
        self.server.enter_context(self.run("kube-apiserver", *flags))
        vars(self._thread).pop("connection", None)
        eventually(self.is_ready, "the API server", pause=0.2)

    @contextmanager
    def server_down(self):
        self.server.close()
        yield
        self.start_server(self._server_flags)

    def controllers(self, *names, flags=("--secure-port=0",)):
        return self.run(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(names)}",
            "--leader-elect=false",
            "--bind-address=127.0.0.1",
            "--kube-api-qps=2000",
            "--kube-api-burst=4000",
            *flags,
        )

    def cli(self, program, *arguments, stdin=None, check=True):
        flags = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'cache'}"]
        command = [self.programs / program, *flags, *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
        if check and done.returncode:
            raise RefusedError(done.returncode, done.stderr)
        return done.stdout + done.stderr

    def call(self, method, path, body=None, content_type=None, *, stream=False):
        connection = self._connection()
        content_type = content_type or (MERGE_PATCH if method == "PATCH" else "application/json")
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        text = response.read().decode()
        if response.status >= 300:
            raise RefusedError(response.status, text)
        if stream:
            return [json.loads(line) for line in text.splitlines()]
        return json.loads(text) if text.startswith("{") else text

    def watch(self, path, version):
        """Events as they come, on a connection of their own."""
        connection = self._connect()
        connection.request(
            "GET",
            f"{path}?watch=true&resourceVersion={version}",
            headers={"Authorization": f"Bearer {self.token}"},
        )
        return map(json.loads, connection.getresponse())

    def _connect(self):
        context = ssl.create_default_context(cafile=self.authority)
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=context, timeout=300)

    def _connection(self):
        thread = self._thread
        if not hasattr(thread, "connection"):
            thread.connection = self._connect()
        elif time.monotonic() > thread.last_used + 30:
            thread.connection.close()  # The server hangs up on idle clients. The next request reconnects.
        thread.last_used = time.monotonic()
        return thread.connection

    def is_ready(self):
        try:
            return self.call("GET", "/readyz") and self.call("GET", "/api/v1/namespaces/default")
        except (OSError, RefusedError):
            vars(self._thread).pop("connection", None)
            return False


@contextmanager
def control_plane(programs, folder, *, watch_cache=False):
    plane = ControlPlane(programs, folder)
    etcd, key, tokens = f"http://127.0.0.1:{free_port()}", folder / "accounts.key", folder / "tokens.csv"
    subprocess.run([programs / "openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    tokens.write_text(f"{plane.token},admin,admin,system:masters\n")
    with ExitStack() as stack:
        stack.enter_context(
            plane.run(
                "etcd",
                f"--data-dir={folder / 'etcd'}",
                f"--listen-client-urls={etcd}",
                f"--advertise-client-urls={etcd}",
                f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
                "--unsafe-no-fsync",
            )
        )
        stack.callback(plane.server.close)
        plane.start_server(
            (
                f"--etcd-servers={etcd}",
                f"--cert-dir={plane.authority.parent}",
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                f"--secure-port={plane.port}",
                "--endpoint-reconciler-type=none",
                f"--token-auth-file={tokens}",
                "--authorization-mode=RBAC",
                "--service-cluster-ip-range=10.0.0.0/24",
                f"--service-account-key-file={key}",
                f"--service-account-signing-key-file={key}",
                "--service-account-issuer=https://127.0.0.1",
                "--disable-admission-plugins=ServiceAccount",
                "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
                # With this etcd, a cached watch that names no resourceVersion can time out.
                f"--watch-cache={watch_cache}",
                # Without these gates the server drops some template fields instead of defaulting them.
                "--feature-gates=ImageVolume=true,EnvFiles=true",
            )
        )
        yield plane
