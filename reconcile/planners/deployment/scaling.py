"""Following a change of `spec.replicas` without moving the rollout on.

One active set simply takes the new count. Several keep their proportions, so that scaling up does not give
every new pod to a version that has yet to prove itself.
"""

from collections.abc import Callable
from typing import TypeAlias

from reconcile.model.actions import Action
from reconcile.model.deployment import DESIRED_REPLICAS, MAX_REPLICAS
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment
from reconcile.planners.deployment.strategy import scale_sets
from reconcile.rules.context import Fault
from reconcile.rules.scaling import Target, keeping_floor, sole_set, without_needless_growth
from reconcile.rules.stable import named, record_of
from reconcile.wire.annotations import recorded_count

_Sizes: TypeAlias = dict[str, int]
# Kubernetes supports no more pods than this, so a larger surge can only mean "no limit".
_UNLIMITED_SURGE = 150_000


def follow_replicas(
    observed: ObservedDeployment, may_grow: Callable[[ObservedDeployment, list[PodSet]], bool]
) -> list[Action]:
    replicas = observed.limits.replicas
    active = [each for each in observed.sets if each.size]
    # Upstream records the new count only in a proportional step, and elsewhere can stay "rescaled" for ever.
    records_size = observed.was_rescaled and not observed.context.reproduces(Fault.STALE_DESIRED_REPLICAS)
    if only := _set_to_run(observed):
        sizes = {only.name: replicas}
        reason = f"it is the one set to run, and {replicas} are asked for"
    elif _is_saturated(observed.current, replicas):
        sizes = {each.name: 0 for each in observed.old}
        reason = f"the current set has all {replicas} available"
    elif active and not observed.is_recreate:
        sizes, reason = _shared_out(observed, active)
        records_size = True
    else:
        sizes = {}
        reason = ""

    growing = [each for each in observed.sets if sizes.get(each.name, 0) > each.size]
    if growing and not may_grow(observed, growing):
        return []
    if observed.context.policy.count_terminating:
        sizes |= _within_room(growing, sizes, observed.surge_room)
    moving = [each for each in observed.sets if sizes.get(each.name, each.size) != each.size]
    shrinking_first = sorted(moving, key=lambda each: sizes[each.name] > each.size)
    targets = {each.name: Target(sizes[each.name], reason) for each in shrinking_first}
    return scale_sets(observed, targets, records_size=records_size)


def _set_to_run(observed: ObservedDeployment) -> PodSet | None:
    only = sole_set(observed.sets, observed.current)
    if only is None or only.size or only is observed.current:
        return only
    # A canary that was left behind has proved nothing, so its stable set runs instead.
    record = record_of(only, REVISIONS)
    return (record and named(observed.sets, record.stable)) or only


def _is_saturated(current: PodSet | None, replicas: int) -> bool:
    if current is None or recorded_count(current, DESIRED_REPLICAS) != replicas:
        return False
    return current.size == current.status.available_replicas == replicas


def _shared_out(observed: ObservedDeployment, active: list[PodSet]) -> tuple[_Sizes, str]:
    replicas = observed.limits.replicas
    floor = observed.limits.floor
    sizes = _in_proportion(observed, active)
    reason = f"its share of {sum(sizes.values())}, as a rollout in progress is scaled to {replicas}"
    if not observed.context.reproduces(Fault.OLD_VERSION_GROWS):
        rescaled = observed.was_rescaled
        sizes = without_needless_growth(observed.sets, observed.current, sizes, replicas, rescaled=rescaled)
    safer = keeping_floor(active, sizes, floor)
    if safer == sizes or observed.context.reproduces(Fault.SHRINKING_IGNORES_HEALTH):
        return sizes, reason
    return safer, f"{reason}, shifted to keep the floor of {floor} available"


def _in_proportion(observed: ObservedDeployment, active: list[PodSet]) -> _Sizes:
    """Scaled from 10 to 15 with a surge of 3, the cap goes from 13 to 18, and sets of 8 and 5 to 11 and 7."""
    replicas = observed.limits.replicas
    if replicas == 0:
        return {each.name: 0 for each in active}
    cap = observed.limits.cap
    left = cap - sum(each.size for each in active)
    is_growing = left > 0
    # The sort is stable, so among equals the newest grows first and the oldest shrinks first.
    largest_first = sorted(reversed(active) if is_growing else active, key=lambda each: -each.size)
    sizes = {}
    for replica_set in largest_first:
        former_cap = recorded_count(replica_set, MAX_REPLICAS) or observed.deployment.status.replicas
        move = 0
        if left and former_cap:
            share = (2 * replica_set.size * cap + former_cap) // (2 * former_cap)  # Rounded to the nearest.
            if is_growing:
                move = min(share - replica_set.size, left)
            else:
                move = max(share - replica_set.size, left)
        sizes[replica_set.name] = replica_set.size + move
        left -= move
    largest = largest_first[0].name
    sizes[largest] = max(0, sizes[largest] + left)
    if cap - replicas > _UNLIMITED_SURGE:
        return {name: min(size, replicas) for name, size in sizes.items()}
    return sizes


def _within_room(growing: list[PodSet], sizes: _Sizes, room: int) -> _Sizes:
    limited = {}
    for replica_set in growing:
        more = min(sizes[replica_set.name] - replica_set.size, room)
        limited[replica_set.name] = replica_set.size + more
        room -= more
    return limited
