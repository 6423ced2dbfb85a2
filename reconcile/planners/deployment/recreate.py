"""Recreate: every old pod is gone before a new one is asked for."""

from functools import partial

from reconcile.model.actions import Action
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.observed import ObservedDeployment, SizingResult, Strategy
from reconcile.planners.deployment.scaling import resize
from reconcile.rules.context import Fault
from reconcile.rules.explain import binding_limits, explain_leaving
from reconcile.rules.limits import no_leeway, terminating_count
from reconcile.waits import StatusLagging, Wait


def _drain(observed: ObservedDeployment) -> SizingResult | None:
    reason = "under Recreate, all old pods stop before any new one starts"
    scales = [observed.scale(each, 0, reason) for each in observed.old if each.size]
    in_the_way = [] if scales else _pods_in_the_way(observed, observed.old)
    return SizingResult(scales, in_the_way, rolling=True) if scales or in_the_way else None


def _pods_in_the_way(observed: ObservedDeployment, others: list[PodSet]) -> list[Wait]:
    """What shows that these emptied sets may still run a pod."""
    remaining = explain_leaving(others, observed.context)
    if remaining or observed.context.reproduces(Fault.RECREATE_OVERLAPS):
        return remaining
    # A set that reports no pods for its former size may be creating them this moment.
    return [
        StatusLagging(each.name, 0, 0)
        for each in others
        if each.lagging and each.metadata.generation > 1 and not each.metadata.deletion_timestamp
    ]


def _next_size(observed: ObservedDeployment, size: int) -> tuple[int, str]:
    replicas = observed.budget.replicas
    return min(replicas, size + observed.room), f"no old pod is left, so all {replicas} can start"


def _advance(observed: ObservedDeployment, current: PodSet) -> SizingResult:
    size, why = _next_size(observed, current.size)
    scales = [observed.scale(current, size, why)] if size != current.size else []
    return SizingResult(scales, rolling=True, prunes=observed.was_complete)


def _resize(observed: ObservedDeployment) -> list[Action] | None:
    if not (
        observed.deployment.spec.paused or observed.context.reproduces(Fault.OLD_VERSION_GROWS)
    ) and _drain(observed):
        return None
    return resize(observed, may_grow=partial(_may_grow, observed))


def _may_grow(observed: ObservedDeployment, growing: list[PodSet]) -> bool:
    if growing[0].size or observed.context.reproduces(Fault.RECREATE_OVERLAPS):
        return True
    return not _pods_in_the_way(observed, [each for each in observed.sets if each is not growing[0]])


def _waits_for(observed: ObservedDeployment, current: PodSet) -> list[Wait]:
    # Old pods are explained by the step that waits for them.
    terminating = terminating_count(observed.sets, observed.context)
    return binding_limits(current, [], observed.budget, None, available=0, leaving=terminating)


STRATEGY = Strategy(
    budget=lambda spec: no_leeway(spec.replicas),
    clear=_drain,
    next_size=_next_size,
    advance=_advance,
    waits_for=_waits_for,
    resize=_resize,
    overlaps=False,
)
