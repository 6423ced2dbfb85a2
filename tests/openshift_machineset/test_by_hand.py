"""What admins do in mid-rollout: cordon and delete Nodes, relabel machines, opt out and plan restarts."""

from datetime import timedelta

import pytest

from reconcile import InvalidInput, rollout, waits
from reconcile.testing import assert_waiting
from tests.helpers import annotated
from tests.openshift_machineset.openshift import LABEL, MARK
from tests.openshift_machineset.zone import Zone

CORDONED = {"unschedulable": True}
UNINITIALIZED = {
    "taints": [{"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"}]
}


def with_a_ready_replacement(**options):
    zone = Zone(**options)
    zone.set_template("m6")
    zone.without_the_cloud()
    zone.boot()
    return zone


def with_a_failed_replacement(**options):
    zone = Zone(**options)
    zone.set_template("bad")
    zone.settle()
    return zone


@pytest.mark.parametrize("spec", [CORDONED, UNINITIALIZED])
def test_a_replacement_that_takes_no_pods_does_not_serve(spec):
    zone = with_a_ready_replacement()
    zone.server.patch("nodes", {"spec": spec}, "a-3")
    zone.rest(None)
    assert zone.instances == ["m5.large"] * 3 + ["m6"]

    zone.server.now += timedelta(minutes=31)
    assert_waiting(zone.next_plan(), waits.MachineFailed, detail="after 1800s its Node a-3 takes no pods")

    zone.server.patch("nodes", {"spec": None}, "a-3")
    zone.rest(None)
    assert (zone.instances, zone.status.state) == (["m6"] * 3, "done")


def test_a_rollout_is_not_done_while_its_last_replacement_is_cordoned():
    zone = with_a_ready_replacement(size=1, surge=0, unavailable=1)
    zone.server.patch("nodes", {"spec": CORDONED}, "a-1")
    zone.rest(None)

    assert (zone.instances, zone.status.state) == (["m6"], "progressing")


def test_old_nodes_that_are_cordoned_and_taints_that_are_meant_hold_nothing_up():
    zone = with_a_ready_replacement()
    zone.server.patch("nodes", {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}, "a-3")
    for name in ("a-1", "a-2"):
        zone.server.patch("nodes", {"spec": CORDONED}, name)
    zone.rest(None)

    assert (zone.instances, zone.status.state) == (["m6"] * 3, "done")


def test_a_replacement_whose_node_was_deleted_fails_at_its_deadline():
    zone = with_a_ready_replacement()
    zone.server.delete("nodes", "a-3")
    zone.server.now += timedelta(minutes=31)

    assert "RolloutFailed" in [each.code for each in zone.next_plan().actions]


def test_a_machine_whose_label_is_put_back_does_not_stop_its_set_for_good():
    zone = with_a_failed_replacement()
    zone.server.patch("machines", {"metadata": {"labels": {LABEL: "a"}}}, "a-0")
    zone.release("m6")

    assert (zone.instances, zone.status.state, zone.protected) == (["m6"] * 3, "done", [])


def test_after_an_opt_out_the_earlier_template_still_takes_the_machine_back():
    zone = with_a_failed_replacement()
    zone.annotate(strategy=None)
    zone.go_back()

    assert (zone.serving, zone.plans()) == (["a-0", "a-1", "a-2"], [])
    with pytest.raises(InvalidInput, match=r"MachineSet default/a.*strategy.*is missing"):
        rollout.status(zone.owner)


def test_a_paused_set_still_says_what_has_failed():
    zone = with_a_failed_replacement()
    zone.annotate(paused="true")

    assert_waiting(zone.next_plan(), waits.MachineFailed, name="a-3")


def test_a_restart_that_is_set_for_later_hides_no_failure():
    zone = Zone()
    zone.annotate(**{"replace-before": "2030-01-01T00:00:00Z"})
    assert "restart" in zone.status.message

    zone.release("bad")
    assert zone.status.state == "failed"


def test_a_mended_template_is_not_blamed_for_a_machine_that_the_autoscaler_has_marked():
    zone = with_a_failed_replacement()
    zone.server.patch("machines", annotated({MARK: "true"}), "a-3")
    zone.set_template("m6")
    zone.settle()

    assert (zone.status.state, "the autoscaler is removing it" in zone.status.message) == (
        "progressing",
        True,
    )


def test_a_retry_with_nothing_lost_says_what_to_do_instead():
    zone = with_a_failed_replacement()
    zone.annotate(command="retry")

    assert "delete one that has failed" in str(zone.next_plan())


def test_a_replacement_keeps_its_deadline_when_the_record_is_wiped():
    zone = with_a_ready_replacement(least=None)
    zone.server.patch("nodes", {"status": {"conditions": []}}, "a-3")
    zone.annotate(record=None)
    zone.server.now += timedelta(minutes=31)
    zone.without_the_cloud()

    assert_waiting(zone.next_plan(), waits.MachineFailed, name="a-3")
