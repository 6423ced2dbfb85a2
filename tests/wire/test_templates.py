from fractions import Fraction

import pytest

from reconcile import Create, InvalidInput
from reconcile.testing import assert_scales, deployment, replica_set
from reconcile.wire.templates.quantities import read_quantity, write_quantity
from tests.helpers import actions_of, annotated, plan


def changes(stored, wanted):
    """The paths for which the wanted pod spec would start a rollout."""

    def patch(fields):
        container = {"name": "app", "image": "web:1", **fields.get("app", {})}
        rest = {name: value for name, value in fields.items() if name != "app"}
        return {"spec": {"template": {"spec": {"containers": [container], **rest}}}}

    result = plan(deployment(patch=patch(wanted)), [replica_set("a", patch=patch(stored))])
    return [
        each.path.removeprefix("spec.template.spec.")
        for create in actions_of(result, Create)
        for each in create.changes
    ]


def cpu(amount):
    return {"app": {"resources": {"requests": {"cpu": amount}}}}


@pytest.mark.parametrize(
    ("stored", "wanted"),
    [
        ({"dnsPolicy": "ClusterFirst", "securityContext": {}, "terminationGracePeriodSeconds": 30}, {}),
        (
            {"serviceAccount": "a", "serviceAccountName": "a"},
            {"serviceAccount": "ignored", "serviceAccountName": "a"},
        ),
        ({"app": {"imagePullPolicy": "IfNotPresent", "resources": {}}}, {}),
        (
            {"app": {"image": "host:5000/web", "imagePullPolicy": "Always"}},
            {"app": {"image": "host:5000/web"}},
        ),
        (
            {"app": {"readinessProbe": {"httpGet": {"port": 80, "path": "/"}, "periodSeconds": 10}}},
            {"app": {"readinessProbe": {"httpGet": {"port": 80}}}},
        ),
        (
            {"app": {"env": [{"name": "A"}]}},
            {"app": {"env": [{"name": "A", "value": ""}], "args": [], "tty": False}},
        ),
        ({"volumes": [{"name": "v", "emptyDir": {}}]}, {"volumes": [{"name": "v"}], "nodeSelector": {}}),
        (cpu("500m"), cpu(0.5)),
        (cpu("1m"), cpu("0.0001")),
        (cpu("1Ki"), cpu(1024)),
    ],
)
def test_equal_once_stored(stored, wanted):
    assert changes(stored, wanted) == changes(wanted, stored) == []


@pytest.mark.parametrize(
    ("stored", "wanted", "paths"),
    [
        ({"app": {"command": ["run"]}}, {}, ["containers[app].command"]),
        ({}, {"automountServiceAccountToken": False}, ["automountServiceAccountToken"]),
        ({}, {"securityContext": {"runAsUser": 0}}, ["securityContext.runAsUser"]),
        ({}, {"terminationGracePeriodSeconds": 0}, ["terminationGracePeriodSeconds"]),
        ({}, {"affinity": {}}, ["affinity"]),
        ({}, {"newerThanUs": False}, ["newerThanUs"]),
        (cpu("500m"), cpu("0.6"), ["containers[app].resources.requests.cpu"]),
        (
            {"app": {"env": [{"name": "A"}]}},
            {"app": {"env": [{"name": "B"}, {"name": "A"}]}},
            ["containers[app].env[B]"],
        ),
        (
            {"app": {"env": [{"name": "A"}, {"name": "B"}]}},
            {"app": {"env": [{"name": "B"}, {"name": "A"}]}},
            ["containers[app].env[0].name", "containers[app].env[1].name"],
        ),
    ],
)
def test_different_once_stored(stored, wanted, paths):
    assert changes(stored, wanted) == changes(wanted, stored) == paths


def test_a_fault_in_a_stored_template_names_the_object_that_has_it():
    with pytest.raises(
        InvalidInput, match=r"ReplicaSet default/a: spec\.template\.spec\.containers\[0\]\.resources"
    ):
        changes(cpu("lots"), cpu("1"))


@pytest.mark.parametrize(
    ("text", "value", "shortest"),
    [
        ("1e3", 1000, "1k"),
        ("1.5Gi", 3 * 2**29, "1536Mi"),
        ("+.5", Fraction(1, 2), "500m"),
        ("1E", 10**18, "1E"),
        ("1e-99", Fraction(1, 10**9), "1n"),
        ("-0", 0, "0"),
    ],
)
def test_quantities(text, value, shortest):
    assert (read_quantity(text), write_quantity(read_quantity(text))) == (value * 10**9, shortest)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "1GB",
        "Mi",
        "1e",
        "1e999999999",
        "9" * 5000,
        "\u0661",
        True,
        float("nan"),
        pytest.param(10**5000, id="huge"),
    ],
)
def test_what_is_no_quantity(text):
    with pytest.raises(InvalidInput, match="expected a quantity"):
        read_quantity(text)


def test_an_absurd_revision_is_unparsable():
    old = replica_set("old", patch=annotated({"deployment.kubernetes.io/revision": "9" * 5000}))

    (create,) = actions_of(plan(deployment(image="web:2"), [old]), Create)

    assert create.manifest["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "1"


@pytest.mark.parametrize(("name", "stored"), [("web", "IfNotPresent"), ("web:latest", "Always")])
def test_the_pull_policy_of_a_digest_is_the_servers(name, stored):
    image = f"{name}@sha256:{'3f' * 32}"
    containers = [{"name": "app", "image": image, "imagePullPolicy": stored}]
    made = replica_set("a", patch={"spec": {"template": {"spec": {"containers": containers}}}})

    assert_scales(plan(deployment(image=image), [made]), {})
