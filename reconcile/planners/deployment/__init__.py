"""The planner for Deployments, and for custom kinds that roll out as they do."""

from reconcile.planners.deployment import operations, planner
from reconcile.planners.deployment.rollback import require_own_spec
from reconcile.planners.interface import Planner

PLANNER = Planner(
    plan=planner.plan,
    overview=operations.overview,
    status=operations.status,
    history=operations.history,
    undo=operations.undo,
    restart=operations.restart,
    scale_of=operations.scale_of,
    cannot_hold=operations.cannot_hold,
    require_own_spec=require_own_spec,
    cannot_take_steps=operations.cannot_take_steps,
    cannot_roll_back=operations.cannot_roll_back,
)
