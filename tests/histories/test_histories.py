"""A quick run, and proof that it bites. `python -m tests.histories` is the long one."""

from functools import partial

import pytest
from attrs import evolve

from tests.histories.__main__ import FAMILIES
from tests.histories.history import History, shrunk

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("first", range(0, 120, 20))
def test_no_history_breaks_a_rule(family, first):
    for seed in range(first, first + 20):
        new_history = partial(FAMILIES[family], seed)
        violation = new_history().run()
        assert violation is None, f"seed {seed}: {shrunk(new_history, violation)}"


def with_upstreams_faults(seed):
    history = History(seed)
    history.cluster.policy = evolve(history.cluster.policy, upstream_faults=True)
    return history


def without_own_writes(seed):
    history = History(seed)
    history.cluster.fleet.sent = lambda request, answer: None
    return history


@pytest.mark.parametrize(("spoiled", "rule"), [(with_upstreams_faults, "floor"), (without_own_writes, "cap")])
def test_it_finds_a_fault_and_shrinks_it(spoiled, rule):
    seed = next(seed for seed in range(400) if (spoiled(seed).run() or "").startswith(rule))

    trace = shrunk(partial(spoiled, seed), rule).splitlines()

    assert trace[-1].startswith(rule)
    assert len(trace) < 25
