"""What a simulation returns."""

from typing import Literal

import attrs

from reconcile import waits
from reconcile.model.snapshot import Snapshot
from reconcile.waits import Wait

_BROKEN = (waits.ImagePullFailing, waits.CrashLooping, waits.ContainerBlocked, waits.MachineFailed)
_CROWDED = (waits.Unschedulable, waits.CreationRefused)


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

    @property
    def available(self) -> int:
        return self.old + self.new

    @property
    def pods(self) -> int:
        return self.old + self.new + self.unready + self.terminating


@attrs.frozen(kw_only=True, repr=False)
class Timeline:
    """A simulated rollout: a frame for every change, and how it ended after `duration` seconds."""

    outcome: Literal["complete", "rolled back", "stuck"]
    # Empty for a rollout that completed.
    reason: str
    waiting: tuple[Wait, ...]
    duration: int
    frames: tuple[Frame, ...]
    final: Snapshot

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


def causes_of(timeline: Timeline) -> list[str]:
    """Why it ended as it did, the root cause first."""
    broken = [each for each in timeline.waiting if isinstance(each, _BROKEN)]
    crowded = [each for each in timeline.waiting if isinstance(each, _CROWDED)]
    rest = [each for each in timeline.waiting if each not in (*broken, *crowded)]
    # Wider limits help where room is short, but start no broken pod.
    if not crowded and (broken or any(isinstance(each, waits.Unavailable) for each in rest)):
        rest = [each for each in rest if not isinstance(each, waits.SurgeLimit | waits.AvailabilityFloor)]
    return [str(each) for each in (*broken, *crowded, *rest)] or list(filter(None, [timeline.reason]))
