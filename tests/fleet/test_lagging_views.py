"""A fleet whose lists are behind its events, or whose events are behind its own writes."""

import json

import pytest

import reconcile
from reconcile import Delete, InvalidInput, Plan, Scale
from reconcile.fleet import Fleet
from reconcile.testing import NOON, deployment, replica_set
from tests.fleet.builders import due, event, page
from tests.helpers import actions_of, merged

RUNNING = replica_set("web-1", revision=1)


def fleet_of(*objects):
    fleet = Fleet()
    fleet.observe(("ADDED", list(objects)))
    return fleet


def set_names(fleet):
    """The sets that the fleet knows, as far as a Recreate to another image shows them."""
    fleet.observe(event("MODIFIED", deployment(image="other", strategy="Recreate"), 999))
    return [each.name for each in actions_of(fleet.plan(fleet.due(now=NOON)[0], now=NOON), Scale)]


def test_a_list_that_is_behind_undoes_no_event():
    fleet = fleet_of(RUNNING, replica_set("emptied"), replica_set("deleted"))
    fleet.observe(event("ADDED", replica_set("new"), 11))
    fleet.observe(event("MODIFIED", replica_set("emptied", replicas=0), 12))
    fleet.observe(event("DELETED", replica_set("deleted"), 13))

    fleet.relist("ReplicaSet", page(replica_set("emptied"), replica_set("deleted"), resourceVersion="10"))

    assert set_names(fleet) == ["new"]


def test_the_next_plan_knows_of_a_create_before_its_event():
    fleet = fleet_of(deployment())
    (workload,) = fleet.due(now=NOON)
    (create,) = [
        each for each in reconcile.to_requests(fleet.plan(workload, now=NOON)) if each.method == "POST"
    ]

    fleet.sent(create, json.dumps(merged(create.body, {"metadata": {"uid": "made", "resourceVersion": "2"}})))

    assert (due(fleet), set_names(fleet)) == (["web"], [create.name])


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        pytest.param(
            {"kind": "Status", "apiVersion": "v1", "status": "Success", "metadata": {}}, [], id="a Status"
        ),
        pytest.param(RUNNING, [], id="the object"),
        pytest.param(
            merged(
                RUNNING, {"metadata": {"deletionTimestamp": "2026-01-01T12:00:00Z", "finalizers": ["a/b"]}}
            ),
            ["web-1"],
            id="one that lingers",
        ),
    ],
)
def test_a_delete_outlasts_the_events_before_it(answer, left):
    fleet, snapshot = fleet_of(RUNNING), reconcile.load([deployment(), RUNNING])
    (request,) = reconcile.to_requests(
        Plan(snapshot.workloads[0].ref, (Delete("web-1", target=snapshot.sets[0].ref),))
    )

    fleet.sent(request, answer)
    fleet.observe(event("MODIFIED", RUNNING, 7))

    assert set_names(fleet) == left


@pytest.mark.parametrize(
    "bad",
    [
        5,
        "words",
        {"spec": {}},
        {"metadata": {}},
        deployment("x", patch={"kind": 5}),
        deployment("x", patch={"apiVersion": "extensions/v1beta1"}),
    ],
)
def test_no_item_stops_a_list_or_an_event(bad):
    fleet = Fleet()

    errors = fleet.relist("Deployment", [deployment("a"), bad, deployment("b")])

    assert (len(errors), {"a", "b"} <= set(due(fleet))) == (1, True)
    assert len(fleet.observe({"type": "ADDED", "object": bad}, kind="Deployment")) == 1


def test_an_item_without_a_name_may_be_any_that_is_missing():
    fleet = fleet_of(RUNNING)

    fleet.relist("ReplicaSet", ["words"])

    assert set_names(fleet) == ["web-1"]


def test_of_several_unreadable_orphans_the_first_by_name_is_reported():
    selector = {
        "matchLabels": None,
        "matchExpressions": [{"key": "app", "operator": "In", "values": ["web", *"abc"]}],
    }
    orphans = [
        replica_set(name, owner=name, orphan=True, patch={"spec": {"replicas": "x"}}) for name in "cab"
    ]
    fleet = fleet_of(deployment(patch={"spec": {"selector": selector}}), *orphans)

    with pytest.raises(InvalidInput, match="ReplicaSet default/a"):
        fleet.plan(fleet.due(now=NOON)[0], now=NOON)
