import copy
import io
from pathlib import Path
from types import MappingProxyType

import pytest

import reconcile
from reconcile import Create, InvalidInput, Kind, Policy
from reconcile.testing import (
    NOON,
    deployment,
    deployment_config,
    machine_deployment,
    machine_set,
    pod,
    pods_of,
    replica_set,
)
from tests.helpers import actions_of, annotated, by_name, merged, plan, replanned

HOOK = {"failurePolicy": "Abort", "execNewPod": {"command": ["x"]}}
WEBAPP = Kind("example.com/v1", "WebApp", "webapps")


def spec(build, **fields):
    return build(patch={"spec": fields})


def pod_spec(build, **fields):
    return spec(build, template={"spec": fields})


def rolling_params(**fields):
    return spec(deployment_config, strategy={"rollingParams": fields})


def unstored(workload, **metadata):
    return {**workload, "metadata": {"name": workload["metadata"]["name"], **metadata}, "status": None}


@pytest.mark.parametrize(
    ("source", "path"),
    [
        (spec(deployment, selector=None), "spec.selector"),
        (spec(deployment, selector={"matchLabels": {"app": "other"}}), "spec.selector"),
        (spec(deployment, selector={"matchLabels": {"app": "no spaces"}}), "spec.selector.matchLabels"),
        (
            spec(deployment, selector={"matchExpressions": [{"key": "a", "operator": "Is"}]}),
            "spec.selector.matchExpressions[0].operator",
        ),
        (
            spec(deployment, selector={"matchExpressions": [{"key": "a", "operator": "NotIn"}]}),
            "spec.selector.matchExpressions[0].values",
        ),
        (spec(deployment, template=None), "spec.template"),
        (spec(deployment, paused="false"), "spec.paused"),
        (spec(deployment, minReadySeconds=600), "spec.progressDeadlineSeconds"),
        (spec(deployment, strategy={"type": "Recreate"}), "spec.strategy.rollingUpdate"),
        (deployment(strategy="BlueGreen"), "spec.strategy.type"),
        (deployment(replicas=-1), "spec.replicas"),
        (deployment(replicas=2**31), "spec.replicas"),
        (deployment(surge="2.5%"), "spec.strategy.rollingUpdate.maxSurge"),
        (deployment(unavailable="101%"), "spec.strategy.rollingUpdate.maxUnavailable"),
        (deployment(surge=0, unavailable="0%"), "spec.strategy.rollingUpdate.maxUnavailable"),
        (deployment(patch={"metadata": {"name": "../../secrets"}}), "metadata.name"),
        (deployment(patch={"metadata": {"namespace": "a?b"}}), "metadata.namespace"),
        (
            deployment(patch={"metadata": {"creationTimestamp": "2026-01-01T00:00:00"}}),
            "metadata.creationTimestamp",
        ),
        (unstored(pod_spec(deployment, containers=[])), "spec.template.spec.containers"),
        (pod_spec(deployment, containers="app"), "spec.template.spec.containers"),
        (replica_set("a", patch={"status": {"readyReplicas": "3"}}), "status.readyReplicas"),
        (pod("p", replica_set("a"), patch={"status": {"conditions": [3]}}), "status.conditions[0]"),
        (spec(deployment_config, selector={"app": 1}), "spec.selector[app]"),
        (spec(deployment_config, minReadySeconds=600), "spec.minReadySeconds"),
        (spec(deployment_config, triggers=[{}]), "spec.triggers[0].type"),
        (spec(deployment_config, triggers=[{"type": "ImageChange"}]), "spec.triggers[0].imageChangeParams"),
        (
            spec(
                deployment_config,
                triggers=[
                    {
                        "type": "ImageChange",
                        "imageChangeParams": {"containerNames": ["app"], "from": {"name": "web"}},
                    }
                ],
            ),
            "spec.triggers[0].imageChangeParams.from.name",
        ),
        (
            spec(deployment_config, strategy={"activeDeadlineSeconds": 600}),
            "spec.strategy.activeDeadlineSeconds",
        ),
        (deployment_config(strategy="Custom"), "spec.strategy.customParams"),
        (deployment_config(image=""), "spec.template.spec.containers[0].image"),
        (deployment_config(surge="0%", unavailable=0), "spec.strategy.rollingParams.maxUnavailable"),
        (pod_spec(deployment_config, restartPolicy="Never"), "spec.template.spec.restartPolicy"),
        (rolling_params(intervalSeconds=0), "spec.strategy.rollingParams.intervalSeconds"),
        (rolling_params(pre={"failurePolicy": "Abort"}), "spec.strategy.rollingParams.pre"),
        (
            rolling_params(pre={**HOOK, "failurePolicy": None}),
            "spec.strategy.rollingParams.pre.failurePolicy",
        ),
        (
            rolling_params(post=merged(HOOK, {"execNewPod": {"env": [{"name": "a-b"}]}})),
            "spec.strategy.rollingParams.post.execNewPod.env[0].name",
        ),
        (
            rolling_params(
                post={
                    "failurePolicy": "Abort",
                    "tagImages": [{"to": {"kind": "ImageStreamTag", "name": ""}}],
                }
            ),
            "spec.strategy.rollingParams.post.tagImages[0].to.name",
        ),
        (machine_deployment(patch={"metadata": {"name": "a" * 64}}), "metadata.name"),
        (machine_deployment(surge=0), "spec.rollout.strategy.rollingUpdate.maxUnavailable"),
        (spec(machine_deployment, strategy={"type": "OnDelete"}), "spec.strategy"),
        (spec(machine_deployment, deletion={"order": "Largest"}), "spec.deletion.order"),
        (spec(machine_deployment, machineNaming={"template": "fixed"}), "spec.machineNaming.template"),
        (pod_spec(machine_deployment, version="v1.33"), "spec.template.spec.version"),
        (pod_spec(machine_deployment, clusterName="other"), "spec.template.spec.clusterName"),
        (pod_spec(machine_deployment, bootstrap=None), "spec.template.spec.bootstrap"),
        (
            machine_deployment(
                patch={
                    "apiVersion": "cluster.x-k8s.io/v1beta1",
                    "spec": {"rollout": None, "strategy": {"type": "x"}},
                }
            ),
            "spec.strategy.type",
        ),
        (machine_deployment(patch={"apiVersion": "cluster.x-k8s.io/v1alpha4"}), "apiVersion"),
    ],
)
def test_bad_input_names_the_object_and_the_field(source, path):
    with pytest.raises(InvalidInput) as raised:
        reconcile.load(source)

    assert raised.value.path == path
    assert str(raised.value).startswith(f"{source['kind']} ")


@pytest.mark.parametrize(
    ("given", "limits"),
    [
        ({}, ("25%", "25%")),
        ({"maxSurge": 2}, (2, 0)),
        ({"maxSurge": "0%"}, ("0%", "25%")),
        ({"maxUnavailable": 1}, (0, 1)),
    ],
)
def test_a_configs_defaults(given, limits):
    sparse = merged(
        spec(deployment_config, replicas=None, selector=None, triggers=None, strategy=None),
        {"spec": {"strategy": {"rollingParams": given}}},
    )

    found = reconcile.load(sparse).workloads[0].spec

    assert (found.replicas, str(found.selector), found.has_config_trigger) == (0, "app=web", True)
    assert (found.strategy.rolling_params.max_surge, found.strategy.rolling_params.max_unavailable) == limits


def test_a_machine_deployments_defaults():
    bounds = {
        f"cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size": size
        for end, size in (("min", "4"), ("max", "6"))
    }
    sparse = spec(machine_deployment, replicas=None, selector=None, rollout=None, template={"metadata": None})
    autoscaled = merged(sparse, annotated(bounds))

    found = reconcile.load(sparse).workloads[0].spec
    assert (found.replicas, str(found.selector)) == (
        1,
        "cluster.x-k8s.io/cluster-name=main,cluster.x-k8s.io/deployment-name=web",
    )
    assert reconcile.load(autoscaled).workloads[0].spec.replicas == 4
    assert (
        reconcile.load([machine_deployment(replicas=9), unstored(autoscaled, annotations=bounds)])
        .workloads[0]
        .spec.replicas
        == 6
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"type": "ADDED", "object": deployment()}, "pass the event's object"),
        (("MODIFIED", deployment()), "pass the event's object"),
        (deployment()["spec"], "`body` and not `spec`"),
        ({"api_version": "apps/v1", "kind": "Deployment", "metadata": {}}, "pass the object itself"),
        (Path("web.yaml"), "the content of a file"),
        (io.StringIO("kind: Pod"), "the content of a file"),
        (
            {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}},
            "StatefulSet db: kind: expected a Deployment",
        ),
        ([deployment(), deployment("api")], "got 2 .*default/web.*default/api"),
    ],
)
def test_what_is_not_one_workload_says_what_to_pass(source, message):
    with pytest.raises(InvalidInput, match=message):
        plan(source)


@pytest.mark.parametrize(
    "options",
    [
        {"now": NOON.replace(tzinfo=None)},
        {"now": "2026-01-01T00:00:00Z"},
        {"policy": "upstream"},
        {"kinds": ["WebApp"]},
    ],
)
def test_bad_arguments(options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        plan(deployment(), **options)


@pytest.mark.parametrize(
    "options",
    [{"hold_at": -1}, {"hold_at": "101%"}, {"hold_at": True}, {"deployer": "me"}, {"relabel": "no"}],
)
def test_bad_policies(options):
    with pytest.raises(InvalidInput, match=f"policy.{next(iter(options))}"):
        Policy(**options)


def test_position_or_a_list_tells_the_kind_and_a_whole_namespace_may_be_passed():
    workload, sets = deployment(image="web:2", strategy="Recreate"), [replica_set("a", replicas=0)]
    pods = [pod("leaving", sets[0], terminating=True)]
    expected = plan(workload, sets, pods)
    bare = [
        [merged(each, {"kind": None, "apiVersion": None}) for each in group]
        for group in ([workload], sets, pods)
    ]
    others = [
        deployment("api", replicas=-1),
        replica_set("b", owner="api"),
        {"apiVersion": "v1", "kind": "Service"},
    ]

    assert plan(*map(iter, bare)) == expected
    assert plan(MappingProxyType(workload), [workload, sets, pods, others]) == expected
    assert reconcile.load(
        {"apiVersion": "apps/v1", "kind": "ReplicaSetList", "items": bare[1]}
    ) == reconcile.load(sets)
    assert reconcile.load(bare[1], default_kind="ReplicaSet") == reconcile.load(sets)
    with pytest.raises(InvalidInput, match="kind"):
        reconcile.load(bare[1])


def test_a_namesake_kind_of_another_group_is_skipped():
    assert not list(
        reconcile.load(
            {"apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet", "metadata": {"name": "a"}}
        )
    )


def test_of_two_sightings_the_newer_counts_in_either_order():
    sightings = [
        replica_set("a", replicas=size, patch={"metadata": {"resourceVersion": version}})
        for size, version in ((1, "9"), (2, "10"))
    ]

    assert reconcile.load(sightings).sets[0].size == reconcile.load(sightings[::-1]).sets[0].size == 2


@pytest.mark.parametrize("name", ["newerField", "extra", "\0extra"])
def test_an_unknown_field_of_any_name_is_dumped_where_it_was(name):
    given = deployment(patch={name: 1, "metadata": {name: [2]}, "spec": {name: {"a": 3}}})

    wire = reconcile.dump(reconcile.load(given).workloads[0])

    assert (wire[name], wire["metadata"][name], wire["spec"][name]) == (1, [2], {"a": 3})


def test_the_input_is_not_kept_live():
    source = [deployment(), replica_set("a"), *pods_of([replica_set("a")])]
    snapshot, expected = reconcile.load(source), reconcile.load(copy.deepcopy(source))

    source[0]["spec"]["template"]["spec"]["containers"].clear()
    source[1]["metadata"]["labels"].clear()
    snapshot.workloads[0].spec.template.spec["containers"].clear()

    assert snapshot == expected
    with pytest.raises(TypeError, match="frozen"):
        snapshot.sets[0].metadata.labels["app"] = "other"


def test_a_manifest_is_a_preview_that_can_be_applied_but_not_sent():
    manifest = unstored(deployment())

    with pytest.raises(InvalidInput, match=r"Deployment default/web: metadata\.uid: .*preview"):
        reconcile.to_requests(plan(manifest))
    settled = replanned(manifest)
    assert settled.sets[0].metadata.controller.uid == settled.workloads[0].metadata.uid != ""


def test_a_manifest_takes_over_the_live_objects_identity_and_what_others_set():
    restarted = {"template": annotated({"kubectl.kubernetes.io/restartedAt": "then"}), "replicas": 9}
    live = deployment(patch={"metadata": {"namespace": "shop"}, "spec": restarted, "status": {"replicas": 9}})
    manifest = unstored(spec(deployment, replicas=None))

    assert reconcile.load([live, manifest]) == reconcile.load([manifest, live]) == reconcile.load(live)
    (create,) = actions_of(plan(unstored(deployment(image="web:2")), [live]), Create)
    assert (create.target.namespace, create.manifest["metadata"]["ownerReferences"][0]["uid"]) == (
        "shop",
        "deployment-web",
    )
    applied_before = merged(
        live, annotated({"kubectl.kubernetes.io/last-applied-configuration": '{"spec": {"replicas": 2}}'})
    )
    assert reconcile.load([applied_before, manifest]).workloads[0].spec.replicas == 1
    with pytest.raises(InvalidInput, match="choose between the live objects in default and shop"):
        reconcile.load([live, deployment(), manifest])
    with pytest.raises(InvalidInput, match=r"spec\.selector: differs"):
        reconcile.load([live, merged(unstored(deployment("api")), {"metadata": {"name": "web"}})])


def test_a_custom_kind_owns_its_sets_and_gets_status_and_metadata_apart():
    webapp = deployment(
        patch={"apiVersion": "example.com/v1", "kind": "WebApp", "spec": {"replica": "own field"}}
    )
    assert reconcile.load(webapp).workloads == ()

    (result,) = reconcile.plan_all(reconcile.load(webapp, kinds=[WEBAPP]), now=NOON)

    status, metadata, create = reconcile.to_requests(result)
    assert (status.path, status.body["metadata"]) == (
        "/apis/example.com/v1/namespaces/default/webapps/web/status",
        {"uid": "deployment-web", "resourceVersion": "1"},
    )
    assert (metadata.subresource, metadata.body["metadata"].keys()) == (None, {"uid", "annotations"})
    assert create.body["metadata"]["ownerReferences"][0]["kind"] == "WebApp"
    assert plan(merged(webapp, {"kind": None, "apiVersion": None}), kinds=[WEBAPP]) == result


def test_a_derived_spec_is_planned_and_the_resources_own_survives():
    kind = Kind(
        "example.com/v1",
        "Site",
        "sites",
        derive=lambda site: deployment(image=site["spec"]["release"])["spec"],
    )
    site = {
        **deployment(),
        "apiVersion": "example.com/v1",
        "kind": "Site",
        "spec": {"release": "blog:7"},
        "status": {"url": "x"},
    }

    settled = replanned(reconcile.load(site, kinds=[kind]))

    assert settled.sets[0].spec.template.spec.images == ("blog:7",)
    assert (by_name(settled)["web"]["spec"], by_name(settled)["web"]["status"]["url"]) == (
        {"release": "blog:7"},
        "x",
    )
    assert reconcile.load(reconcile.dump(settled)) == settled


def test_a_pod_is_not_read_as_its_neighbour_was():
    pod, *_ = pods_of([replica_set("web-1", replicas=1)])
    metadata, errors = pod["metadata"], []

    def one_dict_again_and_again():
        yield pod
        metadata["name"] = metadata["labels"]["app"] = metadata["ownerReferences"][0]["uid"] = "x"
        yield pod
        metadata["name"], metadata["ownerReferences"][0]["controller"] = "y", 1
        yield pod

    first, second = reconcile.load(one_dict_again_and_again(), on_error=errors.append).pods

    assert (second.metadata.labels["app"], second.metadata.controller.uid) == ("x", "x")
    assert "x" not in (first.metadata.labels["app"], first.metadata.controller.uid)
    assert [each.path for each in errors] == ["metadata.ownerReferences[0].controller"]


def test_a_null_in_a_field_that_v1beta1_keeps_elsewhere_is_an_absence():
    def loaded(status):
        return reconcile.load(
            machine_set("a", patch={"apiVersion": "cluster.x-k8s.io/v1beta1"}) | {"status": status}
        )

    assert loaded({"v1beta2": {"upToDateReplicas": None, "readyReplicas": 1}}) == loaded(
        {"v1beta2": {"readyReplicas": 1}}
    )
