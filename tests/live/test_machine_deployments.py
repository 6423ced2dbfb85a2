"""A pool's whole rollout sent to the real server, with the kinds served by small CRDs."""

import attrs
import pytest

import reconcile
from reconcile.pools import Pool, plan_pool
from tests.helpers import machine_template


@pytest.mark.parametrize("version", ["v1beta1", "v1beta2"])
def test_no_request_of_a_pools_life_is_refused(here, version):
    api_version = f"cluster.x-k8s.io/{version}"
    here.kinds = ["machinedeployments", "machinesets", "clusters"]
    here.api |= dict.fromkeys(here.kinds, f"apis/{api_version}")
    cluster = here.create(
        {"apiVersion": api_version, "kind": "Cluster", "metadata": {"name": "main"}, "spec": {}}
    )

    def report_sizes():
        for each in here.items("machinesets"):
            counts = dict.fromkeys(
                ("replicas", "readyReplicas", "availableReplicas"), each["spec"]["replicas"]
            )
            status = {**counts, "observedGeneration": each["metadata"]["generation"]}
            here.patch("machinesets", {"status": status}, each["metadata"]["name"], "status")

    def converge(pool):
        for _ in range(40):
            report_sizes()
            pool_plan = plan_pool(pool, here.view())
            assert here.send(reconcile.to_requests(pool_plan))
            plans = here.plans()
            assert all(here.send(reconcile.to_requests(plan)) for plan in plans)
            if not any(plan.actions or plan.waiting for plan in (pool_plan, *plans)):
                specs = [each["spec"] for each in here.items("machinesets")]
                return [
                    (each["template"]["spec"]["infrastructureRef"]["name"], each["replicas"])
                    for each in specs
                ]
        raise AssertionError("\n".join(map(str, plans)))

    pool = Pool(
        cluster="main",
        name="worker",
        replicas=5,
        zones=["a", "b", "c"],
        template=machine_template("small", version),
        namespace=here.name,
        api_version=api_version,
    )
    assert converge(pool) == [("small", 2), ("small", 2), ("small", 1)]
    pool = attrs.evolve(pool, template=machine_template("large", version))
    assert converge(pool) == [("large", 2), ("large", 2), ("large", 1)]
    assert converge(attrs.evolve(pool, zones=["a", "b"])) == [("large", 3), ("large", 2)]

    first, _ = here.items("machinedeployments")
    assert first["metadata"]["ownerReferences"][0]["uid"] == cluster["metadata"]["uid"]
    assert (first["status"]["phase"], "v1beta2" in first["status"]) == ("Running", version == "v1beta1")
