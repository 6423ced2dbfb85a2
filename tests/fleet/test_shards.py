"""Shards give the plans of one process, on any executor."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

import reconcile
from reconcile import InvalidInput
from reconcile.fleet import plan_shards, shard
from reconcile.testing import NOON, deployment
from tests.helpers import merged
from tests.worlds import KINDS, load, world


def spread_out():
    objects = [
        merged(each, {"metadata": {"namespace": f"n{seed}"}}) for seed in range(12) for each in world(seed)
    ]
    trigger = {
        "automatic": True,
        "containerNames": ["app"],
        "from": {"name": "app:stable", "namespace": "n0"},
    }
    triggers = {"spec": {"triggers": [{"type": "ImageChange", "imageChangeParams": trigger}]}}
    return [merged(each, triggers) if each["kind"] == "DeploymentConfig" else each for each in objects]


@pytest.mark.slow
def test_a_process_pool_gives_the_plans_of_one_process():
    objects = spread_out()
    shards = shard(objects, 5)

    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as pool:
        assert plan_shards(shards, pool, now=NOON, kinds=KINDS) == list(
            reconcile.plan_all(load(objects), now=NOON)
        )
        with pytest.raises(InvalidInput, match="Deployment default/web: spec"):
            plan_shards(shard(deployment(replicas=-1), 2), pool, now=NOON)
    assert len(shards) == 5


@pytest.mark.slow
def test_a_dask_cluster_gives_the_plans_of_one_process():
    distributed = pytest.importorskip("distributed")
    objects = spread_out()
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}

    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        cluster.get_client() as client,
    ):
        plans = plan_shards(shard(objects, 4), client.get_executor(), now=NOON, kinds=KINDS)

    assert plans == list(reconcile.plan_all(load(objects), now=NOON))
