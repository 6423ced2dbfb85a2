"""Which Nodes the autoscaler is kept from, for how long, and what is left of that afterwards."""

import pytest

from reconcile import waits
from reconcile.simulation import Change, simulate
from reconcile.testing import assert_settled, assert_waiting, openshift_machine_set
from tests.helpers import annotated
from tests.openshift_machineset.autoscaler import autoscaled
from tests.openshift_machineset.openshift import KEEP, annotations_of
from tests.openshift_machineset.zone import Zone


def with_an_idle_replacement(**options):
    zone = Zone(**options)
    zone.set_template("m6")
    zone.without_the_cloud()
    zone.annotate(paused="true")
    zone.boot()
    zone.rest(None)
    return zone


def with_a_replacement_that_no_plan_has_seen():
    zone = Zone()
    zone.set_template("m6")
    zone.openshift.sync_set(zone.owner)
    zone.let_minutes_pass()
    zone.openshift.sync_set(zone.owner)
    zone.boot()
    return zone


def traces(zone):
    parts = [part for each in zone.server.items("machines") for part in (each, each["spec"])]
    return list(filter(None, map(annotations_of, parts)))


def test_a_replacement_is_protected_until_the_old_machine_has_gone():
    zone = with_an_idle_replacement()
    assert (zone.protected, zone.replicas) == (["a-0", "a-3"], 3)

    zone.annotate(paused=None)
    zone.without_the_cloud()
    assert (zone.is_leaving("a-0"), "a-3" in zone.protected) == (True, True)

    zone.rest(None)
    assert (zone.instances, zone.protected, traces(zone)) == (["m6"] * 3, [], [])


def test_without_an_autoscaler_only_what_is_aside_is_protected():
    assert with_an_idle_replacement(least=None).protected == ["a-0"]


def test_a_pause_stops_neither_protecting_nor_undoing():
    zone = Zone()
    zone.set_template("m6")
    zone.openshift.sync_set(zone.owner)
    zone.let_minutes_pass()
    zone.annotate(paused="true")
    zone.rest(None)
    assert zone.protected == ["a-0", "a-3"]

    zone.server.delete("machines", "a-0")
    zone.rest(None)
    assert (zone.protected, traces(zone)) == ([], [])


def test_a_replacement_that_serves_when_it_is_first_seen_is_protected_before_the_record_forgets_it():
    zone = with_a_replacement_that_no_plan_has_seen()

    assert [(each.name, each.code) for each in zone.next_plan().actions] == [("a-3", "NodeProtected")]


def test_an_opt_out_keeps_the_record_until_the_protection_is_undone():
    zone = with_an_idle_replacement()
    zone.annotate(paused=None, strategy=None)
    zone.without_the_cloud()
    assert_waiting(zone.next_plan(), waits.NodeProtected, machine="a-3")

    zone.rest(None)
    assert (zone.protected, traces(zone), zone.plans()) == ([], [], [])


def going_back(zone):
    zone.release("bad")
    zone.go_back()
    assert zone.serving == ["a-0"]
    assert_settled(zone.next_plan())


@pytest.mark.parametrize("least", [0, None])
def test_going_back_leaves_a_node_protected_that_its_owner_had_protected(least):
    zone = Zone(1, least=least)
    zone.server.patch("nodes", annotated({KEEP: "true"}), "a-0")

    going_back(zone)

    assert (zone.protected, traces(zone)) == (["a-0"], [])


@pytest.mark.parametrize("value", ["true", "false"])
def test_going_back_leaves_a_machine_the_value_that_it_had(value):
    zone = Zone(1)
    zone.server.patch("machines", {"spec": annotated({KEEP: value})}, "a-0")
    zone.rest(None)

    going_back(zone)

    assert (zone.protected, traces(zone)) == (["a-0"] * (value == "true"), [{KEEP: value}])


def test_its_owner_can_protect_a_node_afterwards():
    zone = Zone(1)
    going_back(zone)
    assert zone.protected == []

    zone.server.patch("nodes", annotated({KEEP: "true"}), "a-0")
    zone.rest(None)
    assert zone.protected == ["a-0"]


def test_a_machine_that_is_aside_is_protected_once_its_owner_no_longer_does_that():
    zone = Zone(1)
    zone.server.patch("nodes", annotated({KEEP: "true"}), "a-0")
    zone.release("bad")
    zone.server.patch("nodes", annotated({KEEP: None}), "a-0")
    zone.rest(None)

    assert zone.protected == ["a-0"]


def test_an_old_view_of_a_node_does_not_end_the_undoing():
    zone = Zone(1)
    going_back(zone)
    nodes_of_then = zone.server.items("nodes")
    zone.release("bad")
    zone.set_template("m5.large")
    see_all = zone.see_all
    zone.see_all = lambda: (see_all(), zone.view.update(nodes=nodes_of_then))
    for _ in range(4):
        zone.openshift.sync_set(zone.owner)
        zone.openshift.sync_set(zone.owner)
        zone.send_first(9)
    zone.send_first(9)
    del zone.see_all
    zone.rest(None)

    assert (zone.serving, zone.protected, traces(zone)) == (["a-0"], [], [])


def test_a_simulation_of_an_autoscaled_set_leaves_no_protection():
    start = openshift_machine_set(patch=autoscaled())

    timeline = simulate(start, [Change(images={"machine": "m6"})])

    assert (timeline.outcome, timeline.lowest_available) == ("complete", 3)
    assert [dict(each.metadata.annotations) for each in timeline.final.pods] == [{}] * 3


def test_nothing_is_written_for_a_node_that_was_not_seen_and_so_may_be_protected():
    zone = with_a_replacement_that_no_plan_has_seen()
    zone.server.delete("nodes", "a-3")

    assert zone.next_plan().actions == ()


def test_a_machine_that_goes_aside_in_the_middle_of_the_undoing_is_protected_again():
    zone = Zone(1)
    undoing = annotated({"reconcile-rollouts/scale-down-disabled-before": ""}) | {
        "spec": annotated({KEEP: "false"})
    }
    zone.server.patch("machines", undoing, "a-0")
    zone.set_template("bad")
    zone.openshift.sync_set(zone.owner)
    zone.send_first(9)
    zone.send_first(9)

    assert annotations_of(zone.machine("a-0")["spec"]) == {KEEP: "true"}
