"""Naming the field of a fight, and the other manager."""

import pytest

import reconcile
from reconcile.controller.calls import Reply
from reconcile.controller.conflicts import look_up_conflict
from reconcile.model.frozen import Document
from reconcile.testing import deployment
from tests.controller.builders import (
    steps_of,
)
from tests.controller.server import success
from tests.helpers import merged
from tests.simulation.builders import containers

(TARGET,) = (each.ref for each in reconcile.load(deployment()))
CONTAINER = {"name": "app", "image": "ours", "resources": {"requests": {"cpu": "1000m"}}}
APPLY = reconcile.Apply("web", manifest=Document(containers(**CONTAINER)), target=TARGET)
THEIRS = containers(name="app", image="theirs", resources={"requests": {"cpu": "1"}})
IMAGE = {"f:spec": {"f:template": {"f:spec": {"f:containers": {'k:{"name":"app"}': {"f:image": {}}}}}}}


def owned(**managers):
    entries = [{"manager": name, "fieldsV1": fields} for name, fields in managers.items()]
    return Reply(*success(merged(THEIRS, {"metadata": {"managedFields": entries}}))[:2])


@pytest.mark.parametrize(
    ("action", "reply", "words"),
    [
        (
            APPLY,
            owned(updater=IMAGE, hpa={"f:spec": {"f:replicas": {}}}),
            "updater changes spec.template.spec.containers[0].image of Deployment web back",
        ),
        (APPLY, owned(), "somebody changes spec.template.spec.containers[0].image, "),
        (APPLY, Reply(403), "somebody changes Deployment web back"),
        (APPLY, Reply(404), "Deployment web is deleted each time"),
        (reconcile.Delete("web", target=TARGET), owned(helm=IMAGE), "helm makes Deployment web again"),
    ],
)
def test_what_it_says(action, reply, words):
    _, said = steps_of(look_up_conflict([action]), reply)

    assert said.startswith(words)
    assert "theirs" not in said
