"""Whether a controller can work."""

import pytest

from tests.controller.builders import (
    failing,
    release,
    running,
    together,
)
from tests.controller.driver import Process
from tests.controller.server import Answer, refusal


def cut_off(process, answer):
    process.intercept = lambda _: answer
    for call in list(process.watches):
        process.cut(call)
    return process


@pytest.mark.parametrize("identity", ["one", None])
@pytest.mark.parametrize("status", [0, 401, 503])
def test_it_is_unhealthy_from_a_minute_after_the_server_has_gone_until_that_is_back(identity, status):
    process = cut_off(running(identity=identity), Answer(status))

    assert [process.run(seconds).work.is_healthy for seconds in (55, 10)] == [True, False]
    process.intercept = lambda _: None
    assert process.run(11).work.is_healthy


def test_a_quiet_watch_that_was_cut_once_is_no_outage():
    process = running(identity=None)
    process.cut(next(iter(process.watches)))

    assert process.run(120).work.is_healthy


def test_a_standby_is_healthy_and_one_that_may_not_take_its_lease_is_not():
    leader = running()
    standby, refused = Process(leader.server, identity="two"), Process(identity="three")
    refused.intercept = lambda _: refusal(403, "forbidden")
    together(70, leader, standby, refused)

    assert [each.work.is_healthy for each in (leader, standby, refused)] == [True, True, False]


@pytest.mark.parametrize(
    ("plural", "is_healthy"), [("deployments", False), ("replicasets", False), ("pods", True)]
)
def test_it_must_be_able_to_list_its_kinds_and_their_sets(plural, is_healthy):
    process = Process()
    process.intercept = failing("GET", plural, refusal(403, "forbidden"))

    assert process.run(2).work.is_healthy == is_healthy


def test_a_webhook_that_fails_for_one_workload_is_no_outage():
    process = running(identity=None)
    process.intercept = failing("POST", "replicasets", refusal(500, "the webhook is down"))
    release(process, "v2")

    assert process.run(200).work.is_healthy
