"""Two declared kinds: one with a spec of its own, and one with a Deployment's."""

from reconcile import Kind
from reconcile.testing import deployment


def as_deployment(site):
    labels = {"site": site["metadata"]["name"]}
    container = {"name": "site", "image": site["spec"]["image"]}
    return {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    }


SITE = Kind("example.com/v1", "Site", "sites", derive=as_deployment)


def site(name="blog", uid="1", **spec):
    metadata = {"name": name, "namespace": "default", "uid": uid, "resourceVersion": uid and "1"}
    return {"apiVersion": "example.com/v1", "kind": "Site", "metadata": metadata, "spec": spec}


WIDGET = Kind("example.com/v1", "Widget", "widgets")


def widget(**options):
    return {**deployment(**options), "apiVersion": WIDGET.api_version, "kind": WIDGET.name}
