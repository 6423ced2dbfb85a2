"""Moving sets towards their goals, under the cap and above the floor.

The *stable* and the *current* set each have a goal, and any other is to go. With 10 replicas, a cap of 11, a
floor of 10 and goals of 8 and 2, a superseded canary of 2 is replaced one pod at a time, and the stable set
is not touched.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from reconcile.model.actions import Action, Scale
from reconcile.model.annotations import ROLLOUT_RECORD, RolloutRecord
from reconcile.model.frozen import NO_LABELS, Labels
from reconcile.model.sets import Set
from reconcile.model.snapshot import AnySet, Workload
from reconcile.rules.limits import RolloutLimits
from reconcile.wire.converter import read_annotation

# The sets whose size changes, in the order in which to write them, each with the reason.
Targets: TypeAlias = dict[str, tuple[int, str]]


class Goal(NamedTuple):
    owner: AnySet
    size: int


def secured(owner: AnySet) -> int:
    """The available members that it will keep. After a scale-down, its status still counts more."""
    return min(owner.status.available, owner.spec.replicas)


def scale_toward(
    stable: Goal | None, current: Goal, rest: Sequence[AnySet], budget: RolloutLimits, room: int
) -> Targets:
    """One pass. `rest` is oldest first, and `room` is how many more members may be asked for."""
    growing = [stable, current] if stable else [current]
    goals = [*(Goal(owner, 0) for owner in rest), *reversed(growing)]
    sizes = {goal.owner.name: goal.owner.size for goal in goals}
    targets: Targets = {}

    def move(owner: AnySet, size: int, why: str) -> None:
        if size != sizes[owner.name]:
            sizes[owner.name], targets[owner.name] = size, (size, why)

    def available(owner: AnySet) -> int:
        return min(secured(owner), sizes[owner.name])

    for owner, goal in growing:
        # One that has just shrunk would seem to have its lost members back.
        if owner.status.available <= owner.size and (more := min(room, goal - owner.size)) > 0:
            move(
                owner,
                owner.size + more,
                f"its goal is {goal}, and {more} more fit under the surge limit of {budget.cap}",
            )
            room -= more
    for owner, goal in goals:
        if not goal and not (stable and owner is stable.owner):
            move(owner, available(owner), "it is to go, and removing what is unavailable costs nothing")
    for owner, goal in goals:
        others = sum(available(other.owner) for other in goals if other.owner is not owner)
        size = min(sizes[owner.name], max(goal, budget.floor - others))
        move(
            owner,
            size,
            f"its goal is {goal}, the other sets have {others} available, and the floor is {budget.floor}",
        )
    for owner, _ in reversed(growing):
        if (excess := sum(sizes.values()) - budget.cap) > 0:
            size = max(available(owner), sizes[owner.name] - excess)
            move(owner, size, f"{excess} too many are asked for under the surge limit of {budget.cap}")
    return targets


def keeping_floor(active: Sequence[AnySet], sizes: Mapping[str, int], floor: int) -> dict[str, int]:
    """The same total, moved from pods that are not available to those that are, as far as the floor needs.

    From 10 to 3, sets of 8/8 and 5/0 would get 2 and 2, with two available. They get 3 and 1.
    """
    sizes = dict(sizes)
    short = floor - sum(min(secured(each), sizes[each.name]) for each in active)
    for healthy in reversed(active):
        for broken in active:
            shift = min(short, secured(healthy) - sizes[healthy.name], sizes[broken.name] - secured(broken))
            if shift > 0:
                sizes[healthy.name] += shift
                sizes[broken.name] -= shift
                short -= shift
    for healthy in reversed(active):  # With nothing left to move, the total has to be larger.
        if (more := min(short, secured(healthy) - sizes[healthy.name])) > 0:
            sizes[healthy.name] += more
            short -= more
    return sizes


def kept_for_floor(leaving: Sequence[AnySet], needed: int) -> dict[str, int]:
    """How many members each keeps, the newest first, so that together they have `needed` available."""
    kept = {}
    for owner in reversed(leaving):
        kept[owner.name] = max(0, min(secured(owner), needed))
        needed -= kept[owner.name]
    return kept


def without_needless_growth(
    sets: Sequence[AnySet], current: AnySet | None, sizes: Mapping[str, int], replicas: int, *, rescaled: bool
) -> dict[str, int]:
    """Old sets grow only for a change of scale or to make up the replicas, and never beyond those."""
    limited = {each.name: min(sizes.get(each.name, each.size), each.size) for each in sets}
    if current and current.name in limited:
        limited[current.name] = sizes.get(current.name, current.size)
    room = replicas - sum(
        size for name, size in limited.items() if not (rescaled and current and name == current.name)
    )
    for owner in sets:
        record = read_annotation(RolloutRecord, owner, ROLLOUT_RECORD)
        is_unapproved = record and not record.done
        if not is_unapproved and (more := min(room, sizes.get(owner.name, 0) - limited[owner.name])) > 0:
            limited[owner.name] += more
            room -= more
    return {name: limited[name] for name in sizes}


_S = TypeVar("_S", bound=Set)


def sizes_after(actions: Iterable[Action]) -> dict[str, int]:
    """The new size of each set that these actions scale, by name."""
    return {action.name: action.replicas for action in actions if isinstance(action, Scale)}


def sole_set(sets: Sequence[_S], current: _S | None) -> _S | None:
    """The set that takes every replica outside a rollout: the active one, else the current or the newest."""
    active = [each for each in sets if each.size]
    if len(active) > 1 or not sets:
        return None
    return active[0] if active else current or sets[-1]


def scaling(target: AnySet | Workload, size: int, reason: str, annotations: Labels = NO_LABELS) -> Scale:
    previous = target.spec.replicas
    code = "ScaledUp" if size > previous else "ScaledDown"
    return Scale(
        target.name,
        size,
        annotations=annotations,
        previous=previous,
        reason=reason,
        code=code,
        target=target.ref,
    )
