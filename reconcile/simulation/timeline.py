"""What a simulation returns."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import attrs

from reconcile import waits
from reconcile.model.errors import expected
from reconcile.model.objects import Key
from reconcile.model.plan import BROKEN, CROWDED, causes_first
from reconcile.model.snapshot import Snapshot
from reconcile.waits import Wait, listed

Outcome: TypeAlias = Literal["complete", "paused", "rolled back", "stuck"]


@attrs.frozen(kw_only=True)
class Frame:
    """The pods or machines at one moment. `old` and `new` count only those that are available."""

    at: int
    old: int
    new: int
    unready: int
    terminating: int
    cap: int
    floor: int
    # What all of them request, in thousandths of a core and in bytes.
    cpu: int = attrs.field(repr=False)
    memory: int = attrs.field(repr=False)
    # Each set's name and size, oldest first.
    sizes: tuple[tuple[str, int], ...] = attrs.field(repr=False)
    # Where a canary or blue-green rollout stands, in words.
    step: str = attrs.field(default="", repr=False)
    # The available pods that users' requests reach, and the percentage of those that goes to the new version.
    serving: int = attrs.field(default=0, repr=False)
    new_traffic: int = attrs.field(default=0, repr=False)

    @property
    def available(self) -> int:
        return self.old + self.new

    @property
    def pods(self) -> int:
        return self.old + self.new + self.unready + self.terminating


NO_PODS = Frame(at=0, old=0, new=0, unready=0, terminating=0, cap=0, floor=0, cpu=0, memory=0, sizes=())


@attrs.frozen(kw_only=True, repr=False)
class Timeline:
    """A simulated rollout: a frame for every change, and how it ended after `duration` seconds."""

    outcome: Outcome
    # Empty for a rollout that completed.
    reason: str
    waiting: tuple[Wait, ...]
    duration: int
    frames: tuple[Frame, ...]
    final: Snapshot
    # Of each workload and Job, with the names that it goes by.
    _parts: tuple[tuple[tuple[str, ...], "Timeline"], ...] = attrs.field(default=(), eq=False)

    def of(self, name: str) -> "Timeline":
        """That of one workload or Job, on the same clock. Where two share a name, write `Job/name`."""
        found = [timeline for names, timeline in self._parts if name in names]
        if len(found) != 1:
            raise expected(f"one of {listed([names[0] for names, _ in self._parts], 10)}", name, "name")
        return found[0]

    @property
    def peak_pods(self) -> int:
        """The most that existed at once, terminating ones included."""
        return max(frame.pods for frame in self.frames)

    @property
    def peak_cpu(self) -> int:
        return max(frame.cpu for frame in self.frames)

    @property
    def peak_memory(self) -> int:
        return max(frame.memory for frame in self.frames)

    @property
    def lowest_available(self) -> int:
        return min(frame.available for frame in self.frames)

    def __repr__(self) -> str:
        return f"<Timeline: {self.outcome} after {self.duration}s, in {len(self.frames)} frames>"


def parts_by_name(timeline: Timeline) -> dict[str, Timeline]:
    """All that `of` gives, at once."""
    return {name: each for names, each in timeline._parts for name in names}  # noqa: SLF001


def causes_of(timeline: Timeline) -> list[str]:
    """Why it ended as it did, the root cause first."""
    causes = causes_first(timeline.waiting)
    is_crowded = any(isinstance(each, CROWDED) for each in causes)
    # Wider limits help where room is short, but start no broken pod.
    if not is_crowded and any(isinstance(each, (*BROKEN, waits.Unavailable)) for each in causes):
        causes = [each for each in causes if not isinstance(each, waits.SurgeLimit | waits.AvailabilityFloor)]
    return [str(each) for each in causes] or list(filter(None, [timeline.reason]))


def summed(frames: Iterable[tuple[Key, Frame]]) -> tuple[Frame, ...]:
    """The frames of several runs as those of one. The first has each run as it began."""
    counted = "old", "new", "unready", "terminating", "cap", "floor", "cpu", "memory", "serving"
    latest: dict[Key, Frame] = {}
    totals = [NO_PODS]
    new_traffic = 0
    is_beginning = True
    for key, frame in frames:
        is_beginning = is_beginning and key not in latest and not frame.at
        before = latest.get(key, NO_PODS)
        latest[key] = frame
        sums = {
            name: getattr(totals[-1], name) + getattr(frame, name) - getattr(before, name) for name in counted
        }
        new_traffic += frame.new_traffic * frame.serving - before.new_traffic * before.serving
        total = Frame(at=frame.at, sizes=(), new_traffic=new_traffic // max(1, sums["serving"]), **sums)
        totals = [total] if is_beginning else totals
        if total != totals[-1]:
            totals.append(total)
    return tuple(totals)
