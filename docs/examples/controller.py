"""A Deployment controller on the official client: list, watch, plan, send.

    python controller.py --kubeconfig FILE --namespace NAME

Run it only where Kubernetes' own Deployment controller is off. For a kind of your own, put your
`reconcile.Kind` in WATCHED and in `Fleet(kinds=[...])`.
"""

import argparse
import json
import logging
import queue
import threading
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

from kubernetes import client, config, dynamic, watch

import reconcile
from reconcile.fleet import Fleet

WATCHED = [("apps/v1", "Deployment"), ("apps/v1", "ReplicaSet"), ("v1", "Pod")]
log = logging.getLogger("controller")


def follow(api, resource, namespace, inbox):
    """List, then watch from the list's version. Whenever the watch breaks, list again."""
    while True:
        try:
            listing = json.loads(api.get(resource, namespace=namespace, serialize=False).data)
            inbox.put((resource.kind, listing))
            since = listing["metadata"]["resourceVersion"]
            for event in api.watch(resource, namespace, resource_version=since, watcher=watch.Watch()):
                inbox.put((None, event))
        except Exception:
            log.exception("watching %s failed", resource.kind)
            time.sleep(2)


def act(api, fleet, workload, failures):
    now = datetime.now(UTC)
    try:
        plan = fleet.plan(workload, now=now)
        for request in reconcile.to_requests(plan):
            api.request(request.method, request.path, body=request.body, content_type=request.content_type)
    except reconcile.InvalidInput as error:
        log.error("%s", error)  # Only a change to the objects can help, and that wakes the workload.
    except Exception as error:
        if getattr(error, "status", None) in (404, 409):
            delay = 1  # The view was stale. The event that mends it will most likely come sooner.
        else:
            failures[workload.key] += 1
            delay = 2 ** min(failures[workload.key], 8)
            log.error("%s: %s; trying again in %d s", workload, error, delay)
        fleet.retry(workload, at=now + timedelta(seconds=delay), ignore_events=delay > 1)
    else:
        failures.pop(workload.key, None)
        if plan.actions:
            log.info("%s", plan)


def run(api, namespace):
    fleet, inbox, failures = Fleet(), queue.Queue(), Counter()
    for api_version, kind in WATCHED:
        resource = api.resources.get(api_version=api_version, kind=kind)
        threading.Thread(target=follow, args=(api, resource, namespace, inbox), daemon=True).start()
    unlisted = {kind for _, kind in WATCHED}
    while True:
        wait = fleet.next_due and max(0, (fleet.next_due - datetime.now(UTC)).total_seconds())
        try:
            kind, news = inbox.get(timeout=wait)
            if kind:
                fleet.relist(kind, news)
                unlisted.discard(kind)
            else:
                fleet.observe(news)
        except queue.Empty:
            pass
        # Planning before every kind has been listed would take the missing sets for absent.
        if not unlisted and inbox.empty():
            for workload in fleet.due(now=datetime.now(UTC)):
                act(api, fleet, workload, failures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--kubeconfig", required=True)
    parser.add_argument("--namespace", required=True)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    settings = client.Configuration()
    config.load_kube_config(arguments.kubeconfig, client_configuration=settings)
    run(dynamic.DynamicClient(client.ApiClient(settings)), arguments.namespace)
