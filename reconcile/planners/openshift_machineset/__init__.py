"""The planner for OpenShift's own MachineSets, which have no rollout. Start at `planner.py`.

It knows the set, its Machines, their Nodes, the other sets of its pool, and the time. It runs beside the
set's controller, which makes every machine, so it never writes `replicas`. To replace a machine it *sets it
aside*: it takes off the label that the set selects by. The machine goes on serving, but the controller no
longer counts it, and so makes another from the present template.

1. Is the set ours to roll, and has its controller caught up?                `observed`, `health`
2. If the template has changed, record which machines are outdated.          `record`, `provider_spec`
3. If it has changed back, let a machine that is aside rejoin.               `rolling`
4. Delete set-aside machines that the floor can spare, then broken ones.     `rolling`
5. Unless a replacement has failed or is lost, or the pool is busy,          `status`, `pool`
   record the next step and take it.                                         `record`, `rolling`

With 3 replicas and a surge of 1, the machines a, b and c are recorded as outdated, and a is set aside. The
controller makes d. Once d's Node is ready 4 are available, so a is deleted. When a is gone, b is set aside.
Had d failed and the autoscaler removed it, `replicas` would be 2 with b and c as members. The record still
awaits a's replacement, so the floor stays 3, and nothing more happens.
"""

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
