"""What `check` can find in the timeline of one workload, and whether that fails the change."""

from collections.abc import Iterator
from typing import Literal, TypeAlias, get_args

import attrs

from reconcile import waits
from reconcile.model.errors import InvalidInput, shown
from reconcile.model.objects import Object
from reconcile.model.openshift_machineset import OpenShiftMachineSet
from reconcile.model.snapshot import Workload
from reconcile.simulation.timeline import Timeline, causes_of
from reconcile.wire.annotations import annotation_path

FindingKind: TypeAlias = Literal["stuck", "budget", "outage", "shrinks"]
FINDINGS = get_args(FindingKind)
WAIVE = "reconcile-rollouts/waive"


@attrs.frozen
class Finding:
    """Something that a change would do, and that its author may not want."""

    kind: FindingKind
    message: str
    # Whether it fails the change by default, and whether the workload's annotation lets it pass in any case.
    fails: bool = attrs.field(default=True, eq=False, kw_only=True)
    waived: bool = attrs.field(default=False, eq=False, kw_only=True)


def stuck(timeline: Timeline) -> Iterator[Finding]:
    # A pause holds nothing back where there is nothing to roll out.
    only_rests = {type(each) for each in timeline.waiting} == {waits.Paused} and not timeline.frames[-1].old
    if timeline.outcome == "rolled back":
        yield Finding("stuck", f"it would be rolled back: {timeline.reason}")
    elif timeline.outcome != "complete" and not only_rests:
        yield Finding("stuck", "; ".join(causes_of(timeline)))


def outage(timeline: Timeline, *, is_expected: bool) -> Iterator[Finding]:
    first = timeline.frames[0].available
    if first and not timeline.lowest_available:
        yield Finding("outage", f"availability would fall from {first} to 0", fails=not is_expected)


def deletion(child: Workload | OpenShiftMachineSet) -> Iterator[Finding]:
    """A parent's spec that drops a child asks for this outage, as a manifest with 0 replicas does."""
    if available := child.status.available_replicas:
        yield Finding("outage", f"it would be deleted, with {available} available", fails=False)


def with_waivers(workload: Object, findings: list[Finding]) -> tuple[Finding, ...]:
    named = workload.metadata.annotations.get(WAIVE, "").replace(",", " ").split()
    if unknown := [each for each in named if each not in FINDINGS]:
        problem = f"expected findings among {', '.join(FINDINGS)}, got {shown(unknown[0])}"
        raise InvalidInput(annotation_path(WAIVE), problem, str(workload.ref))
    return tuple(
        attrs.evolve(each, fails=False, waived=True) if each.kind in named else each for each in findings
    )
