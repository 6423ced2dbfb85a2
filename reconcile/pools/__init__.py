"""Pools of worker machines: one MachineDeployment for each zone."""

from reconcile.pools.planning import plan_pool
from reconcile.pools.pool import Pool, machine_deployments

__all__ = ["Pool", "machine_deployments", "plan_pool"]
