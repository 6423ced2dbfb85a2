"""Sending a plan, and what is known afterwards."""

import pytest

from reconcile.testing import deployment
from tests.controller.builders import (
    events,
    release,
    running,
)
from tests.controller.driver import Process
from tests.controller.server import Answer, address_of, refusal


@pytest.mark.parametrize("status", [0, 500, 504])
def test_after_a_lost_answer_it_reads_before_it_plans(status):
    process = running(deployment(surge=1, unavailable=0))
    process.stream = lambda *_: (
        None if process.times_of("POST", "replicasets") else Process.stream(process, *_)
    )
    process.made.clear()

    def losing(call):
        if call.method == "POST" and address_of(call)[0] == "replicasets":
            process.server.serve(call)
            return Answer(status, b"connection reset")
        return None

    process.intercept = losing
    release(process, "v2")

    assert (
        len(process.run(5).times_of("POST", "replicasets"))
        == len(process.times_of("GET", "replicasets"))
        == 1
    )


def test_what_a_plan_wrote_before_it_failed_gets_its_event():
    process = running(deployment(replicas=4, surge=1, unavailable=1))
    process.intercept = lambda call: (
        refusal(409, "modified") if (call.method, address_of(call)[0]) == ("PATCH", "replicasets") else None
    )
    release(process, "web:2")

    assert events(process.run(5)).count("SetCreated") == 2
