"""WebApp, a kind with a spec of its own, and the Deployment spec that it stands for.

Run by itself, it prints the CRD, and the ClusterRole of its operator.
"""

import json

import reconcile
from reconcile.controller import crd, role


def as_deployment(webapp, get):
    spec = webapp["spec"]
    labels = {"app": webapp["metadata"]["name"]}
    # The values go into the template, so a change to them is a rollout, and an old set keeps its own.
    settings = get("ConfigMap", spec["configMap"]).get("data", {}) if "configMap" in spec else {}
    env = [{"name": name, "value": value} for name, value in sorted(settings.items())]
    container = {"name": "app", "image": spec["image"], "env": env}
    return {
        "replicas": spec.get("replicas", 1),
        "strategy": spec.get("strategy"),
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    }


WEBAPP = reconcile.Kind("example.com/v1", "WebApp", "webapps", derive=as_deployment, reads=["ConfigMap"])
SCHEMA = {
    "type": "object",
    "required": ["image"],
    "properties": {
        "image": {"type": "string", "minLength": 1},
        "replicas": {"type": "integer", "format": "int32", "minimum": 0, "default": 1},
        "configMap": {"type": "string", "description": "Its data becomes the environment."},
        # The library validates it.
        "strategy": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    },
}

if __name__ == "__main__":
    print(json.dumps(crd(WEBAPP, SCHEMA)), json.dumps(role("webapp-operator", [WEBAPP])))
