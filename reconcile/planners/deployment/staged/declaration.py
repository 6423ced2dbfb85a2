"""Which strategy a workload has, and the limits that follow from it."""

from reconcile.model.deployments import Deployment, DeploymentSpec, RollingUpdate
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import DEPLOYMENT
from reconcile.model.policy import POLICY
from reconcile.model.staging import Mode, Staging
from reconcile.model.syntax import read_staging
from reconcile.rules.budgets import Budget, budget_for
from reconcile.rules.context import Context
from reconcile.wire.kinds.checks import check_limits
from reconcile.wire.records import structure

_KEYS = ("canary", "blueGreen")


def staging_of(deployment: Deployment, context: Context) -> Staging | None:
    """The first of: the one in a custom kind's spec, and the policy's, which passes over Recreate."""
    strategy = deployment.spec.strategy
    if not any(key in strategy.extra for key in _KEYS):
        chosen = context.policy.strategy if strategy.rolling_update else None
        return None if chosen is None else read_staging(chosen.thaw(), "policy.strategy")
    for is_wrong, problem in (
        (deployment.kind == DEPLOYMENT, f"would be dropped by the server: put it in the annotation {POLICY}"),
        (strategy.rolling_update is None, "does not go with Recreate"),
        (
            context.policy.upstream_faults,
            "is nothing that upstream's controller has, and so does not go with UPSTREAM",
        ),
    ):
        if is_wrong:
            raise InvalidInput(
                f"spec.strategy.{next(key for key in _KEYS if key in strategy.extra)}", problem
            )
    return read_staging(strategy.extra.thaw(), "spec.strategy")


def budget_of(staging: Staging, spec: DeploymentSpec) -> Budget:
    usual = spec.strategy.rolling_update or RollingUpdate()
    surge = usual.max_surge if staging.max_surge is None else staging.max_surge
    unavailable = usual.max_unavailable if staging.max_unavailable is None else staging.max_unavailable
    if staging.mode is not Mode.IN_PLACE:
        surge = "100%"
    check_limits(surge, unavailable, "spec.strategy.canary")
    return budget_for(spec.replicas, surge, unavailable)


def aborts_at_deadline(deployment: Deployment, context: Context) -> bool:
    declared = (
        deployment.spec.extra.get("progressDeadlineAbort", False) if deployment.kind != DEPLOYMENT else False
    )
    return structure(bool, declared, "spec.progressDeadlineAbort") or context.policy.auto_rollback
