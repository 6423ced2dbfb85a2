"""Trying again after a failure."""

import reconcile
from reconcile import Policy
from reconcile.testing import deployment
from tests.controller.builders import (
    conditions,
    events,
    failing,
    release,
    running,
    sizes,
)
from tests.controller.driver import Process
from tests.controller.server import refusal


def test_it_heeds_retry_after_even_for_a_new_spec():
    process = running()
    process.intercept = failing("POST", "replicasets", refusal(429, "slow down")._replace(retry_after="7"))
    process.made.clear()
    release(process, "v2")
    release(process.run(2), "v3")

    assert process.run(14).times_of("POST", "replicasets") == [0, 7, 14]
    assert "Reconciled" not in conditions(process)


def test_a_refused_set_is_reported_once_backs_off_and_is_mended_at_once():
    process = running()
    process.server.admit = lambda _, body: (
        refusal(422, "port is\ninvalid") if "bad" in str(body) and "spec" in body else None
    )
    process.made.clear()
    release(process, "bad")

    assert [round(each) for each in process.run(70).times_of("POST", "replicasets")] == [
        0,
        1,
        3,
        7,
        15,
        31,
        63,
    ]
    progressing = conditions(process)["Progressing"]
    assert (progressing["status"], progressing["reason"]) == ("False", "ReplicaSetCreateError")
    assert progressing["message"].endswith("port is invalid")
    assert reconcile.rollout.status(process.server.items("deployments")[0]).state == "failed"
    assert (events(process), events(process, "Warning")) == ([], ["RequestRefused"])
    assert len(process.times_of("PATCH", "deployments")) <= 9

    release(process, "v2")
    assert sizes(process.run(8)) == {"web:1": 0, "v2": 3}
    assert {name: each["status"] for name, each in conditions(process).items()} == {
        "Available": "True",
        "Progressing": "True",
    }


def test_a_set_that_is_refused_for_good_times_out_and_rolls_back():
    process = running(policy=Policy(auto_rollback=True))
    process.server.admit = lambda plural, _: refusal(403, "denied") if plural == "replicasets" else None
    release(process, "bad")

    assert "RolledBack" in events(process.run(800), "Warning")


def test_a_missing_status_subresource_is_no_stale_view_for_ever():
    process = Process()
    process.server.put("deployments", deployment())
    process.intercept = failing("PATCH", "deployments", refusal(404, "no such resource"))

    assert events(process.run(50), "Warning") == []
    assert events(process.run(50), "Warning") == ["RequestRefused"]
