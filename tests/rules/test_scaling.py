"""Scaling in mid-rollout, for every kind."""

import pytest

from reconcile import Policy
from reconcile.simulation import Change, simulate
from reconcile.testing import assert_scales, deployment, machine_deployment
from tests.deployment.builders import replica_sets
from tests.exhaustive.world import version_of
from tests.helpers import plan
from tests.machinedeployment.builders import machine_sets
from tests.stories import PAUSED, release


@pytest.mark.parametrize(
    ("workload", "sets", "expected"),
    [
        pytest.param(
            deployment(image="web:3", replicas=9, strategy="Recreate"),
            replica_sets("1/1", 1, 1),
            {"a": 0},
            id="scaled with a new image",
        ),
        pytest.param(
            deployment(image="web:2", replicas=10, patch=PAUSED),
            replica_sets("7/7 3/3", 10, 13),
            {},
            id="paused",
        ),
        pytest.param(
            deployment(image="web:2", replicas=12, surge=9),
            replica_sets("10/10 1/0", 10, 11),
            {"a": 12, "b": 2},
            id="scaled with a higher surge",
        ),
        pytest.param(
            machine_deployment(replicas=4, surge=2, patch=PAUSED),
            machine_sets("3/3/3 1/1/1"),
            {},
            id="paused machines",
        ),
    ],
)
def test_the_version_that_is_replaced_grows_no_more_than_the_scale_needs(workload, sets, expected):
    assert_scales(plan(workload, sets), expected)


def test_a_canary_that_was_left_behind_does_not_take_a_paused_workloads_growth():
    script = [
        release("web:2"),
        Change(at=60, replicas=0),
        Change(at=90, patch=PAUSED),
        release("web:3", at=120),
        Change(at=150, replicas=9),
    ]
    final = simulate(simulate(deployment()).final, script, policy=Policy(hold_at=1)).final
    assert {version_of(each): each.size for each in final.sets} == {"web:1": 9, "web:2": 0}
