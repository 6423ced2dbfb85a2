"""The planner for OpenShift's own MachineSets, which runs beside their controller."""

from reconcile.planners.workers.controls import (
    cannot_hold,
    cannot_roll_back,
    cannot_stage,
    history,
    overview,
    pause,
    restart,
    scale_of,
    status,
    undo,
)
from reconcile.planners.workers.planner import plan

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
