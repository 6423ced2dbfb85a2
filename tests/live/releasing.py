"""Planning a release by hand on a real API server."""

from datetime import UTC, datetime

import reconcile
from reconcile.model.kinds import POD, REPLICA_SET, USUAL_KINDS, is_route
from reconcile.releases import Stage, plan_release
from reconcile.wire.requests import path_of
from tests.live.namespace import WIDGET
from tests.releases.cluster import SHOP

KINDS = {
    name: kind for name, kind in USUAL_KINDS.items() if "x-k8s" not in kind.resource and not is_route(kind)
}


def planned(here, *objects, parent="shop"):
    kinds = [*KINDS.values(), REPLICA_SET, POD, WIDGET]
    observed = [here.plane.call("GET", path_of(kind, here.name)) for kind in kinds]
    stages = [Stage("all", objects)]
    return plan_release(
        here.get("shops", parent), stages, observed, now=datetime.now(UTC), kinds=[SHOP, WIDGET]
    )


def step(here, *objects):
    """Send one plan, and tell what it did to children."""
    plan = planned(here, *objects)
    assert here.send(reconcile.to_requests(plan))
    return [f"{each.code} {each.target.kind.name}" for each in plan.actions if each.target != plan.workload]


def settle(here, *objects, parent="shop"):
    """The plan that has nothing left to write. Beside other controllers, a view may be stale."""
    for _ in range(10):
        plan = planned(here, *objects, parent=parent)
        if all(each.target == plan.workload for each in plan.actions):
            here.send(reconcile.to_requests(plan))
            return plan
        here.send(reconcile.to_requests(plan))
    raise AssertionError(f"still writing:\n{plan}")
