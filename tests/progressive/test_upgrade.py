"""Rollouts that 0.2.0 left in flight stay where they are, and end as they would have.

The data holds each state in which 0.2.0 came to rest, with the gates that it had open.
"""

import json
import lzma
from datetime import datetime

import pytest

import reconcile
from reconcile.simulation import simulate
from tests.helpers import ROOT

STATES = [
    json.loads(line)
    for line in lzma.decompress((ROOT / "tests/data/in-flight.jsonl.xz").read_bytes()).splitlines()
]
EACH = pytest.mark.parametrize("state", STATES, ids=lambda state: state["name"])


def placement(cluster):
    sizes = {each.name: each.size for each in cluster.sets}
    return sizes, {each.name: each.spec.selector for each in cluster.related}


@EACH
def test_nothing_moves_and_the_same_gates_are_open(state):
    before = cluster = reconcile.load(state["objects"])
    now = datetime.fromisoformat(state["now"])

    for _ in range(4):
        plan = reconcile.plan(cluster, now=now)
        cluster = reconcile.apply(cluster, plan, now=now)
        assert placement(cluster) == placement(before)
        assert (plan.traffic and plan.traffic.weight) == state["weight"]
        assert set(state["gates"]) <= {gate.id for gate in plan.gates}
    assert plan.actions == ()


@EACH
def test_it_goes_on_to_its_end(state):
    final = simulate(state["objects"], now=datetime.fromisoformat(state["now"])).final

    running = {each.spec.template.spec.images[0]: each.size for each in final.sets if each.size}
    assert running == {"v0" if "aborted" in state["name"] else "v1": 10}
