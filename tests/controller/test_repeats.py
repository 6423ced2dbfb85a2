"""Fights over a field, and what only looks like one."""

from datetime import timedelta
from itertools import count, pairwise

import pytest

import reconcile
from reconcile import Kind, Plan, Scale, SetStatus
from reconcile.controller.repeats import Repeats
from reconcile.model.objects import Condition
from reconcile.testing import NOON, deployment, replica_set
from tests.controller.builders import (
    conditions,
    events,
    parent_of,
    parents,
    release,
    running,
    sizes,
)
from tests.custom_kinds import SITE, site
from tests.helpers import annotated
from tests.releases.cluster import config

SHOP = parent_of(lambda shop: [config(name, data=shop["spec"]) for name in ("fought", "calm")], "ConfigMap")


def fight(process, seconds, undo):
    for _ in range(4 * seconds):
        undo()
        process.run(0.25)
    return process


def fought_over(seconds):
    process = running(*parents(SHOP, "shop", colour="red"), kinds=[SHOP]).run(60)
    process.made.clear()
    return fight(
        process, seconds, lambda: process.server.patch("configmaps", "fought", {"data": {"colour": "blue"}})
    )


def colour_of(process, name):
    return process.server.objects["configmaps", name]["data"]["colour"]


def test_a_write_that_is_undone_backs_off_and_is_told_once():
    process = fought_over(400)

    gaps = [round(later - at) for at, later in pairwise(process.times_of("PATCH", "configmaps"))]
    assert gaps == [1, 2, 4, 8, 16, 32, 64, 128, 128]
    reported = conditions(process, "shops")["Reconciled"]
    assert (reported["reason"], "data.colour of ConfigMap fought" in reported["message"]) == (
        "WriteUndone",
        True,
    )
    assert events(process, "Warning") == ["WriteUndone"]


def test_only_that_write_waits():
    process = fought_over(80)
    process.server.delete("configmaps", "calm")

    assert (colour_of(process.run(1), "calm"), colour_of(process, "fought")) == ("red", "blue")


def test_a_new_spec_does_not_wait():
    process = fought_over(80)
    process.server.patch("shops", "shop", {"spec": {"colour": "green"}})

    assert (colour_of(process.run(1), "fought"), "Reconciled" in conditions(process, "shops")) == (
        "green",
        False,
    )


def test_once_the_other_gives_up_the_write_is_made_and_the_condition_goes():
    process = fought_over(80).run(130)

    assert (colour_of(process, "fought"), conditions(process, "shops").keys()) == ("red", {"Ready"})


def test_an_edit_now_and_then_is_undone_at_once():
    process = running(*parents(SHOP, "shop", colour="red"), kinds=[SHOP])
    for _ in range(8):
        process.run(70).server.patch("configmaps", "fought", {"data": {"colour": "blue"}})
        assert colour_of(process.run(0.5), "fought") == "red"

    assert events(process, "Warning") == []


@pytest.mark.parametrize("patience", [0, 2], ids=["at once", "after the whole way back"])
def test_a_fight_over_a_sets_size_slows_down_and_the_status_is_still_written(patience):
    process = running()
    (name,) = [each["metadata"]["name"] for each in process.server.items("replicasets")]

    def scale_up():
        if process.server.items("replicasets")[0]["spec"]["replicas"] <= 5 - patience:
            process.server.patch("replicasets", name, {"spec": {"replicas": 5}})

    fight(process, 100, scale_up).made.clear()

    assert len(fight(process, 60, scale_up).times_of("PATCH", "replicasets")) <= 3
    assert "spec.replicas of ReplicaSet" in conditions(process)["Reconciled"]["message"]
    assert process.server.items("deployments")[0]["status"]["replicas"] > 3


def test_a_fight_over_one_write_holds_no_rollout_up():
    process = running(deployment(replicas=8, surge=1, unavailable=0)).run(5)
    release(process, "v2")
    removal = annotated({"deployment.kubernetes.io/revision": None})

    assert sizes(fight(process, 20, lambda: process.server.patch("deployments", "web", removal))) == {
        "web:1": 0,
        "v2": 8,
    }


@pytest.mark.parametrize(("seconds", "is_a_fight"), [(4, False), (0.25, True)])
def test_a_command_is_a_fight_only_if_it_is_put_back_at_once(seconds, is_a_fight):
    process = running()
    for _ in range(int(60 / seconds)):
        process.server.patch("deployments", "web", annotated({"reconcile-rollouts/command": "promote"}))
        process.run(seconds)

    warnings = events(process, "Warning")
    assert ("WriteUndone" in warnings, warnings.count("CommandRefused") < 10) == (is_a_fight, is_a_fight)


WEB, A, B = (each.ref for each in reconcile.load([deployment(), replica_set("a"), replica_set("b")]))


def sent_after(earlier, *actions):
    """What is sent of a plan, straight after plans of one action each."""
    repeats = Repeats()
    for each in earlier:
        repeats.note([each], NOON)
    return repeats.without_early_repeats(Plan(WEB, actions), None, NOON).actions


def test_a_write_is_a_repeat_although_another_came_between_but_a_status_is_not():
    sizes = [Scale("a", size, target=A) for size in (4, 3)]
    statuses = [SetStatus("web", reconcile.DeploymentStatus(replicas=size), target=WEB) for size in (4, 3)]

    assert sent_after(sizes, sizes[0]) == sent_after(statuses, statuses[1]) == ()
    assert sent_after(statuses, statuses[0]) == (statuses[0],)


def test_a_new_write_is_not_sent_without_the_repeat_that_it_may_rest_on():
    repeat, new = Scale("a", 4, target=A), Scale("b", 0, target=B)

    assert sent_after([repeat], repeat, new) == (repeat, new)


def test_a_status_that_only_renews_its_clock_is_no_repeat():
    first, second = (
        reconcile.DeploymentStatus(conditions=(Condition(type="Progressing", last_update_time=at),))
        for at in (NOON, NOON + timedelta(seconds=1))
    )
    earlier = [SetStatus("web", first, target=WEB)]

    assert sent_after(earlier, SetStatus("web", second, previous=first, target=WEB)) != ()
    assert (
        sent_after(earlier, SetStatus("web", second, previous=reconcile.DeploymentStatus(), target=WEB)) == ()
    )


def test_a_derive_that_never_gives_the_same_twice_makes_few_sets_and_is_told():
    numbers = count()
    unsteady = Kind(
        SITE.api_version, "Site", "sites", derive=lambda each: SITE.derive(site(image=f"v{next(numbers)}"))
    )

    process = running(site(), kinds=[unsteady]).run(120)

    assert len(process.times_of("POST", "replicasets")) <= 8
    assert (
        "needs a new set as soon as the last is made" in conditions(process, "sites")["Reconciled"]["message"]
    )


def test_a_child_that_follows_its_parents_annotation_is_in_no_fight():
    kind = parent_of(lambda shop: [config("fought", data=shop["metadata"].get("annotations"))], "ConfigMap")
    process = running(*parents(kind, "shop"), kinds=[kind])
    for number in range(8):
        process.server.patch("shops", "shop", annotated({"colour": str(number)}))
        assert colour_of(process.run(1), "fought") == str(number)


def test_a_fight_over_the_conditions_slows_down_although_it_is_told_in_them():
    process = running()
    wiping = {"status": {"conditions": []}}
    fight(process, 100, lambda: process.server.patch("deployments", "web", wiping)).made.clear()

    fight(process, 60, lambda: process.server.patch("deployments", "web", wiping))

    assert len(process.times_of("PATCH", "deployments")) <= 2
