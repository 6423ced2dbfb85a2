"""The planner for Cluster API MachineDeployments. Start at `planner.py`.

It knows the MachineDeployment, the MachineSets, Machines and Cluster in the index, the time and the policy.
Machines are optional: the sets' statuses count them, and a Machine that is passed can only make a plan safer.

Machines differ from pods in two ways. One takes minutes to drain, and keeps its surge slot until it is gone.
And most of a template changes in place: only a new version, zone, infrastructure or bootstrap needs a new
set.

1. Paused by the annotation or by its Cluster, only report. Being deleted, delete the sets.
2. Which MachineSets are its own, and which is up to date?                   `observed`
3. If none is, make one.                                                     `machine_sets`
4. What sizes?                                                               `rolling`, `on_delete`, `paused`
   And which machines are to go?                                             `delete_first`
5. Bring every set's labels, selector and in-place fields in line.           `relabel`, `machine_sets`
6. What is the status, and which old sets can go?                            `status`, `machine_sets`

With 3 replicas and a maxSurge of 1, a new version makes a set of 1 beside the old 3. Once that machine is
available, the old set goes to 2. The new one goes to 2 only when the drained machine is gone.
"""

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
