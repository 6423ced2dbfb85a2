"""A release's children on a real API server, whose `managedFields` decide what has drifted."""

import json

import reconcile
from reconcile.testing import service
from tests.helpers import merged
from tests.live.namespace import image_of, new_shop
from tests.live.releasing import KINDS, planned, step
from tests.progressive.builders import blue_green, canary, declaring
from tests.releases.cluster import config
from tests.simulation.builders import containers, job, manifest

# Values that the server respells, fills in or drops.
AWKWARD = containers(
    env=[{"name": "EMPTY", "value": ""}],
    args=[],
    ports=[{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP", "name": "udp"}],
    resources={"requests": {"cpu": 0.5}, "limits": {}},
    securityContext={"privileged": False},
)
WEB = merged(
    manifest(replicas=0, patch=AWKWARD), {"metadata": {"finalizers": ["example.com/keep"], "labels": {}}}
)
POD = {name: WEB["spec"][name] for name in ("selector", "template")}
RBAC = "rbac.authorization.k8s.io"
BODIES = {
    "ConfigMap": {"data": {"a": ""}},
    "Secret": {"stringData": {"a": "b"}},
    "Service": {"spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}},
    "ServiceAccount": {},
    "LimitRange": {"spec": {"limits": [{"type": "Container", "max": {"cpu": 1}}]}},
    "PersistentVolumeClaim": {
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}
    },
    "ResourceQuota": {"spec": {"hard": {"count/widgets.example.com": 9}}},
    "StatefulSet": {"spec": {**POD, "replicas": 0}},
    "DaemonSet": {"spec": POD},
    "HorizontalPodAutoscaler": {
        "spec": {
            "maxReplicas": 3,
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        }
    },
    "CronJob": {"spec": {"schedule": "@daily", "jobTemplate": {"spec": job()["spec"]}}},
    "Ingress": {"spec": {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}},
    "NetworkPolicy": {"spec": {"podSelector": {}, "ingress": [{}]}},
    "PodDisruptionBudget": {"spec": {"selector": {}, "maxUnavailable": 0}},
    "Role": {"rules": []},
    "RoleBinding": {"roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "it"}},
}


def test_every_usual_kind_is_written_once_however_the_server_respells_it(here):
    new_shop(here)
    objects = [
        WEB,
        job(),
        *(config("it", name, KINDS[name].api_version, **body) for name, body in BODIES.items()),
    ]

    assert len(step(here, *objects)) == len(objects) == len(KINDS) - 1
    assert step(here, *objects) == []
    assert planned(here, *objects).actions == ()


def test_what_others_change_is_restored_and_what_they_add_stays(here):
    new_shop(here)
    objects = [WEB, config("it", "Secret", stringData={"a": "b", "gone": "soon"})]
    step(here, *objects)
    sidecar = {"spec": {"template": {"spec": {"containers": [{"name": "proxy", "image": "proxy:1"}]}}}}
    here.cli("kubectl", "patch", "deploy/web", "-p", json.dumps(sidecar))
    here.cli("kubectl", "label", "deploy/web", "team=x")
    assert step(here, *objects) == []

    for edit in (["set", "image", "deploy/web", "app=by-hand"], ["set", "env", "deploy/web", "EMPTY-"]):
        here.cli("kubectl", *edit)
        assert (step(here, *objects), step(here, *objects)) == (["ChildRestored Deployment"], [])
    here.patch("secrets", {"data": {"a": "eA=="}}, "it")
    assert step(here, *objects) == ["ChildRestored Secret"]
    step(here, WEB, config("it", "Secret", stringData={"a": "b"}))

    pod = here.get("deployments")["spec"]["template"]["spec"]
    assert sorted(each["image"] for each in pod["containers"]) == ["proxy:1", "web:1"]
    assert here.get("secrets", "it")["data"] == {"a": "Yg=="}


def test_a_size_is_handed_to_an_autoscaler_without_falling(here):
    new_shop(here)
    sizes = []
    for child in (
        manifest(replicas=8),
        manifest(replicas=None),
        None,
        manifest(replicas=None, image="web:2"),
    ):
        step(here, child) if child else here.cli("kubectl", "scale", "deploy/web", "--replicas=5")
        sizes.append(here.get("deployments")["spec"]["replicas"])

    assert sizes == [8, 8, 5, 5]


def test_an_apply_from_a_stale_view_is_refused(here):
    new_shop(here)
    creation = reconcile.to_requests(planned(here, config()))[-1:]
    step(here, config())
    update = reconcile.to_requests(planned(here, config(data={"a": "1"})))[-1:]

    assert not here.send(creation)
    here.cli("kubectl", "delete", "configmap", "settings")
    assert not here.send(update)


def test_canaries_go_in_lockstep_beside_a_blue_green_child_whose_service_stays_pinned(here):
    new_shop(here)
    here.kinds.append("services")
    steps = declaring(canary(50, {"plugin": {"name": "reconcile-rollouts/lockstep"}}))

    def run(image, until, slow=""):
        live = merged(service("main"), {"metadata": {"namespace": None, "labels": {"version": image}}})
        preview = merged(
            manifest(image=image, replicas=1),
            declaring(blue_green(previewService=None, scaleDownDelaySeconds=0)),
        )
        objects = [live, preview, *(merged(manifest(name, image=image, replicas=2), steps) for name in "ab")]

        def release():
            here.send(reconcile.to_requests(planned(here, *objects)))

        def kubelet():
            here.kubelet(is_broken=lambda pod: pod["metadata"]["labels"]["app"] == slow)

        here.until(lambda: until(planned(here, *objects)), image, release, here.reconcile, kubelet)

    def is_settled(plan):
        return not (plan.actions or plan.waiting)

    run("v1", is_settled)
    pinned = here.bookmark()
    run("v2", lambda plan: "plugin gate" in str(plan) and len(plan.waiting) == 2, slow="b")
    assert "v1" in {image_of(pod) for pod in here.items("pods") if pod["metadata"]["labels"]["app"] == "a"}
    run("v2", is_settled)

    assert all(
        "pod-template-hash" in each["object"]["spec"]["selector"]
        for each in here.events_since(pinned, "services")
    )
