"""The controller with a parent kind."""

import json

from reconcile import Kind
from reconcile.controller import role
from reconcile.releases import Stage
from reconcile.testing import custom_resource
from tests.controller.builders import conditions, events
from tests.controller.driver import Process
from tests.controller.server import refusal
from tests.helpers import merged
from tests.progressive.builders import canary, declaring
from tests.releases.cluster import config, image_of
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

    process.server.patch("shops", "shop", {"spec": {"kind": None}})
    assert conditions(process.run(2), "shops").keys() == {"Ready"}


def test_a_refusal_that_quotes_a_secret_is_not_passed_on():
    process = running(
        admit=lambda plural, body: refusal(422, json.dumps(body)) if plural == "secrets" else None
    )

    assert "Secret db: HTTP 422" in conditions(process, "shops")["Reconciled"]["message"]
    assert "aHVudGVyMg" not in str([process.log, process.server.objects])


def test_its_role_has_its_children_and_their_sets():
    verbs = {each["resources"][0]: each["verbs"] for each in role("shops", [SHOP])["rules"]}

    assert verbs["secrets"] == verbs["deployments"] == ["create", "delete", "get", "list", "patch", "watch"]
    assert (verbs["replicasets"], "pods" in verbs) == (["get", "list", "patch", "watch"], False)


def test_a_parent_says_that_a_command_is_not_for_it():
    process = running()
    process.server.patch(
        "shops", "shop", {"metadata": {"annotations": {"reconcile-rollouts/command": "abort"}}}
    )

    assert events(process.run(2), "Warning") == ["CommandRefused"]
    assert "command" not in str(process.server.items("shops"))
