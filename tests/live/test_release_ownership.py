"""A child is what we wrote, beside Kubernetes' own controllers and its garbage collector."""

import json
import sys

import pytest

from reconcile import waits
from reconcile.testing import service
from tests.helpers import EXAMPLES, merged
from tests.live.control_plane import eventually, running
from tests.live.namespace import install, new_shop, repeating, stand_in_crd
from tests.live.releasing import planned, settle
from tests.releases.cluster import config, marked
from tests.simulation.builders import containers, job, manifest

CLAIM_SPEC = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


@pytest.fixture
def here(ordinary):
    new_shop(ordinary)
    return ordinary


def until_done(here, *objects):
    with repeating(here.kubelet):
        eventually(lambda: not settle(here, *objects).waiting, "the release")


def pods(here):
    return {each["metadata"]["uid"] for each in here.items("pods")}


def names(here, *plurals):
    return sorted(each["metadata"]["name"] for plural in plurals for each in here.items(plural))


def with_variables(*variables):
    return manifest(patch=containers(env=[{"name": each, "value": "1"} for each in variables]))


@pytest.mark.parametrize("how", [["apply"], ["create"], ["apply", "--server-side"]], ids=" ".join)
def test_what_kubectl_made_is_adopted_with_no_pod_restarted(here, how):
    door = service(patch={"spec": {"ports": [{"name": "http", "port": 8080}]}}) | {
        "metadata": {"name": "web"}
    }
    theirs = merged(with_variables("MODE", "DEBUG"), {"metadata": {"labels": {"theirs": "x"}}})
    here.cli("kubectl", *how, "-f", "-", stdin=json.dumps(theirs) + json.dumps(door))
    with repeating(here.kubelet):
        here.cli("kubectl", "rollout", "status", "deploy/web", "--timeout=60s")
    before = pods(here)
    assert settle(here, with_variables("MODE", "DEBUG")).waiting == (waits.NameTaken("Deployment", "web"),)

    door = marked(merged(door, {"spec": {"ports": [{"name": "http", "port": 80}]}}), "adopt")
    until_done(here, marked(with_variables("MODE", "DEBUG"), "adopt"), door)
    assert (pods(here), len(here.items("replicasets"))) == (before, 1)
    assert [each["port"] for each in here.get("services")["spec"]["ports"]] == [80]

    settle(here, marked(with_variables("MODE"), "adopt"), door)
    adopted = here.get("deployments")
    assert [each["name"] for each in adopted["spec"]["template"]["spec"]["containers"][0]["env"]] == ["MODE"]
    assert (adopted["metadata"]["labels"], adopted["metadata"]["ownerReferences"][0]["name"]) == (
        {"theirs": "x"},
        "shop",
    )


def test_a_parent_that_is_made_again_takes_its_children_back_with_no_pod_restarted_and_no_job_repeated(here):
    objects = [with_variables("A"), job(), config("keys", "Secret", stringData={"a": "b"})]
    with here.plane.controllers("job"):
        until_done(here, *objects)
        before = pods(here)
        here.cli("kubectl", "delete", "shop", "shop", "--cascade=orphan", "--timeout=80s")
        new_shop(here)
        until_done(here, *objects)
        assert pods(here) == before

    here.cli("kubectl", "delete", "shop", "shop")
    eventually(lambda: not names(here, "deployments", "jobs", "secrets"), "the garbage collector")


def test_what_is_kept_outlives_its_parent_and_is_no_other_parents(here):
    def kept(password):
        return [
            marked(config("once", "Secret", stringData={"a": password}), "once"),
            marked(config("keep", "Secret", stringData={"a": password}), "keep"),
            marked(config("claim", "PersistentVolumeClaim", spec=CLAIM_SPEC), "adopt"),
        ]

    owner = {"apiVersion": "example.com/v1", "kind": "Shop", "name": "shop", "controller": True}
    owner["uid"] = here.get("shops", "shop")["metadata"]["uid"]
    here.create(merged(config("handlers", "Secret"), {"metadata": {"ownerReferences": [owner]}}))
    settle(here, config("keep", "Secret"), config("plain", "Secret"))
    settle(here, *kept("1"))
    assert names(here, "secrets") == ["handlers", "keep", "once"]

    here.cli("kubectl", "delete", "shop", "shop")
    eventually(lambda: names(here, "secrets") == ["keep", "once"], "the garbage collector")
    new_shop(here, "other")
    assert {type(each) for each in planned(here, *kept("2"), parent="other").waiting} == {waits.NameTaken}
    new_shop(here)
    assert settle(here, *kept("2")).waiting == ()
    assert [here.get("secrets", name)["data"]["a"] for name in ("once", "keep")] == ["MQ==", "Mg=="]


OPERATOR = """
import reconcile
from controller import main
from reconcile.releases import Stage

ISSUER = reconcile.Kind("example.com/v1", "ClusterIssuer", "clusterissuers")
issuer = {"apiVersion": "example.com/v1", "kind": "ClusterIssuer", "metadata": {"name": "it"}}
main([reconcile.Kind("example.com/v1", "Gadget", "gadgets", stages=lambda _: [Stage("a", [issuer])],
owns=[ISSUER])])
"""


def test_a_custom_kind_that_belongs_to_no_namespace_is_told_at_once(here, tmp_path):
    pytest.importorskip("aiohttp")
    install(
        here.plane,
        merged(stand_in_crd("example.com", "ClusterIssuer", ["v1"]), {"spec": {"scope": "Cluster"}}),
    )
    install(here.plane, stand_in_crd("example.com", "Gadget", ["v1"]))
    here.api["gadgets"] = "apis/example.com/v1"
    program = [sys.executable, "-c", OPERATOR, "--kubeconfig", here.plane.kubeconfig]

    def is_told(name, *flags):
        here.create(config(name, "Gadget", "example.com/v1"))
        with running([*program, *flags], tmp_path / name, cwd=EXAMPLES) as process:
            eventually(
                lambda: "belongs to no namespace" in str(here.get("gadgets", name).get("status")), name, 30
            )
            process.terminate()
            return process.wait(30) == 0

    assert is_told("by-a-list", "--namespace", here.name)
    assert is_told("by-a-create")
    issuer = config("theirs", "ClusterIssuer", "example.com/v1")
    here.plane.call("POST", "/apis/example.com/v1/clusterissuers", issuer)
    assert is_told("by-an-object")


def test_exports_serve_as_manifests(here):
    here.cli("kubectl", "apply", "-f", "-", stdin=json.dumps(manifest()) + json.dumps(job()))
    eventually(lambda: here.items("replicasets"), "its revision")
    here.until_still()
    exported = marked(here.get("deployments"), "adopt")
    migration = here.get("jobs", "migrate")

    with here.plane.controllers("job"):
        until_done(here, exported, migration)
        until_done(here, merged(exported, containers(image="web:2")), migration)

    assert here.get("deployments")["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "2"
