"""The planner for Deployments, and for custom kinds that roll out as they do."""

from reconcile.planners.deployment.controls import (
    cannot_hold,
    cannot_roll_back,
    cannot_stage,
    history,
    overview,
    restart,
    scale_of,
    status,
    undo,
)
from reconcile.planners.deployment.planner import plan
from reconcile.rules.controls import pause

__all__ = [
    "cannot_hold",
    "cannot_roll_back",
    "cannot_stage",
    "history",
    "overview",
    "pause",
    "plan",
    "restart",
    "scale_of",
    "status",
    "undo",
]
