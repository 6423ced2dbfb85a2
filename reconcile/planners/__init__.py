"""A planner for each kind."""

from collections.abc import Callable
from typing import Any

from reconcile.model.configs import DeploymentConfig
from reconcile.model.deployments import Deployment
from reconcile.model.errors import InvalidInput, about, expected
from reconcile.model.index import Index
from reconcile.model.machines import MachineDeployment
from reconcile.model.plan import Plan
from reconcile.model.policy import Policy
from reconcile.model.snapshot import Workload
from reconcile.planners.deployment.planner import plan_deployment
from reconcile.planners.deploymentconfig.planner import plan_config
from reconcile.planners.machines.planner import plan_machines
from reconcile.rules.context import Context
from reconcile.wire.times import read_now

_PLANNERS: dict[type, Callable[[Any, Context], Plan]] = {
    Deployment: plan_deployment,
    DeploymentConfig: plan_config,
    MachineDeployment: plan_machines,
}


def context_for(index: Index, now: object, policy: Policy) -> Context:
    if not isinstance(policy, Policy):
        raise expected("a reconcile.Policy", policy, "policy")
    return Context(index, read_now(now), policy)


def plan_workload(workload: Workload, context: Context) -> Plan:
    try:
        return _PLANNERS[type(workload)](workload, context)
    except InvalidInput as error:
        raise about(workload.ref, error) from None
