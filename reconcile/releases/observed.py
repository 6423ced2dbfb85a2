"""A release as one plan sees it: its stages with their children, those that are leaving, and its record."""

from itertools import islice

import attrs

from reconcile import waits
from reconcile.model.annotations import KEPT_BY, MANIFEST, ReleaseRecord
from reconcile.model.kinds import JOB
from reconcile.model.objects import Key, Object
from reconcile.model.unreadable import NeedsUnreadable
from reconcile.releases.child_kinds import is_third_party
from reconcile.releases.children import Child
from reconcile.releases.inputs import ReleaseInput
from reconcile.releases.jobs import completed_jobs, in_view_of_other_runs
from reconcile.releases.manifests import WantedStage, scale_target_in
from reconcile.releases.readiness import DONE
from reconcile.releases.record import remembering, stored_record
from reconcile.releases.routes import carries_a_weight
from reconcile.wire.objects import write_object


@attrs.frozen
class ObservedStage:
    wanted: WantedStage
    children: list[Child]


@attrs.frozen
class ObservedRelease:
    given: ReleaseInput
    stages: list[ObservedStage]
    # Those of all stages.
    children: list[Child]
    # What it has written, and is in no stage now. Nothing else is ever deleted.
    leaving: list[Object]
    # As the parent has it, and with what the children now tell.
    stored: ReleaseRecord | None
    record: ReleaseRecord
    # The manifests of the last release that completed.
    completed: frozenset[str]
    # The kinds and names that its own autoscalers scale.
    autoscaled: set[tuple[str, str] | None]


def observe(given: ReleaseInput, stages: list[WantedStage]) -> ObservedRelease:
    wanted = [each for stage in stages for each in stage.children]
    children = given.judge.children(given.parent, wanted, given.index, given.now, given.policy)
    leaving = written_children(given, but_for={each.ref.key for each in wanted})

    stored = stored_record(given.parent)
    record = stored or _fresh_record(given.parent, children, leaving)
    completed = frozenset(record.completed)
    in_use = completed.union(each.digest for each in wanted)
    record = attrs.evolve(record, jobs=remembering(record.jobs, completed_jobs(children, leaving), in_use))

    children = in_view_of_other_runs(children, set(record.jobs), given.index)
    children = [
        _even_if_replaced(given, each) if each.wanted.digest in completed else each for each in children
    ]
    children = [_unless_it_carries_a_weight(given, each) for each in children]
    remaining = iter(children)
    return ObservedRelease(
        given=given,
        stages=[ObservedStage(stage, list(islice(remaining, len(stage.children)))) for stage in stages],
        children=children,
        leaving=leaving,
        stored=stored,
        record=record,
        completed=completed,
        autoscaled={each.scales for each in wanted}
        | {scale_target_in(write_object(each)) for each in leaving},
    )


def written_children(given: ReleaseInput, but_for: set[Key]) -> list[Object]:
    """Those that have our annotation, and the parent as their controller."""
    found = []
    for kind in given.judge.kinds.all:
        try:
            controlled = given.index.controlled_by(Object, kind, given.parent)
        except NeedsUnreadable:
            if kind == JOB:  # It may be running.
                raise
            continue
        found += [
            each for each in controlled if each.key not in but_for and MANIFEST in each.metadata.annotations
        ]
    return sorted(found, key=lambda each: each.key)


def _fresh_record(parent: Object, children: list[Child], leaving: list[Object]) -> ReleaseRecord:
    has_begun = bool(leaving) or any(each.live and not each.wanted.is_kept for each in children)
    has_completed = all(each.has_manifest for each in children)
    return ReleaseRecord(
        uid=parent.metadata.uid,
        first=not (has_begun or has_completed),
        completed=tuple(each.wanted.digest for each in children) if has_completed else (),
    )


def _even_if_replaced(given: ReleaseInput, child: Child) -> Child:
    """To rotate a password, people replace its Secret, which then has none of our annotations."""
    ref = child.wanted.ref
    if not (child.wanted.is_made_once and isinstance(child.obstacle, waits.NameTaken)):
        return child
    found = given.index.objects[ref.key]
    if found.metadata.controller or KEPT_BY in found.metadata.annotations:
        return child
    return Child(child.wanted, found, has_manifest=True, progress=DONE)


def _unless_it_carries_a_weight(given: ReleaseInput, child: Child) -> Child:
    """The caller's own code sets another router's weights, and nothing tells those from an edit by hand."""
    may_route = child.drift and is_third_party(child.wanted.ref.kind) and child.workload is None
    if may_route and carries_a_weight(child.wanted.manifest.thaw(), given.index):
        return attrs.evolve(child, drift=None)
    return child
