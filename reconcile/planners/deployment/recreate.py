"""Recreate: every old pod is gone before a new one is asked for."""

from functools import partial

from reconcile.model.actions import Action
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.observed import State, Step, Strategy
from reconcile.planners.deployment.scaling import resize
from reconcile.rules.context import Fault
from reconcile.rules.explain import binding_limits, explain_leaving
from reconcile.rules.limits import leaving, no_leeway
from reconcile.waits import StatusLagging, Wait


def _drain(state: State) -> Step | None:
    reason = "under Recreate, all old pods stop before any new one starts"
    scales = [state.scale(each, 0, reason) for each in state.old if each.size]
    in_the_way = [] if scales else _pods_in_the_way(state, state.old)
    return Step(scales, in_the_way, rolling=True) if scales or in_the_way else None


def _pods_in_the_way(state: State, others: list[PodSet]) -> list[Wait]:
    """What shows that these emptied sets may still run a pod."""
    remaining = explain_leaving(others, state.context)
    if remaining or state.context.reproduces(Fault.RECREATE_OVERLAPS):
        return remaining
    # A set that reports no pods for its former size may be creating them this moment.
    return [
        StatusLagging(each.name, 0, 0)
        for each in others
        if each.lagging and each.metadata.generation > 1 and not each.metadata.deletion_timestamp
    ]


def _next_size(state: State, size: int) -> tuple[int, str]:
    replicas = state.budget.replicas
    return min(replicas, size + state.room), f"no old pod is left, so all {replicas} can start"


def _advance(state: State, current: PodSet) -> Step:
    size, why = _next_size(state, current.size)
    scales = [state.scale(current, size, why)] if size != current.size else []
    return Step(scales, rolling=True, prunes=state.was_complete)


def _resize(state: State) -> list[Action] | None:
    if not (state.deployment.spec.paused or state.context.reproduces(Fault.OLD_VERSION_GROWS)) and _drain(
        state
    ):
        return None
    return resize(state, may_grow=partial(_may_grow, state))


def _may_grow(state: State, growing: list[PodSet]) -> bool:
    if growing[0].size or state.context.reproduces(Fault.RECREATE_OVERLAPS):
        return True
    return not _pods_in_the_way(state, [each for each in state.sets if each is not growing[0]])


def _waits_for(state: State, current: PodSet) -> list[Wait]:
    # Old pods are explained by the step that waits for them.
    terminating = leaving(state.sets, state.context)
    return binding_limits(current, [], state.budget, None, available=0, leaving=terminating)


STRATEGY = Strategy(
    budget=lambda spec: no_leeway(spec.replicas),
    clear=_drain,
    next_size=_next_size,
    advance=_advance,
    waits_for=_waits_for,
    resize=_resize,
    overlaps=False,
)
