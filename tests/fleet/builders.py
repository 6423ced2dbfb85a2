"""Watch events, and what a fleet makes of them."""

from reconcile.testing import NOON
from tests.helpers import merged


def event(kind, found, version=None):
    return {
        "type": kind,
        "object": merged(found, {"metadata": {"resourceVersion": str(version)}} if version else {}),
    }


def due(fleet, now=NOON):
    return [each.name for each in fleet.due(now=now)]


def plan_due(fleet, now=NOON):
    return {each.key: fleet.plan(each, now=now) for each in fleet.due(now=now)}


def page(*items, **metadata):
    return {"apiVersion": "apps/v1", "kind": "ReplicaSetList", "metadata": metadata, "items": list(items)}
