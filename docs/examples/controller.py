"""An async driver for `reconcile.controller`. It needs the packages `aiohttp` and `kubernetes`.

    python controller.py [--kubeconfig FILE] [--namespace NAME] [--machine-sets]

Run like that, it is the Deployment controller of a cluster where Kubernetes' own is off. With --machine-sets,
it rolls OpenShift's MachineSets instead. For a kind of your own, call `main([YOUR_KIND])`.

Any number of copies may run. They take turns by a Lease.
"""

import argparse
import asyncio
import contextlib
import gc
import logging
import selectors
import signal
import socket
import ssl
import time
import uuid
import weakref
from datetime import UTC, datetime

import aiohttp
from kubernetes import client, config

import reconcile
from reconcile.controller import Controller

MACHINE_SET = reconcile.Kind("machine.openshift.io/v1beta1", "MachineSet", "machinesets")


class Driver:
    def __init__(self, controller, kubeconfig=None, on_gate=None):
        self.controller, self.kubeconfig, self.on_gate = controller, kubeconfig, on_gate
        self.news = asyncio.Event()  # Set it after telling the controller anything.

    def log_in(self):
        # The official client only finds the credentials. Its models would cost more than all planning.
        settings = client.Configuration()
        if self.kubeconfig:
            config.load_kube_config(self.kubeconfig, client_configuration=settings)
        else:
            config.load_incluster_config(client_configuration=settings)
        self.host, self.tls = settings.host, ssl.create_default_context(cafile=settings.ssl_ca_cert)
        if settings.cert_file:
            self.tls.load_cert_chain(settings.cert_file, settings.key_file)
        self.credentials = {each["key"]: each["value"] for each in settings.auth_settings().values()}

    def request(self, method, path, body=None, headers=(), timeout=30):
        options = {"headers": self.credentials | dict(headers), "timeout": aiohttp.ClientTimeout(timeout)}
        return self.session.request(method, self.host + path, data=body, ssl=self.tls, **options)

    async def make(self, call):
        credentials, body = self.credentials, b""
        try:
            async with self.request(call.method, call.path, call.body, call.headers, call.timeout) as reply:
                if call.is_watch and reply.ok:
                    while (piece := await reply.content.readany()) and self.controller.received(call, piece):
                        self.news.set()
                else:
                    body = await reply.read()
            if reply.status == 401 and credentials is self.credentials:  # Tokens expire.
                self.log_in()
            self.controller.finished(call, reply.status, body, reply.headers.get("Retry-After"))
        except Exception as error:
            self.controller.finished(call, 0, repr(error).encode())
        self.news.set()

    def stop(self):
        self.controller.stop()
        self.news.set()

    async def run(self, stop_on=()):
        self.log_in()
        for each in stop_on:
            asyncio.get_running_loop().add_signal_handler(each, self.stop)
        tasks, connector = weakref.WeakSet(), aiohttp.TCPConnector(limit=0)
        self.session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        async with self.session, asyncio.TaskGroup() as group:
            while not (work := self.controller.step(now=(now := datetime.now(UTC)))).is_over:
                for level, line in work.log:
                    logging.log(level, line)
                checks = [self.on_gate(self, *each) for each in work.gates if self.on_gate]
                tasks.update(map(group.create_task, [*map(self.make, work.calls), *checks]))
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(work.wake_at and (work.wake_at - now).total_seconds()):
                        await self.news.wait()
                self.news.clear()
            for task in tasks:
                task.cancel()


class Unhurried(selectors.DefaultSelector):
    def select(self, timeout=None):
        if timeout != 0:  # Waking for each packet takes more CPU than waking for a batch of them.
            time.sleep(0.01)
        return super().select(timeout)


def main(kinds=None, on_gate=None):
    # `on_gate(driver, workload, gate)` is awaited for each gate that opens.
    parser = argparse.ArgumentParser()
    parser.add_argument("--kubeconfig", help="by default, the pod's service account")
    parser.add_argument("--namespace", help="by default, all")
    if kinds is None:
        parser.add_argument("--machine-sets", action="store_true", help="and not Deployments")
    given, identity = parser.parse_args(), f"{socket.gethostname()}_{uuid.uuid4()}"
    kinds = kinds or [MACHINE_SET if given.machine_sets else "Deployment"]
    controller = Controller(kinds, namespace=given.namespace, identity=identity)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    gc.set_threshold(500_000)  # The cache has no cycles, so frequent collections would find nothing.
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(Unhurried())) as runner:
        runner.run(Driver(controller, given.kubeconfig, on_gate).run(stop_on=(signal.SIGINT, signal.SIGTERM)))


if __name__ == "__main__":
    main()
