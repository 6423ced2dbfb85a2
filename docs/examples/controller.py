"""An async driver for `reconcile.controller`. It needs the packages `aiohttp` and `kubernetes`.

    python controller.py [--kubeconfig FILE] [--namespace NAME] [--listen HOST:PORT] [--machine-sets]

Run like that, it is the Deployment controller of a cluster where Kubernetes' own is off. With --machine-sets,
it rolls OpenShift's MachineSets instead. For a kind of your own, call `main([YOUR_KIND])`.

Any number of copies may run. They take turns by a Lease.
"""

import argparse
import asyncio
import contextlib
import gc
import logging
import os
import selectors
import signal
import socket
import ssl
import time
import uuid
import weakref
from datetime import UTC, datetime

import aiohttp

import reconcile
from reconcile.controller import Controller

MACHINE_SET = reconcile.Kind("machine.openshift.io/v1beta1", "MachineSet", "machinesets")


def tls_of(settings):
    tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Older clusters' certificates have no key identifiers.
    if not settings.verify_ssl:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)
    return tls


def proxy_in(merged):
    context = merged["contexts"].get_with_name(merged["current-context"])["context"]
    return merged["clusters"].get_with_name(context["cluster"])["cluster"].safe_get("proxy-url")


class Driver:
    def __init__(self, controller, kubeconfig=None, on_gate=None, listen=None):
        self.controller = controller
        self.kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
        self.on_gate = on_gate
        self.listen = listen
        self.is_healthy = True
        self.news = asyncio.Event()  # Set it after telling the controller anything.

    def log_in(self):
        # The official client only finds the credentials. Its models would cost more than all planning.
        from kubernetes import client, config  # Not sooner: it imports faster once `main` has calmed the gc.

        settings = client.Configuration()
        if self.kubeconfig:
            config.load_kube_config(self.kubeconfig, client_configuration=settings)
            proxy = proxy_in(config.kube_config.KubeConfigMerger(self.kubeconfig).config)
        else:
            config.load_incluster_config(client_configuration=settings)
            proxy = None
        self.host = settings.host.rstrip("/")
        self.route = {"ssl": tls_of(settings), "proxy": proxy}
        if self.host.startswith("https"):
            self.route["server_hostname"] = settings.tls_server_name
        self.credentials = {each["key"]: each["value"].strip() for each in settings.auth_settings().values()}
        self.is_anonymous = not (self.credentials or settings.cert_file)

    def request(self, method, path, body=None, headers=(), timeout=30):
        options = {"headers": self.credentials | dict(headers), "timeout": aiohttp.ClientTimeout(timeout)}
        return self.session.request(method, self.host + path, data=body, **self.route, **options)

    async def make(self, call):
        credentials = self.credentials
        body = b""
        try:
            async with self.request(call.method, call.path, call.body, call.headers, call.timeout) as reply:
                if call.is_watch and reply.ok:
                    while (piece := await reply.content.readany()) and self.controller.received(call, piece):
                        self.news.set()
                else:
                    body = await reply.read()
            # Tokens expire, and a credential plugin that has failed gives none.
            is_logged_out = reply.status == 401 or (reply.status == 403 and self.is_anonymous)
            if is_logged_out and credentials is self.credentials:
                self.log_in()
            self.controller.finished(call, reply.status, body, reply.headers.get("Retry-After"))
        except Exception as error:
            self.controller.finished(call, 0, repr(error).encode())
        self.news.set()

    async def work_on(self, workload, gate):
        try:
            await self.on_gate(self, workload, gate)
        except Exception:
            logging.exception("%s: its %s gate will be tried again", workload, gate.kind)
            self.controller.ask_again(workload, gate.id)
        self.news.set()

    async def serve_probes(self):
        from aiohttp import web

        async def metrics(_):
            return web.Response(text=self.controller.metrics())

        async def health(_):
            return (
                web.Response(text="ok") if self.is_healthy else web.Response(status=503, text="see the log")
            )

        app = web.Application()
        app.add_routes([web.get("/metrics", metrics), web.get("/healthz", health)])
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        host, _, port = self.listen.rpartition(":")
        await web.TCPSite(runner, host.strip("[]") or None, int(port)).start()
        return runner

    def stop(self):
        self.controller.stop()
        self.news.set()

    async def run(self, stop_on=()):
        self.log_in()
        for each in stop_on:
            asyncio.get_running_loop().add_signal_handler(each, self.stop)
        probes = await self.serve_probes() if self.listen else None
        tasks = weakref.WeakSet()
        connector = aiohttp.TCPConnector(limit=0)
        self.session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        async with self.session, asyncio.TaskGroup() as group:
            while not (work := self.controller.step(now=(now := datetime.now(UTC)))).is_over:
                self.is_healthy = work.is_healthy
                for level, line in work.log:
                    logging.log(level, line)
                tasks.update(group.create_task(self.make(call)) for call in work.calls)
                for _, gate in work.closed_gates:
                    for task in [each for each in tasks if each.get_name() == gate.id]:
                        task.cancel()
                for workload, gate in work.gates if self.on_gate else ():
                    tasks.add(group.create_task(self.work_on(workload, gate), name=gate.id))
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(work.wake_at and (work.wake_at - now).total_seconds()):
                        await self.news.wait()
                self.news.clear()
            for task in tasks:
                task.cancel()
        if probes:
            await probes.cleanup()


class Unhurried(selectors.DefaultSelector):
    def select(self, timeout=None):
        if timeout != 0:  # Waking for each packet takes more CPU than waking for a batch of them.
            time.sleep(0.02)
        return super().select(timeout)


def main(kinds=None, on_gate=None):
    # `on_gate(driver, workload, gate)` is awaited for each gate that opens, and cancelled if that closes.
    parser = argparse.ArgumentParser()
    parser.add_argument("--kubeconfig", help="by default $KUBECONFIG, or else the pod's service account")
    parser.add_argument("--namespace", help="by default, all")
    parser.add_argument("--listen", metavar="HOST:PORT", help="serve /metrics and /healthz there")
    if kinds is None:
        parser.add_argument("--machine-sets", action="store_true", help="and not Deployments")
    given = parser.parse_args()
    kinds = kinds or [MACHINE_SET if given.machine_sets else "Deployment"]
    controller = Controller(
        kinds, namespace=given.namespace, identity=f"{socket.gethostname()}_{uuid.uuid4()}"
    )
    driver = Driver(controller, given.kubeconfig, on_gate, given.listen)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    gc.set_threshold(500_000)  # The cache has no cycles, so frequent collections would find nothing.
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(Unhurried())) as runner:
        runner.run(driver.run(stop_on=(signal.SIGINT, signal.SIGTERM)))


if __name__ == "__main__":
    main()
