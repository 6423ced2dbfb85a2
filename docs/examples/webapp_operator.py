"""A kopf operator for the WebApps of webapp.py. kopf watches, and the loop of controller.py plans and sends.

    kubectl apply -f webapp-crd.yaml -f webapp-rbac.yaml
    kopf run --standalone --all-namespaces webapp_operator.py

Run one at a time, for the reason that controller.py gives.
"""

import asyncio
import os

import kopf
from controller import Api, Controller, log
from webapp import WEBAPP

import reconcile
from reconcile.fleet import Fleet

WATCHED = [
    WEBAPP,
    *WEBAPP.reads,
    reconcile.Kind("apps/v1", "ReplicaSet", "replicasets"),
    reconcile.Kind("v1", "Pod", "pods"),
]
RELIST_SECONDS = 600


@kopf.on.startup()
async def start(memo, settings, **_):
    settings.posting.enabled = False
    settings.scanning.disabled = True  # Watching CRDs and namespaces would need more rights.
    memo.controller = Controller(Api(os.environ.get("KUBECONFIG")), Fleet(kinds=[WEBAPP]))
    # The controller's loop, and a task for each namespace that has had a WebApp.
    memo.tasks = {None: asyncio.create_task(memo.controller.run())}


@kopf.on.cleanup()
async def stop(memo, **_):
    for task in memo.tasks.values():
        task.cancel()
    await asyncio.gather(*memo.tasks.values(), return_exceptions=True)
    await memo.controller.api.session.close()


async def observe(event, resource, namespace, memo, **_):
    if resource.plural == WEBAPP.plural and namespace not in memo.tasks:
        memo.tasks[namespace] = asyncio.create_task(keep_listed(memo.controller, namespace))
    if namespace in memo.tasks:
        kind = next(each for each in WATCHED if each.plural == resource.plural)
        memo.controller.took(memo.controller.fleet.observe(event, kind=kind))


for each in WATCHED:
    kopf.on.event(*each.api_version.split("/"), each.plural)(observe)


async def keep_listed(controller, namespace):
    """kopf says neither when it has listed everything, nor what was deleted while its watch was down."""
    while True:
        try:
            for kind in WATCHED:
                pages = await controller.api.list(kind, namespace)
                controller.took(controller.fleet.relist(kind, pages, namespace=namespace))
            controller.listed.add(namespace)
            await asyncio.sleep(RELIST_SECONDS)
        except Exception as error:
            log.warning("listing %s: %r", namespace, error)
            await asyncio.sleep(5)
