"""Defaults and validation for Deployments."""

import attrs

from reconcile.model.deployments import Deployment, RollingUpdate
from reconcile.wire.kinds.checks import check_limits, check_selector, require


def finish_deployment(deployment: Deployment) -> Deployment:
    spec, strategy = deployment.spec, deployment.spec.strategy
    check_selector(spec.selector, spec.template.metadata.labels)
    require(
        spec.progress_deadline_seconds > spec.min_ready_seconds,
        "spec.progressDeadlineSeconds",
        "must be greater than minReadySeconds",
    )
    if rolling := strategy.rolling_update:
        require(strategy.type != "Recreate", "spec.strategy.rollingUpdate", "may not be set under Recreate")
        check_limits(rolling.max_surge, rolling.max_unavailable, "spec.strategy.rollingUpdate")
    elif strategy.type == "RollingUpdate":
        strategy = attrs.evolve(strategy, rolling_update=RollingUpdate())
        return attrs.evolve(deployment, spec=attrs.evolve(spec, strategy=strategy))
    return deployment
