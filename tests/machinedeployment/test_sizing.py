import pytest

import reconcile
from reconcile import UPSTREAM, Policy, Scale, waits
from reconcile.testing import assert_scales, assert_waiting, machine_deployment, pod, pods_of
from tests.helpers import actions_of, plan
from tests.machinedeployment.builders import machine_sets

PAUSED = {"patch": {"spec": {"paused": True}}}
ON_DELETE = {"strategy": "OnDelete"}


@pytest.mark.parametrize(
    ("options", "shape", "expected"),
    [
        pytest.param({}, "3/3/3 0/0/0", {"b": 1}, id="surges first"),
        pytest.param({}, "3/3/3 1/1/0", {}, id="waits for the new machine"),
        pytest.param({}, "3/3/3 1/1/1", {"a": 2}, id="then retires an old one"),
        pytest.param({}, "2/3/2 1/1/1", {}, id="a draining machine keeps its surge slot"),
        pytest.param({}, "2/2/2 1/1/1", {"b": 2}, id="until it is gone"),
        pytest.param(
            {"unavailable": 1}, "3/3/3 0/0/0", {"a": 2, "b": 1}, id="growth and shrinkage in one step"
        ),
        pytest.param({}, "0/0/0 5/5/1", {"b": 3}, id="an oversized current set drops at once"),
        pytest.param({}, "3/3/3 1/1/0 0/0/0", {"b": 0}, id="a set with none available is free to shrink"),
        pytest.param({}, "3/3/2 1/1/1", {}, id="without its Machines, a blocked set is not shrunk blindly"),
        pytest.param(
            {}, "0/2/2 5/5/2 1/1/1", {"b": 4}, id="removals under way are not charged to the headroom"
        ),
        pytest.param({"replicas": 6}, "2/2/2 2/2/2", {"b": 5}, id="growth goes wholly to the current set"),
        pytest.param(
            {"surge": "0%", "unavailable": "0%"}, "3/3/3 0/0/0", {"a": 2}, id="two zero percentages allow one"
        ),
        pytest.param(ON_DELETE, "3/3/3 0/0/0", {}, id="OnDelete waits for a deletion"),
        pytest.param(ON_DELETE, "3/2/2 0/0/0", {"a": 2}, id="then lowers the old set"),
        pytest.param(ON_DELETE, "2/2/2 0/0/0", {"b": 1}, id="and then raises the current one"),
        pytest.param(ON_DELETE, "10/4/4 0/0/0", {"a": 9}, id="and cuts an excess from the size"),
        pytest.param(PAUSED, "2/2/2 0/0/0", {"a": 3}, id="paused, the one active set is scaled"),
        pytest.param(PAUSED, "1/1/1 3/3/3", {"a": 0}, id="paused, a saturated set empties the others"),
        pytest.param(
            {**PAUSED, "replicas": 10}, "3/3/3 2/2/2", {"a": 9}, id="paused, the largest takes the difference"
        ),
        pytest.param(
            {**PAUSED, "replicas": 4}, "2/2/2 2/2/2", {"b": 3}, id="paused, the newest of equals grows"
        ),
        pytest.param({**PAUSED, "replicas": 0}, "2/2/2 2/2/2", {"a": 0, "b": 0}, id="paused, to nothing"),
        pytest.param({**PAUSED, **ON_DELETE}, "1/1/1 1/1/1", {}, id="paused under OnDelete"),
    ],
)
def test_sizes(options, shape, expected):
    assert_scales(plan(machine_deployment(**options), machine_sets(shape)), expected)


def test_a_new_set_is_sized_in_the_step_that_makes_it_unless_paused():
    assert_scales(plan(machine_deployment(instance="large"), machine_sets("3/3/3")), {}, creates=1)
    assert_scales(plan(machine_deployment(instance="large", **PAUSED), machine_sets("3/3/3")), {})


def test_a_machine_that_the_status_does_not_have_yet_takes_a_slot():
    sets = machine_sets("3/3/3 0/0/0 0/0/0")
    unreported = [pod("m", sets[1], ready=False)]

    assert_scales(plan(machine_deployment(), sets, unreported), {})
    assert_scales(plan(machine_deployment(), sets, unreported, policy=UPSTREAM), {"c": 1})


def test_waits_name_the_draining_machine_and_the_deletion_that_is_due():
    sets = machine_sets("2/3/2 1/1/1")

    result = plan(machine_deployment(), sets, [pod("drains", sets[0], terminating=True)])

    assert_waiting(result, waits.SurgeLimit, counted=4, cap=4, terminating=1)
    assert_waiting(result, waits.Terminating, pods=("drains",))
    assert_waiting(
        plan(machine_deployment(**ON_DELETE), machine_sets("3/3/3 0/0/0")), waits.ManualDeletion, count=3
    )


def test_a_refill_leaves_room_for_draining_machines():
    result = plan(machine_deployment(replicas=4), machine_sets("1/3/1 1/1/1"), policy=Policy(hold_at=1))

    assert_scales(result, {"a": 2})


def test_old_machines_are_not_traded_for_new_ones_that_have_yet_to_come_up():
    assert_scales(plan(machine_deployment(), machine_sets("3/3/0 1/1/0")), {})


def test_machines_that_are_on_their_way_out_are_not_spent_again():
    workload, sets = machine_deployment(replicas=4, surge=4), machine_sets("0/2/2 6/6/2 2/2/2")

    assert all(each.replicas >= 2 for each in actions_of(plan(workload, sets), Scale))
    assert_scales(plan(workload, machine_sets("3/3/3 1/2/2")), {})


def test_an_unavailable_old_machine_that_blocks_the_rollout_goes_once_it_can_be_marked():
    workload, sets = machine_deployment(), machine_sets("3/3/2 1/1/1")

    assert_waiting(plan(workload, sets), waits.SetsUnseen, kind="Machine")
    assert_scales(plan(workload, sets, pods_of(sets)), {"a": 2})
    assert_scales(plan(workload, sets, policy=reconcile.UPSTREAM), {"a": 2})
