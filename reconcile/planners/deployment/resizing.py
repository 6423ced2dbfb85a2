"""Following a change of `spec.replicas` without moving the rollout on."""

from typing import TypeAlias

from reconcile.model.actions import Action
from reconcile.model.deployments import DESIRED_REPLICAS, MAX_REPLICAS
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.recreate import pods_in_the_way
from reconcile.planners.deployment.state import State
from reconcile.rules.annotations import annotate
from reconcile.rules.budgets import sole_set
from reconcile.rules.holding import Hold
from reconcile.rules.revisions import recorded_count

Sizes: TypeAlias = dict[str, int]

# Kubernetes supports no more pods than this, so a larger surge can only mean "no limit".
_UNLIMITED_SURGE = 150_000


def was_rescaled(state: State) -> bool:
    replicas = state.budget.replicas
    for each in state.sets:
        if each.spec.replicas and recorded_count(each, DESIRED_REPLICAS) not in (None, replicas):
            return True
    return False


def resize(state: State) -> list[Action]:
    replicas, faithful = state.budget.replicas, state.context.policy.upstream_faults
    active = [each for each in state.sets if each.size]
    in_proportion = False
    if only := sole_set(state.sets, state.current):
        sizes, why = {only.name: replicas}, f"it is the one set to run, and {replicas} are asked for"
    elif _is_saturated(state):
        sizes, why = {each.name: 0 for each in state.old}, f"the current set has all {replicas} available"
    elif state.recreates or not active:
        sizes, why = {}, ""
    else:
        sizes, why = _shared_out(state, active)
        in_proportion = True
    if not faithful and not _may_grow(state, sizes):
        return []
    # Upstream records the new size only in a proportional step, and elsewhere can stay "rescaled" for ever.
    records_size = in_proportion or (not faithful and was_rescaled(state))
    return _writes(state, _within_room(state, sizes), why, records_size=records_size)


def _writes(state: State, sizes: Sizes, why: str, *, records_size: bool) -> list[Action]:
    scales: list[Action] = []
    records: list[Action] = []
    shrinking_first = sorted(state.sets, key=lambda each: sizes.get(each.name, each.size) > each.size)
    for each in shrinking_first:
        if (size := sizes.get(each.name, each.size)) != each.size:
            scales.append(state.scale(each, size, why))
        elif size and records_size:
            records += annotate(
                each, state.size_annotations, f"it is now sized for {state.budget.replicas} replicas"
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
        not state.context.policy.upstream_faults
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
    for each in ordered:
        former_cap = recorded_count(each, MAX_REPLICAS) or state.deployment.status.replicas
        share = (2 * each.size * cap + former_cap) // (2 * former_cap) if former_cap > 0 else each.size
        move = (share if replicas else 0) - each.size
        move = 0 if left == 0 else min(move, left) if difference > 0 else max(move, left)
        sizes[each.name] = each.size + move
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
    for each in old:
        sizes[each.name] = min(each.size, left)
        left -= sizes[each.name]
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


def _may_grow(state: State, sizes: Sizes) -> bool:
    growing = [each for each in state.sets if sizes.get(each.name, 0) > each.size]
    if not growing:
        return True
    if state.recreates:
        others = [each for each in state.sets if each is not growing[0]]
        return bool(growing[0].size) or not pods_in_the_way(state, others)
    return not any(map(state.reports_lost_pods, growing))


def _within_room(state: State, sizes: Sizes) -> Sizes:
    if not state.context.policy.count_terminating:
        return sizes
    room, limited = state.room, dict(sizes)
    for each in state.sets:
        if (more := sizes.get(each.name, 0) - each.size) > 0:
            limited[each.name] = each.size + min(more, room)
            room -= min(more, room)
    return limited
