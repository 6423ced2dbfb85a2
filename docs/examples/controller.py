"""A Deployment controller: list, watch, plan, send.

    python controller.py --kubeconfig FILE [--namespace NAME]

It is for a cluster where Kubernetes' own Deployment controller is off. For a kind of your own, put
its `reconcile.Kind` in WATCHED and in `Fleet(kinds=[...])`.

Run one at a time, as a Deployment of one replica with the strategy Recreate, or under a Lease. Two
miss each other's writes: they converge, but can overshoot the surge limit for a moment.
"""

import argparse
import json
import logging
import queue
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

import urllib3
from kubernetes import client, config

import reconcile
from reconcile.fleet import Fleet

WATCHED = [
    reconcile.Kind("apps/v1", "Deployment", "deployments"),
    reconcile.Kind("apps/v1", "ReplicaSet", "replicasets"),
    reconcile.Kind("v1", "Pod", "pods"),
]
SENDERS, PAGE_SIZE, WATCH_SECONDS = 8, 500, 300
log = logging.getLogger("controller")


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class Api:
    """Plain JSON on the official client's connections. Its models would cost more than all the planning."""

    def __init__(self, kubeconfig=None):
        self.settings = client.Configuration()
        load = config.load_kube_config if kubeconfig else config.load_incluster_config
        load(*filter(None, [kubeconfig]), client_configuration=self.settings)
        self.settings.connection_pool_maxsize = SENDERS + len(WATCHED)
        self.pool = client.ApiClient(self.settings).rest_client.pool_manager

    def open(self, method, path, body=None, content_type="application/json", seconds=30, **query):
        headers = {"Content-Type": content_type}
        headers |= {
            each["key"]: each["value"] for each in self.settings.auth_settings().values() if each["value"]
        }
        options = {"fields": query} if body is None else {"body": json.dumps(body)}
        options |= {
            "timeout": urllib3.Timeout(connect=10, read=seconds),
            "retries": False,
            "preload_content": False,
        }
        response = self.pool.request(method, self.settings.host + path, headers=headers, **options)
        if response.status >= 300:
            raise Refused(response.status, response.data.decode()[:500])
        return response

    def call(self, *arguments, **query):
        return json.loads(self.open(*arguments, **query).data)

    def send(self, request):
        return self.call(request.method, request.path, request.body, request.content_type)

    def list(self, kind, namespace):
        pages = [self.call("GET", path_of(kind, namespace), limit=PAGE_SIZE)]
        while token := pages[-1]["metadata"].get("continue"):
            pages.append(self.call("GET", path_of(kind, namespace), limit=PAGE_SIZE, **{"continue": token}))
        return pages

    def watch(self, kind, namespace, version):
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": WATCH_SECONDS}
        path = path_of(kind, namespace)
        for line in self.open("GET", path, seconds=WATCH_SECONDS + 30, resourceVersion=version, **query):
            event = json.loads(line)
            if event["type"] == "ERROR":
                raise Refused(event["object"].get("code"), event["object"].get("message"))
            yield event

    def tell(self, plan):
        """An Event for what a plan did to the sets. Losing one is no reason to try again."""
        told = [each for each in plan.actions if isinstance(each, reconcile.Create | reconcile.Scale)]
        if not told:
            return
        about, now = plan.workload, f"{datetime.now(UTC):%FT%TZ}"
        subject = {"apiVersion": about.kind.api_version, "kind": about.kind.name, "uid": about.uid}
        event = {
            "metadata": {"generateName": f"{about.name}-"},
            "involvedObject": {**subject, "namespace": about.namespace, "name": about.name},
            "reason": told[0].code,
            "message": "; ".join(f"{each.summary}: {each.reason}" for each in told)[:1024],
            **{
                "type": "Normal",
                "source": {"component": "reconcile"},
                "firstTimestamp": now,
                "lastTimestamp": now,
            },
        }
        try:
            self.call("POST", f"/api/v1/namespaces/{about.namespace}/events", event)
        except Exception as error:
            log.warning("%s: no Event: %s", about, error)


def path_of(kind, namespace):
    root = f"/apis/{kind.api_version}" if "/" in kind.api_version else "/api/v1"
    return f"{root}/namespaces/{namespace}/{kind.plural}" if namespace else f"{root}/{kind.plural}"


def try_again(fleet, workload, error, failures):
    if getattr(error, "status", None) in (404, 409):
        delay = 1  # The view was stale. The event that mends it will most likely come sooner.
    else:
        failures[workload.key] += 1
        delay = 2 ** min(failures[workload.key], 8)
        log.error("%s: %s; trying again in %d s", workload, error, delay)
    fleet.retry(workload, at=datetime.now(UTC) + timedelta(seconds=delay), ignore_events=delay > 1)


class Controller:
    """Only the main thread touches the fleet. The others hand it work through `inbox`."""

    def __init__(self, api, namespace):
        self.api, self.namespace, self.fleet = api, namespace, Fleet()
        self.inbox, self.senders = queue.SimpleQueue(), ThreadPoolExecutor(SENDERS)
        self.unlisted, self.in_flight, self.failures = set(WATCHED), set(), Counter()
        # By key, in the order in which they fell due, so that a busy workload starves no other.
        self.line = {}
        self.stopping = False

    def run(self):
        for kind in WATCHED:
            threading.Thread(target=self.follow, args=[kind], daemon=True).start()
        while not self.stopping or self.in_flight:
            self.take_news()
            # Planning before every kind has been listed would take the missing sets for absent.
            if not (self.unlisted or self.stopping):
                self.plan_due()

    def stop(self, *_):
        """Finish the plans that are being sent, and start no other."""
        self.stopping = True
        self.inbox.put(lambda: None)

    def take_news(self):
        alarm = None if self.stopping else self.fleet.next_due
        try:
            first = self.inbox.get(timeout=alarm and max(0, (alarm - datetime.now(UTC)).total_seconds()))
        except queue.Empty:
            return
        # Only what is here already: under steady churn, the inbox is never empty.
        for work in [first, *(self.inbox.get() for _ in range(self.inbox.qsize()))]:
            for error in work() or ():
                log.error("%s", error)

    def plan_due(self):
        now = datetime.now(UTC)
        due = {workload.key: workload for workload in self.fleet.due(now=now)}
        self.line = {key: due[key] for key in self.line | due if key in due}
        for key in [key for key in self.line if key not in self.in_flight]:
            if len(self.in_flight) == SENDERS:
                break
            try:
                plan = self.fleet.plan(self.line.pop(key), now=now)
            except reconcile.InvalidInput as error:
                log.error("%s", error)  # Only a change to the objects can help, and that wakes it.
                continue
            if plan.actions:
                self.in_flight.add(key)
                self.senders.submit(self.send, plan)

    def send(self, plan):
        answers, failure = [], None
        try:
            for request in reconcile.to_requests(plan):
                answers.append((request, self.api.send(request)))
            log.debug("%s", plan)
            self.api.tell(plan)
        except Exception as error:
            failure = error
        self.inbox.put(partial(self.land, plan.workload, answers, failure))

    def land(self, workload, answers, failure):
        self.in_flight.remove(workload.key)
        for request, answer in answers:
            self.fleet.sent(request, answer)
        if failure:
            try_again(self.fleet, workload, failure, self.failures)
        else:
            self.failures.pop(workload.key, None)

    def follow(self, kind):
        """List once, then watch from the last version seen. Only if that has expired, list again."""
        version = None
        while True:
            try:
                if version is None:
                    pages = self.api.list(kind, self.namespace)
                    self.inbox.put(partial(self.relist, kind, pages))
                    version = pages[-1]["metadata"]["resourceVersion"]
                for event in self.api.watch(kind, self.namespace, version):
                    self.inbox.put(partial(self.fleet.observe, event))
                    version = event["object"]["metadata"]["resourceVersion"]
            except Exception as error:
                log.warning("watching %s: %s", kind.plural, error)
                version = None if getattr(error, "status", None) == 410 else version
                time.sleep(1)

    def relist(self, kind, pages):
        self.unlisted.discard(kind)
        return self.fleet.relist(kind, pages, namespace=self.namespace)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--kubeconfig", help="by default, the pod's service account")
    parser.add_argument("--namespace", help="by default, all")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    controller = Controller(Api(arguments.kubeconfig), arguments.namespace)
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, controller.stop)
    controller.run()
