"""Each client's own objects, as a real server fills them, and each client's way of sending a request."""

import asyncio
import re
from datetime import UTC, datetime

import pytest

import reconcile
from docs.examples.shop_operator import SHOP
from reconcile import testing
from reconcile.fleet import Fleet
from reconcile.releases import Stage, plan_release
from tests.helpers import DOCS
from tests.live.namespace import new_shop
from tests.live.templates import CONTAINER
from tests.releases.cluster import config
from tests.simulation.builders import manifest

NOW = datetime.now(UTC)


def official(kubeconfig):
    kubernetes = pytest.importorskip("kubernetes")
    return kubernetes, kubernetes.config.new_client_from_config(kubeconfig)


def typed(kubeconfig, namespace):
    kubernetes, api = official(kubeconfig)
    apps, core = kubernetes.client.AppsV1Api(api), kubernetes.client.CoreV1Api(api)
    sets, pods = apps.list_namespaced_replica_set(namespace), core.list_namespaced_pod(namespace)
    return apps.read_namespaced_deployment("web", namespace), sets, pods


def typed_items(kubeconfig, namespace):
    workload, sets, pods = typed(kubeconfig, namespace)
    workload.kind = workload.api_version = None
    return workload, iter(sets.items), pods.items


def dynamic(kubeconfig, namespace):
    kubernetes, api = official(kubeconfig)
    resources = kubernetes.dynamic.DynamicClient(api, cache_file=f"{kubeconfig}.cache").resources
    workloads, sets, pods = (
        resources.get(api_version=version, kind=kind).get(namespace=namespace)
        for version, kind in (("apps/v1", "Deployment"), ("apps/v1", "ReplicaSet"), ("v1", "Pod"))
    )
    return workloads.items[0], sets, pods.items


def asyncio_client(kubeconfig, namespace):
    kubernetes = pytest.importorskip("kubernetes_asyncio")

    async def fetch():
        async with await kubernetes.config.new_client_from_config(kubeconfig) as api:
            apps, core = kubernetes.client.AppsV1Api(api), kubernetes.client.CoreV1Api(api)
            sets, pods = (
                await apps.list_namespaced_replica_set(namespace),
                await core.list_namespaced_pod(namespace),
            )
            return await apps.read_namespaced_deployment("web", namespace), sets, pods.items

    return asyncio.run(fetch())


def lightkube_client(kubeconfig):
    lightkube = pytest.importorskip("lightkube")
    return lightkube.Client(lightkube.KubeConfig.from_file(kubeconfig), trust_env=False)


def lightkube(kubeconfig, namespace):
    client = lightkube_client(kubeconfig)
    from lightkube.resources.apps_v1 import Deployment, ReplicaSet
    from lightkube.resources.core_v1 import Pod

    lists = (client.list(kind, namespace=namespace) for kind in (ReplicaSet, Pod))
    return client.get(Deployment, "web", namespace=namespace), *lists


def kr8s(kubeconfig, namespace):
    api = pytest.importorskip("kr8s").api(kubeconfig=kubeconfig)
    return tuple(api.get(kind, namespace=namespace) for kind in ("deployments", "replicasets", "pods"))


def kopf(kubeconfig, namespace):
    body = pytest.importorskip("kopf").Body
    workload, sets, pods = dynamic(kubeconfig, namespace)
    return (
        body(workload.to_dict()),
        [body(each) for each in sets.to_dict()["items"]],
        [body(each.to_dict()) for each in pods],
    )


@pytest.fixture
def rolling(here):
    """A settled Deployment of many fields, whose image has just been changed, and a set to adopt."""
    container = {**CONTAINER, "env": CONTAINER["env"][:3], "volumeMounts": []}
    pod = {"containers": [container], "hostIPC": True, "volumes": [{"name": "info", "downwardAPI": {}}]}
    here.create(
        testing.deployment(
            patch={"spec": {"template": {"metadata": {"labels": {"team_name": "a"}}, "spec": pod}}}
        )
    )
    here.settle()
    here.patch(
        "deployments", {"spec": {"template": {"spec": {"containers": [{**container, "image": "web:2"}]}}}}
    )
    here.create(testing.replica_set("by-hand", image="web:0", replicas=1, orphan=True))
    here.until(lambda: len(here.items("pods")) == 4, "the hand-made pod")
    here.until_still(0.2)
    return here


def test_every_clients_objects_give_the_plan_of_the_wire_dicts(rolling):
    wire = rolling.get("deployments"), rolling.items("replicasets"), rolling.items("pods")
    expected = reconcile.plan(*wire, now=NOW)
    assert {reconcile.Adopt, reconcile.Create, reconcile.Relabel} <= set(map(type, expected.actions))

    for fetch in (typed, typed_items, dynamic, asyncio_client, lightkube, kr8s, kopf):
        plan = reconcile.plan(*fetch(str(rolling.plane.kubeconfig), rolling.name), now=NOW)
        assert reconcile.dump(plan) == reconcile.dump(expected), fetch.__name__
        assert list(
            reconcile.plan_all(reconcile.load(fetch(str(rolling.plane.kubeconfig), rolling.name)), now=NOW)
        ) == [expected]


def test_every_clients_objects_show_a_release_that_its_child_has_not_drifted(here):
    new_shop(here)
    stages, kubeconfig = [Stage("only", [manifest(replicas=0)])], str(here.plane.kubeconfig)

    def plan(observed):
        return plan_release(here.get("shops", "shop"), stages, observed, now=NOW, kinds=[SHOP])

    assert here.send(reconcile.to_requests(plan([])))
    for fetch in (typed, dynamic, asyncio_client, lightkube, kr8s, kopf):
        assert [each.name for each in plan(fetch(kubeconfig, here.name)).actions] == ["shop"], fetch.__name__


def test_a_fleet_takes_the_events_of_the_official_client_and_of_lightkube(here):
    kubernetes, api = official(str(here.plane.kubeconfig))
    from lightkube.resources.apps_v1 import Deployment

    since = here.bookmark()
    here.create(testing.deployment())
    listing = kubernetes.client.AppsV1Api(api).list_namespaced_deployment
    watches = (
        kubernetes.watch.Watch().stream(listing, here.name, resource_version=since, timeout_seconds=5),
        lightkube_client(here.plane.kubeconfig).watch(
            Deployment, namespace=here.name, resource_version=since
        ),
    )
    for events in watches:
        fleet = Fleet()
        fleet.observe(next(iter(events)))
        assert [each.name for each in fleet.due(now=NOW)] == ["web"]


@pytest.mark.parametrize("client", ["kubernetes", "kubernetes_asyncio", "lightkube", "kr8s"])
def test_the_guides_way_of_sending_works_for_each_client(here, client):
    module = pytest.importorskip(client)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "controllers.md").read_text(), re.S)
    (source,) = [block for block in blocks if f"def send_with_{client}(" in block]
    scope, kubeconfig = {}, str(here.plane.kubeconfig)
    exec(source, scope)
    send = scope[f"send_with_{client}"]

    async def send_all(requests):
        if client == "kubernetes":
            api = module.dynamic.DynamicClient(official(kubeconfig)[1], cache_file=f"{kubeconfig}.cache")
            return [send(api, request) for request in requests]
        if client == "lightkube":
            return [send(lightkube_client(kubeconfig), request) for request in requests]
        if client == "kr8s":
            api = await module.asyncio.api(kubeconfig=kubeconfig)
            return [await send(api, request) for request in requests]
        async with await module.config.new_client_from_config(kubeconfig) as api:
            return [await send(api, request) for request in requests]

    def step():
        here.until_still(0.1)
        requests = reconcile.to_requests(*here.plans())
        asyncio.run(send_all(requests))
        return requests

    here.create(testing.deployment(replicas=0, patch={"spec": {"revisionHistoryLimit": 0}}))
    stale = step()
    here.set_image("web:2")
    here.until(here.is_settled, "the old set to be pruned", step)

    assert here.sizes() == {"web:2": 0}
    with pytest.raises(Exception, match=r"(?i)conflict|has been modified"):
        asyncio.run(send_all(stale))

    new_shop(here)
    for value in ("1", "launch \U0001f680 \x7f \x85 \u2028 \\ud83d caf\xe9"):
        stages, listed = [Stage("only", [config(data={"a": value})])], here.items("configmaps")
        observed = {"kind": "ConfigMapList", "apiVersion": "v1", "items": listed}
        release = plan_release(here.get("shops", "shop"), stages, observed, now=NOW, kinds=[SHOP])
        asyncio.run(send_all(reconcile.to_requests(release)))
        (entry,) = (stored := here.get("configmaps", "settings"))["metadata"]["managedFields"]
        assert (stored["data"], entry["manager"], entry["operation"]) == (
            {"a": value},
            "reconcile-rollouts",
            "Apply",
        )
