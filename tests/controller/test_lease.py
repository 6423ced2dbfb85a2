"""One Lease: when it counts as ours, and when as free."""

from datetime import timedelta

import pytest

from reconcile.testing import NOON
from tests.controller.builders import (
    holder,
    release,
    running,
    sizes,
    together,
)
from tests.controller.driver import Process
from tests.controller.server import Answer, address_of


@pytest.mark.parametrize("skew", [-86400, 86400])
def test_a_standby_watches_nothing_and_takes_over_by_its_own_clock(skew):
    first = running()
    second = Process(first.server, identity="two", now=NOON + timedelta(seconds=skew))
    together(60, first, second)
    assert (holder(first.server), second.watches) == ("one", {})

    assert holder(second.run(12).server) == "one"
    assert holder(second.run(7).server) == "two"


def test_a_leader_that_cannot_renew_stops_writing_before_its_lease_runs_out():
    process = running()
    process.intercept = lambda call: Answer(0) if address_of(call)[0] == "leases" else None
    release(process.run(10), "v2")

    assert (sizes(process.run(5)), process.log.count("it no longer leads")) == ({"web:1": 3}, 1)
    process.intercept = lambda _: None
    assert sizes(process.run(15)) == {"web:1": 0, "v2": 3}


def test_it_is_held_from_when_its_renewal_was_sent_and_not_from_when_that_was_answered():
    process = running()
    while not process.pending:
        process.pass_time(0.25)
    (renewal,) = process.pending
    process.now += timedelta(seconds=4)
    process.complete(renewal)
    process.intercept = lambda call: Answer(0) if address_of(call)[0] == "leases" else None

    assert "it no longer leads" not in process.run(5.5).log
    assert "it no longer leads" in process.run(0.5).log


def test_one_that_was_deleted_is_still_its_holders():
    first = running()
    second = Process(first.server, identity="two")
    together(3, first, second)
    first.server.delete("leases", "reconcile.deployments.apps")

    assert second.run(10).server.items("leases") == []
    assert holder(second.run(10).server) == "two"


def test_a_renewal_whose_answer_was_lost_does_not_cost_the_lead():
    process = running()
    lost = iter([Answer(0)])
    process.intercept = lambda call: (
        process.server.serve(call) and next(lost, None) if call.method == "PUT" else None
    )
    process.run(2).intercept = lambda _: None

    assert (next(lost, "used"), "it no longer leads" in process.run(20).log) == ("used", False)


def test_a_leader_that_finds_it_taken_starts_afresh_when_it_leads_again():
    process = running()
    for name in ("other", ""):
        process.server.patch("leases", "reconcile.deployments.apps", {"spec": {"holderIdentity": name}})
        process.run(4)

    assert [line.partition(",")[0] for line in process.log if "leads" in line] == [
        "it leads",
        "it no longer leads",
        "it leads",
    ]
