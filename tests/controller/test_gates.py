"""Gates follow what is stored."""

import pytest

from reconcile.testing import deployment, service
from tests.controller.builders import (
    conditions,
    events,
    failing,
    release,
    running,
    sizes,
)
from tests.controller.server import address_of, refusal, success
from tests.helpers import annotated
from tests.progressive.builders import canary, declaring, routed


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


BACKGROUND = {"analysis": {"templates": [{"templateName": "errors"}]}}


def rolling(strategy, *more):
    process = running(deployment(replicas=4, patch=declaring(strategy)), *more)
    release(process, "v2")
    return process.run(20)


def answer(process, handed, **options):
    workload, gate = handed
    process.controller.answer(workload, gate.id, **options)
    process.step()
    return process


def abort(process):
    process.server.patch("deployments", "web", annotated({"reconcile-rollouts/command": "abort"}))
    return process.run(10)


@pytest.mark.parametrize("strategy", [canary(50, "analysis"), routed(50, "analysis")])
def test_an_abort_takes_the_canary_back_while_a_later_templates_set_is_refused(strategy):
    process = running(deployment(replicas=4, patch=declaring(strategy)), service("main"), service("side"))

    def with_a_router():
        for _ in range(20):
            for handed in [each for each in process.run(5).gates[-1:] if each[1].kind == "route"]:
                answer(process, handed)
        return process

    release(process, "v2")
    assert sizes(with_a_router())["v2"] == 2
    process.intercept = failing("POST", "replicasets", refusal(403, "exceeded quota"))
    release(process, "v3")
    abort(process.run(5))

    assert sizes(with_a_router()) == {"web:1": 4, "v2": 0}
    process.intercept = lambda _: None
    release(process, "v4")
    assert sizes(with_a_router()) == {
        "web:1": 4 if "trafficRouting" in strategy["canary"] else 2,
        "v2": 0,
        "v4": 2,
    }


def test_an_abort_that_comes_with_a_return_to_the_stable_template_does_not_fail_that():
    process = rolling(canary(50, "analysis"))
    process.intercept = failing("POST", "replicasets", refusal(403, "exceeded quota"))
    release(process, "v3")
    release(process.run(5), "web:1")

    assert conditions(abort(process).run(30))["Promoted"]["reason"] == "Stable"


def ids(handed):
    return [gate.id for _, gate in handed]


def test_a_background_check_stays_open_from_step_to_step_and_an_abort_closes_all():
    process = rolling(canary(25, 50, "analysis", **BACKGROUND))
    assert (len(process.gates), process.closed) == (2, [])

    assert sorted(ids(abort(process).closed)) == sorted(ids(process.gates))


@pytest.mark.parametrize("how", ["deleted", "superseded by a set that is refused", "stopped", "deposed"])
def test_a_gate_closes_when_nobody_could_use_its_answer(how):
    process = rolling(canary(50, "analysis"))
    if how == "deleted":
        process.server.delete("deployments", "web")
    elif how == "stopped":
        process.controller.stop()
        process.step()
    elif how == "deposed":
        process.server.patch("leases", "reconcile.deployments.apps", {"spec": {"holderIdentity": "other"}})
    else:
        process.server.admit = lambda plural, _: refusal(403, "unsigned") if plural == "replicasets" else None
        release(process, "v3")

    assert ids(process.run(5).closed) == ids(process.gates) != []


def test_a_gate_that_is_still_open_after_its_answer_is_handed_out_again_ever_more_slowly():
    process = rolling(canary(50, "analysis"))
    # The server takes the answer, and stores nothing.
    process.intercept = lambda call: (
        success(process.server.objects["replicasets", address_of(call)[1]])
        if (call.method, address_of(call)[0]) == ("PATCH", "replicasets")
        else None
    )
    waits = []
    for _ in range(4):
        answered_at = answer(process, process.gates.pop()).now
        while not process.gates:
            process.run(0.25)
        waits.append(int((process.now - answered_at).total_seconds()))

    assert waits == [1, 2, 4, 8]


def test_a_background_check_that_has_passed_is_not_asked_again_even_by_a_new_term():
    process = rolling(canary(50, "pause", **BACKGROUND))
    (check,) = [each for each in process.gates if each[1].kind == "analysis"]
    answer(process, check).run(60)
    process.server.delete("leases", "reconcile.deployments.apps")

    assert sorted(gate.kind for _, gate in process.run(30).gates) == ["analysis", "pause", "pause"]


def test_work_that_ended_with_no_answer_is_handed_out_again_while_the_gate_is_open():
    process = rolling(canary(50, "analysis"))
    ((workload, gate),) = process.gates
    process.controller.ask_again(workload, gate.id)
    process.step()
    assert ids(process.run(2).gates) == [gate.id] * 2

    abort(process).controller.ask_again(workload, gate.id)
    process.step()
    assert len(process.run(200).gates) == 2


def overtaken_route():
    """A weight of 50 is on its way, and an abort's 0 has been handed out."""
    process = abort(rolling(routed(50, "pause"), service("main"), service("side")))
    assert [gate.body["weight"] for _, gate in process.gates] == [50, 0]
    return process


@pytest.mark.parametrize("ending", ["answer", "ask_again"])
def test_after_a_late_route_the_latest_is_handed_out_again(ending):
    process = overtaken_route()
    (workload, slow), quick = process.gates
    answer(process, quick).run(60)

    getattr(process.controller, ending)(workload, slow.id)
    process.step()

    assert ([gate.body["weight"] for _, gate in process.run(200).gates], process.closed) == ([50, 0, 0], [])


def test_a_late_route_voids_an_answer_that_is_not_stored_yet():
    process = overtaken_route()
    for workload, gate in reversed(process.gates):
        process.controller.answer(workload, gate.id)
    process.step()

    assert sizes(process.run(100))["v2"] == 2


def test_a_route_that_was_refused_when_it_was_handed_out_again_is_tried_once_more():
    process = overtaken_route()
    slow, quick = process.gates
    answer(answer(process, quick).run(5), slow)

    assert len(answer(process, quick, passed=False).run(5).gates) == 4


def test_one_that_has_lost_the_lead_sets_no_route():
    process = overtaken_route()
    process.server.patch("leases", "reconcile.deployments.apps", {"spec": {"holderIdentity": "other"}})

    assert len(answer(process.run(4), process.gates[0]).run(4).gates) == 2


def test_a_lockstep_gate_with_no_parent_is_a_gate_like_any_other():
    process = rolling(canary(50, {"plugin": {"name": "reconcile-rollouts/lockstep"}}))

    assert sizes(answer(process, process.gates[0]).run(20)) == {"web:1": 0, "v2": 4}


def test_a_gate_whose_answer_is_still_being_sent_is_not_handed_out_again():
    process = rolling(canary(50, "analysis"))
    process.server.patch("deployments", "web", {"status": {"replicas": 9}})
    while not [call for call in process.pending if "/deployments/" in call.path]:
        process.serve_all()
        process.pass_time(0.25)
    process.intercept = failing("PATCH", "replicasets", refusal(409, "modified"))

    assert len(answer(process, process.gates[0]).run(20).gates) == 1


def test_a_route_that_was_to_be_tried_again_is_not_once_there_is_a_later_one():
    process = rolling(routed(50, "pause"), service("main"), service("side"))
    workload, gate = process.gates[0]
    for _ in range(6):
        process.controller.ask_again(workload, gate.id)
        process.step()
        process.run(16 if len(process.gates) < 6 else 1)
    process.gates.clear()

    assert [gate.body["weight"] for _, gate in abort(process).run(100).gates] == [0]


def test_a_background_check_that_is_edited_is_closed_and_handed_out_anew():
    process = rolling(canary(50, "pause", analysis={"query": "errors"}))
    process.server.patch("deployments", "web", declaring(canary(50, "pause", analysis={"query": "latency"})))
    process.run(5)

    queries = [[gate.body.get("query") for _, gate in each] for each in (process.closed, process.gates)]
    assert queries == [["errors"], ["errors", None, "latency"]]


def test_a_check_that_never_gets_to_its_answer_gets_one_warning():
    process = rolling(canary(50, "analysis"))
    for _ in range(7):
        workload, gate = process.gates.pop()
        process.controller.ask_again(workload, gate.id)
        process.step()
        process.run(70)

    assert events(process, "Warning") == ["GateUnanswered"]
