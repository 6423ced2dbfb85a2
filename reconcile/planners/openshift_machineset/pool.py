"""The sets of a pool take turns, in order of name, so that a bad template stops in the first zone.

Only the set whose turn it is has to look at all the others. Any other finds its reason to wait close by,
which keeps planning a whole pool linear.
"""

from bisect import bisect_left
from itertools import chain

from reconcile import waits
from reconcile.model.annotations import PAUSE
from reconcile.model.objects import Key
from reconcile.model.openshift_machineset import OpenShiftMachineSet
from reconcile.planners.openshift_machineset.observed import ObservedMachineSet, observe
from reconcile.rules.context import Context
from reconcile.waits import Wait

_ENOUGH_TO_NAME = 3


def look_around(
    observed: ObservedMachineSet, context: Context
) -> tuple[list[ObservedMachineSet], list[Wait]]:
    """The other sets that it looked at, and why they are in its way. With no reason, that is all of them."""
    machine_set = observed.machine_set
    keys = context.index.pool_of(machine_set) if machine_set.pool else []
    place = bisect_left(keys, machine_set.key)
    seen = []
    busy = {}
    for key in chain(reversed(keys[:place]), keys[place:]):
        if key == machine_set.key:
            continue
        other = observe(_set_at(key, context), context)
        seen.append(other)
        if why := _why_busy(other, observed):
            busy[other.machine_set.name] = why
        if busy and len(seen) >= _ENOUGH_TO_NAME:
            break
    return seen, [waits.PoolBusy(name, busy[name]) for name in sorted(busy)]


def sets_of_pool(machine_set: OpenShiftMachineSet, context: Context) -> list[OpenShiftMachineSet]:
    keys = context.index.pool_of(machine_set) if machine_set.pool else []
    return [machine_set, *(_set_at(key, context) for key in keys if key != machine_set.key)]


def _set_at(key: Key, context: Context) -> OpenShiftMachineSet:
    found = context.index.objects[key]
    assert isinstance(found, OpenShiftMachineSet)
    return found


def _why_busy(other: ObservedMachineSet, observed: ObservedMachineSet) -> str | None:
    if not other.is_in_step:
        return "has yet to reach its size"
    if other.lost:
        return "has lost a replacement"
    if other.set_aside or other.deleting:
        return "is replacing a machine"
    if not all(each.is_available for each in other.members):
        return "has a machine that is not available"
    stands_by = PAUSE in other.machine_set.metadata.annotations or other.refusal()
    has_work = other.to_replace or not other.is_recorded
    is_earlier = other.machine_set.name < observed.machine_set.name
    return "goes first" if is_earlier and has_work and not stands_by else None
