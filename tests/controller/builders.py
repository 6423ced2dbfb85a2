"""What the controller's tests start from, and how they read the result."""

import json

from reconcile import Kind
from reconcile.releases import Stage
from reconcile.testing import custom_resource, deployment
from tests.controller.driver import Process
from tests.controller.server import address_of
from tests.exhaustive.scenarios import template_patch


def running(*workloads, **options):
    process = Process(**options)
    for each in workloads or [deployment()]:
        process.server.put(f"{each['kind'].lower()}s", each)
    return process.run(5)


def release(process, image, name="web"):
    process.server.patch("deployments", name, template_patch({"kind": "Deployment"}, image))


def sizes(process):
    sets = process.server.items("replicasets")
    return {
        each["spec"]["template"]["spec"]["containers"][0]["image"]: each["spec"]["replicas"] for each in sets
    }


def conditions(process, plural="deployments"):
    return {
        each["type"]: each for each in process.server.items(plural)[0].get("status", {}).get("conditions", ())
    }


def events(process, kind="Normal"):
    posted = [json.loads(call.body) for _, call in process.made if address_of(call)[0] == "events"]
    return [each["reason"] for each in posted if each["type"] == kind]


def failing(method, plural, answer):
    return lambda call: answer if (call.method, address_of(call)[0]) == (method, plural) else None


def together(seconds, *processes):
    for _ in range(seconds * 4):
        for each in processes:
            each.run(0.25)


def holder(server):
    return server.items("leases")[0]["spec"]["holderIdentity"]


def parent_of(children, *owns, name="Shop"):
    """A kind whose one stage has the `children` of a parent."""
    stages = lambda parent: [Stage("all", children(parent))]  # noqa: E731
    return Kind("example.com/v1", name, f"{name.lower()}s", stages=stages, owns=owns)


def parents(kind, *names, **spec):
    return [custom_resource(kind, name, spec=spec) for name in names]


def steps_of(routine, *replies):
    """The calls that it makes for these replies, and what it returns."""
    calls = []
    try:
        for reply in (None, *replies):
            calls.append(routine.send(reply))
    except StopIteration as end:
        return calls, end.value
    raise AssertionError(f"it goes on after {calls}")
