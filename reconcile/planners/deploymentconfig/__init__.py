"""The planner for OpenShift DeploymentConfigs."""

from reconcile.planners.deploymentconfig.controls import (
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
from reconcile.planners.deploymentconfig.planner import plan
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
