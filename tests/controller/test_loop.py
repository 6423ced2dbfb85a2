"""The controller as a whole, against a model server."""

import pytest

from reconcile import InvalidInput
from reconcile.controller import Controller
from reconcile.testing import deployment
from tests.controller.builders import (
    events,
    holder,
    release,
    running,
    sizes,
)
from tests.controller.driver import Process
from tests.controller.server import Answer, address_of


def test_it_rolls_out_posts_its_milestones_and_then_only_renews_its_lease():
    process = running()
    release(process, "v2")

    assert sizes(process.run(10)) == {"web:1": 0, "v2": 3}
    assert events(process) == ["SetCreated", "NewReplicaSetAvailable"] * 2
    process.made.clear()
    assert {(call.method, address_of(call)[0]) for _, call in process.run(20).made} == {("PUT", "leases")}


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


def test_no_reply_makes_it_raise():
    odd = [
        b"[" * 5000,
        b'{"metadata": 1, "items": [1, null, {"metadata": []}]}',
        b'{"spec": [1], "message": {}}',
        b"\xff",
    ]
    for identity in ("one", None):
        for body in odd:
            process = Process(identity=identity)
            process.server.put("deployments", deployment())
            process.intercept = lambda call, body=body: Answer(200, body)
            process.run(5).intercept = lambda _: None
            process.server.compact()

            assert sizes(process.run(60)) == {"web:1": 3}
