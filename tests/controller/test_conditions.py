"""Failures in the conditions of objects that others write too."""

import pytest

import reconcile
from reconcile.controller.calls import Reply
from reconcile.controller.conditions import Failure, report
from reconcile.controller.routines import Clock
from reconcile.testing import NOON, deployment
from tests.controller.builders import (
    events,
    parent_of,
    parents,
    running,
    steps_of,
)
from tests.controller.server import success
from tests.custom_kinds import SITE, site
from tests.releases.cluster import config

SHOP = parent_of(lambda shop: [config(shop["metadata"]["name"])], "ConfigMap")


@pytest.mark.parametrize("status", [{"conditions": {"Ready": "True"}}, "fine"])
def test_conditions_that_are_no_list_stop_one_resource_and_are_not_lost(status):
    odd, sound = parents(SHOP, "odd", "sound")
    process = running(odd | {"status": status}, sound, kinds=[SHOP]).run(200)

    assert [each["metadata"]["name"] for each in process.server.items("configmaps")] == ["sound"]
    assert events(process, "Warning") == ["InvalidInput"]
    assert process.server.objects["shops", "odd"]["status"] == status


@pytest.mark.parametrize("condition", [{"status": "True"}, "Ready"])
def test_an_odd_condition_of_anothers_stays_beside_ours(condition):
    (odd,) = parents(SHOP, "odd")
    process = running(odd | {"status": {"conditions": [condition]}}, kinds=[SHOP])

    theirs, ours = process.server.objects["shops", "odd"]["status"]["conditions"]
    assert (theirs, ours["reason"]) == (condition, "Released")


def test_no_failure_is_written_to_a_namesake():
    (workload,) = (each.ref for each in reconcile.load(deployment()))
    namesake = Reply(*success(deployment(patch={"metadata": {"uid": "another"}}))[:2])

    calls, _ = steps_of(report(Clock(NOON), workload, Failure("InvalidInput", "bad")), namesake)

    assert [call.method for call in calls] == ["GET"]


def test_a_condition_of_the_callers_own_by_that_name_stays():
    own = {"conditions": [{"type": "Reconciled", "status": "True", "reason": "Mine"}]}
    process = running(site() | {"status": own}, kinds=[SITE])

    assert (process.server.items("sites")[0]["status"], events(process, "Warning")) == (own, ["InvalidInput"])


def test_a_condition_that_was_cut_for_its_depth_is_not_written_back():
    (workload,) = (each.ref for each in reconcile.load(deployment()))
    stored = success(deployment(patch={"status": {"conditions": [{"type": "Deep", "more": "DEEP"}]}})).body
    reply = Reply(200, stored.replace(b'"DEEP"', b"[" * 9000 + b"]" * 9000))

    calls, _ = steps_of(report(Clock(NOON), workload, Failure("InvalidInput", "bad")), reply)

    assert [call.method for call in calls] == ["GET"]
