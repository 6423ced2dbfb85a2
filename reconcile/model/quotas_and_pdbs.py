"""ResourceQuotas and PodDisruptionBudgets: what a namespace asks of its pods. Only simulations read these."""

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
