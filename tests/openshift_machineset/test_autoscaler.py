"""Beside the cluster autoscaler, a machine that serves is given up only for one that serves."""

import json
from datetime import timedelta

import pytest

import reconcile
from reconcile import Delete, InvalidInput, Scale, rollout, waits
from reconcile.testing import assert_settled, assert_waiting, node
from tests.helpers import annotated
from tests.openshift_machineset.autoscaler import MOST, TAINTED, autoscaled
from tests.openshift_machineset.builders import provider
from tests.openshift_machineset.openshift import MARK
from tests.openshift_machineset.zone import Zone

ALL = ["a-0", "a-1", "a-2"]


def that_lost_its_replacements(size=3, **options):
    zone = Zone(size, **options)
    zone.release("bad")
    assert (zone.status.state, zone.replicas < size) == ("failed", True)
    return zone


def with_one_aside(**options):
    zone = Zone(**options)
    zone.set_template("m6")
    zone.without_the_cloud()
    assert zone.instances == ["m5.large"] * 3 + ["m6"]
    return zone


def retry(zone):
    zone.send(reconcile.to_requests(rollout.retry(zone.owner, zone.server.items("machines"))))


@pytest.mark.parametrize(("size", "surge"), [(1, 1), (3, 3)])
def test_a_typo_does_not_empty_a_set_that_may_scale_to_zero(size, surge):
    zone = that_lost_its_replacements(size, surge=surge)

    assert (zone.replicas, zone.serving) == (0, ALL[:size])


def test_a_person_empties_a_set_that_is_not_autoscaled_and_that_is_no_failure():
    zone = with_one_aside(least=None)
    zone.edit({"spec": {"replicas": 0}})
    zone.needs["a"] = 0
    zone.rest(None)

    assert (zone.instances, zone.status.state) == ([], "done")


NEW_RECORDS = {
    "another guess": lambda zone: zone.set_template("sold-out"),
    "a boot image": lambda zone: zone.edit({"spec": {"template": {"spec": provider({"ami": {"id": "2"}})}}}),
    "ignore": lambda zone: zone.annotate(ignore="tags"),
    "a restart": lambda zone: zone.annotate(**{"replace-before": "2026-01-01T11:00:00Z"}),
    "a wiped record": lambda zone: zone.annotate(record=None),
    "a garbled record": lambda zone: zone.annotate(record="{"),
    "the command": lambda zone: zone.annotate(command="retry"),
    "a retry": retry,
}


@pytest.mark.parametrize("policy", ["Random", "Oldest", "Newest"])
@pytest.mark.parametrize("edit", NEW_RECORDS)
def test_no_edit_of_a_bad_template_costs_a_machine(edit, policy):
    zone = that_lost_its_replacements(policy=policy)

    NEW_RECORDS[edit](zone)
    zone.settle()
    assert (zone.replicas, zone.serving) == (3, ALL)
    zone.rest(None)
    assert (zone.replicas, zone.serving, zone.status.state) == (2, ALL, "failed")

    zone.release("m6")
    assert (zone.instances, zone.status.state, zone.protected) == (["m6"] * 3, "done", [])


def test_the_record_and_the_replicas_that_it_gives_back_are_one_request():
    zone = that_lost_its_replacements(4, surge=2)
    zone.set_template("m6")
    zone.openshift.sync_set(zone.owner)

    plan = zone.next_plan()

    assert Scale("a", 4) in plan.actions
    (request,) = [each for each in reconcile.to_requests(plan) if each.name == "a"]
    record = json.loads(request.body["metadata"]["annotations"]["reconcile-rollouts/record"])
    assert (request.body["spec"], record["replacing"]) == ({"replicas": 4}, ["a-0", "a-1"])


def test_without_a_surge_no_edit_costs_a_second_machine():
    zone = that_lost_its_replacements(surge=0, unavailable=1)
    zone.release("sold-out")

    assert zone.serving == ["a-1", "a-2"]


@pytest.mark.parametrize("edits", [1, 3])
def test_a_failed_replacement_that_is_still_there_at_an_edit_is_owed_once(edits):
    zone = Zone()
    for instance in ["bad", "sold-out", "bad"][:edits]:
        zone.set_template(instance)
        zone.settle()
    zone.release("m6")

    assert (zone.instances, zone.status.state) == (["m6"] * 3, "done")


def test_a_failed_replacement_that_goes_just_after_an_edit_still_costs_nothing():
    zone = Zone()
    zone.set_template("bad")
    zone.settle()
    zone.set_template("sold-out")
    zone.openshift.sync_set(zone.owner)
    zone.send_first(9)
    for _ in range(2):
        zone.autoscale_set("a")
    zone.rest(None)

    assert (zone.replicas, zone.serving) == (2, ALL)


def test_a_new_template_waits_until_the_autoscaler_has_taken_the_replacement_that_it_marked():
    zone = Zone(policy="Oldest")
    zone.set_template("bad")
    zone.settle()
    zone.autoscale_set("a")
    zone.set_template("m6")
    zone.settle()
    assert_waiting(zone.next_plan(), waits.MachineLeaving, name="a-3")

    zone.rest(None)
    assert (zone.instances, zone.status.state) == (["m6"] * 3, "done")


def test_a_mark_that_the_autoscaler_left_behind_at_its_minimum_holds_nothing_up():
    zone = that_lost_its_replacements(2, surge=2, least=1)
    zone.server.patch("machines", annotated({MARK: "earlier"}), "a-3")
    zone.release("m6")

    assert (zone.instances, zone.status.state) == (["m6"] * 2, "done")


@pytest.mark.parametrize(("most", "size"), [(2, 2), (3, 3), (0, 2)])
def test_what_exceeds_the_maximum_is_forgiven(most, size):
    zone = that_lost_its_replacements(4, surge=2)
    zone.edit(autoscaled(0, most))
    zone.needs["a"] = size
    zone.release("m6")

    assert (zone.instances, zone.status.state) == (["m6"] * size, "done")


def test_a_maximum_that_cannot_be_read_is_named_when_it_is_needed():
    zone = that_lost_its_replacements()
    zone.edit(annotated({MOST: "lots"}))
    assert_waiting(zone.next_plan(), waits.RolloutFailed)

    with pytest.raises(InvalidInput, match=r"MachineSet default/a.*max-size.*'lots'"):
        retry(zone)


def test_opting_out_with_another_template_forgives_nothing():
    zone = that_lost_its_replacements()
    zone.annotate(strategy=None)
    zone.release("m6")
    assert (zone.serving, zone.status.state) == (ALL, "failed")

    retry(zone)
    zone.rest(None)
    assert (zone.instances, zone.plans()) == (["m5.large", "m5.large", "m6"], [])


def test_a_machine_that_has_rejoined_may_be_scaled_away():
    zone = that_lost_its_replacements()
    zone.go_back()
    assert zone.serving == ALL

    zone.needs["a"] = 2
    zone.autoscaler.taint(zone.owner, zone.machine("a-0"))
    zone.rest(None)
    assert (zone.serving, zone.status.state) == (ALL[1:], "done")


@pytest.mark.parametrize("has_booted", [False, True])
def test_a_wiped_record_asks_for_no_second_replacement(has_booted):
    zone = with_one_aside()
    if has_booted:
        zone.boot()
    zone.annotate(record=None)
    zone.without_the_cloud()

    assert zone.replicas == 3


def test_a_wiped_record_takes_no_earlier_replacement_for_the_lost_one():
    zone = Zone(4, surge=2)
    zone.set_template("m6")
    zone.without_the_cloud()
    zone.openshift.sync_machine(zone.machine("a-4"), zone.server.now)
    zone.openshift.sync_machine(zone.machine("a-4"), zone.server.now)
    zone.without_the_cloud()
    zone.server.patch("machines", annotated({MARK: "true"}), "a-5")
    zone.edit({"spec": {"replicas": 3}})
    zone.annotate(record=None)
    zone.without_the_cloud()

    assert (zone.replicas, zone.serving) == (4, ["a-1", "a-2", "a-3", "a-4"])


@pytest.mark.parametrize("policy", ["Random", "Oldest"])
@pytest.mark.parametrize("is_recorded", [False, True])
def test_nothing_starts_while_a_members_node_is_tainted(policy, is_recorded):
    zone = Zone(policy=policy)
    zone.set_template("m6")
    if is_recorded:
        zone.openshift.sync_set(zone.owner)
        zone.send_first(1)
    zone.needs["a"] = 2
    zone.autoscaler.taint(zone.owner, zone.machine("a-1"))
    zone.settle()

    assert (zone.instances, zone.status.available) == (["m5.large"] * 3, 2)
    assert_waiting(zone.next_plan(), waits.MachineLeaving, detail="the autoscaler is removing its Node a-1")
    zone.rest(None)
    assert (zone.instances, zone.status.state) == (["m6"] * 2, "done")


def test_a_tainted_node_does_not_count_towards_the_floor():
    zone = with_one_aside()
    zone.boot()
    zone.autoscaler.taint(zone.owner, zone.machine("a-1"))
    zone.without_the_cloud()

    assert not zone.is_leaving("a-0")


@pytest.mark.parametrize("meanwhile", [{}, annotated({"reconcile-rollouts/paused": ""}), {"spec": {"x": 1}}])
def test_a_tainted_machine_that_is_aside_goes_at_once_whatever_else_the_set_waits_for(meanwhile):
    zone = with_one_aside()
    zone.server.patch("nodes", TAINTED, "a-0")
    zone.edit(meanwhile)

    assert zone.next_plan().actions[-1] == Delete("a-0")


def test_a_tainted_machine_that_was_aside_is_owed_no_replacement():
    zone = with_one_aside()
    zone.needs["a"] = 2
    zone.server.patch("nodes", TAINTED, "a-0")
    zone.edit({"spec": {"replicas": 2}})
    zone.send_first(2)
    zone.openshift.sync(zone.server.now)
    zone.rest(None)

    assert (zone.instances, zone.status.state) == (["m6"] * 2, "done")


def test_one_whose_drain_was_given_up_before_it_was_deleted_is_owed_one_again():
    zone = Zone()
    zone.set_template("bad")
    zone.settle()
    zone.server.patch("nodes", TAINTED, "a-0")
    zone.send_first(1)
    zone.server.patch("nodes", {"spec": {"taints": None}}, "a-0")
    zone.rest(None)

    assert (zone.serving, zone.status.state) == (ALL, "failed")


@pytest.mark.parametrize("patch", [TAINTED, {"spec": {"unschedulable": True}}])
def test_what_is_read_of_a_node_survives_a_dump(patch):
    snapshot = reconcile.load(node("a", patch=patch))

    assert reconcile.load(reconcile.dump(snapshot)) == snapshot != reconcile.load(node("a"))


def warnings_during(zone, happen):
    told, send = [], zone.send

    def listening(requests):
        told.extend(each.reason for each in zone.next_plan().actions if each.code == "RolloutFailed")
        send(requests)

    zone.send = listening
    happen()
    del zone.send
    return told


@pytest.mark.parametrize("least", [0, 3, None])
def test_a_failure_is_told_once_for_each_try(least):
    zone = Zone(least=least)

    (told,) = warnings_during(zone, lambda: zone.release("bad"))

    assert "a-3 has failed" in told
    assert zone.next_plan().actions == ()
    zone.set_template("sold-out")
    zone.settle()
    zone.server.now += timedelta(minutes=31)
    assert len(warnings_during(zone, lambda: zone.rest(None))) == 1
    assert warnings_during(zone, lambda: zone.release("m6")) == []
    assert_settled(zone.next_plan())


def test_a_replacement_that_fails_again_is_no_news_but_a_retry_that_does_is():
    zone = Zone()
    zone.set_template("bad")
    zone.settle()
    zone.server.delete("machines", "a-3")
    assert warnings_during(zone, lambda: zone.rest(None)) == []

    retry(zone)
    assert len(warnings_during(zone, lambda: zone.rest(None))) == 1


def test_a_failure_is_forgotten_once_every_replacement_serves():
    zone = with_one_aside()
    fail = {"status": {"phase": "Failed", "errorMessage": "no capacity"}}
    zone.server.patch("machines", fail, "a-3")
    assert len(warnings_during(zone, zone.without_the_cloud)) == 1

    zone.server.delete("machines", "a-3")
    zone.settle()
    assert "failed" not in zone.owner["metadata"]["annotations"]["reconcile-rollouts/record"]


def test_a_machine_that_rejoins_is_no_replacement_for_another():
    zone = that_lost_its_replacements(4, surge=2)
    zone.set_template("m5.large")
    zone.openshift.sync_set(zone.owner)
    zone.send_first(9)
    for _ in range(2):
        zone.openshift.sync_set(zone.owner)
    zone.send_first(9)
    zone.edit({"spec": {"replicas": 3}})
    zone.without_the_cloud()

    assert (zone.serving, zone.status.state) == (["a-0", "a-1", "a-2", "a-3"], "failed")


def test_a_step_that_was_only_recorded_is_no_loss_if_the_autoscaler_takes_that_machine():
    zone = Zone()
    zone.set_template("m6")
    zone.openshift.sync_set(zone.owner)
    zone.send_first(1)
    zone.send_first(1)
    zone.needs["a"] = 2
    zone.autoscaler.taint(zone.owner, zone.machine("a-0"))
    zone.rest(None)

    assert (zone.instances, zone.status.state) == (["m6"] * 2, "done")


def test_a_view_that_misses_the_clearing_of_a_replacement_writes_nothing():
    zone = Zone()
    zone.set_template("bad")
    zone.settle()
    zone.set_template("m6")
    zone.openshift.sync_set(zone.owner)
    zone.send_first(9)

    assert "a-3" in [each.name for each in zone.next_plan().guards]
