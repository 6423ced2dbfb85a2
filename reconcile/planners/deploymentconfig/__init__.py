"""The planner for OpenShift DeploymentConfigs."""

from reconcile.planners.deploymentconfig import operations, planner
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
    cannot_take_steps=lambda _: "is for Deployments and custom kinds: a DeploymentConfig has holdAt",
)
