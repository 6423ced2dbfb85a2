import pytest

from reconcile import InvalidInput, Kind
from reconcile.controller import crd, role
from tests.custom_kinds import SITE, WIDGET
from tests.helpers import EXAMPLES

MACHINE_SET = Kind("machine.openshift.io/v1beta1", "MachineSet", "machinesets")


def test_a_crd_can_be_scaled_only_if_its_spec_has_replicas():
    schemas = [
        (WIDGET, None),
        (SITE, None),
        (SITE, {"type": "object", "properties": {"replicas": {"type": "integer"}}}),
    ]

    assert ["scale" in crd(*each)["spec"]["versions"][0]["subresources"] for each in schemas] == [
        True,
        False,
        True,
    ]
    with pytest.raises(InvalidInput, match="kind"):
        crd(Kind("apps/v1", "Deployment", "deployments"))


def rights(*arguments, **options):
    return {
        rule["resources"][0]: " ".join(rule["verbs"]) for rule in role("a", *arguments, **options)["rules"]
    }


def test_a_role_only_reads_what_is_only_read():
    staged = Kind("example.com/v1", "Staged", "stageds", derive=lambda *_: {}, reads=["Deployment", "Secret"])

    granted = rights([staged], namespace="shop")

    assert (granted["deployments"], granted["secrets"], granted["pods"]) == (
        "list watch",
        "list watch",
        "get list patch watch",
    )
    with pytest.raises(InvalidInput, match="only read"):
        role("a", [staged, "Deployment"])


def test_machine_sets_need_a_cluster_role_and_no_status():
    assert rights([MACHINE_SET]).keys() == {"machinesets", "machines", "nodes", "leases", "events"}
    with pytest.raises(InvalidInput, match="namespace"):
        role("a", [MACHINE_SET], namespace="openshift-machine-api")


def test_the_driver_has_at_most_150_lines_of_code():
    code = (EXAMPLES / "controller.py").read_text().split('"""', 2)[2]

    assert sum(bool(line.strip()) and not line.strip().startswith("#") for line in code.splitlines()) <= 150


@pytest.mark.parametrize(
    ("kind", "schema", "replicas"),
    [
        (WIDGET, None, {"type": "integer", "default": 1}),
        (WIDGET, {"properties": {"replicas": {"minimum": 2}}}, {"minimum": 2, "default": 2}),
        (WIDGET, {"properties": {"replicas": {"default": 0}}}, {"default": 0}),
        (SITE, {"properties": {"replicas": {"type": "integer"}}}, {"type": "integer"}),
    ],
)
def test_replicas_have_a_default_unless_derive_decides(kind, schema, replicas):
    (version,) = crd(kind, schema)["spec"]["versions"]

    assert version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["replicas"] == replicas


def test_a_role_may_update_only_its_own_leases():
    rules = role("a", [WIDGET, "Deployment"], namespace="shop", lease_namespace="operators")["rules"]

    assert [
        (each["verbs"], each.get("resourceNames")) for each in rules if each["resources"] == ["leases"]
    ] == [
        (["create"], None),
        (["get", "update"], ["reconcile.deployments.apps.shop", "reconcile.widgets.example.com.shop"]),
    ]


def test_a_role_may_tag_into_a_new_stream_and_grants_nothing_that_it_lacks():
    assert rights(["DeploymentConfig"])["imagestreamtags"] == "create patch"
    granting = Kind("example.com/v1", "Shop", "shops", stages=list, owns=["Role", "RoleBinding"])
    assert {"escalate", "bind"}.isdisjoint(" ".join(rights([granting]).values()).split())
