"""What a namespace asks of its pods: quotas, limits, budgets and autoscalers. Only simulations read these."""

import attrs

from reconcile.model.frozen import NOTHING, Document
from reconcile.model.objects import KeepsUnknownFields, Limit, Object
from reconcile.model.selectors import Selector


@attrs.frozen(kw_only=True)
class ScopeRequirement(KeepsUnknownFields):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class ScopeSelector(KeepsUnknownFields):
    match_expressions: tuple[ScopeRequirement, ...] = ()


@attrs.frozen(kw_only=True)
class QuotaSpec(KeepsUnknownFields):
    hard: Document = NOTHING
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


@attrs.frozen(kw_only=True)
class QuotaStatus(KeepsUnknownFields):
    used: Document = NOTHING


@attrs.frozen(kw_only=True, repr=False)
class ResourceQuota(Object):
    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()


@attrs.frozen(kw_only=True)
class DisruptionBudgetSpec(KeepsUnknownFields):
    selector: Selector | None = None
    min_available: Limit | None = None
    max_unavailable: Limit | None = None


@attrs.frozen(kw_only=True, repr=False)
class DisruptionBudget(Object):
    spec: DisruptionBudgetSpec = DisruptionBudgetSpec()


@attrs.frozen(kw_only=True)
class Bounds(KeepsUnknownFields):
    """What a LimitRange asks of each container, or of each pod. Each field has amounts by resource."""

    type: str
    min: Document = NOTHING
    max: Document = NOTHING
    default: Document = NOTHING
    default_request: Document = NOTHING
    max_limit_request_ratio: Document = NOTHING


@attrs.frozen(kw_only=True)
class LimitRangeSpec(KeepsUnknownFields):
    limits: tuple[Bounds, ...] = ()


@attrs.frozen(kw_only=True, repr=False)
class LimitRange(Object):
    spec: LimitRangeSpec = LimitRangeSpec()


@attrs.frozen(kw_only=True)
class ScaleTarget(KeepsUnknownFields):
    kind: str
    name: str


@attrs.frozen(kw_only=True)
class AutoscalerSpec(KeepsUnknownFields):
    scale_target_ref: ScaleTarget
    min_replicas: int = 1
    max_replicas: int


@attrs.frozen(kw_only=True, repr=False)
class Autoscaler(Object):
    """A HorizontalPodAutoscaler, cut down to its target and its range."""

    spec: AutoscalerSpec

    def bounded(self, replicas: int) -> int:
        """It leaves a workload alone that somebody has scaled to 0."""
        return replicas and min(max(replicas, self.spec.min_replicas), self.spec.max_replicas)
