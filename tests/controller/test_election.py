"""Who leads, where controllers have kinds in common."""

from datetime import timedelta

import pytest

from reconcile.controller import Controller
from reconcile.testing import NOON
from tests.controller.builders import (
    parent_of,
    together,
)
from tests.controller.driver import Process
from tests.controller.server import Server


def kinds(*names):
    return [parent_of(lambda _: [], "ConfigMap", name=name) for name in names]


def holders(server):
    return {
        each["metadata"]["name"].split(".")[1]: each["spec"]["holderIdentity"]
        for each in server.items("leases")
    }


@pytest.mark.parametrize(
    ("namespace", "lease_namespace", "name"),
    [
        (None, None, "reconcile.deployments.apps"),
        (None, "operators", "reconcile.deployments.apps"),
        ("shop", None, "reconcile.deployments.apps"),
        ("shop", "shop", "reconcile.deployments.apps"),
        ("shop", "operators", "reconcile.deployments.apps.shop"),
    ],
)
def test_the_names_that_every_release_must_give(namespace, lease_namespace, name):
    controller = Controller(
        ["Deployment"], identity="a", namespace=namespace, lease_namespace=lease_namespace
    )

    (call,) = controller.step(now=NOON).calls

    assert call.path.endswith(f"/namespaces/{lease_namespace or namespace or 'default'}/leases/{name}")


def test_a_version_with_one_more_kind_waits_holds_nothing_and_says_so_once():
    old = Process(kinds=kinds("Shop")).run(1)
    new = Process(old.server, kinds("Shop", "Cart"), identity="two")
    together(60, old, new)
    assert (holders(old.server), new.watches) == ({"shops": "one"}, {})
    assert new.log == ["it waits for the Lease default/reconcile.shops.example.com, which one holds"]

    old.controller.stop()
    old.step()
    together(3, old, new)
    assert holders(old.server) == {"carts": "two", "shops": "two"}


def test_one_that_is_beaten_to_a_lease_lets_the_others_go():
    server = Server()
    first, second = (
        Process(server, kinds("Cart", "Shop")),
        Process(server, kinds("Shop", "Till"), identity="two"),
    )
    first.step()
    second.step()
    while calls := [(each, each.pending[0]) for each in (first, second) if each.pending]:
        for process, call in calls:
            process.complete(call)

    assert holders(server) == {"carts": "", "shops": "two", "tills": "two"}


def test_with_one_lease_lost_it_stops_and_lets_the_rest_go():
    process = Process(kinds=kinds("Cart", "Shop")).run(1)
    process.server.patch("leases", "reconcile.shops.example.com", {"spec": {"holderIdentity": "other"}})

    assert holders(process.run(5).server) == {"carts": "", "shops": "other"}
    assert "it no longer leads" in process.log


def test_its_leases_are_renewed_side_by_side():
    process = Process(kinds=kinds("Cart", "Shop", "Till")).run(1)
    process.pass_time(2)

    assert [call.method for call in process.pending] == ["PUT"] * 3


def with_slow_answers(process, seconds):
    process.step()
    for _ in range(480):
        process.pass_time(0.25)
        for at, call in list(process.made):
            if call in process.pending and process.now - at >= timedelta(seconds=seconds):
                process.complete(call)
    return process


def test_it_keeps_the_lead_while_each_answer_takes_four_seconds():
    process = with_slow_answers(Process(), 4)

    assert [line[:8] for line in process.log] == ["it leads"]


def test_it_says_so_if_the_server_is_too_slow_for_all_its_leases():
    process = with_slow_answers(Process(kinds=kinds("Cart", "Shop", "Till")), 4)

    assert ("too slow" in process.log[0], process.work.is_healthy) == (True, False)
