"""The planner for OpenShift's own MachineSets, which have no rollout. Start at `planner.py`.

It knows the set, its Machines, their Nodes, the other sets of its pool, and the time. It runs beside the
set's controller, which makes every machine, and beside the cluster autoscaler, which resizes the set. To
replace a machine it *sets it aside*: it takes off the label that the set selects by. The machine goes on
serving, but the controller no longer counts it, and so makes another from the present template.

One rule: a machine that serves is given up only for one that serves, or within `max-unavailable`, or because
somebody asked for that. A new template is no reason, and nor is a size that the autoscaler chose.

1. Is the set ours to roll, and which replacements is it owed?               `observed`, `replacements`
2. Delete what is aside and tainted, and protect the Nodes that must stay.   `autoscaler`, `protection`
3. Go no further while it is paused, or its controller is behind.            `observed`
4. If the template has changed, record which machines are outdated.          `progress`, `provider_spec`
5. If it has changed back, let a machine that is aside rejoin.               `rolling`
6. Delete set-aside machines that the floor can spare, then broken ones.     `rolling`
7. Unless a replacement has failed or is lost, or the pool is busy,          `status`, `pool`
   record the next step and take it.                                         `progress`, `rolling`

With 3 replicas and a surge of 1, the machines a, b and c are recorded as outdated, and a is set aside. The
controller makes d. Once d's Node is ready 4 are available, so a is deleted. When a is gone, b is set aside.

Had d failed and the autoscaler removed it, `replicas` would be 2 with b and c as members. The record still
awaits a's replacement, so the floor stays 3, and nothing more happens. The record for the next template
awaits it too, and sets `replicas` back to 3, so that the controller makes e.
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
