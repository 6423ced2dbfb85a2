"""A manifest means what it says, on a real API server and beside Kubernetes' own controllers."""

import json

import pytest

from reconcile.testing import service
from tests.helpers import merged
from tests.live.namespace import new_shop
from tests.live.releasing import settle, step
from tests.releases.cluster import config, like
from tests.simulation.builders import containers, manifest


@pytest.fixture
def here(ordinary):
    new_shop(ordinary)
    return ordinary


def web(pod=(), **container):
    return manifest(
        replicas=0, patch=merged(containers(**container), {"spec": {"template": {"spec": dict(pod)}}})
    )


def pod_of(here):
    return here.get("deployments")["spec"]["template"]["spec"]


@pytest.mark.parametrize("edit", [{"ingress": [{}]}, {"podSelector": {"matchLabels": {"app": "none"}}}])
@pytest.mark.parametrize("rules", [[], None])
def test_an_opened_network_policy_is_closed_again(here, edit, rules):
    spec = {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": rules}
    policy = config("web", "NetworkPolicy", "networking.k8s.io/v1", spec=spec)
    settle(here, policy)
    here.patch("networkpolicies", {"spec": edit})
    settle(here, policy)

    assert here.get("networkpolicies")["spec"] == {"podSelector": {}, "policyTypes": ["Ingress"]}


def test_a_network_policys_default_types_follow_its_rules(here):
    types = []
    for rules in ({}, {"egress": [{"ports": [{"port": 53}]}]}, {}):
        settle(
            here, config("web", "NetworkPolicy", "networking.k8s.io/v1", spec={"podSelector": {}, **rules})
        )
        types.append(here.get("networkpolicies")["spec"]["policyTypes"])

    assert types == [["Ingress"], ["Ingress", "Egress"], ["Ingress"]]


def test_what_others_add_to_an_empty_map_or_a_keyed_list_stays(here):
    child = merged(web(env=[], resources={}), {"metadata": {"labels": {}, "selfLink": "/apis"}})
    settle(here, child)
    here.cli("kubectl", "set", "env", "deploy/web", "A=1")
    here.cli("kubectl", "set", "resources", "deploy/web", "--limits=cpu=1")
    here.cli("kubectl", "label", "deploy/web", "team=x")

    assert step(here, child) == []


def test_the_only_key_of_a_map_in_a_custom_kind_is_restored(here):
    widget = config(
        "web", "Widget", "example.com/v1", spec={"values": {"tls": {"enabled": True}}, "users": []}
    )
    settle(here, widget)
    for edit in ({"values": {"tls": {"enabled": False}}}, {"users": ["root"]}):
        here.patch("widgets", {"spec": edit})
        settle(here, widget)
        assert here.get("widgets")["spec"] == widget["spec"]

    here.patch("widgets", {"spec": {"values": {"tls": {"theirs": 1}}}})
    assert step(here, widget) == []


@pytest.mark.parametrize(
    ("kind", "field", "other"),
    [
        ("Deployment", "strategy", "Recreate"),
        ("StatefulSet", "updateStrategy", "OnDelete"),
        ("DaemonSet", "updateStrategy", "OnDelete"),
    ],
)
def test_a_strategy_can_change_and_change_back(here, kind, field, other):
    seen = []
    for strategy in (None, {"type": other}, None):
        settle(here, like(kind, replicas=None if kind == "DaemonSet" else 0, **{field: strategy}))
        stored = here.get(f"{kind.lower()}s")["spec"][field]
        seen.append((stored["type"], "rollingUpdate" in stored))

    assert seen == [("RollingUpdate", True), (other, False), ("RollingUpdate", True)]


@pytest.mark.parametrize("field", ["serviceAccountName", "serviceAccount"])
def test_an_account_changes_and_goes_with_its_manifest(here, field):
    seen = []
    for account in ("admin", "viewer", None):
        settle(here, web({field: account}))
        seen.append(pod_of(here).get("serviceAccountName"))

    assert seen == ["admin", "viewer", None]


@pytest.mark.parametrize("name", ["http", None])
def test_an_edited_port_is_put_back_and_can_change_again(here, name):
    def on(port):
        return service(
            patch={"metadata": {"namespace": None}, "spec": {"ports": [{"name": name, "port": port}]}}
        )

    settle(here, on(80))
    here.patch("services", {"spec": {"ports": [{"name": name, "port": 8080}]}})
    seen = []
    for port in (80, 81):
        settle(here, on(port))
        seen += [each["port"] for each in here.get("services")["spec"]["ports"]]

    assert seen == [80, 81]


FROM_SECRET = {"secretKeyRef": {"name": "a", "key": "b"}}
FROM_CONFIG = {"configMapKeyRef": {"name": "a", "key": "b"}}
EDITS = {
    "a value": ({"env": [{"name": "A", "value": "1"}]}, {"env": [{"name": "A", "valueFrom": FROM_SECRET}]}),
    "a source": (
        {"env": [{"name": "A", "valueFrom": FROM_CONFIG}]},
        {"env": [{"name": "A", "valueFrom": FROM_SECRET}]},
    ),
    "a port": (
        {"ports": [{"name": "a", "containerPort": 1}]},
        {"ports": [{"name": "a", "containerPort": 2}]},
    ),
    "a probe": (
        {"livenessProbe": {"httpGet": {"port": 1}}},
        {"livenessProbe": {"exec": {"command": ["true"]}}},
    ),
    "a probe, the other way": (
        {"startupProbe": {"grpc": {"port": 1}}},
        {"startupProbe": {"httpGet": {"port": 1}}},
    ),
    "a hook": (
        {"lifecycle": {"preStop": {"sleep": {"seconds": 1}}}},
        {"lifecycle": {"preStop": {"httpGet": {"port": 1}}}},
    ),
    "a volume": (
        {"pod": {"volumes": [{"name": "a", "emptyDir": {}}]}},
        {"pod": {"volumes": [{"name": "a", "secret": {"secretName": "a"}}]}},
    ),
    "a volume's source": (
        {"pod": {"volumes": [{"name": "a", "configMap": {"name": "a"}}]}},
        {"pod": {"volumes": [{"name": "a", "emptyDir": {}}]}},
    ),
}


@pytest.mark.parametrize(("ours", "theirs"), EDITS.values(), ids=EDITS)
def test_an_edit_of_a_template_is_put_back_and_the_field_can_change_again(here, ours, theirs):
    settle(here, web(**ours))
    before = pod_of(here)
    here.patch("deployments", {"spec": {"template": web(**theirs)["spec"]["template"]}})
    edited = pod_of(here)
    settle(here, web(**ours))
    assert pod_of(here) == before != edited

    settle(here, web(**theirs))
    assert pod_of(here) == edited


def test_a_disruption_budget_that_somebody_turned_round_is_put_back(here):
    budget = config("web", "PodDisruptionBudget", "policy/v1", spec={"selector": {}, "maxUnavailable": 1})
    settle(here, budget)
    turned = {"spec": {"maxUnavailable": None, "minAvailable": 1}}
    here.cli("kubectl", "patch", "pdb/web", "--type=merge", "-p", json.dumps(turned))
    settle(here, budget)

    assert json.loads(here.cli("kubectl", "get", "pdb/web", "-ojson"))["spec"] == budget["spec"]


def test_what_controllers_add_to_a_service_account_stays(here):
    ours = [{"name": "registry"}]
    theirs = [{"name": "web-dockercfg-x7k2p"}]
    settle(here, config("web", "ServiceAccount", imagePullSecrets=ours, secrets=ours))
    here.patch("serviceaccounts", {"imagePullSecrets": ours + theirs, "secrets": ours + theirs})
    seen = []
    for given in (ours, None):
        settle(here, config("web", "ServiceAccount", imagePullSecrets=given, secrets=given))
        seen += [here.get("serviceaccounts")[name] for name in ("imagePullSecrets", "secrets")]

    assert seen == [ours + theirs, ours + theirs, theirs, theirs]


def test_of_two_variables_the_later_counts_and_a_file_of_comments_is_passed_over(here):
    settle(here, b"# Source: off.yaml\n", web(env=[{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]))

    assert pod_of(here)["containers"][0]["env"] == [{"name": "A", "value": "2"}]
