"""A release together with all that runs below it. A parent has no pods of its own to show."""

from collections import defaultdict
from collections.abc import Iterator

from attrs import evolve

from reconcile.model.kinds import JOB
from reconcile.model.objects import Key
from reconcile.simulation.runs.loop import Simulation
from reconcile.simulation.runs.release import with_cause
from reconcile.simulation.timeline import Timeline, summed
from reconcile.waits import SetRefused


def descendants_by_parent(simulation: Simulation) -> dict[Key, list[Key]]:
    descendants = defaultdict(list)
    for key in sorted(simulation.parents):
        for parent in _ancestors_of(key, simulation):
            descendants[parent].append(key)
    return descendants


def with_childrens_pods(timelines: dict[Key, Timeline], simulation: Simulation) -> dict[Key, Timeline]:
    """The same timelines, but that a parent's counts the pods of its children, and lasts as long as they."""
    frames = defaultdict(list)
    for key, frame in simulation.world.frames if simulation.parents else ():
        for parent in _ancestors_of(key, simulation):
            frames[parent].append((key, frame))
    whole = dict(timelines)
    for parent, descendants in descendants_by_parent(simulation).items():
        if parent in timelines:
            duration = max(timelines[each].duration for each in (parent, *descendants) if each in timelines)
            timeline = evolve(timelines[parent], frames=summed(frames[parent]), duration=duration)
            whole[parent] = _with_causes(timeline, _unreported_causes(descendants, timelines, simulation))
    return whole


def _unreported_causes(
    children: list[Key], timelines: dict[Key, Timeline], simulation: Simulation
) -> dict[tuple[str, str], str]:
    """No status here tells a parent why a Job has no running pod, or a workload no new set."""
    causes = {}
    for key in filter(timelines.__contains__, children):
        ref = simulation.runs[key].ref
        for wait in timelines[key].waiting:
            if ref.kind == JOB or isinstance(wait, SetRefused):
                causes[ref.kind.name, ref.name] = str(wait)
    return causes


def _with_causes(timeline: Timeline, causes: dict[tuple[str, str], str]) -> Timeline:
    waiting = tuple(with_cause(each, causes) for each in timeline.waiting)
    if waiting == timeline.waiting:
        return timeline
    return evolve(timeline, waiting=waiting, reason="; ".join(map(str, waiting)))


def _ancestors_of(key: Key, simulation: Simulation) -> Iterator[Key]:
    seen = {key}  # Owner references can form a ring.
    parent = simulation.parents.get(key)
    while parent and parent not in seen:
        seen.add(parent)
        yield parent
        parent = simulation.parents.get(parent)
