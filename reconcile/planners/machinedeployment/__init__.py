"""The planner for Cluster API MachineDeployments."""

from reconcile.planners.interface import Planner
from reconcile.planners.machinedeployment import operations, planner

PLANNER = Planner(
    plan=planner.plan,
    overview=operations.overview,
    status=operations.status,
    history=operations.history,
    undo=operations.undo,
    restart=operations.restart,
    scale_of=operations.scale_of,
    cannot_hold=operations.cannot_hold,
    cannot_take_steps=lambda _: "is for Deployments and custom kinds: a MachineDeployment has holdAt",
    cannot_roll_back=lambda *_: "needs a progress deadline, and a MachineDeployment has none",
)
