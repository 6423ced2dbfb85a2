import pytest

from reconcile import UPSTREAM, Create, Policy, Scale, waits
from reconcile.testing import assert_scales, assert_waiting, deployment, pod, pods_of, replica_set
from tests.deployment.builders import DESIRED, MAX, replica_sets
from tests.helpers import DEFAULT, actions_of, plan, replanned, sizes

RECREATE = {"strategy": "Recreate"}


@pytest.mark.parametrize(
    ("replicas", "surge", "unavailable", "shape", "expected"),
    [
        pytest.param(4, 1, 0, "4/4 0/0", {"b": 1}, id="surges before removing anything"),
        pytest.param(4, 1, 0, "4/4 1/0", {}, id="waits while the new pod is unavailable"),
        pytest.param(4, 1, 0, "4/4 1/1", {"a": 3}, id="retires one old pod for each available new one"),
        pytest.param(4, 0, 1, "4/4 0/0", {"a": 3}, id="without surge, shrinks first"),
        pytest.param(10, "25%", "25%", "10/10 0/0", {"b": 3}, id="a percentage of surge rounds up"),
        pytest.param(
            10, "25%", "25%", "10/10 3/0", {"a": 8}, id="a percentage of unavailability rounds down"
        ),
        pytest.param(3, 0, "10%", "3/3 0/0", {"a": 2}, id="limits that both come to 0 allow one unavailable"),
        pytest.param(2, 0, 9, "2/2 0/0", {"a": 0}, id="unavailability is at most the replicas"),
        pytest.param(4, 1, 0, "0/0 6/6", {"b": 4}, id="an oversized current set drops"),
        pytest.param(4, 1, 0, "3/3 2/0 0/0", {"b": 1}, id="rollover removes unavailable pods first"),
        pytest.param(4, 2, 0, "1/1 3/3 2/2", {"a": 0, "b": 2}, id="the oldest set shrinks first"),
    ],
)
@pytest.mark.parametrize("policy", [DEFAULT, UPSTREAM])
def test_rolling_update(replicas, surge, unavailable, shape, expected, policy):
    workload = deployment(image="web:2", replicas=replicas, surge=surge, unavailable=unavailable)

    assert_scales(plan(workload, replica_sets(shape), policy=policy), expected)


def test_a_new_set_starts_at_the_room_under_the_cap_and_old_ones_shrink_in_the_same_plan():
    result = plan(deployment(image="web:3", replicas=10), replica_sets("10/10"))

    assert_scales(result, {"a": 8}, creates=3)
    assert "3 more fit under the surge limit of 13" in actions_of(result, Create)[0].reason
    assert actions_of(result, Scale) == [Scale("a", 8)]
    assert actions_of(result, Scale)[0].annotations == {DESIRED: "10", MAX: "13"}


@pytest.mark.parametrize(
    ("phase", "terminating", "reported", "creates"),
    [
        pytest.param(None, False, 1, None, id="the set still reports a pod"),
        pytest.param("Running", True, 0, None, id="a pod is terminating"),
        pytest.param("Unknown", False, 0, None, id="a pod's node is lost"),
        pytest.param("Failed", False, 0, 3, id="an evicted pod does not count"),
        pytest.param(None, False, 0, 3, id="all are gone"),
    ],
)
def test_recreate_waits_for_old_pods(phase, terminating, reported, creates):
    old = replica_set("old", replicas=0, pods=reported)
    pods = [pod("p", old, terminating=terminating, patch={"status": {"phase": phase}})] if phase else []

    result = plan(deployment(image="web:2", **RECREATE), [old], pods)

    assert_scales(result, {}, creates=creates)
    assert any(isinstance(wait, waits.Terminating) for wait in result.waiting) == (creates is None)


def test_recreate_empties_old_sets_before_anything_else():
    assert_scales(plan(deployment(image="web:3", **RECREATE), replica_sets("2/2 1/1")), {"a": 0, "b": 0})


def test_recreate_does_not_trust_an_emptied_set_that_has_not_reported():
    old = replica_set("old", replicas=0, patch={"metadata": {"generation": 2}})
    workload = deployment(image="web:2", **RECREATE)

    assert_waiting(plan(workload, [old]), waits.StatusLagging)
    assert_scales(plan(workload, [old], policy=UPSTREAM), {}, creates=3)


def test_a_paused_recreate_starts_no_pod_beside_terminating_ones():
    workload, sets = (
        deployment(image="web:2", patch={"spec": {"paused": True}}, **RECREATE),
        replica_sets("0/0 0/0"),
    )
    leaving = [pod("p", sets[0], terminating=True)]

    assert_scales(plan(workload, sets, leaving), {})
    assert_scales(plan(workload, sets, leaving, policy=UPSTREAM), {"b": 3})


@pytest.mark.parametrize(
    ("replicas", "shape", "expected"),
    [
        pytest.param(15, "8/8 5/0", {"a": 11, "b": 7}, id="in proportion"),
        pytest.param(0, "8/8 5/0", {"a": 0, "b": 0}, id="to nothing"),
        pytest.param(11, "5/5 5/5", {"b": 9}, id="among equals the newest grows"),
        pytest.param(6, "5/5 5/5", {"a": 4}, id="among equals the oldest shrinks"),
        pytest.param(15, "10/10 0/0", {"a": 15}, id="the one active set gets all, though old"),
    ],
)
def test_a_change_of_scale(replicas, shape, expected):
    workload = deployment(image="web:2", replicas=replicas, surge=3, unavailable=2)

    assert_scales(plan(workload, replica_sets(shape, sized_for=10, cap=13)), expected)


def test_a_saturated_current_set_empties_the_others():
    sets = [replica_sets("2/2 4/4", sized_for=5)[0], replica_sets("2/2 4/4", sized_for=4)[1]]

    assert_scales(plan(deployment(image="web:2", replicas=4), sets), {"a": 0})


@pytest.mark.parametrize(
    ("image", "shape", "expected"),
    [
        pytest.param("web:3", "3/3", {}, id="no set is made for a new template"),
        pytest.param("web:3", "2/2", {"a": 3}, id="scaling goes on"),
        pytest.param("web:3", "0/0 0/0", {"b": 3}, id="from nothing, the newest set"),
        pytest.param("old:1", "0/0 0/0", {"a": 3}, id="from nothing, the current set"),
    ],
)
def test_a_pause(image, shape, expected):
    result = plan(deployment(image=image, patch={"spec": {"paused": True}}), replica_sets(shape))

    assert_scales(result, expected)
    assert_waiting(result, waits.Paused)


@pytest.mark.parametrize(
    ("workload", "sets", "upstream", "ours"),
    [
        pytest.param(
            deployment(
                image="web:3", replicas=4, patch={"spec": {"paused": True, "revisionHistoryLimit": 0}}
            ),
            replica_sets("0/0"),
            [4],
            [4],
            id="pruning spares the set that was just scaled up",
        ),
        pytest.param(
            deployment(image="web:3", replicas=10, surge=2**31 - 1, unavailable=0),
            replica_sets("10/10"),
            [10, 10],
            [10, 10],
            id="no overflow",
        ),
        pytest.param(
            deployment(image="web:2", replicas=11, surge=2**31 - 1, unavailable=0),
            replica_sets("10/10 10/0", 10, 2**31 - 1),
            [10, 11],
            [10, 11],
            id="nor when such a rollout is scaled",
        ),
        pytest.param(
            deployment(image="web:3", replicas=2),
            replica_sets("2/2", sized_for=3),
            [2],
            [2, 1],
            id="a stale desired-replicas",
        ),
        pytest.param(
            deployment(image="web:2", **RECREATE),
            replica_sets("2/2 1/1", sized_for=9),
            [2, 1],
            [0, 1],
            id="the same under Recreate",
        ),
        pytest.param(
            deployment(image="web:2", replicas=3),
            replica_sets("8/8 5/0", 10, 13),
            [2, 2],
            [3, 1],
            id="shrinking heeds health",
        ),
        pytest.param(
            deployment(image="web:2", replicas=4, surge=1, unavailable=0),
            replica_sets("2/1 2/3 1/1"),
            [0, 2, 3],
            [1, 2, 2],
            id="a lagging status is not spent twice",
        ),
        pytest.param(
            deployment(image="web:2", replicas=1, surge=1, unavailable=0),
            replica_sets("1/1 0/1"),
            [0, 1],
            [1, 0],
            id="nor revived by going back",
        ),
    ],
)
def test_upstreams_faults(workload, sets, upstream, ours):
    theirs = replanned([workload, sets], policy=UPSTREAM)

    assert (sizes(theirs), sizes(replanned([workload, sets]))) == (upstream, ours)
    assert all(int(each.metadata.annotations.get(MAX, 0)) < 2**31 for each in theirs.sets)


@pytest.mark.parametrize("told_by", ["pods", "status"])
def test_terminating_pods_can_count_against_the_surge_limit(told_by):
    reported = {"status": {"terminatingReplicas": 3}} if told_by == "status" else None
    old, new = replica_set("old", replicas=12, patch=reported), replica_set("new", image="web:2", replicas=0)
    pods = (
        [*pods_of([old]), *(pod(f"t{n}", old, terminating=True) for n in range(3))]
        if told_by == "pods"
        else []
    )
    workload = deployment(image="web:2", replicas=15)

    assert_scales(plan(workload, [old, new], pods), {"new": 7})
    assert_scales(plan(workload, [old, new], pods, policy=Policy(count_terminating=True)), {"new": 4})
    assert_scales(plan(workload, [old], pods, policy=Policy(count_terminating=True)), {}, creates=4)


def test_terminating_pods_limit_a_change_of_scale_too():
    (only,) = replica_sets("2/2", sized_for=2)
    leaving = [pod(f"t{n}", only, terminating=True) for n in range(3)]
    workload, policy = deployment(image="web:2", replicas=4, surge=2), Policy(count_terminating=True)

    assert_scales(plan(workload, [only], leaving, policy=policy), {"a": 3})
    after = replanned([workload, only, leaving], policy=policy)
    assert_waiting(plan(after.workloads[0], after, policy=policy), waits.SurgeLimit, terminating=3)


@pytest.mark.parametrize("recorded", ["abc", "-1", "2147483648"])
def test_a_desired_replicas_that_is_no_count_is_no_change_of_scale(recorded):
    result = plan(deployment(image="web:3"), replica_sets("3/3", sized_for=recorded), policy=UPSTREAM)

    assert_scales(result, {}, creates=1)


def test_resizing_shrinks_before_it_grows():
    # The sets were sized for different caps, so the older one's share grows while the other's falls.
    sets = [*replica_sets("2/2 0/0", 2, 2)[:1], *replica_sets("0/0 6/0", 20, 24)[1:]]

    result = plan(deployment(image="web:2", replicas=8, surge=2, unavailable=4), sets, policy=UPSTREAM)

    assert actions_of(result, Scale) == [Scale("b", 3), Scale("a", 7)]


@pytest.mark.parametrize(
    ("shape", "sized_for", "policy"),
    [
        pytest.param("3/3 1/2", 4, Policy(), id="in a rolling step"),
        pytest.param("1/1 1/2", 2, Policy(), id="in a change of scale"),
        pytest.param("1/2 1/1", 4, Policy(hold_at=1), id="in the refill of a held rollout"),
    ],
)
def test_a_set_that_reports_lost_pods_does_not_grow(shape, sized_for, policy):
    workload = deployment(image="web:2", replicas=4, surge=1, unavailable=0)

    assert_scales(plan(workload, replica_sets(shape, sized_for, sized_for + 1), policy=policy), {})


def test_a_hold_that_rounds_up_to_every_replica_leaves_one_on_the_stable_set():
    workload = deployment(image="web:2", replicas=2, surge=1, unavailable=0)

    assert_scales(plan(workload, replica_sets("1/1 1/1"), policy=Policy(hold_at="90%")), {})
