"""The controller against a model server, one behaviour at a time."""

import json
from datetime import timedelta
from itertools import pairwise

import pytest

import reconcile
from reconcile import InvalidInput, Policy
from reconcile.controller import Controller
from reconcile.testing import NOON, deployment
from tests.controller.driver import Process
from tests.controller.server import Answer, address_of, refusal
from tests.custom_kinds import SITE, site
from tests.exhaustive.scenarios import template_patch
from tests.progressive.builders import canary, declaring


def running(*workloads, **options):
    process = Process(**options)
    for each in workloads or [deployment()]:
        process.server.put(f"{each['kind'].lower()}s", each)
    return process.run(5)


def release(process, image, name="web"):
    process.server.patch("deployments", name, template_patch({"kind": "Deployment"}, image))


def sizes(process):
    sets = process.server.items("replicasets")
    return {
        each["spec"]["template"]["spec"]["containers"][0]["image"]: each["spec"]["replicas"] for each in sets
    }


def conditions(process, plural="deployments"):
    return {
        each["type"]: each for each in process.server.items(plural)[0].get("status", {}).get("conditions", ())
    }


def events(process, kind="Normal"):
    posted = [json.loads(call.body) for _, call in process.made if address_of(call)[0] == "events"]
    return [each["reason"] for each in posted if each["type"] == kind]


def failing(method, plural, answer):
    return lambda call: answer if (call.method, address_of(call)[0]) == (method, plural) else None


def test_it_rolls_out_posts_its_milestones_and_then_only_renews_its_lease():
    process = running()
    release(process, "v2")

    assert sizes(process.run(10)) == {"web:1": 0, "v2": 3}
    assert events(process) == ["SetCreated", "NewReplicaSetAvailable"] * 2
    process.made.clear()
    assert {(call.method, address_of(call)[0]) for _, call in process.run(20).made} == {("PUT", "leases")}


def test_nothing_is_planned_until_every_kind_that_it_needs_is_listed():
    process = Process()
    process.server.put("deployments", deployment())
    process.intercept = failing("GET", "services", refusal(403, "forbidden"))

    assert sizes(process.run(20)) == {}
    assert process.times_of("GET", "services") == [0, 1, 3, 7, 15]
    assert "listing services: forbidden" in process.log


def test_a_list_whose_page_has_expired_starts_again_and_a_watch_that_has_lists_again():
    process = Process()
    for number in range(7):
        process.server.put("deployments", deployment(f"web-{number}", replicas=0))
    expiries = iter([refusal(410, "too old")])
    process.intercept = lambda call: next(expiries, None) if "continue" in call.path else None

    def asked():
        queries = [
            address_of(call)[3]
            for _, call in process.made
            if call.method == "GET" and "/deployments" in call.path
        ]
        return ["watch" if "watch" in each else "next" if "continue" in each else "first" for each in queries]

    assert len(process.run(3).server.items("replicasets")) == 7
    assert asked() == ["first", "next", "first", "next", "next", "watch"]
    process.server.delete("deployments", "web-0")
    process.server.compact()
    process.run(3)
    assert asked()[6:] == ["first", "next", "watch"]


def test_after_a_restore_it_believes_the_older_store():
    process = running()
    backup = dict(process.server.objects), process.server.version, list(process.server.events)
    release(process, "v2")
    process.run(10)

    process.server.objects, process.server.version, process.server.events = backup
    for call in list(process.watches):
        process.cut(call)
    release(process, "v3")

    assert sizes(process.run(20)) == {"web:1": 0, "v3": 3}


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


def test_after_a_lost_answer_it_reads_before_it_plans():
    process = running(deployment(surge=1, unavailable=0))
    process.stream = lambda *_: (
        None if process.times_of("POST", "replicasets") else Process.stream(process, *_)
    )
    process.made.clear()

    def losing(call):
        if call.method == "POST" and address_of(call)[0] == "replicasets":
            process.server.serve(call)
            return Answer(0, b"connection reset")
        return None

    process.intercept = losing
    release(process, "v2")

    assert (
        len(process.run(5).times_of("POST", "replicasets"))
        == len(process.times_of("GET", "replicasets"))
        == 1
    )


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


def test_a_gate_is_handed_out_once_and_its_answer_outlasts_a_failure():
    process = running(deployment(replicas=4, patch=declaring(canary(50, "analysis"))))
    release(process, "v2")
    ((workload, gate),) = process.run(20).gates

    process.intercept = failing("PATCH", "replicasets", refusal(409, "modified"))
    process.controller.answer(workload, gate.id, passed=False, detail="errors")
    process.step()
    process.run(2).intercept = lambda _: None

    assert sizes(process.run(10)) == {"web:1": 4, "v2": 0}
    assert (len(process.gates), events(process, "Warning")) == (1, ["RolloutAborted"])


def together(seconds, *processes):
    for _ in range(seconds * 4):
        for each in processes:
            each.run(0.25)


def holder(server):
    return server.items("leases")[0]["spec"]["holderIdentity"]


@pytest.mark.parametrize("skew", [-86400, 86400])
def test_a_standby_watches_nothing_and_takes_over_by_its_own_clock(skew):
    first = running()
    second = Process(first.server, identity="two", now=NOON + timedelta(seconds=skew))
    together(60, first, second)
    assert (holder(first.server), second.watches) == ("one", {})

    assert holder(second.run(12).server) == "one"
    assert holder(second.run(7).server) == "two"


def test_a_leader_that_cannot_renew_stops_writing_before_its_lease_runs_out():
    process = running()
    process.intercept = lambda call: Answer(0) if address_of(call)[0] == "leases" else None
    release(process.run(10), "v2")

    assert (sizes(process.run(5)), process.log.count("it no longer leads")) == ({"web:1": 3}, 1)
    process.intercept = lambda _: None
    assert sizes(process.run(15)) == {"web:1": 0, "v2": 3}


def test_it_finishes_what_it_is_sending_and_gives_the_lease_up():
    first = running()
    second = Process(first.server, identity="two")
    release(first, "v2")
    first.pass_time(0.25)
    for call in list(first.watches):
        first.stream(call)

    first.controller.stop()
    first.step()
    assert not first.work.is_over
    first.serve_all()

    assert (first.work.is_over, holder(first.server), sizes(first)) == (True, "", {"web:1": 3, "v2": 1})
    assert holder(second.run(1).server) == "two"


def test_without_an_identity_it_takes_no_lease():
    process = running(identity=None)

    assert (sizes(process), process.server.items("leases")) == ({"web:1": 3}, [])


@pytest.mark.parametrize("line", [b"<html>\n", b'{"type": "ADDED"}\n', b"[]\n", b"\xff\n"])
def test_a_line_that_is_no_event_makes_it_list_again(line):
    process = running()
    call = next(iter(process.watches))

    assert not process.controller.received(call, line)
    process.cut(call, 200)
    assert (
        "limit="
        in [
            each.path
            for _, each in process.run(1.5).made
            if each.path.startswith(call.path.partition("?")[0])
        ][-2]
    )


@pytest.mark.parametrize(
    ("kinds", "options", "path"),
    [
        ("Deployment", {}, "kinds"),
        ([], {}, "kinds"),
        (["Pod"], {}, "kinds: Pod is no workload"),
        (["Deployment"], {"namespace": "a/b"}, "namespace"),
        (["Deployment"], {"identity": ""}, "identity"),
    ],
)
def test_bad_arguments(kinds, options, path):
    with pytest.raises(InvalidInput, match=path):
        Controller(kinds, **{"identity": "one", **options})


def test_32_workloads_are_served_at_once_in_the_order_in_which_they_came():
    process = running(*(deployment(f"web-{number}", replicas=0) for number in range(34)))
    for number in reversed(range(34)):
        release(process, "v2", f"web-{number}")
        process.pass_time(0.03)
        for call in list(process.watches):
            process.stream(call)

    names = [address_of(call)[1] for call in process.pending if address_of(call)[0] == "deployments"]
    assert names == [f"web-{number}" for number in range(33, 1, -1)]


def test_a_status_with_only_new_counts_waits_a_little_and_news_does_not():
    process = running(deployment(replicas=40, surge=1, unavailable=0))
    process.run(15).made.clear()
    release(process, "v2")
    process.run(120)

    written = [(at, json.loads(call.body)["status"]) for at, call in process.made if "/status" in call.path]
    gaps = [(later - at).total_seconds() for (at, _), (later, _) in pairwise(written[2:-1])]
    last_scale = max(at for at, call in process.made if "/replicasets/" in call.path)
    assert set(gaps) == {3}
    assert written[-1][1]["updatedReplicas"] == written[-1][1]["replicas"] == 40
    assert written[-1][0] - last_scale < timedelta(seconds=1)


def test_a_plan_that_scales_is_followed_by_the_next_without_waiting_for_a_round():
    names = [f"web-{number}" for number in range(50)]
    process = running(*(deployment(name, replicas=4) for name in names)).run(10)
    process.made.clear()
    for name in names:
        release(process, "v2", name)
    process.run(2)

    writes = [at for at, call in process.made if "/replicasets/web-49" in call.path]
    assert writes[0] == writes[1]


def test_what_a_plan_wrote_before_it_failed_gets_its_event():
    process = running(deployment(replicas=4, surge=1, unavailable=1))
    process.intercept = lambda call: (
        refusal(409, "modified") if (call.method, address_of(call)[0]) == ("PATCH", "replicasets") else None
    )
    release(process, "web:2")

    assert events(process.run(5)).count("SetCreated") == 2
