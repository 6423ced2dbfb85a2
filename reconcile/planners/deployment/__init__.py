"""The planner for Deployments, and for custom kinds that roll out as they do. Start at `planner.py`.

It knows the Deployment, the ReplicaSets, pods and Services in the index, the time and the policy. It knows
nothing of earlier plans, and every size that it reads is an observed one: its own writes show only next time.

It is really two planners. Canaries and blue-green have their own, in `progressive/`, which borrows the making
of ReplicaSets and the status from here. For any other Deployment the decisions come in this order:

1. Which ReplicaSets are its own, and which of them has its template?       `observed`
2. Does an adopted one lack the pod-template-hash?                          `relabel`
3. Is there nothing to do at all?                                           `fast_path`
4. What sizes? Paused or rescaled, only follow `replicas`.                  `scaling`
   Otherwise make the new ReplicaSet if need be,                            `replica_sets`
   and take the strategy's next step.                                       `rolling`, `recreate`
5. What is the status, and has the deadline passed?                         `status`, `deadline`, `rollback`
6. Which old ReplicaSets can go?                                            `replica_sets`

With 4 replicas, a maxSurge of 1 and a maxUnavailable of 0, a new image goes like this:

    observed: old, new    available    the plan
    4, none               4            create the new ReplicaSet at 1, which fills the cap of 5
    4, 1                  4            wait: one pod less would break the floor of 4
    4, 1                  5            scale the old one to 3
    3, 1                  4            scale the new one to 2, and so on
"""

from reconcile.planners.deployment import operations, planner
from reconcile.planners.deployment.rollback import require_own_spec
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
    require_own_spec=require_own_spec,
    cannot_take_steps=operations.cannot_take_steps,
    cannot_roll_back=operations.cannot_roll_back,
)
