"""One workload's failure is its own."""

from reconcile import Policy
from reconcile.testing import deployment
from tests.controller.builders import (
    conditions,
    events,
    parent_of,
    parents,
    running,
    sizes,
)
from tests.custom_kinds import SITE, site
from tests.releases.cluster import config


def test_a_callers_own_error_stops_one_workload_and_is_in_its_conditions():
    def choose(workload):
        return {"fine": Policy()}[workload.name]

    process = running(
        site("blog"),
        site("fine", uid="2", image="a"),
        site("odd", uid="3", image="b"),
        kinds=[SITE],
        policy=choose,
    )

    assert sizes(process) == {"a": 1}
    reported = conditions(process, "sites")["Reconciled"]
    assert (reported["reason"], reported["observedGeneration"]) == ("InvalidInput", 1)
    assert "spec: derive raised KeyError" in reported["message"]
    assert "KeyError: 'odd'" in str(process.server.objects["sites", "odd"]["status"])
    assert events(process.run(300), "Warning") == ["InvalidInput"] * 2


def test_the_log_has_the_traceback_of_a_callers_function():
    def children(shop):
        return [config(shop["spec"]["name"])]

    kind = parent_of(children, "ConfigMap")
    process = running(*parents(kind, "shop"), kinds=[kind])

    (line,) = [each for each in process.log if "Traceback" in each]
    assert line.startswith("Shop default/shop: ")
    assert line.endswith("in children")


def test_an_exception_of_our_own_stops_one_workload_for_a_while(monkeypatch):
    def fail_once(workload, actions):
        monkeypatch.undo()
        raise RuntimeError("a bug")

    monkeypatch.setattr("reconcile.controller.worker.events_of", fail_once)
    process = running(deployment("api", image="api:1"), deployment("web"))

    assert sizes(process) == {"api:1": 3, "web:1": 3}
    assert any(line.startswith("Deployment default/api: RuntimeError: a bug") for line in process.log)


def test_a_namesake_inherits_no_failure():
    process = running(site(), kinds=[SITE])
    process.server.delete("sites", "blog")
    process.server.put("sites", site(uid="2"))

    assert "Reconciled" in conditions(process.run(5), "sites")
