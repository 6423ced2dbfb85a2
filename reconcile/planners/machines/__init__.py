"""The planner for Cluster API MachineDeployments."""

from reconcile.planners.machines.controls import (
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
from reconcile.planners.machines.planner import plan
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
