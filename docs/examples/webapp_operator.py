"""A kopf operator for the WebApps of webapp.py. kopf watches, and the loop of controller.py plans and sends.

    kubectl apply -f webapp-crd.yaml -f webapp-rbac.yaml
    kopf run --standalone --all-namespaces webapp_operator.py

A WebApp's strategy can be a canary or blue-green. An `analysis` step fails if a new pod has restarted.
People steer it by an annotation:

    kubectl annotate webapp NAME example.com/command=promote    # or abort, or retry

Run one at a time, for the reason that controller.py gives.
"""

import asyncio
import os

import kopf
from controller import Api, Controller, log, path_of
from webapp import WEBAPP

import reconcile
from reconcile import rollout
from reconcile.fleet import Fleet

SETS, PODS = reconcile.Kind("apps/v1", "ReplicaSet", "replicasets"), reconcile.Kind("v1", "Pod", "pods")
WATCHED = [WEBAPP, *WEBAPP.reads, SETS, PODS, reconcile.Kind("v1", "Service", "services")]
COMMAND, COMMANDS = (
    "example.com/command",
    {"promote": rollout.promote, "abort": rollout.abort, "retry": rollout.retry},
)
RELIST_SECONDS = 600


class Operator(Controller):
    def has_work(self, plan):
        return (
            plan.actions
            or self.check_in(plan)
            or COMMAND in self.fleet.get(plan.workload).metadata.annotations
        )

    def check_in(self, plan):
        return next((gate for gate in plan.gates if gate.kind.lower().endswith("analysis")), None)

    async def send(self, plan):
        """Commands and checks wait for a plan with nothing to write, and so see what is stored."""
        if plan.actions or not (webapp := self.fleet.get(plan.workload)):
            await super().send(plan)
        elif command := webapp.metadata.annotations.get(COMMAND):
            await self.obey(webapp, command)
        elif gate := self.check_in(plan):
            pods = await self.select(PODS, webapp, f"pod-template-hash={gate.canary}")
            restarts = sum(
                each["restartCount"]
                for pod in pods["items"]
                for each in pod["status"].get("containerStatuses", ())
            )
            sets = await self.select(SETS, webapp)
            await super().send(
                rollout.answer(webapp, sets, gate.id, passed=not restarts, detail=f"{restarts} restarts")
            )

    async def obey(self, webapp, command):
        try:
            plan = COMMANDS[command](webapp, await self.select(SETS, webapp))
        except (KeyError, reconcile.InvalidInput) as error:
            plan = reconcile.Plan(webapp.ref)
            await self.tell(webapp.ref, "CommandRefused", f"{command}: {error}")
        # The annotation goes first. A command that is lost can be repeated, and one that acts twice not
        # undone.
        taken = reconcile.Annotate(webapp.name, {COMMAND: None}, target=webapp.ref)
        await super().send(reconcile.Plan(webapp.ref, (taken, *plan.actions)))

    async def select(self, kind, webapp, *more):
        selector = ",".join([str(webapp.spec.selector), *more])
        return await self.api.call("GET", path_of(kind, webapp.metadata.namespace), labelSelector=selector)


@kopf.on.startup()
async def start(memo, settings, **_):
    settings.posting.enabled = False
    settings.scanning.disabled = True  # Watching CRDs and namespaces would need more rights.
    memo.controller = Operator(Api(os.environ.get("KUBECONFIG")), Fleet(kinds=[WEBAPP]))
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
