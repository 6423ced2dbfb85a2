"""Under `hold_at`, only completing makes a version stable."""

from collections import Counter

import pytest

from reconcile import Policy
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import deployment, deployment_config, machine_deployment
from tests.exhaustive.world import version_of
from tests.helpers import DEFAULT

pytestmark = pytest.mark.parametrize("build", [deployment, deployment_config, machine_deployment])


def push(build, version, at=0, **more):
    return Change(at=at, images={"machine" if build is machine_deployment else "app": version}, **more)


def after(build, *changes, hold="10%", first_policy=DEFAULT, **environment):
    """The sizes by version, at rest after these changes to 10 replicas of v1."""
    named = {"instance" if build is machine_deployment else "image": "v1"}
    start = simulate(build(replicas=10, surge=2, unavailable=1, **named), policy=first_policy).final
    timeline = simulate(start, changes, policy=Policy(hold_at=hold), environment=Environment(**environment))
    sizes = Counter()
    for each in timeline.final.sets:
        sizes[version_of(each)] += each.size
    return +sizes


def test_superseded_canaries_go_and_the_stable_set_stays(build):
    assert after(build, *(push(build, f"v{n}", 100 * n) for n in range(2, 12))) == {"v1": 9, "v11": 1}


def test_a_canary_that_is_larger_than_the_stable_set_does_not_become_it(build):
    assert after(build, push(build, "v2"), push(build, "v3", 300), hold="80%") == {"v1": 2, "v3": 8}


def test_a_broken_canary_does_not_outlive_healthy_members_that_are_starting(build):
    changes = push(build, "broken"), Change(at=100, delete=2), push(build, "v3", 101)

    assert after(build, *changes, hold=2, broken_images=["broken"], startup_seconds=30) == {"v1": 8, "v3": 2}


def test_an_abandoned_version_is_held_again(build):
    shipped = push(build, "v3", 600, policy=Policy()), push(build, "v2", 1200, policy=Policy(hold_at=1))

    assert after(build, push(build, "v2"), push(build, "v1", 300), *shipped) == {"v3": 9, "v2": 1}


@pytest.mark.parametrize("dip", [2, 1, 0])
@pytest.mark.parametrize("hold", [2, "20%"])
def test_a_dip_in_scale_promotes_nothing(build, hold, dip):
    changes = push(build, "v2"), Change(at=100, replicas=dip), Change(at=300, replicas=10)

    assert after(build, *changes, hold=hold) == {"v1": 8, "v2": 2}


def test_nor_does_a_push_during_the_dip(build):
    changes = (
        push(build, "v2"),
        Change(at=100, replicas=0),
        push(build, "v3", 200),
        Change(at=300, replicas=10),
    )

    assert after(build, *changes, hold=2) == {"v1": 8, "v3": 2}


def test_a_count_of_all_the_replicas_lets_it_go_on(build):
    assert after(build, push(build, "v2"), Change(at=300, policy=Policy(hold_at=10))) == {"v2": 10}


def test_one_that_is_past_a_lowered_hold_keeps_its_share(build):
    changes = push(build, "v2"), Change(at=300, policy=Policy(hold_at=1))

    assert after(build, *changes, hold=4) == {"v1": 6, "v2": 4}
    assert after(build, *changes, Change(at=600, replicas=5), hold=4) == {"v1": 3, "v2": 2}


@pytest.mark.parametrize("first_policy", [DEFAULT, Policy(hold_at=1)], ids=["unmarked", "marked"])
def test_a_return_to_a_version_that_completed_is_not_held(build, first_policy):
    changes = push(build, "v2", policy=Policy()), push(build, "v1", 900, policy=Policy(hold_at=1))
    # A MachineDeployment keeps no set of a version that was replaced, and so nothing remembers that it
    # completed.
    expected = {"v2": 9, "v1": 1} if build is machine_deployment else {"v1": 10}

    assert after(build, *changes, first_policy=first_policy) == expected
