from datetime import timedelta

import attrs
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import reconcile
from reconcile import InvalidInput
from reconcile.fleet import Fleet
from reconcile.simulation import simulate
from reconcile.testing import NOON, deployment, pod, replica_set
from tests.fleet.builders import due, event, plan_due
from tests.helpers import by_name, merged, replanned
from tests.worlds import KINDS, load, policies, world


@pytest.fixture
def objects():
    return {
        name: wire
        for each in ("web", "api")
        for name, wire in by_name(simulate(deployment(each)).final).items()
    }


@pytest.fixture
def fleet(objects):
    fleet = Fleet()
    for each in objects.values():
        fleet.observe(event("ADDED", each))
    assert due(fleet) == ["api", "web"]
    assert not any(each.actions for each in plan_due(fleet).values())
    return fleet


def first(objects, kind):
    return next(each for each in objects.values() if each["kind"] == kind)


def test_only_an_event_that_can_change_a_plan_wakes_its_workload(fleet, objects):
    own = first(objects, "ReplicaSet")
    quiet = [
        event("MODIFIED", own),
        event("MODIFIED", merged(own, {"metadata": {"managedFields": [{}]}}), 50),
        event("MODIFIED", merged(own, {"spec": {"replicas": 9}}), 49),
        event("DELETED", first(objects, "Pod"), 51),
        event("ADDED", replica_set("stranger", owner="other", orphan=True)),
        event("ADDED", replica_set("far", orphan=True, patch={"metadata": {"namespace": "far"}})),
        event("ADDED", {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}),
        ("BOOKMARK", {}),
    ]
    for each in quiet:
        fleet.observe(each)
    assert due(fleet) == []

    fleet.observe(("ADDED", replica_set("orphan", owner="api", orphan=True)))
    assert due(fleet) == ["api"]
    fleet.observe(event(None, merged(own, {"status": {"availableReplicas": 2}}), 52))
    assert due(fleet) == ["api", "web"]
    plan_due(fleet)
    fleet.observe(event("ADDED", pod("now-it-matters", own, waiting="CrashLoopBackOff")))
    assert due(fleet) == ["web"]


def test_a_relist_reveals_a_missed_deletion_and_a_replayed_event_does_not_undo_it(fleet, objects):
    own = first(objects, "ReplicaSet")
    others = [each for each in objects.values() if each["kind"] == "ReplicaSet" and each is not own]

    fleet.relist("ReplicaSet", [], namespace="far")
    assert due(fleet) == []
    fleet.relist("ReplicaSet", others)
    fleet.observe(event("ADDED", own))

    (plan,) = plan_due(fleet).values()
    assert reconcile.Create(own["metadata"]["name"], 3) in plan.actions


def test_a_workload_is_due_at_its_wake_at_and_when_it_is_retried():
    fleet, stalled = Fleet(), replanned(deployment())
    for each in stalled:
        fleet.observe(("ADDED", each))
    (plan,) = plan_due(fleet).values()

    assert fleet.next_due == plan.wake_at == NOON + timedelta(seconds=601)
    assert (due(fleet, plan.wake_at - timedelta(seconds=1)), due(fleet, plan.wake_at)) == ([], ["web"])
    fleet.retry(plan.workload, at=NOON + timedelta(seconds=8), ignore_events=True)
    fleet.observe(("DELETED", stalled.sets[0]))
    assert (due(fleet), due(fleet, NOON + timedelta(seconds=8))) == ([], ["web"])
    fleet.observe(("DELETED", stalled.workloads[0]))
    assert (due(fleet), fleet.next_due) == ([], None)


@pytest.mark.parametrize(
    "damage", [{"spec": {"replicas": "many"}}, {"metadata": {"ownerReferences": 1, "labels": 2}}]
)
def test_an_unreadable_set_is_reported_for_its_workload_alone(fleet, objects, damage):
    own = first(objects, "ReplicaSet")
    fleet.observe(event("MODIFIED", merged(own, damage), 60))
    fleet.observe(event("MODIFIED", merged(objects["api"], {"spec": {"replicas": 4}}), 61))

    api, web = fleet.due(now=NOON)
    assert fleet.plan(api, now=NOON).actions
    with pytest.raises(InvalidInput, match=f"ReplicaSet default/{own['metadata']['name']}"):
        fleet.plan(web, now=NOON)
    assert due(fleet) == []
    fleet.observe(event("MODIFIED", own, 62))
    assert [each.actions for each in plan_due(fleet).values()] == [()]


def test_a_pod_that_turns_unreadable_stops_its_workload(fleet, objects):
    fleet.observe(event("MODIFIED", merged(first(objects, "Pod"), {"status": {"phase": 1}}), 60))

    with pytest.raises(InvalidInput, match=r"Pod default/.*status.phase"):
        fleet.plan(reconcile.load(objects["web"]).workloads[0].ref, now=NOON)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (deployment(), "expected a watch event"),
        ({"type": "ERROR", "object": {"kind": "Status"}}, "type: .*after an ERROR, list again"),
    ],
)
def test_what_is_no_event(bad, message):
    with pytest.raises(InvalidInput, match=message):
        Fleet().observe(bad)


@pytest.mark.slow
@given(st.lists(st.integers(), min_size=2, max_size=3), policies, st.randoms(use_true_random=True))
@settings(max_examples=40)
def test_after_any_events_its_plans_are_those_of_plan_all(seeds, policy, chance):
    fleet, truth, plans, sent = Fleet(policy=policy, kinds=KINDS), {}, {}, []
    for set_kind in ("ReplicaSet", "ReplicationController", "MachineSet"):
        fleet.relist(set_kind, [])
    pool = [each for seed in seeds for each in world(seed)]
    for version in range(1, 120):
        found = event("MODIFIED", chance.choice(pool), version)["object"]
        kind = reconcile.Kind(found["apiVersion"], found["kind"], f"{found['kind'].lower()}s")
        key, luck = (kind, found["metadata"]["name"]), chance.random()
        if luck < 0.1 and key in truth:
            sent.append(event("DELETED", truth.pop(key), version))
        elif luck < 0.15:
            truth.pop(key, None)
            fleet.relist(kind, [each for (its_kind, _), each in truth.items() if its_kind == kind])
        else:
            truth[key] = found
            sent.append(event("MODIFIED", found))
        for each in sent[-1:] + chance.sample(sent, min(1, len(sent))):
            fleet.observe(each)
        if chance.random() < 0.4:
            refusals = []
            snapshot = load(truth.values())
            expected = list(reconcile.plan_all(snapshot, now=NOON, policy=policy, on_error=refusals.append))
            # Mixing worlds can put one's hold over another's Recreate rollout, which is rightly refused.
            assume(not any(each.path == "policy.hold_at" for each in refusals))
            plans |= plan_due(fleet)
            # A workload with nothing to write is not planned again for a new resourceVersion alone.
            assert [
                attrs.evolve(plans[each.workload.key], workload=each.workload) for each in expected
            ] == expected
