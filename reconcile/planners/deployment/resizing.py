"""Following a change of `spec.replicas` without moving the rollout on.

Each set records the replica count that it was sized for, so a change of scale shows as a set that records
another.
"""

from typing import TypeAlias

from reconcile.model.actions import Action
from reconcile.model.deployments import DESIRED_REPLICAS, MAX_REPLICAS
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.state import State
from reconcile.rules.annotations import annotate
from reconcile.rules.budgets import sole_set
from reconcile.rules.faults import Fault
from reconcile.rules.holding import Hold
from reconcile.rules.revisions import recorded_count

Sizes: TypeAlias = dict[str, int]

# Kubernetes supports no more pods than this, so a larger surge can only mean "no limit".
_UNLIMITED_SURGE = 150_000


def was_rescaled(state: State) -> bool:
    replicas = state.budget.replicas
    for replica_set in state.sets:
        if replica_set.spec.replicas and recorded_count(replica_set, DESIRED_REPLICAS) not in (
            None,
            replicas,
        ):
            return True
    return False


def resize(state: State) -> list[Action]:
    replicas = state.budget.replicas
    active = [each for each in state.sets if each.size]
    in_proportion = False
    if only := sole_set(state.sets, state.current):
        sizes, why = {only.name: replicas}, f"it is the one set to run, and {replicas} are asked for"
    elif _is_saturated(state):
        sizes, why = {each.name: 0 for each in state.old}, f"the current set has all {replicas} available"
    elif not (active and state.strategy.overlaps):
        sizes, why = {}, ""
    else:
        sizes, why = _shared_out(state, active)
        in_proportion = True
    growing = [each for each in state.sets if sizes.get(each.name, 0) > each.size]
    if growing and not state.strategy.may_grow(state, growing):
        return []
    # Upstream records the new size only in a proportional step, and elsewhere can stay "rescaled" for ever.
    records_size = in_proportion or (
        not state.context.reproduces(Fault.STALE_DESIRED_REPLICAS) and was_rescaled(state)
    )
    return _writes(state, _within_room(state, sizes), why, records_size=records_size)


def _writes(state: State, sizes: Sizes, why: str, *, records_size: bool) -> list[Action]:
    scales: list[Action] = []
    records: list[Action] = []
    shrinking_first = sorted(state.sets, key=lambda each: sizes.get(each.name, each.size) > each.size)
    for replica_set in shrinking_first:
        if (size := sizes.get(replica_set.name, replica_set.size)) != replica_set.size:
            scales.append(state.scale(replica_set, size, why))
        elif size and records_size:
            records += annotate(
                replica_set, state.size_annotations, f"it is now sized for {state.budget.replicas} replicas"
            )
    return [*scales, *records]


def _is_saturated(state: State) -> bool:
    current = state.current
    return current is not None and (
        state.budget.replicas
        == current.size
        == current.status.available_replicas
        == recorded_count(current, DESIRED_REPLICAS)
    )


def _shared_out(state: State, active: list[PodSet]) -> tuple[Sizes, str]:
    budget = state.budget
    if hold := state.hold:
        sizes, why = _beside_canary(state, active, hold), f"a held rollout is scaled to {budget.replicas}"
    else:
        sizes = _in_proportion(state, active)
        why = f"its share of {sum(sizes.values())}, as a rollout in progress is scaled to {budget.replicas}"
    if (
        not state.context.reproduces(Fault.SHRINKING_IGNORES_HEALTH)
        and (safer := _keeping_floor(active, sizes, budget.floor)) != sizes
    ):
        return safer, f"{why}, shifted to keep the floor of {budget.floor} available"
    return sizes, why


def _in_proportion(state: State, active: list[PodSet]) -> Sizes:
    """Scaled from 10 to 15 with a surge of 3, sets of 8 and 5 become 11 and 7."""
    replicas = state.budget.replicas
    cap = state.budget.cap if replicas else 0
    left = difference = cap - sum(each.size for each in active)
    # The sort is stable, so among equals the newest grows first and the oldest shrinks first.
    ordered = sorted(reversed(active) if difference > 0 else active, key=lambda each: -each.size)
    sizes = {}
    for replica_set in ordered:
        former_cap = recorded_count(replica_set, MAX_REPLICAS) or state.deployment.status.replicas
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


def _beside_canary(state: State, active: list[PodSet], hold: Hold) -> Sizes:
    sizes, current = {}, state.current
    if current and current.size:
        sizes[current.name] = hold.rescaled(current.size, recorded_count(current, DESIRED_REPLICAS))
    left = max(0, hold.replicas - sum(sizes.values()))
    old = sorted(
        (each for each in active if each is not current), key=lambda each: (-each.available, -each.size)
    )
    for replica_set in old:
        sizes[replica_set.name] = min(replica_set.size, left)
        left -= sizes[replica_set.name]
    sizes[old[0].name] += left
    return sizes


def _keeping_floor(active: list[PodSet], sizes: Sizes, floor: int) -> Sizes:
    """The same total, moved from pods that are not available to those that are, as far as the floor needs.

    From 10 to 3, sets of 8/8 and 5/0 would get 2 and 2, with two available. They get 3 and 1.
    """
    sizes = dict(sizes)
    short = floor - sum(min(each.available, sizes[each.name]) for each in active)
    for healthy in reversed(active):
        for broken in active:
            shift = min(short, healthy.available - sizes[healthy.name], sizes[broken.name] - broken.available)
            if shift > 0:
                sizes[healthy.name] += shift
                sizes[broken.name] -= shift
                short -= shift
    return sizes


def _within_room(state: State, sizes: Sizes) -> Sizes:
    if not state.context.policy.count_terminating:
        return sizes
    room, limited = state.room, dict(sizes)
    for replica_set in state.sets:
        if (more := sizes.get(replica_set.name, 0) - replica_set.size) > 0:
            limited[replica_set.name] = replica_set.size + min(more, room)
            room -= min(more, room)
    return limited
