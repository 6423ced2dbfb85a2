"""What OpenShift's API server and Cluster API did, against reading, commands and `apply`."""

import json
import lzma
import re
from datetime import datetime

import pytest

import reconcile
from reconcile import Annotate, Create, InvalidInput, Policy, Ref, Request, Snapshot, openshift
from reconcile.applying import execute
from reconcile.model.index import Index
from reconcile.model.kinds import DEPLOYMENT_CONFIG, IMAGE_STREAM_TAG
from reconcile.pools import Pool, machine_deployments, plan_pool
from reconcile.simulation import simulate
from reconcile.testing import NOON, deployment_config, machine_deployment, replication_controller
from reconcile.wire.templates.stored import stored_template
from tests.deploymentconfig.builders import hooks
from tests.helpers import ROOT, actions_of, machine_template, merged, plan, status_of, without_zeros

pytestmark = pytest.mark.slow


def recorded(name, **wanted):
    with lzma.open(ROOT / "tests" / "data" / f"{name}.jsonl.xz", "rt") as lines:
        steps = [
            step
            for step in map(json.loads, lines)
            if all(re.fullmatch(value, step[key]) for key, value in wanted.items())
        ]
    assert steps
    return steps


def essence(observed):
    """Of a config or a stream, what both a real server and `apply` decide."""
    if observed.kind != DEPLOYMENT_CONFIG:
        return {tag.name: tag.from_ for tag in observed.spec.tags}
    wire = reconcile.dump(observed)
    wire["spec"]["template"] = stored_template(observed)
    # The server also respells resources and hooks, which no plan compares.
    strategy = wire["spec"]["strategy"]
    for part in (strategy, strategy.get("rollingParams", {}), strategy.get("recreateParams", {})):
        for name in ("resources", "pre", "mid", "post"):
            part.pop(name, None)
    for trigger in wire["spec"].get("triggers") or ():
        trigger.get("imageChangeParams", {}).get("from", {}).pop("namespace", None)
    status = {
        name: wire.get("status", {}).get(name)
        for name in ("latestVersion", "observedGeneration", "details", "replicas")
    }
    return without_zeros(
        [wire["spec"], status, wire["metadata"]["generation"], wire["metadata"].get("labels")]
    )


def one(wire):
    (observed,) = reconcile.load(wire)
    return observed


def test_whatever_openshift_stored_is_planned():
    for step in recorded("openshift-api", operation=".*deploymentconfigs.*"):
        for stored in filter(None, (step["before"], step.get("after"))):
            assert reconcile.to_requests(plan(stored)) is not None, step["name"]


def test_writes_are_refused_and_stored_as_openshift_did():
    steps = recorded(
        "openshift-api", operation="(create|patch) (deploymentconfigs(/status)?|imagestreamtags)"
    )
    for step in [each for each in steps if each["code"] != 403]:
        verb, resource = step["operation"].split()
        body, path = step["request"]["body"], step["request"]["path"].split("/")
        kind = IMAGE_STREAM_TAG if resource == "imagestreamtags" else DEPLOYMENT_CONFIG
        target = Ref(kind, path[5], body["metadata"]["name"] if verb == "create" else path[7])
        if verb == "create":
            body = merged(body, {"metadata": {"namespace": target.namespace}})
        request = Request(
            "POST" if verb == "create" else "PATCH",
            "",
            body,
            "",
            "",
            "",
            "",
            "",
            resource.partition("/")[2] or None,
        )
        index = Index(reconcile.load(step["before"]))
        try:
            execute(index, target, request, NOON)
        except InvalidInput as error:
            assert step["code"] >= 400, f"{step['name']}: {error}"  # noqa: PT017
        else:
            assert step["code"] < 400, step["name"]
            assert list(map(essence, index.objects.values())) == [essence(one(step["after"]))], step["name"]


def test_instantiate_does_what_openshifts_does_in_one_request_that_the_role_edit_may_send():
    for step in recorded("openshift-api", operation="deploymentconfigs/instantiate"):
        body, related = step["request"]["body"], step["related"]
        options = {
            "latest": body.get("latest", False),
            "force": body.get("force", False),
            "exclude_triggers": body.get("excludeTriggers", ()),
        }
        if step["code"] >= 400:
            with pytest.raises(InvalidInput):
                openshift.instantiate(step["before"], related, **options)
            continue
        result = openshift.instantiate(step["before"], related, **options)
        assert [each.subresource for each in reconcile.to_requests(result)] == [None] * (
            step["code"] == 201
        ), step["name"]
        if result.actions:
            cluster = reconcile.apply(reconcile.load([step["before"], related]), result, now=NOON)
            cluster = reconcile.load([cluster.workloads, cluster.sets])
            cluster = reconcile.apply(cluster, plan(cluster), now=NOON)
            assert essence(cluster.workloads[0]) == essence(one(step["after"])), step["name"]


def test_what_cluster_api_stored_is_settled_as_that_server_stores_things():
    unsettled = "keys removed after a hand-back|a pool whose|CRDs of 1.8|0 replicas, planned from the start"
    for state in recorded("cluster-api", scenario=f"(?!{unsettled}).*"):
        if (
            state["written_by"] == "reconcile"
            and not state["deployment"]["spec"]["replicas"]
            and state["sets"]
        ):
            continue  # These lack the conditions that the next test asks for.
        result = plan(
            state["deployment"],
            state["sets"],
            state["machines"],
            related=state["cluster"],
            now=datetime.fromisoformat(state["now"]),
        )
        first_sight = [
            each
            for each in result.actions
            if isinstance(each, Annotate) and list(each.annotations) == ["reconcile-rollouts/copied-keys"]
        ]
        assert list(result.actions) == first_sight, state["scenario"]


def test_a_deployment_of_no_machines_has_all_its_conditions():
    conditions = {
        each.type: each.status
        for each in simulate(machine_deployment(replicas=0)).final.workloads[0].status.conditions
    }

    assert (
        conditions.items()
        >= {
            "RollingOut": "False",
            "Remediating": "False",
            "MachinesReady": "True",
            "MachinesUpToDate": "True",
        }.items()
    )


def pool(version, **fields):
    template = {"spec": machine_template("small", version)["spec"] | fields}
    return Pool(
        cluster="main",
        name="w",
        zones=["a"],
        replicas=1,
        template=template,
        api_version=f"cluster.x-k8s.io/{version}",
    )


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ({"nodeDrainTimeout": "90s"}, {"nodeDrainTimeout": "1m30s"}),
        ({"taints": []}, {}),
        ({"minReadySeconds": 0}, {}),
    ],
)
def test_a_pool_is_settled_however_its_template_was_respelled(written, stored):
    cluster = reconcile.apply(Snapshot(), plan_pool(pool("v1beta1", **stored)), now=NOON)

    assert plan_pool(pool("v1beta1", **written), cluster).actions == ()
    assert plan_pool(pool("v1beta1", nodeDrainTimeout="5m"), cluster).actions


def test_a_pool_sends_only_fields_that_its_version_has():
    (manifest,) = machine_deployments(pool("v1beta1", minReadySeconds=5))

    assert (
        manifest["spec"]["minReadySeconds"],
        "minReadySeconds" in manifest["spec"]["template"]["spec"],
    ) == (5, False)
    for version, fields in (
        ("v1beta1", {"deletion": {"nodeDrainTimeoutSeconds": 5}}),
        ("v1beta2", {"nodeDrainTimeout": "5s"}),
    ):
        with pytest.raises(InvalidInput, match="is not in cluster"):
            pool(version, **fields)


def test_a_name_that_fits_no_label_makes_no_controller():
    with pytest.raises(InvalidInput, match="63 characters"):
        plan(deployment_config("x" * 62, version=1))


def test_leftover_parameters_survive_whatever_they_hold():
    config = deployment_config(
        strategy="Recreate", patch={"spec": {"strategy": {"rollingParams": {"maxSurge": -1}}}}
    )

    assert reconcile.dump(one(config))["spec"]["strategy"]["rollingParams"] == {"maxSurge": -1}


def test_a_tag_that_no_server_would_take_fails_its_hook():
    config = deployment_config(
        patch=hooks(
            "rollingParams", stages="pre", tagImages=[{"to": {"kind": "ImageStreamTag", "name": "a/b:c"}}]
        )
    )

    assert "cannot be a tag" in simulate(config).reason


@pytest.mark.parametrize(("policy", "expected"), [(Policy(), True), (Policy(upstream_faults=True), False)])
def test_init_containers_are_triggered_and_hooks_get_env_from(policy, expected):
    def config(image):
        params = {"containerNames": ["init"], "from": {"name": "init:1"}, "lastTriggeredImage": image}
        pod = {
            "initContainers": [{"name": "init", "image": image}],
            "containers": [{"name": "app", "image": "a", "envFrom": [{"prefix": "A"}]}],
        }
        spec = {"triggers": [{"type": "ImageChange", "imageChangeParams": params}], "template": {"spec": pod}}
        return deployment_config(version=1, patch=merged(hooks("rollingParams"), {"spec": spec}))

    triggered = plan(config("init:2"), [replication_controller(config("init:1"), 1)], policy=policy)
    hooked = plan(config("init:1"), [replication_controller(config("init:1"), 1, phase="New")], policy=policy)

    assert (status_of(triggered)["latestVersion"] == 2) == expected
    assert ("envFrom" in actions_of(hooked, Create)[0].manifest["spec"]["containers"][0]) == expected
