"""What Prometheus is told. `tests/live` has its own parser read it."""

from reconcile.testing import deployment
from tests.controller.builders import (
    failing,
    release,
    running,
)
from tests.controller.driver import Process
from tests.controller.server import Answer
from tests.progressive.builders import canary, declaring


def samples(process):
    lines = [line for line in process.controller.metrics().splitlines() if not line.startswith("#")]
    return {name: int(value) for name, value in (line.rsplit(" ", 1) for line in lines)}


def states(process):
    prefix = 'reconcile_rollouts_workloads{controller="deployments.apps",state="'
    return {
        name[len(prefix) : -2]: value for name, value in samples(process).items() if prefix in name and value
    }


def test_workloads_are_counted_by_state_until_they_are_gone():
    staged = deployment("staged", replicas=4, patch=declaring(canary(50, "analysis")))
    process = running(deployment("done"), deployment("bad", patch={"spec": {"replicas": "3"}}), staged)
    release(process, "v2", "staged")

    assert states(process.run(10)) == {"done": 1, "paused": 1, "failed": 1}
    assert samples(process)['reconcile_rollouts_open_gates{kind="analysis"}'] == 1
    assert "staged" not in process.controller.metrics()

    process.server.delete("deployments", "staged")
    assert states(process.run(1)) == {"done": 1, "failed": 1}
    assert samples(process)['reconcile_rollouts_open_gates{kind="analysis"}'] == 0


def test_a_leader_and_a_standby_are_told_apart():
    leader = running()
    standby = Process(leader.server, identity="two").run(1)

    name = 'leader_election_master_status{name="reconcile.deployments.apps"}'
    assert [samples(each)[name] for each in (leader, standby)] == [1, 0]


def test_calls_plans_and_the_queue_are_counted():
    process = Process()
    process.server.put("deployments", deployment())
    process.intercept = failing("GET", "pods", Answer(0))
    counted = samples(process.run(2))
    assert counted['workqueue_depth{name="deployments.apps",controller="deployments.apps"}'] == 1
    assert counted['rest_client_requests_total{method="GET",code="<error>"}'] == 2

    process.intercept = lambda _: None
    counted = samples(process.run(10))
    patches = sum(call.method == "PATCH" for _, call in process.made)
    assert counted['rest_client_requests_total{method="PATCH",code="200"}'] == patches > 0
    assert counted['controller_runtime_reconcile_total{controller="deployments.apps",result="success"}'] > 0
