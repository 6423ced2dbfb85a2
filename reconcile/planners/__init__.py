"""A planner for each kind, and the one table that chooses among them.

The planners know nothing of each other. Each has the same four files: `observed` sorts what was seen by role,
`planner` decides, `status` reports, and `operations` answers everybody else. What they share is in `rules`.
"""

from reconcile.model.deployment import Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput, with_object
from reconcile.model.machinedeployment import MachineDeployment
from reconcile.model.objects import Member
from reconcile.model.openshift_machineset import OptedInMachineSet
from reconcile.model.plan import Plan
from reconcile.model.snapshot import Workload
from reconcile.planners import deployment, deploymentconfig, machinedeployment, openshift_machineset
from reconcile.planners.interface import Planner
from reconcile.planners.policies import check_fit
from reconcile.rules.context import Context
from reconcile.wire.kinds.table import spec_for

_PLANNERS: dict[type, Planner] = {
    Deployment: deployment.PLANNER,
    DeploymentConfig: deploymentconfig.PLANNER,
    MachineDeployment: machinedeployment.PLANNER,
    OptedInMachineSet: openshift_machineset.PLANNER,
}


def planner_of(workload: Workload) -> Planner:
    return _PLANNERS[type(workload)]


def plan_workload(workload: Workload, context: Context) -> Plan:
    planner = _PLANNERS[type(workload)]
    try:
        if not workload.metadata.uid:
            workload = spec_for(workload).on_create(workload)
        if context.index.unreadable:
            _look_at_members(planner, workload, context)
        check_fit(planner, workload, context)
        return planner.plan(workload, context)
    except InvalidInput as error:
        raise with_object(workload.ref, error) from error.__cause__


def _look_at_members(planner: Planner, workload: Workload, context: Context) -> None:
    """An unreadable member stops its workload always, and not only in the plans that happen to read it."""
    if kind := spec_for(workload).member_kind:
        for any_set in planner.overview(workload, context).sets:
            context.index.controlled_by(Member, kind, any_set)
