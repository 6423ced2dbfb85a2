"""A planner's answer."""

from collections.abc import Iterable
from datetime import datetime

import attrs

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.kinds import POOL
from reconcile.model.objects import Ref
from reconcile.model.strategy import Gate, Traffic
from reconcile.waits import Wait

# What only describes an action, and so may improve without making two plans differ.
_REPORTED = ("reason", "code", "previous")


# Waits that say what is wrong, and those that only follow from something else. The rest come between.
BROKEN = (
    waits.ImagePullFailing,
    waits.CrashLooping,
    waits.ContainerBlocked,
    waits.MachineFailed,
    waits.ChildFailed,
)
CROWDED = (waits.Unschedulable, waits.CreationRefused, waits.SetRefused)
_SYMPTOMS = (waits.SurgeLimit, waits.AvailabilityFloor, waits.Unavailable, waits.StatusLagging)


def causes_first(waiting: Iterable[Wait]) -> list[Wait]:
    def rank(wait: Wait) -> tuple[bool, bool, bool]:
        return not isinstance(wait, BROKEN), not isinstance(wait, CROWDED), isinstance(wait, _SYMPTOMS)

    return sorted(waiting, key=rank)


def _all_but_reasons(actions: tuple[Action, ...]) -> tuple[object, ...]:
    written = attrs.filters.exclude(*_REPORTED)
    return tuple((type(action), *attrs.astuple(action, recurse=False, filter=written)) for action in actions)


@attrs.frozen(repr=False)
class Plan:
    """What to write for one workload, what it then waits for, and when time alone changes the answer."""

    workload: Ref
    actions: tuple[Action, ...] = attrs.field(default=(), eq=_all_but_reasons)
    waiting: tuple[Wait, ...] = ()
    wake_at: datetime | None = None
    # Whether its requests begin by checking that the workload is still as it was observed.
    fenced: bool = attrs.field(default=False, kw_only=True)
    # The name of the set that the workload rolls towards, once this plan is sent, and its template's hash.
    current_set: str | None = attrs.field(default=None, eq=False, kw_only=True)
    current_hash: str | None = attrs.field(default=None, eq=False, kw_only=True)
    # The objects that its requests first check to be as they were observed.
    guards: tuple[Ref, ...] = attrs.field(default=(), kw_only=True)
    gates: tuple[Gate, ...] = attrs.field(default=(), kw_only=True)
    traffic: Traffic | None = attrs.field(default=None, kw_only=True)
    # Whether `workload` is the parent of a release, which a snapshot need not hold.
    is_release: bool = attrs.field(default=False, kw_only=True)

    def __str__(self) -> str:
        """The plan for people: its actions with their reasons, then what it waits for."""
        lines = [f"{action.summary}: {action.reason}" for action in self.actions]
        if self.traffic and self.traffic.weight:
            lines.append(f"traffic: {self.traffic.weight}% to {self.traffic.canary}")
        lines += [f"waiting: {wait}" for wait in causes_first(self.waiting)]
        if self.wake_at:
            lines.append(f"look again at {self.wake_at:%Y-%m-%dT%H:%M:%SZ}")
        lines = [line.replace("\n", " ") for line in lines]
        if self.workload.uid or self.workload.kind == POOL:
            preview = ""
        else:
            preview = " (preview: not stored yet)"
        return "\n  ".join([f"{self.workload}{preview}", *(lines or ["settled: nothing to do"])])

    def __repr__(self) -> str:
        waits = [type(wait).__name__ for wait in self.waiting]
        parts = [repr(each) for each in self.actions[:6]] or ["no actions"]
        if len(self.actions) > 6:
            parts.append("...")
        waiting = f"; waiting: {', '.join(waits)}" if waits else ""
        return f"<Plan for {self.workload}: {', '.join(parts)}{waiting}>"
