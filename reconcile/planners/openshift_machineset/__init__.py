"""The planner for OpenShift's own MachineSets, which runs beside their controller."""

from reconcile.planners.interface import Planner
from reconcile.planners.openshift_machineset import operations, planner

PLANNER = Planner(
    plan=planner.plan,
    overview=operations.overview,
    status=operations.status,
    history=operations.history,
    undo=operations.undo,
    restart=operations.restart,
    scale_of=operations.scale_of,
    cannot_hold=operations.cannot_hold,
    pause=operations.pause,
    paused_by=operations.paused_by,
    cannot_take_steps=lambda _: "is for Deployments and custom kinds",
    cannot_roll_back=lambda *_: "needs revisions, and a MachineSet keeps none",
)
