"""Whose turn it is, and how much one step does."""

from reconcile.testing import deployment
from tests.controller.builders import (
    parent_of,
    parents,
    release,
    running,
)
from tests.controller.driver import Process
from tests.controller.server import address_of


def test_32_workloads_are_served_at_once_in_the_order_in_which_they_came():
    process = running(*(deployment(f"web-{number}", replicas=0) for number in range(34)))
    for number in reversed(range(34)):
        release(process, "v2", f"web-{number}")
        process.pass_time(0.03)
        for call in list(process.watches):
            process.stream(call)

    names = [address_of(call)[1] for call in process.pending if address_of(call)[0] == "deployments"]
    assert names == [f"web-{number}" for number in range(33, 1, -1)]


def test_a_plan_that_scales_is_followed_by_the_next_without_waiting_for_a_round():
    names = [f"web-{number}" for number in range(50)]
    process = running(*(deployment(name, replicas=4) for name in names)).run(10)
    process.made.clear()
    for name in names:
        release(process, "v2", name)
    process.run(2)

    writes = [at for at, call in process.made if "/replicasets/web-49" in call.path]
    assert writes[0] == writes[1]


def test_a_step_plans_only_a_few_parents_and_then_asks_for_the_next():
    planned, counts = [], []
    kind = parent_of(lambda shop: planned.append(shop) or [], "ConfigMap")
    first = running(*parents(kind, *(f"shop-{number}" for number in range(30))), kinds=[kind], identity=None)
    process = Process(first.server, [kind], identity=None)
    step = process.step

    def counting():
        planned.clear()
        step()
        counts.append(len(planned))

    process.step = counting
    process.step()
    process.serve_all()
    while process.work.wake_at == process.now:
        process.step()

    assert (sum(counts), max(counts)) == (60, 4)
