"""The assertions fail when they should, and then show the plan or the rollout."""

import pytest

from reconcile import testing, waits
from reconcile.simulation import Environment, simulate
from tests.helpers import plan

PLAN = plan(testing.deployment(image="web:2", replicas=4), [testing.replica_set("old", replicas=4)])
STUCK = simulate(testing.deployment(), environment=Environment(broken_images=["web:1"]))


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda: testing.assert_settled(PLAN), "nothing left to do.*scale ReplicaSet old to 3"),
        (
            lambda: testing.assert_scales(PLAN, {"old": 3}),
            "old scaled to 3, no set created.*create ReplicaSet",
        ),
        (lambda: testing.assert_scales(PLAN, {}, creates=1), "no set scaled, a set created at 1"),
        (
            lambda: testing.assert_waiting(PLAN, waits.Unavailable, wanted=9),
            r"Unavailable\(wanted=9\).*0 of 1 available",
        ),
        (lambda: testing.assert_completes(STUCK), r"\[ floor.*stuck after 10m01s"),
        (lambda: testing.assert_stuck(STUCK, waits.Paused), r"Paused\(\).*cannot be pulled"),
        (lambda: testing.assert_within(STUCK, most_pods=2), "at most 2 pods, but there were 3 after 0s"),
        (lambda: testing.assert_within(STUCK, least_available=1), "at least 1 available, but there were 0"),
    ],
)
def test_a_failure_reads_well(check, message):
    with pytest.raises(AssertionError, match=f"(?s){message}"):
        check()
