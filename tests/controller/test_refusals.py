"""One child's trouble stays its own."""

import pytest

import reconcile
from reconcile import Kind
from reconcile.controller.calls import Reply
from reconcile.controller.sending import send
from reconcile.releases import Stage
from reconcile.testing import deployment
from reconcile.wire.requests import addressed_requests
from tests.controller.builders import conditions, failing, parent_of, parents, running, steps_of
from tests.controller.driver import Process
from tests.controller.server import Answer, address_of, refusal, success
from tests.helpers import annotated
from tests.releases.cluster import config, marked
from tests.simulation.builders import manifest


def stages_of(shop):
    data = {"version": shop["spec"]["version"]}
    return [Stage("all", [config("first", "Secret", stringData=data), config("second", data=data)])]


SHOP = Kind("example.com/v1", "Shop", "shops", stages=stages_of, owns=["Secret", "ConfigMap"])


def with_answer(answer, method="PATCH", plural="secrets"):
    process = running(*parents(SHOP, "shop", version="1"), kinds=[SHOP])
    process.made.clear()
    process.intercept = failing(method, plural, answer)
    process.server.patch("shops", "shop", {"spec": {"version": "2"}})
    return process


@pytest.mark.parametrize(
    ("status", "goes_on"), [(422, True), (409, True), (500, True), (504, False), (429, False)]
)
def test_the_other_children_are_written_unless_the_server_is_the_trouble(status, goes_on):
    process = with_answer(refusal(status, "no")).run(3)

    assert process.server.items("configmaps")[0]["data"] == {"version": "2" if goes_on else "1"}


def test_a_write_that_may_have_been_stored_is_read_before_the_next_child_is_written():
    process = with_answer(refusal(500, "etcd")).run(0.5)

    calls = [(call.method, address_of(call)[0]) for _, call in process.made]
    assert calls.index(("GET", "secrets")) < calls.index(("PATCH", "configmaps"))


def test_a_failed_write_to_the_parent_ends_the_plan():
    process = with_answer(refusal(422, "no"), plural="shops").run(3)

    assert process.times_of("PATCH", "configmaps") == []


def test_the_refused_child_backs_off_alone_and_is_in_the_conditions_until_it_is_mended():
    process = with_answer(refusal(422, "no")).run(40)
    assert [round(each) for each in process.times_of("PATCH", "secrets")] == [0, 1, 3, 7, 15, 31]
    assert conditions(process, "shops")["Reconciled"]["message"] == "PATCH Secret first: HTTP 422"
    assert "HTTP 422" in conditions(process, "shops")["Ready"]["message"]

    process.server.delete("configmaps", "second")
    assert process.run(1).server.items("configmaps")
    process.server.patch("shops", "shop", {"spec": {"version": "1"}})
    assert conditions(process.run(2), "shops").keys() == {"Ready"}


def test_a_stale_view_counts_as_a_refusal_only_once_it_has_lasted():
    process = with_answer(refusal(409, "no")).run(50)
    assert "Reconciled" not in conditions(process, "shops")

    assert "Reconciled" in conditions(process.run(20), "shops")


def test_a_gate_is_handed_out_beside_a_refused_child():
    def stages(shop):
        _, second = stages_of(shop)[0].objects
        return [
            Stage("a", [second], gate={"analysis": {}}),
            Stage("b", [config("third", "Secret", data={"a": "MQ=="})]),
        ]

    kind = Kind("example.com/v1", "Shop", "shops", stages=stages, owns=SHOP.owns)
    process = running(*parents(kind, "shop", version="1"), kinds=[kind])
    process.intercept = failing("PATCH", "secrets", refusal(422, "no"))
    process.server.delete("secrets", "third")
    process.server.patch("shops", "shop", {"spec": {"version": "2"}})

    ((parent, gate),) = process.run(5).gates
    process.controller.answer(parent, gate.id, passed=False, detail="too slow")
    assert "too slow" in conditions(process.run(2), "shops")["Ready"]["message"]


ISSUER = Kind("example.com/v1", "Issuer", "issuers")


@pytest.mark.parametrize(
    "intercept",
    [
        failing("PATCH", "issuers", refusal(404, "not found")),
        failing("GET", "issuers", refusal(404, "not found")),
        lambda call: (
            success({"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": "other"}}]})
            if address_of(call)[0] == "issuers" and not call.is_watch
            else None
        ),
    ],
    ids=["a create", "a list", "an object"],
)
def test_a_kind_that_belongs_to_no_namespace_is_told_at_once(intercept):
    kind = parent_of(lambda _: [config("it", "Issuer", "example.com/v1")], ISSUER)
    process = Process(kinds=[kind])
    process.intercept = intercept
    process.server.put("shops", *parents(kind, "shop"))

    assert "belongs to no namespace" in conditions(process.run(3), "shops")["Reconciled"]["message"]


@pytest.mark.parametrize(
    ("answer", "field"),
    [
        (
            Answer(422, b'{"message": "hunter2", "details": {"causes": [{"field": "data[a b]"}]}}'),
            "data[a b]",
        ),
        (refusal(500, "hunter2: .stringDate: field not declared in schema"), ".stringDate"),
    ],
)
def test_of_a_secrets_refusal_only_the_field_is_told(answer, field):
    message = conditions(with_answer(answer).run(1), "shops")["Reconciled"]["message"]

    assert message == f"PATCH Secret first: HTTP {answer.status}, for {field}"


def test_a_refusal_ends_that_childs_requests():
    process = Process(kinds=[parent_of(lambda _: [marked(manifest(), "adopt")], "Deployment")])
    process.server.put("deployments", deployment(patch=annotated({"reconcile-rollouts/manifest": "a"})))
    process.server.put("shops", *parents(SHOP, "shop"))
    process.intercept = failing("PATCH", "deployments", refusal(422, "no"))

    assert len(process.run(1).times_of("PATCH", "deployments")) == 1


def test_a_failed_guard_ends_the_plan():
    (parent,) = reconcile.load(parents(SHOP, "shop"), kinds=[SHOP])
    (child,) = reconcile.load(deployment())
    write = reconcile.Scale("web", 1, target=child.ref)
    plan = reconcile.Plan(parent.ref, (write,), guards=(child.ref,), is_release=True)

    _, sent = steps_of(send(plan, list(addressed_requests(plan)), None), Reply(409))

    assert sent.ending.target == child.ref
