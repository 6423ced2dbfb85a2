"""WebApp, a kind with a spec of its own, and the Deployment spec that it stands for."""

import reconcile


def as_deployment(webapp, get):
    spec, labels = webapp["spec"], {"app": webapp["metadata"]["name"]}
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
