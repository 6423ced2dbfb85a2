"""A Deployment controller: list, watch, plan, send. It needs the packages `kubernetes` and `aiohttp`.

    python controller.py --kubeconfig FILE [--namespace NAME] [--machine-sets]

It is for a cluster where Kubernetes' own Deployment controller is off. For a kind of your own, put
its `reconcile.Kind` in WATCHED and in `Fleet(kinds=[...])`. With --machine-sets, it rolls OpenShift's own
MachineSets instead, beside their controllers.

Run one at a time, as a Deployment of one replica with the strategy Recreate, or under a Lease. Two
miss each other's writes: they converge, but can overshoot the surge limit for a moment.
"""

import argparse
import asyncio
import contextlib
import gc
import json
import logging
import signal
import ssl
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import aiohttp
from kubernetes import client, config

import reconcile
from reconcile.fleet import Fleet

WATCHED = [
    reconcile.Kind("apps/v1", "Deployment", "deployments"),
    reconcile.Kind("apps/v1", "ReplicaSet", "replicasets"),
    reconcile.Kind("v1", "Pod", "pods"),
]
MACHINE_KINDS = [
    reconcile.Kind("machine.openshift.io/v1beta1", "MachineSet", "machinesets"),
    reconcile.Kind("machine.openshift.io/v1beta1", "Machine", "machines"),
    reconcile.Kind("v1", "Node", "nodes"),
]
MOST_IN_FLIGHT, PAGE_SIZE, WATCH_SECONDS = 8, 500, 300
MILESTONES = {"SetCreated", "Adopted", "RolledBack", "RolloutCompleted", "RolloutAborted", "GateOpened"}
MILESTONES |= {"MachineSetAside", "MachineRetired"}
log = logging.getLogger("controller")


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class Api:
    """Plain JSON. The official client only finds the credentials: its models cost more than all planning."""

    def __init__(self, kubeconfig=None):
        self.settings = settings = client.Configuration()
        if kubeconfig:
            config.load_kube_config(kubeconfig, client_configuration=settings)
        else:
            config.load_incluster_config(client_configuration=settings)
        tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
        # A watch event is one line, which can be as large as an object.
        self.session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=tls), read_bufsize=2**22)
        self.credentials, self.renew_at = {}, 0

    @contextlib.asynccontextmanager
    async def open(self, method, path, body=None, content_type="application/json", seconds=30, **query):
        if time.monotonic() > self.renew_at:  # Tokens are rotated.
            self.credentials = {each["key"]: each["value"] for each in self.settings.auth_settings().values()}
            self.renew_at = time.monotonic() + 30
        async with self.session.request(
            method,
            self.settings.host + path,
            params=query,
            data=body and json.dumps(body),
            headers={**self.credentials, "Content-Type": content_type},
            timeout=aiohttp.ClientTimeout(total=seconds),
        ) as response:
            if response.status >= 300:
                raise Refused(response.status, (await response.text())[:500])
            yield response

    async def call(self, *arguments, **query):
        async with self.open(*arguments, **query) as response:
            return json.loads(await response.read())

    async def list(self, kind, namespace):
        path = path_of(kind, namespace)
        pages = [await self.call("GET", path, limit=PAGE_SIZE)]
        while token := pages[-1]["metadata"].get("continue"):
            pages.append(await self.call("GET", path, limit=PAGE_SIZE, **{"continue": token}))
        return pages

    async def watch(self, kind, namespace, version):
        query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
        query |= {"timeoutSeconds": WATCH_SECONDS, "seconds": WATCH_SECONDS + 30}
        async with self.open("GET", path_of(kind, namespace), **query) as response:
            async for line in response.content:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise Refused(event["object"].get("code"), event["object"].get("message"))
                yield event


def path_of(kind, namespace):
    root = f"/apis/{kind.api_version}" if "/" in kind.api_version else "/api/v1"
    is_scoped = namespace and kind.name != "Node"
    return f"{root}/namespaces/{namespace}/{kind.plural}" if is_scoped else f"{root}/{kind.plural}"


class Controller:
    """Plans what is due, and sends the plans: several at once, but never two of one workload."""

    def __init__(self, api, fleet):
        self.api, self.fleet, self.news = api, fleet, asyncio.Event()
        # The namespaces of which every kind has been listed, or None for all. Elsewhere, sets could be
        # missed.
        self.listed = set()
        self.in_flight, self.failures = {}, Counter()

    def took(self, errors=()):
        """Call this with what `fleet.observe` or `fleet.relist` returns."""
        for error in errors:
            log.error("%s", error)
        self.news.set()

    async def run(self):
        """Until it is cancelled. The plans that are being sent then still finish."""
        line = {}
        try:
            while True:
                now = datetime.now(UTC)
                due = {
                    each.key: each for each in self.fleet.due(now=now) if self.listed & {None, each.namespace}
                }
                # First come, first served, so that a busy workload starves no other.
                line = {key: due[key] for key in line | due if key in due}
                for key in list(line):
                    if key not in self.in_flight and len(self.in_flight) < MOST_IN_FLIGHT:
                        self.start(line.pop(key), now)
                await self.rest()
        finally:
            await asyncio.gather(*self.in_flight.values())

    async def rest(self):
        alarm = self.fleet.next_due
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(alarm and (alarm - datetime.now(UTC)).total_seconds()):
                await self.news.wait()
        await asyncio.sleep(0.02)  # Events come in bursts, and one plan can answer a whole burst.
        self.news.clear()

    def start(self, workload, now):
        try:
            plan = self.fleet.plan(workload, now=now)
        except reconcile.InvalidInput as error:
            log.error("%s", error)  # Only a change to the objects can help, and that wakes the workload.
            return
        if self.has_work(plan):
            self.in_flight[workload.key] = asyncio.create_task(self.carry_out(plan))

    def has_work(self, plan):
        return bool(plan.actions)

    async def carry_out(self, plan):
        workload = plan.workload
        try:
            await self.send(plan)
            self.failures.pop(workload.key, None)
        except Exception as error:
            delay = 1  # After a stale view, the event that mends it will most likely come sooner.
            if getattr(error, "status", None) not in (404, 409):
                self.failures[workload.key] += 1
                delay = 2 ** min(self.failures[workload.key], 8)
                log.error("%s: %r; trying again in %d s", workload, error, delay)
            at = datetime.now(UTC) + timedelta(seconds=delay)
            self.fleet.retry(workload, at=at, ignore_events=delay > 1)
        finally:
            del self.in_flight[workload.key]
            self.news.set()

    async def send(self, plan):
        for request in reconcile.to_requests(plan):
            answer = await self.api.call(request.method, request.path, request.body, request.content_type)
            self.fleet.sent(request, answer)
        # An Event for every step would be a quarter of all the writes. These are a rollout's milestones.
        for action in plan.actions:
            if action.code in MILESTONES or (isinstance(action, reconcile.Scale) and not action.replicas):
                await self.tell(plan.workload, action.code, f"{action.summary}: {action.reason}")

    async def tell(self, workload, code, message):
        kind, now = workload.kind, f"{datetime.now(UTC):%FT%TZ}"
        where = {"namespace": workload.namespace, "name": workload.name, "uid": workload.uid}
        event = {
            "metadata": {"generateName": f"{workload.name}-"},
            "involvedObject": {"apiVersion": kind.api_version, "kind": kind.name, **where},
            "source": {"component": "reconcile"},
            "type": "Normal",
            "reason": code,
            "message": message[:1024],
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        try:
            await self.api.call("POST", f"/api/v1/namespaces/{workload.namespace}/events", event)
        except Exception as error:  # A lost Event is no reason to hold the rollout up.
            log.warning("%s: no Event: %r", workload, error)


async def follow(controller, kind, namespace, unlisted):
    """List once, then watch from the last version seen. Only if that has expired, list again."""
    api, fleet, version = controller.api, controller.fleet, None
    while True:
        try:
            if version is None:
                pages = await api.list(kind, namespace)
                controller.took(fleet.relist(kind, pages, namespace=namespace))
                version = pages[-1]["metadata"]["resourceVersion"]
                unlisted.discard(kind)
                if not unlisted:
                    controller.listed.add(namespace)
            async for event in api.watch(kind, namespace, version):
                controller.took(fleet.observe(event))
                version = event["object"]["metadata"]["resourceVersion"]
        except Exception as error:
            log.warning("watching %s: %r", kind.plural, error)
            version = None if getattr(error, "status", None) == 410 else version
            await asyncio.sleep(1)


async def main(kubeconfig, namespace, machine_sets=False):
    watched = MACHINE_KINDS if machine_sets else WATCHED
    controller, unlisted, stop = Controller(Api(kubeconfig), Fleet()), set(watched), asyncio.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(each, stop.set)
    async with controller.api.session, asyncio.TaskGroup() as group:
        work = [controller.run(), *(follow(controller, kind, namespace, unlisted) for kind in watched)]
        tasks = list(map(group.create_task, work))
        await stop.wait()
        for task in tasks:
            task.cancel()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--kubeconfig", help="by default, the pod's service account")
    parser.add_argument("--namespace", help="by default, all")
    parser.add_argument("--machine-sets", action="store_true", help="roll MachineSets, and not Deployments")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    gc.freeze()  # Spares the collector the thousands of classes that the official client brings.
    asyncio.run(main(**vars(parser.parse_args())))
