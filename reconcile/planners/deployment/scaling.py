"""Following a change of `spec.replicas` without moving the rollout on."""

from collections.abc import Callable
from typing import TypeAlias

from reconcile.model.actions import Action
from reconcile.model.deployment import DESIRED_REPLICAS, MAX_REPLICAS
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment
from reconcile.rules.context import Fault
from reconcile.rules.metadata import recorded_count
from reconcile.rules.scaling import keeping_floor, sole_set, without_needless_growth
from reconcile.rules.stable import named, record_of

Sizes: TypeAlias = dict[str, int]

# Kubernetes supports no more pods than this, so a larger surge can only mean "no limit".
_UNLIMITED_SURGE = 150_000


def resize(observed: ObservedDeployment, may_grow: Callable[[list[PodSet]], bool]) -> list[Action]:
    replicas = observed.budget.replicas
    active = [each for each in observed.sets if each.size]
    in_proportion = False
    if only := sole_set(observed.sets, observed.current):
        if not only.size and only is not observed.current and (record := record_of(only, REVISIONS)):
            only = (
                named(observed.sets, record.stable) or only
            )  # A canary that was left behind has proved nothing.
        sizes, why = {only.name: replicas}, f"it is the one set to run, and {replicas} are asked for"
    elif _is_saturated(observed):
        sizes, why = {each.name: 0 for each in observed.old}, f"the current set has all {replicas} available"
    elif not (active and observed.strategy.overlaps):
        sizes, why = {}, ""
    else:
        sizes, why = _shared_out(observed, active)
        in_proportion = True
    growing = [each for each in observed.sets if sizes.get(each.name, 0) > each.size]
    if growing and not may_grow(growing):
        return []
    # Upstream records the new size only in a proportional step, and elsewhere can stay "rescaled" for ever.
    records_size = in_proportion or (
        not observed.context.reproduces(Fault.STALE_DESIRED_REPLICAS) and observed.was_rescaled
    )
    sizes = _within_room(observed, sizes)
    moving = [each for each in observed.sets if sizes.get(each.name, each.size) != each.size]
    shrinking_first = sorted(moving, key=lambda each: sizes[each.name] > each.size)
    return observed.size_to(
        {each.name: (sizes[each.name], why) for each in shrinking_first}, records_size=records_size
    )


def _is_saturated(observed: ObservedDeployment) -> bool:
    current = observed.current
    return current is not None and (
        observed.budget.replicas
        == current.size
        == current.status.available_replicas
        == recorded_count(current, DESIRED_REPLICAS)
    )


def _shared_out(observed: ObservedDeployment, active: list[PodSet]) -> tuple[Sizes, str]:
    budget, sizes = observed.budget, _in_proportion(observed, active)
    why = f"its share of {sum(sizes.values())}, as a rollout in progress is scaled to {budget.replicas}"
    if not observed.context.reproduces(Fault.OLD_VERSION_GROWS):
        sizes = without_needless_growth(
            observed.sets, observed.current, sizes, budget.replicas, rescaled=observed.was_rescaled
        )
    if (
        not observed.context.reproduces(Fault.SHRINKING_IGNORES_HEALTH)
        and (safer := keeping_floor(active, sizes, budget.floor)) != sizes
    ):
        return safer, f"{why}, shifted to keep the floor of {budget.floor} available"
    return sizes, why


def _in_proportion(observed: ObservedDeployment, active: list[PodSet]) -> Sizes:
    """Scaled from 10 to 15 with a surge of 3, sets of 8 and 5 become 11 and 7."""
    replicas = observed.budget.replicas
    cap = observed.budget.cap if replicas else 0
    left = difference = cap - sum(each.size for each in active)
    # The sort is stable, so among equals the newest grows first and the oldest shrinks first.
    ordered = sorted(reversed(active) if difference > 0 else active, key=lambda each: -each.size)
    sizes = {}
    for replica_set in ordered:
        former_cap = recorded_count(replica_set, MAX_REPLICAS) or observed.deployment.status.replicas
        share = (
            (2 * replica_set.size * cap + former_cap) // (2 * former_cap)
            if former_cap > 0
            else replica_set.size
        )
        move = (share if replicas else 0) - replica_set.size
        move = 0 if left == 0 else min(move, left) if difference > 0 else max(move, left)
        sizes[replica_set.name] = replica_set.size + move
        left -= move
    sizes[ordered[0].name] = max(0, sizes[ordered[0].name] + left)
    if cap - replicas > _UNLIMITED_SURGE:
        return {name: min(size, replicas) for name, size in sizes.items()}
    return sizes


def _within_room(observed: ObservedDeployment, sizes: Sizes) -> Sizes:
    if not observed.context.policy.count_terminating:
        return sizes
    room, limited = observed.room, dict(sizes)
    for replica_set in observed.sets:
        if (more := sizes.get(replica_set.name, 0) - replica_set.size) > 0:
            limited[replica_set.name] = replica_set.size + min(more, room)
            room -= min(more, room)
    return limited
