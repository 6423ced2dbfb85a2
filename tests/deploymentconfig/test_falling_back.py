"""The floor holds beside versions that were given up."""

import pytest

from reconcile import UPSTREAM, Policy
from reconcile.simulation import Change, simulate
from reconcile.testing import assert_scales, deployment_config, replication_controller
from tests.helpers import plan
from tests.stories import BROKEN, release


@pytest.mark.parametrize("hold", [None, "60%"])
def test_a_config_that_shrinks_beside_a_superseded_version_keeps_its_floor(hold):
    running = simulate(deployment_config(replicas=10, surge=1, unavailable=0)).final

    timeline = simulate(
        running,
        [release("web:2"), release("web:3", 55), Change(at=58, replicas=4)],
        policy=Policy(hold_at=hold),
    )

    assert all(frame.available >= frame.floor for frame in timeline.frames)


def test_a_cancelled_version_serves_until_the_active_one_is_back():
    config = deployment_config(replicas=4, surge=1, unavailable=0, version=2)
    sets = [
        replication_controller(config, 1, replicas=1),
        replication_controller(config, 2, phase="Failed", replicas=4),
    ]

    assert_scales(plan(config, sets), {"web-2": 3, "web-1": 2})
    assert_scales(plan(config, sets, policy=UPSTREAM), {"web-2": 0, "web-1": 4})


def test_falling_back_counts_terminating_pods():
    running = simulate(deployment_config(replicas=10, surge=0, unavailable=5)).final

    timeline = simulate(running, [release("bad")], environment=BROKEN, policy=Policy(count_terminating=True))

    assert (timeline.peak_pods, timeline.frames[-1].available) == (10, 10)
