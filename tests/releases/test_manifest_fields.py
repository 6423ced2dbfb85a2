"""A manifest means what it says. tests/live/test_release_fields.py tries the same on a real server."""

import pytest

import reconcile
from reconcile.releases import Stage
from reconcile.releases.drift import drifted_paths
from reconcile.releases.leftovers import leftovers
from reconcile.simulation import Change, simulate
from reconcile.testing import custom_resource
from tests.helpers import annotated, merged
from tests.releases.cluster import Cluster, config, only, released
from tests.simulation.builders import containers, job, manifest

OWNED = {"f:other": {}}


@pytest.mark.parametrize(
    ("wanted", "live", "others", "is_drift"),
    [
        ({"ingress": []}, {"ingress": [{}]}, [], True),
        ({"podSelector": {}}, {"podSelector": {"matchLabels": {"a": "b"}}}, [], True),
        (
            {"selector": {"matchLabels": {}}},
            {"selector": {"matchLabels": {"a": "b"}}},
            [{"f:selector": {}}],
            True,
        ),
        ({"ports": []}, {"ports": [80]}, [{"f:ports": {}}], True),
        ({"emptyDir": {}}, {"secret": {}}, [], True),
        ({"ingress": [], "labels": {}}, {}, [], False),
        ({"labels": {}}, {"labels": {"a": "b"}}, [], False),
        ({"env": []}, {"env": [{"name": "A"}]}, [], False),
        ({"users": []}, {"users": [{"name": "A"}]}, [{"f:users": {'k:{"name":"A"}': {}}}], False),
    ],
)
def test_an_empty_value_has_drifted_if_it_was_replaced_and_not_if_it_was_added_to(
    wanted, live, others, is_drift
):
    assert bool(drifted_paths(wanted, live, OWNED, others, is_custom=False)) == is_drift


@pytest.mark.parametrize(
    ("live", "lost"), [({"a": 2}, ["values"]), (None, ["values"]), ({"a": 1, "default": 3}, [])]
)
def test_a_map_that_a_custom_kind_seems_to_own_whole_is_compared(live, lost):
    wanted = {"values": {"a": 1, "off": False}}

    assert drifted_paths(wanted, {"values": live}, {"f:values": {}}, [], is_custom=True) == lost


def paths(fields, path=""):
    below = [
        each for step, rest in fields.items() if step != "." for each in paths(rest, f"{path}/{step[2:]}")
    ]
    return below or [path]


@pytest.mark.parametrize(
    ("wanted", "live", "ours", "unwanted"),
    [
        (
            {"strategy": {"type": "Recreate"}},
            {"strategy": {"rollingUpdate": {}}},
            {},
            "/strategy/rollingUpdate",
        ),
        ({"strategy": {"rollingUpdate": {}}}, {"strategy": {"type": "Recreate"}}, {}, "/strategy/type"),
        ({"strategy": {}}, {"strategy": {"type": "Recreate"}}, {}, ""),
        ({}, {"serviceAccount": "a"}, {"f:serviceAccountName": {}}, "/serviceAccount"),
        ({}, {"serviceAccount": "theirs", "serviceAccountName": "theirs"}, {}, ""),
        (
            {"serviceAccount": "b"},
            {"serviceAccount": "a", "serviceAccountName": "a"},
            {},
            "/serviceAccountName",
        ),
        (
            {"livenessProbe": {"exec": {}}},
            {"livenessProbe": {"grpc": {}, "periodSeconds": 1}},
            {},
            "/livenessProbe/grpc",
        ),
        (
            {"env": [{"name": "A", "value": "1"}]},
            {"env": [{"name": "A", "valueFrom": {}}]},
            {},
            '/env/{"name":"A"}/valueFrom',
        ),
        ({"env": [{"name": "A", "value": "1"}]}, {"env": [{"name": "B", "valueFrom": {}}]}, {}, ""),
        (
            {"ports": [{"port": 80}]},
            {"ports": [{"port": 81}]},
            {},
            '/ports/{"port":81,"protocol":"TCP"}/port',
        ),
        ({"ports": [{"port": 80, "name": "a"}]}, {"ports": [{"port": 81, "name": "b"}]}, {}, ""),
        ({"ports": [{"containerPort": 80}]}, {"ports": [{"containerPort": 81}]}, {}, ""),
        ({"egress": [{}]}, {"policyTypes": ["Ingress"]}, {}, "/policyTypes"),
        ({}, {"egress": [{}], "policyTypes": ["Egress"]}, {}, ""),
    ],
)
def test_only_what_contradicts_the_manifest_is_a_leftover(wanted, live, ours, unwanted):
    assert paths(leftovers(wanted, live, ours, "spec")) == [unwanted]


def test_a_change_to_recreate_goes_through():
    def stages(shop):
        web = manifest()
        web["spec"]["strategy"] = shop["spec"]["strategy"]
        return only(web)

    kind = reconcile.Kind("example.com/v1", "Shop", "shops", stages=stages, owns=["Deployment"])
    shop = custom_resource(kind, "shop", spec={"strategy": {}})
    timeline = simulate(shop, [Change(patch={"spec": {"strategy": {"type": "Recreate"}}})], kinds=[kind])

    assert timeline.final.workloads[0].spec.strategy.type == "Recreate"


def test_what_openshift_adds_to_a_service_account_stays_and_nothing_else():
    ours = {"name": "registry"}
    openshifts = {"name": "app-dockercfg-x7k2p"}
    cluster = released(only(config("app", "ServiceAccount", imagePullSecrets=[ours])))
    cluster.patch("app", {"imagePullSecrets": [ours, openshifts, {"name": "by-hand"}]})
    assert len(cluster.run()) == 1
    assert cluster["app"]["imagePullSecrets"] == [ours, openshifts]

    cluster.run(only(config("app", "ServiceAccount")))
    assert cluster["app"]["imagePullSecrets"] == [openshifts]


def sent(child):
    return Cluster(only(child)).plan().actions[-1].manifest


@pytest.mark.parametrize(("later", "order"), [("2", "AB"), ("$(B)", "BA")])
def test_of_two_variables_the_later_counts(later, order):
    variables = [{"name": "A", "value": "1"}, {"name": "B"}, {"name": "A", "value": later}]

    (container,) = sent(manifest(patch=containers(env=variables)))["spec"]["template"]["spec"]["containers"]

    assert [each["name"] for each in container["env"]] == list(order)
    assert {"name": "A", "value": later} in container["env"]


def test_what_the_server_drops_is_not_sent():
    assert "selfLink" not in sent(merged(config(), {"metadata": {"selfLink": "/api"}}))["metadata"]


def test_a_copy_of_the_record_makes_no_new_version():
    copies = [merged(config(), annotated({"reconcile-rollouts/release": text})) for text in "ab"]

    assert sent(copies[0]) == sent(copies[1])


@pytest.mark.parametrize(("completions", "length"), [(None, 63), (10, 61), (11, 60)])
def test_an_indexed_jobs_name_leaves_room_for_the_index(completions, length):
    indexed = job("a" * 60, completionMode=completions and "Indexed", completions=completions)

    assert len(sent(indexed)["metadata"]["name"]) == length


def test_a_file_with_no_object_among_others_is_passed_over():
    files = [b"# Source: off.yaml\n", b"", "kind: ConfigMap\nmetadata: {name: a}"]

    assert [len(Stage("all", each).objects) for each in (files, files[:1])] == [1, 0]


@pytest.mark.parametrize(("types", "rules"), [(None, {"ingress"}), (["Egress"], {"egress"})])
def test_a_network_policy_that_leaves_its_rules_out_owns_that_there_are_none(types, rules):
    policy = config("deny", "NetworkPolicy", "networking.k8s.io/v1", spec={"policyTypes": types})

    assert {name for name, value in sent(policy)["spec"].items() if value == []} == rules
