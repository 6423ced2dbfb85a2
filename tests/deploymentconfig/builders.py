from reconcile.simulation import Change
from reconcile.testing import deployment_config as config
from tests.helpers import annotated

PHASE = "openshift.io/deployment.phase"
TARGET = "kubectl.kubernetes.io/desired-replicas"
SCALING = annotated(
    {
        "kubectl.kubernetes.io/update-source-id": "x",
        "openshift.io/deployer-pod.started-at": "2026-01-01 11:59:00 +0000 UTC",
    }
)
NEW_IMAGE = Change(images={"app": "web:2"})


def hooks(params, policy="Abort", stages="pre post", **hook):
    hook = hook or {"execNewPod": {"command": ["run"]}}
    return {
        "spec": {"strategy": {params: {stage: {"failurePolicy": policy, **hook} for stage in stages.split()}}}
    }


def ended(name, phase="Succeeded"):
    metadata = {
        "name": name,
        "uid": name,
        "labels": {"openshift.io/deployer-pod-for.name": "web-2"},
        "annotations": {"openshift.io/deployment.name": "web-2"},
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": {"phase": phase}}


def rolling(replicas, surge="25%", unavailable="25%", patch=None):
    return config(replicas=replicas, surge=surge, unavailable=unavailable, version=2, patch=patch)


def recreate(patch=None):
    return config(strategy="Recreate", version=2, patch=patch)


ENCODED = "openshift.io/encoded-deployment-config"


def triggered(last=None, automatic=True, name="web:stable"):
    params = {
        "automatic": automatic,
        "containerNames": ["app"],
        "from": {"name": name},
        "lastTriggeredImage": last,
    }
    return {"spec": {"triggers": [{"type": "ImageChange", "imageChangeParams": params}]}}


def stream(reference="registry/web@sha256:new", policy="Source", tag="stable"):
    return {
        "kind": "ImageStream",
        "metadata": {"name": "web", "uid": "stream", "resourceVersion": "1"},
        "spec": {"tags": [{"name": tag, "referencePolicy": {"type": policy}}]},
        "status": {
            "dockerImageRepository": "local:5000/shop/web",
            "tags": [
                {
                    "tag": tag,
                    "items": [
                        {"dockerImageReference": reference, "image": "sha256:new"},
                        {"dockerImageReference": "older"},
                    ],
                }
            ],
        },
    }


def image_of(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]["image"]
