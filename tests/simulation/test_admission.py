"""What stops pods: quotas, LimitRanges, missing objects, and causes that the dump shows."""

import pytest

import reconcile
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import NOON, deployment, pod, pods_of, replica_set
from tests.helpers import annotated, merged
from tests.simulation.builders import (
    LAST_APPLIED,
    asking,
    cause,
    containers,
    found,
    job,
    live,
    manifest,
    quota,
    thing,
)

SETUP = {"name": "setup", "image": "web:1"}
TERM = {"topologyKey": "zone", "namespaces": ["other"]}
ACROSS = {
    "scopeSelector": {"matchExpressions": [{"scopeName": "CrossNamespacePodAffinity", "operator": "Exists"}]}
}


def with_pod(**spec):
    return {"spec": {"template": {"spec": spec}}}


def limit_range(part="Container", **bounds):
    return thing("LimitRange", spec={"limits": [{"type": part, **bounds}]})


def resources(**sides):
    return containers(resources=sides)


# Rules, a patch of the workload, and a part of the refusal. The live tests hold these to a real server.
ADMISSIONS = [
    (quota({"cpu": "3"}), with_pod(resources={"limits": {"cpu": "2"}}), "exceeded quota"),
    (quota({"cpu": "3"}), merged(asking("1"), with_pod(resources={"limits": {"cpu": "2"}})), ""),
    (
        quota({"cpu": "9"}),
        merged(asking("1"), with_pod(initContainers=[SETUP])),
        "must specify cpu for: setup",
    ),
    (quota({"limits.memory": "9Gi"}), asking("1"), "must specify limits.memory"),
    (quota({"requests.ephemeral-storage": "1Gi"}), {}, ""),
    (quota({"requests.example.com/gpu": "2"}), resources(limits={"example.com/gpu": "1"}), "gpu=2"),
    (quota({"hugepages-2Mi": "4Mi"}), resources(limits={"hugepages-2Mi": "2Mi", "cpu": "1"}), "hugepages"),
    (
        quota({"pods": "0"}, scopes=["BestEffort"]),
        resources(requests={"ephemeral-storage": "1"}),
        "pods=0",
    ),
    (quota({"pods": "0"}, scopes=["NotBestEffort"]), asking("0"), ""),
    (quota({"cpu": "0"}, scopes=["Terminating"]), {}, ""),
    (quota({"pods": "0"}, **ACROSS), {}, ""),
    (
        quota({"pods": "0"}, **ACROSS),
        with_pod(affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [TERM]}}),
        "pods=0",
    ),
    (quota({"count/replicasets.apps": "0"}), {}, "the new set is refused"),
    (
        limit_range(max={"cpu": "1"}),
        resources(limits={"cpu": "2"}),
        "maximum cpu usage per Container is 1, but limit is 2",
    ),
    (limit_range(max={"cpu": "1"}), {}, ""),
    (limit_range(min={"cpu": "1"}), asking("500m"), "minimum cpu usage"),
    (limit_range(min={"cpu": "1"}), {}, ""),
    (limit_range(default={"cpu": "500m"}), asking("750m"), "less than or equal to cpu limit"),
    (limit_range("Pod", max={"cpu": "1"}), {}, "per Pod is 1, but limit is not specified"),
    (
        limit_range(maxLimitRequestRatio={"cpu": "2"}),
        resources(requests={"cpu": "1"}, limits={"cpu": "3"}),
        "ratio",
    ),
    ([limit_range(defaultRequest={"cpu": "1"}), quota({"cpu": "3"})], {}, ""),
    ([limit_range(default={"cpu": "1100m"}), quota({"cpu": "3"})], {}, "exceeded quota"),
    (
        [limit_range(defaultRequest={"cpu": "1"}), quota({"cpu": "3"})],
        resources(limits={"cpu": "2"}),
        "exceeded",
    ),
]


@pytest.mark.parametrize(("rule", "patch", "words"), ADMISSIONS)
def test_three_new_pods_are_admitted_as_the_server_would(rule, patch, words):
    said = cause(rule, manifest(patch=patch))
    assert words in said
    assert bool(said) == bool(words)


def test_a_new_quota_starts_with_what_pods_really_ask_for_and_what_sets_stand_for():
    new = {**quota({"cpu": "6"}), "metadata": {"name": "team"}}
    dump, change = live(patch=asking("1")), manifest(patch=asking("1", image="web:2"), unavailable=0)
    database = pod("db-0", replica_set("unknown"), patch={"spec": asking("3")["spec"]["template"]["spec"]})

    assert found(dump, new, change) == []
    assert found(dump, database, new, change) == ["stuck"]
    assert found(dump, live("api", patch=asking("1"))[:2], new, change) == ["stuck"]
    assert found(dump, merged(database, {"status": {"phase": "Succeeded"}}), new, change) == []


def test_workloads_and_jobs_of_one_change_share_a_quota():
    dump = [live(patch=asking("1")), live("api", patch=asking("1")), quota({"cpu": "7"})]

    def sized(web, api):
        return manifest(replicas=web, patch=asking("1")), manifest("api", replicas=api, patch=asking("1"))

    assert found(dump, sized(4, 3)) == found(dump, sized(3, 4)) == found(dump, sized(1, 6)) == []
    assert found(dump, sized(4, 4)) == ["stuck"]
    assert found(dump, sized(3, 3), job(cpu="1")) == []
    assert found(dump, sized(3, 3), job(cpu="2")) == ["stuck"]


@pytest.mark.parametrize(
    ("kind", "patch"),
    [
        ("ServiceAccount", with_pod(serviceAccountName="needed")),
        ("ConfigMap", containers(envFrom=[{"configMapRef": {"name": "needed"}}])),
        (
            "ConfigMap",
            with_pod(volumes=[{"name": "v", "projected": {"sources": [{"configMap": {"name": "needed"}}]}}]),
        ),
        (
            "Secret",
            containers(env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": "needed", "key": "a"}}}]),
        ),
        ("Secret", with_pod(volumes=[{"name": "v", "secret": {"secretName": "needed"}}])),
    ],
)
def test_what_a_pod_needs_must_be_there_if_its_kind_was_dumped(kind, patch):
    change, other = manifest(patch=patch), thing(kind, "other")
    applied = merged(thing(kind, "needed"), annotated({LAST_APPLIED: "{}"}))

    assert f'{kind.lower()} "needed" not found' in cause(live(), other, change)
    assert found(live(), change) == found(live(), applied, change) == []
    assert found(live(), other, thing(kind, "needed", stored=False), change) == []
    assert found(live(), applied, change, prune=True) == ["stuck"]


def test_what_is_optional_need_not_be_there():
    optional = containers(envFrom=[{"configMapRef": {"name": "needed", "optional": True}}])
    assert found(live(), thing("ConfigMap"), manifest(patch=optional)) == []


@pytest.mark.parametrize(
    ("refusal", "cure"),
    [
        ('violates PodSecurity "restricted:latest": no', thing("Namespace", "default", stored=False)),
        (
            'error looking up service account default/web: serviceaccount "web" not found',
            thing("ServiceAccount", "web", stored=False),
        ),
        ("exceeded quota: rail, requested: pods=1", {**quota({"pods": "9"}), "metadata": {"name": "rail"}}),
        ("maximum cpu usage per Container is 1, but limit is 2", limit_range(max={"cpu": "2"})),
        ("admission webhook denied the request", manifest(image="web:3")),
    ],
)
def test_a_refusal_in_the_dump_goes_on_until_the_change_removes_it(refusal, cure):
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": refusal}
    new = replica_set(
        "new", image="web:2", replicas=1, pods=0, revision=2, patch={"status": {"conditions": [failure]}}
    )
    dump, scaled = (
        [deployment(image="web:2"), replica_set("old", revision=1), new],
        manifest(image="web:2", replicas=4),
    )

    assert refusal in simulate(dump).reason
    assert refusal in cause(dump, scaled)
    assert found(dump, scaled, cure) == []


def test_a_refused_set_in_the_dump_goes_on_and_a_plan_shows_it():
    refusal = {
        "type": "Progressing",
        "status": "False",
        "reason": "ReplicaSetCreateError",
        "message": "denied",
    }
    dump = [deployment(image="web:2", patch={"status": {"conditions": [refusal]}}), replica_set("old")]

    assert "waiting: the new set is refused: denied" in str(reconcile.plan(*dump, now=NOON))
    assert simulate(dump).waiting == (reconcile.waits.SetRefused("denied"),)


@pytest.mark.parametrize("waiting", [None, "CreateContainerConfigError", "CrashLoopBackOff"])
def test_supplying_a_config_map_mends_the_pods_that_wait_for_it(waiting):
    reads = containers(envFrom=[{"configMapRef": {"name": "env"}}])
    late = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    web = deployment(patch=reads | {"status": {"conditions": [late]}})
    only = replica_set("web-1", owner=web, replicas=3, available=0)
    state = {"name": "app", "state": {"waiting": {"reason": waiting, "message": 'configmap "env" not found'}}}
    pods = [merged(each, {"status": {"containerStatuses": [state]}}) for each in pods_of([only])]
    dump, change = [web, only, pods, thing("ConfigMap")], manifest(replicas=4, patch=reads)

    assert found(dump, change) == ["stuck"]
    assert found(dump, change, thing("ConfigMap", "env", stored=False)) == ["stuck"] * (
        waiting == "CrashLoopBackOff"
    )


@pytest.mark.parametrize(
    "kind", ["LimitRange", "HorizontalPodAutoscaler", "Job", "ConfigMap", "ServiceAccount"]
)
@pytest.mark.parametrize(
    "spec", [None, 5, {"limits": [{"type": "Container", "max": {"cpu": "lots"}}], "template": 1}]
)
def test_a_bad_object_of_a_kind_that_only_simulations_read_stops_nothing(kind, spec):
    version = {"Job": "batch/v1", "HorizontalPodAutoscaler": "autoscaling/v2"}.get(kind, "v1")
    bad = thing(kind, version=version, spec=spec)

    assert reconcile.load([live(), bad]).workloads == reconcile.load(live()).workloads
    assert found(live(), bad, manifest(image="web:2")) == []


def test_pods_that_came_before_a_limit_range_have_none_of_its_defaults():
    defaults = {**limit_range(defaultRequest={"cpu": "1"}), "metadata": {"name": "new"}}
    assert found(live(), defaults, quota({"cpu": "3"}), manifest(image="web:2", unavailable=0)) == []


def test_a_set_that_is_pruned_from_the_history_makes_room_for_the_next():
    short = live(patch={"spec": {"revisionHistoryLimit": 0}})
    releases = [Change(at=100 * number, images={"app": f"v{number}"}) for number in range(3)]

    assert simulate([short, quota({"count/replicasets.apps": 2})], releases).outcome == "complete"
    assert simulate([live(), quota({"count/replicasets.apps": 2})], releases).outcome == "stuck"


def test_the_quota_of_one_simulation_does_not_outlive_it():
    limited = simulate(live(), [Change(images={"app": "web:2"})], environment=Environment(quota=3))

    assert (limited.outcome, simulate(limited.final).outcome) == ("stuck", "complete")


PROXY = {"name": "istio-proxy", "image": "proxy:1", "resources": {"requests": {"cpu": "100m"}}}
OPT_OUT = {"spec": {"template": {"metadata": {"labels": {"sidecar.istio.io/inject": "false"}}}}}


@pytest.mark.parametrize(
    ("added", "change", "findings"),
    [
        ({"initContainers": [PROXY | {"restartPolicy": "Always"}]}, {}, ["stuck"]),
        ({"initContainers": [PROXY | {"restartPolicy": "Always"}]}, OPT_OUT, []),
        (
            {"initContainers": [PROXY | {"name": "vault-agent", "restartPolicy": "Always"}]},
            OPT_OUT,
            ["stuck"],
        ),
        (asking("600m")["spec"]["template"]["spec"], {}, ["stuck"]),
        (asking("600m")["spec"]["template"]["spec"], asking("400m", image="web:2"), []),
        ({"overhead": {"cpu": "100m"}}, {}, ["stuck"]),
        ({"overhead": {"cpu": "100m"}}, with_pod(runtimeClassName="another"), []),
    ],
)
def test_a_new_pod_is_charged_for_what_admission_added_to_the_live_ones(added, change, findings):
    options = {"replicas": 2, "surge": 1, "unavailable": 0}
    admitted = {"spec": asking("500m")["spec"]["template"]["spec"] | added}
    dump = [
        each | admitted if each["kind"] == "Pod" else each for each in live(patch=asking("500m"), **options)
    ]
    after = manifest(patch=merged(asking("500m", image="web:2"), change), **options)

    assert found(dump, after, quota({"requests.cpu": "1750m"})) == findings


def test_a_job_whose_pod_cannot_pull_its_image_stays_stuck():
    stored = merged(job(), {"metadata": {"uid": "job", "namespace": "default"}})
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "migrate", "uid": "job", "controller": True}
    stuck = pod("migrate-1", replica_set("any"), ready=False, waiting="ImagePullBackOff")

    timeline = simulate([stored, merged(stuck, {"metadata": {"ownerReferences": [owner]}})])

    assert (timeline.outcome, type(timeline.waiting[0])) == ("stuck", reconcile.waits.ImagePullFailing)


def test_a_pods_own_resources_must_cover_its_injected_sidecar_without_any_quota():
    admitted = {
        "spec": asking("500m")["spec"]["template"]["spec"]
        | {"initContainers": [PROXY | {"restartPolicy": "Always"}]}
    }
    plain = live(patch=asking("500m"))
    after = manifest(patch=merged(asking("500m"), with_pod(resources={"requests": {"cpu": "500m"}})))

    assert found(plain, after) == []
    assert found([each | admitted if each["kind"] == "Pod" else each for each in plain], after) == ["stuck"]


@pytest.mark.parametrize(
    ("kind", "version", "field"),
    [
        ("RuntimeClass", "node.k8s.io/v1", "runtimeClassName"),
        ("PriorityClass", "scheduling.k8s.io/v1", "priorityClassName"),
    ],
)
def test_a_class_must_exist_if_its_kind_was_dumped(kind, version, field):
    after = manifest(patch=with_pod(**{field: "special"}))

    assert found(after) == found(after, thing(kind, "special", version)) == []
    assert found(after, thing(kind, "other", version)) == ["stuck"]
