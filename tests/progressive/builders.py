import json

from reconcile.testing import http_route
from tests.helpers import annotated

ANALYSIS = {"templates": [{"templateName": "errors"}]}
SERVICES = {"stableService": "main", "canaryService": "side"}


def canary(*steps, **fields):
    """A number is a weight, and a string a gate with nothing in it."""
    spelled = [
        {"setWeight": step} if isinstance(step, int) else {step: {}} if isinstance(step, str) else step
        for step in steps
    ]
    return {"canary": {"steps": spelled, **fields}}


def routed(*steps, **fields):
    return canary(*steps, **{"trafficRouting": {}, **SERVICES, **fields})


def through_gateway(*steps, routes=None, **fields):
    plugin = {"argoproj-labs/gatewayAPI": routes or {"httpRoute": "route"}}
    return routed(*steps, trafficRouting={"plugins": plugin}, **fields)


def route(name="route", **options):
    return http_route(name, stable="main", canary="side", **options)


def blue_green(**fields):
    return {"blueGreen": {"activeService": "main", "previewService": "side", **fields}}


def declaring(strategy, **more):
    return annotated({"reconcile-rollouts/policy": json.dumps({"strategy": strategy, **more})})
