"""What outlasts the lead."""

from reconcile.testing import deployment
from tests.controller.builders import (
    release,
    running,
    sizes,
)
from tests.progressive.builders import canary, declaring


def test_an_answer_that_comes_while_another_leads_is_stored_once_it_leads_again():
    process = running(deployment(replicas=4, patch=declaring(canary(50, "analysis"))))
    release(process, "v2")
    ((workload, gate),) = process.run(20).gates
    process.server.patch("leases", "reconcile.deployments.apps", {"spec": {"holderIdentity": "other"}})
    process.run(4).controller.answer(workload, gate.id)

    assert (sizes(process.run(40)), len(process.gates)) == ({"web:1": 0, "v2": 4}, 1)
