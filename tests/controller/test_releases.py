"""The controller with a parent kind."""

import json

import pytest
from attrs import evolve

from reconcile import InvalidInput, Kind
from reconcile.controller import role
from reconcile.releases import Stage
from reconcile.testing import custom_resource
from tests.controller.builders import conditions, events, failing, parent_of
from tests.controller.driver import Process
from tests.controller.server import refusal
from tests.helpers import annotated, merged
from tests.progressive.builders import canary, declaring
from tests.releases.cluster import config, image_of, marked
from tests.simulation.builders import manifest

STEPS = declaring(canary(50, {"plugin": {"name": "reconcile-rollouts/lockstep"}}))


def stages_of(shop):
    image = shop["spec"]["image"]
    return [
        Stage(
            "settings", [config("db", shop["spec"].get("kind", "Secret"), stringData={"password": "hunter2"})]
        ),
        Stage("both", [merged(manifest(name, image=image), STEPS) for name in ("front", "back")]),
    ]


SHOP = Kind("example.com/v1", "Shop", "shops", stages=stages_of, owns=["Secret", "Deployment"])


def running(kinds=(SHOP, "Deployment"), admit=None):
    process = Process(kinds=kinds)
    process.server.admit = admit or process.server.admit
    process.server.put("shops", custom_resource(SHOP, "shop", spec={"image": "v1"}))
    return process.run(10)


def test_it_wakes_the_parent_for_its_children_and_keeps_lockstep_gates_to_itself():
    process = running()
    process.server.patch("shops", "shop", {"spec": {"image": "v2"}})
    process.run(20)

    assert {image_of(each) for each in process.server.items("replicasets") if each["spec"]["replicas"]} == {
        "v2"
    }
    assert (conditions(process, "shops")["Ready"]["status"], process.gates) == ("True", [])
    assert events(process).count("ReleaseCompleted") == 2
    process.server.delete("secrets", "db")
    assert len(process.run(2).server.items("secrets")) == 1


def test_it_plans_no_child_unless_it_manages_that_kind_too():
    process = running([SHOP])

    assert (len(process.server.items("deployments")), process.server.items("replicasets")) == (2, [])


def test_what_stops_the_parent_is_in_its_conditions_until_it_is_mended():
    process = running()
    for spec, words in (
        ({"image": None}, "stages raised KeyError"),
        ({"image": "v1", "kind": "ConfigMap"}, "`owns`"),
    ):
        process.server.patch("shops", "shop", {"spec": spec})
        assert words in conditions(process.run(2), "shops")["Reconciled"]["message"]
        assert conditions(process, "shops")["Ready"]["status"] == "False"

    process.server.patch("shops", "shop", {"spec": {"kind": None}})
    assert conditions(process.run(2), "shops").keys() == {"Ready"}
    assert conditions(process, "shops")["Ready"]["status"] == "True"


def test_a_refusal_that_quotes_a_secret_is_not_passed_on():
    process = running(
        admit=lambda plural, body: refusal(422, json.dumps(body)) if plural == "secrets" else None
    )

    assert "Secret db: HTTP 422" in conditions(process, "shops")["Reconciled"]["message"]
    assert "aHVudGVyMg" not in str([process.log, process.server.objects])


def test_its_role_has_its_children_and_their_sets():
    verbs = {each["resources"][0]: each["verbs"] for each in role("shops", [SHOP])["rules"]}

    assert verbs["secrets"] == verbs["deployments"] == ["create", "delete", "get", "list", "patch", "watch"]
    assert (verbs["replicasets"], verbs["pods"]) == (["get", "list", "patch", "watch"], ["list", "watch"])


def test_a_parent_says_that_a_command_does_nothing():
    process = running()
    process.server.patch(
        "shops", "shop", {"metadata": {"annotations": {"reconcile-rollouts/command": "abort"}}}
    )

    assert events(process.run(2), "Warning") == ["CommandRefused"]
    assert "command" not in str(process.server.items("shops"))


def test_stages_is_asked_only_for_what_somebody_else_has_changed():
    asked = []

    def stages(shop, get):
        asked.append(shop)
        return [Stage("all", [config("copy", data=get("ConfigMap", "channel")["data"])])]

    declared = {
        "reads": ["ConfigMap"],
        "finalizer": "a.b/c",
        "status": lambda _, children: {"count": len(children)},
    }
    process = running(
        [Kind("example.com/v1", "Shop", "shops", stages=stages, owns=["ConfigMap"], **declared)]
    )
    assert "need ConfigMap channel" in conditions(process, "shops")["Ready"]["message"]

    def times_asked_after(plural, name, patch):
        asked.clear()
        process.server.patch(plural, name, patch)
        process.run(3)
        return len(asked)

    process.server.put("configmaps", config("channel", data={"a": "1"}))
    assert times_asked_after("configmaps", "channel", {}) == 2
    assert times_asked_after("configmaps", "copy", {"data": {"a": "by hand"}}) == 0
    assert times_asked_after("shops", "shop", annotated({"reconcile-rollouts/paused": "false"})) == 0
    assert times_asked_after("configmaps", "channel", {"data": {"a": "2"}}) == 2
    assert times_asked_after("shops", "shop", {"status": {"theirs": 1}}) == 2
    assert "annotations" not in asked[0]["metadata"]
    assert process.server.objects["configmaps", "copy"]["data"] == {"a": "2"}


def test_a_child_is_judged_again_only_when_it_has_changed():
    judged = []
    database = Kind("example.com/v1", "Database", "databases", ready=judged.append)
    process = running(
        [parent_of(lambda _: [config(name, "Database", "example.com/v1") for name in "ab"], database)]
    )
    for name in "ab":
        process.server.patch("databases", name, {"status": {"observedGeneration": 1}})
        process.run(2)

    assert [each["metadata"]["name"] for each in judged] == ["a", "b"]


def test_it_adopts_an_object_of_which_its_cache_had_only_the_name():
    process = Process(kinds=[parent_of(lambda _: [marked(config(data={"a": "1"}), "adopt")], "ConfigMap")])
    process.server.put("configmaps", config(data={"a": "0", "theirs": "2"}))
    process.server.put("shops", custom_resource(SHOP, "shop", spec={}))

    assert conditions(process.run(5), "shops")["Ready"]["status"] == "True"
    assert process.server.items("configmaps")[0]["data"] == {"a": "1", "theirs": "2"}


def test_it_goes_on_under_a_role_that_cannot_list_pods():
    process = Process(kinds=[SHOP])
    process.intercept = failing("GET", "pods", refusal(403, "forbidden"))
    process.server.put("shops", custom_resource(SHOP, "shop", spec={"image": "v1"}))

    assert len(process.run(5).server.items("deployments")) == 2
    assert process.work.is_healthy


def test_no_child_is_written_while_somebody_keeps_taking_the_finalizer_off():
    kind = evolve(parent_of(lambda _: [config()], "ConfigMap"), finalizer="a.b/c")
    process = running([kind])
    for _ in range(20):
        process.server.patch("shops", "shop", {"metadata": {"finalizers": None}})
        process.run(0.5)
    process.server.delete("configmaps", "settings")

    assert process.run(1).server.items("configmaps") == []


def test_a_kind_without_stages_is_no_parent():
    with pytest.raises(InvalidInput, match="has no `stages`"):
        role("shops", [Kind("example.com/v1", "Shop", "shops", finalizer="a.b/c")])


def test_a_child_that_nobody_reports_on_is_done_when_its_time_has_come():
    database = Kind("example.com/v1", "Database", "databases")
    process = running([parent_of(lambda _: [config("db", "Database", "example.com/v1")], database)])
    process.server.time = process.now.isoformat()
    process.server.delete("databases", "db")
    assert conditions(process.run(2), "shops")["Ready"]["status"] == "False"

    assert conditions(process.run(30), "shops")["Ready"]["status"] == "True"


def test_a_child_that_reads_another_object_is_judged_again_when_that_changes():
    def derive(_, get):
        return manifest(image=get("ConfigMap", "channel")["data"]["image"])["spec"]

    site = Kind("example.com/v1", "Site", "sites", derive=derive, reads=["ConfigMap"])
    process = running([parent_of(lambda _: [config("web", "Site", "example.com/v1", spec={})], site)])
    assert "needs ConfigMap channel" in conditions(process, "shops")["Ready"]["message"]

    process.server.put("configmaps", config("channel", data={"image": "v1"}))
    assert "channel" not in conditions(process.run(2), "shops")["Ready"]["message"]


def test_a_child_that_follows_what_stages_reads_is_no_fight():
    def stages(_, get):
        return [Stage("all", [config("copy", data=get("ConfigMap", "channel")["data"]), manifest()])]

    process = running(
        [
            Kind(
                "example.com/v1",
                "Shop",
                "shops",
                stages=stages,
                owns=["ConfigMap", "Deployment"],
                reads=["ConfigMap"],
            )
        ]
    )
    for version in "123456":
        process.server.put("configmaps", config("channel", data={"a": version}))
        assert process.run(0.75).server.objects["configmaps", "copy"]["data"] == {"a": version}
