"""Posting Events."""

from reconcile.testing import deployment
from tests.controller.builders import (
    failing,
    sizes,
)
from tests.controller.driver import Process
from tests.controller.server import refusal


def test_an_event_that_is_refused_holds_nothing_up():
    process = Process()
    process.intercept = failing("POST", "events", refusal(403, "no"))
    process.server.put("deployments", deployment())

    assert (sizes(process.run(5)), "Deployment default/web: no Event: no" in process.log) == (
        {"web:1": 3},
        True,
    )
