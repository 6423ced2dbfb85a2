"""A kopf operator for WebApps, a custom kind that rolls out exactly as a Deployment does.

kubectl apply -f webapp-crd.yaml -f webapp-rbac.yaml
kopf run --standalone --all-namespaces webapp_operator.py
"""

import asyncio
import contextlib
import json
from collections import defaultdict
from datetime import UTC, datetime

import kopf
from kubernetes import client, config, dynamic

import reconcile

WEBAPP = reconcile.Kind("example.com/v1", "WebApp", "webapps")
# Set when something in a namespace changes: one event for each WebApp there.
alarms = defaultdict(dict)


@kopf.on.startup()
def connect(memo, settings, **_):
    settings.posting.enabled = False
    settings.scanning.disabled = True  # Watching CRDs and namespaces would need more rights.
    config.load_config()  # From KUBECONFIG, or from the pod's service account.
    memo.api = dynamic.DynamicClient(client.ApiClient())


@kopf.on.event("example.com", "v1", "webapps")
@kopf.on.event("apps", "v1", "replicasets")
@kopf.on.event("", "v1", "pods")
async def wake(namespace, **_):
    for alarm in alarms[namespace].values():
        alarm.set()


@kopf.daemon("example.com", "v1", "webapps", cancellation_timeout=1)
async def roll_out(namespace, name, memo, logger, **_):
    alarm = alarms[namespace][name] = asyncio.Event()
    failures = 0
    try:
        while True:
            alarm.clear()
            try:
                wake_at = await asyncio.to_thread(step, memo.api, namespace, name, logger)
                failures, wait = 0, wake_at and (wake_at - datetime.now(UTC)).total_seconds()
            except reconcile.InvalidInput as error:
                logger.error("%s", error)
                wait = None  # Only a change to the objects can help.
            except Exception as error:
                if getattr(error, "status", None) in (404, 409):
                    wait = 1  # The view was stale: plan again.
                else:
                    failures += 1
                    logger.error("%s; backing off", error)
                    await asyncio.sleep(2 ** min(failures, 8))
                    continue
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(alarm.wait(), wait)
    finally:
        del alarms[namespace][name]


def step(api, namespace, name, logger):
    def get(path):
        return json.loads(api.request("GET", path, serialize=False).data)

    webapp = get(f"/apis/example.com/v1/namespaces/{namespace}/webapps/{name}")
    sets = get(f"/apis/apps/v1/namespaces/{namespace}/replicasets")
    pods = get(f"/api/v1/namespaces/{namespace}/pods")
    plan = reconcile.plan(webapp, sets, pods, now=datetime.now(UTC), kinds=[WEBAPP])
    for request in reconcile.to_requests(plan):
        api.request(request.method, request.path, body=request.body, content_type=request.content_type)
    if plan.actions:
        logger.info("%s", plan)
    return plan.wake_at
