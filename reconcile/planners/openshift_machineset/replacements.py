"""Which machines are owed a replacement, and which members have come as one.

Nothing links a new machine to the one that it replaces, so they are paired by counting. Say that the record
has a and b as taken out. If two members have come since and one of them serves, b is still *awaited*, and the
other is *coming*. If that one is gone and the set is full without it, b's replacement is *lost*.
"""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from reconcile.planners.openshift_machineset.annotations import Settings
from reconcile.planners.openshift_machineset.health import MachineHealth
from reconcile.planners.openshift_machineset.protection import is_protected_by_us
from reconcile.planners.openshift_machineset.record import Record
from reconcile.rules.ownership import by_age


class Replacements(NamedTuple):
    """What has become of the steps on record."""

    # The machines that were taken out, and have no replacement that serves.
    awaited: Sequence[str] = ()
    # The members that have come since.
    members: Sequence[MachineHealth] = ()

    @property
    def coming(self) -> list[MachineHealth]:
        """The members that the awaited machines wait for."""
        if not self.awaited:
            return []
        return [each for each in self.members if not each.is_available]

    @property
    def lost(self) -> Sequence[str]:
        """Those for which nothing is coming. That is final only once the set is in step."""
        return self.awaited[len(self.coming) :]


def replacements_of(
    record: Record,
    settings: Settings,
    members: Sequence[MachineHealth],
    set_aside: Sequence[MachineHealth],
) -> Replacements:
    taken = _taken_out(record, members, set_aside)
    if not taken:
        return Replacements()
    if record.template:
        known = {*record.outdated, *record.earlier, *(record.replacing or ())} - {*record.inherited}
        newcomers = [each for each in members if each.name not in known]
    else:
        newcomers = [each for each in members if _is_surely_a_replacement(each, settings)]
    if record.replacing is None:
        newcomers = heapq.nlargest(len(taken), newcomers, key=lambda each: by_age(each.machine))
    serving = sum(each.is_available for each in newcomers)
    return Replacements(taken[serving:], newcomers)


def _taken_out(
    record: Record, members: Sequence[MachineHealth], set_aside: Sequence[MachineHealth]
) -> list[str]:
    """A machine that the autoscaler has no use for is left out, unless it has changed its mind."""
    tainted = {each.name for each in set_aside if each.is_tainted}
    untainted = [each.name for each in set_aside if not each.is_tainted]
    if record.replacing is None:
        return untainted
    unneeded = tainted | ({*record.unneeded} - {*untainted})
    present = {each.name for each in members}
    return [name for name in record.replacing if name not in present and name not in unneeded]


def _is_surely_a_replacement(member: MachineHealth, settings: Settings) -> bool:
    """For a wiped record. To miss a replacement costs a spare machine, and to invent one a serving one."""
    if not member.node_name:
        return True
    if not settings.is_autoscaled:  # Nothing is given back, and no replacement is protected.
        return not member.is_available
    # Where steps overlap, one that serves may be protected still from a step that has ended.
    return is_protected_by_us(member) and (settings.slots == 1 or not member.is_available)
