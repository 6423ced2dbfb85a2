"""A caller's code, which `mypy --strict` must see real types in."""

from datetime import UTC, datetime
from typing import assert_type

import reconcile
from reconcile import rollout, waits
from reconcile.fleet import Fleet
from reconcile.testing import assert_waiting, deployment

plan = reconcile.plan(deployment(), now=datetime.now(UTC), policy=reconcile.Policy(hold_at="10%"))
assert_type(plan.wake_at, datetime | None)
assert_type([action.replicas for action in plan.actions if isinstance(action, reconcile.Scale)], list[int])
assert_type(reconcile.to_requests(plan)[0].path, str)
assert_type(assert_waiting(plan, waits.Unavailable).pods, tuple[str, ...])
assert_type(reconcile.load(deployment()).workloads[0].spec.replicas, int)
assert_type(rollout.status(deployment()).updated, int)
assert_type(Fleet().due(now=datetime.now(UTC)), list[reconcile.Ref])

for action in plan.actions:
    assert_type(action.target.kind.name, str)
    if isinstance(action, reconcile.SetStatus):
        assert_type(action.status.updated_replicas, int)
        if isinstance(action.status, reconcile.DeploymentStatus):
            assert_type(action.status.available_replicas, int)
