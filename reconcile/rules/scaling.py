"""Ways of choosing sizes that several kinds share. Each keeps under the cap and above the floor.

`scale_toward` serves holds and canaries, where the stable and the current set each have a goal, and any other
set is to go. With 10 replicas, a cap of 11, a floor of 10 and goals of 8 and 2, a superseded canary of 2 is
replaced one pod at a time, and the stable set is not touched. The rest serve a change of the replica count.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from reconcile.model.annotations import ROLLOUT_RECORD, RolloutRecord
from reconcile.model.sets import Set
from reconcile.model.snapshot import AnySet
from reconcile.rules.context import Context, Fault
from reconcile.rules.limits import RolloutLimits
from reconcile.wire.annotations import read_annotation

_S = TypeVar("_S", bound=Set)


class Target(NamedTuple):
    size: int
    reason: str


# By name, the sets whose size changes, in the order in which to write them.
Targets: TypeAlias = dict[str, Target]


class Goal(NamedTuple):
    """The size that a set should reach in the end, over as many plans as that takes."""

    any_set: AnySet
    size: int


def scale_toward(
    stable: Goal | None, current: Goal, superseded: Sequence[AnySet], limits: RolloutLimits, surge_room: int
) -> Targets:
    """One step towards the goals. `superseded` is oldest first."""
    growing_order = [stable, current] if stable else [current]
    shrinking_order = [*(Goal(each, 0) for each in superseded), *reversed(growing_order)]
    sizes = {each.name: each.size for each, _ in shrinking_order}
    targets: Targets = {}

    def move(any_set: AnySet, size: int, reason: str) -> None:
        if size != sizes[any_set.name]:
            sizes[any_set.name] = size
            targets[any_set.name] = Target(size, reason)

    def available(any_set: AnySet) -> int:
        return min(any_set.available, sizes[any_set.name])

    # Grow as far as the cap allows.
    for any_set, goal in growing_order:
        more = min(surge_room, goal - any_set.size)
        if more > 0 and not any_set.status_counts_removed_replicas:
            reason = f"its goal is {goal}, and {more} more fit under the surge limit of {limits.cap}"
            move(any_set, any_set.size + more, reason)
            surge_room -= more
    # Shrink as far as the floor allows, beginning with what serves nobody.
    for any_set, goal in shrinking_order:
        is_stable = stable is not None and any_set is stable.any_set
        if goal == 0 and not is_stable:
            move(any_set, available(any_set), "it is to go, and removing what is unavailable costs nothing")
    total = sum(available(each) for each, _ in shrinking_order)
    for any_set, goal in shrinking_order:
        others = total - available(any_set)
        needed = max(goal, limits.floor - others)
        reason = f"its goal is {goal}, the other sets have {others} available"
        reason += f", and the floor is {limits.floor}"
        move(any_set, min(sizes[any_set.name], needed), reason)
        total = others + available(any_set)
    # A scale-down can leave the total above the new cap. Only unavailable members go for that.
    for any_set, _ in reversed(growing_order):
        excess = sum(sizes.values()) - limits.cap
        if excess > 0:
            size = max(available(any_set), sizes[any_set.name] - excess)
            move(any_set, size, f"{excess} too many are asked for under the surge limit of {limits.cap}")
    return targets


def must_report_before_growing(any_set: Set, sets: Sequence[Set], context: Context) -> bool:
    """Whether its status still counts removed members, while another set could be shrunk on their account."""
    if not any_set.status_counts_removed_replicas or context.reproduces(Fault.REVIVED_STATUS):
        return False
    return any(each.size for each in sets if each is not any_set)


def sole_set(sets: Sequence[_S], current: _S | None) -> _S | None:
    """The set that takes every replica outside a rollout: the active one, else the current or the newest."""
    active = [each for each in sets if each.size]
    if len(active) > 1 or not sets:
        return None
    return active[0] if active else current or sets[-1]


def keeping_floor(active: Sequence[AnySet], sizes: Mapping[str, int], floor: int) -> dict[str, int]:
    """The same total, moved from members that are not available to those that are, as far as the floor needs.

    Scaled from 10 to 3, a healthy set of 8 and a broken one of 5 would get 2 each. They get 3 and 1.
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
    for healthy in reversed(active):  # With nothing left to move, the total has to be larger.
        more = min(short, healthy.available - sizes[healthy.name])
        if more > 0:
            sizes[healthy.name] += more
            short -= more
    return sizes


def kept_for_floor(superseded: Sequence[AnySet], needed: int) -> dict[str, int]:
    """How many members each keeps, the newest first, so that together they have `needed` available."""
    kept = {}
    for any_set in reversed(superseded):
        kept[any_set.name] = max(0, min(any_set.available, needed))
        needed -= kept[any_set.name]
    return kept


def without_needless_growth(
    sets: Sequence[AnySet], current: AnySet | None, sizes: Mapping[str, int], replicas: int, *, rescaled: bool
) -> dict[str, int]:
    """Old sets grow only for a change of scale or to make up the replicas, and never beyond those."""
    limited = {each.name: min(sizes.get(each.name, each.size), each.size) for each in sets}
    room = replicas - sum(size for name, size in limited.items() if not current or name != current.name)
    if current and current.name in limited:
        limited[current.name] = sizes.get(current.name, current.size)
        if not rescaled:
            room -= limited[current.name]
    for any_set in sets:
        record = read_annotation(RolloutRecord, any_set, ROLLOUT_RECORD)
        is_unapproved = record and not record.done
        more = min(room, sizes.get(any_set.name, 0) - limited[any_set.name])
        if more > 0 and not is_unapproved:
            limited[any_set.name] += more
            room -= more
    return {name: limited[name] for name in sizes}
