"""What ends with the lead."""

from tests.controller.builders import (
    running,
)


def test_a_watch_of_an_earlier_lead_is_to_be_closed():
    process = running()
    watch = next(iter(process.watches))
    process.server.delete("leases", "reconcile.deployments.apps")
    process.run(3)

    assert process.log.count("it no longer leads") == 1
    assert not process.controller.received(watch, b"\n")
