"""No news is not good news: when a custom child is done."""

from datetime import timedelta

import pytest

from reconcile import InvalidInput, Kind
from reconcile.releases import Stage
from reconcile.simulation import Change, simulate
from reconcile.testing import NOON
from tests.releases.cluster import Cluster, config, like, only

DATABASE = config("db", "Database", "example.com/v1", spec={"size": 1})


def kind(**declared):
    return Kind("example.com/v1", "Database", "databases", **declared)


def saying(seen=None, **conditions):
    listed = [{"type": name, "status": str(status)} for name, status in conditions.items()]
    return {"observedGeneration": seen, "conditions": listed}


def verdicts(status, child=DATABASE, **declared):
    """The parent's reason at once, and 30 s after the write, and its message then."""
    cluster = Cluster(only(child), [kind(**declared)])
    cluster.step()
    cluster.patch("db", {"status": status})
    reasons = []
    for seconds in (29, 1):
        cluster.wait(seconds)
        cluster.step()
        reasons.append(cluster.ready["reason"].removeprefix("Child"))
    return " ".join(reasons), cluster.ready["message"]


@pytest.mark.parametrize(
    ("status", "reasons"),
    [
        (None, "Pending Released"),
        (saying(1, Ready=True), "Released Released"),
        (saying("1", Ready=True), "Released Released"),
        (saying(Ready=True), "Pending Released"),
        (saying("5f6c7d", Ready=True), "Pending Released"),
        (saying(7, Ready=True), "Pending Released"),
        (saying(-1, Ready=True), "Pending Pending"),
        (saying(0, Ready=True), "Pending Pending"),
        (saying(1, Ready=False), "Pending Pending"),
        (saying(1, Ready=True, Reconciling=True), "Pending Pending"),
        (saying(1, Ready=True, Stalled=True), "Failed Failed"),
        (saying(1, Available=True), "Pending Pending"),
        ({"conditions": {"Ready": {"status": True}}}, "Pending Released"),
        ({"conditions": ["Ready", 3]}, "Pending Pending"),
        ("fine", "Pending Pending"),
    ],
)
def test_it_goes_by_the_convention_and_reads_what_it_can(status, reasons):
    assert verdicts(status)[0] == reasons


def test_a_status_with_no_ready_says_what_it_has_and_what_to_do():
    assert (
        "has phase, and no condition Ready: give the Kind Database a `ready`" in verdicts({"phase": "Up"})[1]
    )


@pytest.mark.parametrize(
    ("status", "reasons", "words"),
    [
        ({"phase": "Up"}, "Pending Released", "done"),
        ({"phase": "Up", "observedGeneration": 0}, "Pending Pending", "generation 0"),
        ({"phase": "Down"}, "Pending Pending", "is false"),
        ({"other": 1}, "Pending Pending", "raised KeyError: 'phase'"),
        (None, "Pending Pending", "no status yet"),
    ],
)
def test_a_ready_function_decides_once_the_status_is_believed(status, reasons, words):
    found, message = verdicts(status, ready=lambda db: db["status"]["phase"] == "Up")

    assert (found, words in message) == (reasons, True)


def test_ready_true_is_done_at_once():
    assert verdicts({"phase": "Down"}, ready=True)[0] == "Released Released"


def test_the_time_counts_from_our_last_write_and_the_plan_wakes_for_it():
    cluster = Cluster(only(DATABASE), [kind()])
    cluster.step()
    cluster.patch("db", {"status": saying(Ready=True)})
    cluster.wait(100)
    cluster.step(only(DATABASE | {"spec": {"size": 2}}))

    assert cluster.plan().wake_at == NOON + timedelta(seconds=130)


@pytest.mark.parametrize(
    ("strategy", "status"),
    [
        ({"canary": {"dynamicStableScale": True, "trafficRouting": {}}}, saying("1", Ready=True)),
        ({"type": "InPlace"}, saying(1, Ready=True)),
    ],
)
def test_a_kind_that_only_has_a_deployments_shape_is_any_other_where_it_cannot_be_read(strategy, status):
    assert (
        verdicts(status, like("Database", "example.com/v1", "db", strategy=strategy))[0]
        == "Released Released"
    )


def test_a_custom_child_that_is_slow_to_report_still_gets_the_fix_under_at_once():
    def zones(size):
        return [
            Stage(
                "zones",
                [{**DATABASE, "metadata": {"name": name}, "spec": {"size": size}} for name in "ab"],
                1,
            )
        ]

    cluster = Cluster(zones(1), [kind()])
    cluster.step()
    cluster.patch("a", {"status": saying(0, Ready=False)})

    assert cluster.step(zones(2)) == ["Apply a"]


def test_a_simulation_keeps_what_a_dump_says_of_a_custom_child_until_that_is_written():
    shop = Kind(
        "example.com/v1",
        "Shop",
        "shops",
        stages=lambda shop: only(DATABASE | {"spec": shop["spec"]}),
        owns=[kind()],
    )
    cluster = Cluster(only(DATABASE), [kind()])
    cluster.step()
    cluster.patch("db", {"status": saying(1, Ready=False)})
    dump = [cluster.parent | {"spec": {"size": 1}}, cluster["db"]]

    assert simulate(dump, kinds=[shop]).outcome == "stuck"
    assert simulate(dump, [Change(patch={"spec": {"size": 2}})], kinds=[shop]).outcome == "complete"


@pytest.mark.parametrize(
    ("declared", "path"),
    [
        ({"ready": False}, "ready"),
        ({"status": {}}, "status"),
        ({"finalizer": "bucket"}, "finalizer"),
        ({"derive": dict, "finalizer": "example.com/bucket"}, "derive"),
    ],
)
def test_a_kind_checks_what_it_is_given(declared, path):
    with pytest.raises(InvalidInput, match=f"^{path}: "):
        kind(**declared)
