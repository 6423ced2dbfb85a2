"""Any kind's sets in one shape, for what reports on a rollout without deciding anything."""

from collections.abc import Sequence
from typing import NamedTuple

from reconcile.model.configs import DeploymentConfig
from reconcile.model.deployments import Deployment
from reconcile.model.kinds import REPLICA_SET
from reconcile.model.machines import MachineSet
from reconcile.model.sets import PodSet
from reconcile.model.snapshot import Workload
from reconcile.planners.deployment import state as deployments
from reconcile.planners.deploymentconfig import state as configs
from reconcile.planners.deploymentconfig.triggers import template_changed
from reconcile.planners.machines import state as machines
from reconcile.rules.budgets import Budget
from reconcile.rules.context import Context
from reconcile.rules.ownership import claim


class Overview(NamedTuple):
    sets: Sequence[PodSet | MachineSet]
    # The set that the workload is rolling towards, if it exists.
    current: PodSet | MachineSet | None
    budget: Budget


def overview_of(workload: Workload, context: Context) -> Overview:
    if isinstance(workload, DeploymentConfig):
        config_state, _ = configs.survey(workload, context)
        latest = config_state.latest
        wanted = None if latest and template_changed(workload, latest) else latest
        return Overview(config_state.owned, wanted, config_state.budget)
    state: deployments.State | machines.State
    if isinstance(workload, Deployment):
        sets, _ = claim(workload, workload.spec.selector, PodSet, REPLICA_SET, context.index)
        state = deployments.survey(workload, sets, context)
    else:
        state, _ = machines.survey(workload, context)
    return Overview(state.sets, state.current, state.budget)
