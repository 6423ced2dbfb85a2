"""Traefik in front of a control plane, one server that plays every pod, and users who send requests.

An endpoint may not be a loopback address. So all of this runs in a network namespace of its own.
"""

import fcntl
import http.client
import socket
import struct
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.live.control_plane import running
from tests.live.namespace import image_of, install, stand_in_crd

GROUP = "gateway.networking.k8s.io"
PORT = 8000
_SET_FLAGS, _SET_ADDRESS, _SET_MASK = 0x8914, 0x8916, 0x891C


def set_up_network():
    """Bring `lo` up, with the addresses that the stand-in kubelet gives to pods."""
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en"))] == []
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", 1))
        for request, address in ((_SET_ADDRESS, "198.18.0.1"), (_SET_MASK, "255.255.0.0")):
            packed = struct.pack("16sH2x4s16x", b"lo:pods", socket.AF_INET, socket.inet_aton(address))
            fcntl.ioctl(control, request, packed)


def install_crds(plane):
    """Traefik starts only if it can list all of these."""
    kinds = {"GatewayClass": "gatewayclasses", "BackendTLSPolicy": "backendtlspolicies"}
    for kind in ("Gateway", "HTTPRoute", "GRPCRoute", "TLSRoute", "ReferenceGrant", *kinds):
        crd = stand_in_crd(GROUP, kind, ["v1", "v1beta1"])
        plural = crd["spec"]["names"]["plural"] = kinds.get(kind, f"{kind.lower()}s")
        crd["metadata"] = {
            "name": f"{plural}.{GROUP}",
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"},
        }
        if kind == "GatewayClass":
            crd["spec"]["scope"] = "Cluster"
        if kind == "HTTPRoute":
            for version in crd["spec"]["versions"]:
                version["schema"]["openAPIV3Schema"]["properties"]["spec"] = _route_defaults()
        install(plane, crd)


def _route_defaults():
    def record(**fields):
        return {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": fields}

    def references(group, kind):
        fields = record(group={"type": "string", "default": group}, kind={"type": "string", "default": kind})
        return {"type": "array", "items": fields}

    every_path = [{"path": {"type": "PathPrefix", "value": "/"}}]
    matches = {"type": "array", "items": record(), "default": every_path}
    rule = record(backendRefs=references("", "Service"), matches=matches)
    return record(parentRefs=references(GROUP, "Gateway"), rules={"type": "array", "items": rule})


def traefik(here):
    plane = here.plane
    spec = {"controllerName": "traefik.io/gateway-controller"}
    named = {"apiVersion": f"{GROUP}/v1", "metadata": {"name": "gateway"}}
    plane.call("POST", f"/apis/{GROUP}/v1/gatewayclasses", {**named, "kind": "GatewayClass", "spec": spec})
    listener = {"name": "web", "protocol": "HTTP", "port": PORT}
    spec = {"gatewayClassName": "gateway", "listeners": [listener]}
    path = f"/apis/{GROUP}/v1/namespaces/{here.name}/gateways"
    plane.call("POST", path, {**named, "kind": "Gateway", "spec": spec})
    command = [
        plane.programs / "traefik",
        "--providers.kubernetesgateway",
        f"--entrypoints.web.address=127.0.0.1:{PORT}",
        "--global.checknewversion=false",
    ]
    return running(command, plane.folder / "traefik.log", env={"KUBECONFIG": str(plane.kubeconfig)})


@contextmanager
def pods_answering(here):
    """A pod answers with its image. One that has been deleted answers with an error at once."""

    class Pod(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            called = self.connection.getsockname()[0]
            images = [image_of(pod) for pod in here.items("pods") if pod["status"].get("podIP") == called]
            body = "".join(images).encode()
            self.send_response(200 if images else 502)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("", 8080), Pod) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()


def ask():
    """The image that has answered, or what went wrong."""
    connection = http.client.HTTPConnection("127.0.0.1", PORT, timeout=30)
    try:
        connection.request("GET", "/")
        response = connection.getresponse()
        return response.read().decode() if response.status == 200 else f"status {response.status}"
    except OSError as error:
        return repr(error)
    finally:
        connection.close()


def answers(count):
    return Counter(ask() for _ in range(count))
