"""One child: what it should be, beside what it is. A child is what we wrote.

an object of the wanted name that has                    is
the parent as its controller, or in `kept-by`            ours
another controller, or another parent in `kept-by`       another's: the wait is `NameTaken`
neither, and our `manifest` annotation                   taken back, as after a restore
none of these                                            taken over if the manifest says `adopt`, or another's
"""

from datetime import datetime
from typing import NamedTuple

import attrs

from reconcile import waits
from reconcile.model.annotations import KEPT_BY, MANIFEST
from reconcile.model.deployment import ROLLED_BACK
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.kinds import JOB, Kind, is_route
from reconcile.model.objects import Key, Object
from reconcile.model.openshift_machineset import OptedInMachineSet
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.model.services import Service, pin_in
from reconcile.model.snapshot import Workload
from reconcile.model.unreadable import NeedsUnreadable
from reconcile.releases.child_kinds import ChildKinds, is_third_party
from reconcile.releases.drift import drifted_paths
from reconcile.releases.immutable import immutable_change
from reconcile.releases.manifests import Wanted, keeper_name, size_in
from reconcile.releases.progress import progress_of
from reconcile.releases.readiness import DONE, Phase, Progress, readiness_of
from reconcile.releases.routes import has_its_rules, progress_of_route
from reconcile.releases.workloads import as_workload, takes_lockstep, workload_to_be
from reconcile.rules.context import Context
from reconcile.waits import Wait, listed
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.custom import as_declared
from reconcile.wire.managed_fields import others_fields, our_fields
from reconcile.wire.objects import write_object

# In the `manifest` annotation of an object that is about to be taken over.
NO_MANIFEST_YET = "none"


@attrs.frozen
class Child:
    wanted: Wanted
    # None unless there is an object of that name which may be written.
    live: Object | None = None
    # Why it cannot be written, even at its turn.
    obstacle: Wait | None = None
    # False for one that is yet to be taken back, or taken over.
    is_ours: bool = False
    # False if it is missing, or outdated.
    has_manifest: bool = False
    # What somebody has changed of that manifest.
    drift: str | None = None
    # Why the server is sure to refuse the manifest that it lacks.
    refusal: str | None = None
    size: int | None = None
    # With whatever it was last given.
    progress: Progress = Progress(Phase.MISSING)
    # The child as it is, if it is a workload that we can read.
    workload: Workload | None = None
    # Whether the manifest, once it has that, has lockstep gates.
    takes_lockstep: bool = False

    @property
    def is_healthy(self) -> bool:
        return self.progress.phase is Phase.DONE


class _Judgement(NamedTuple):
    found: Object | None
    child: Child


class Judge:
    """Judges one parent's children, each again only once it has changed."""

    def __init__(self, catalogue: Catalogue, kinds: ChildKinds, *, is_simulated: bool = False) -> None:
        self.kinds = kinds
        self._catalogue = catalogue
        self._is_simulated = is_simulated
        self._last: dict[Key, _Judgement] = {}

    def children(
        self, parent: Object, wanted: list[Wanted], index: Index, now: datetime, policy: PolicyChoice
    ) -> list[Child]:
        context = Context(index, now, DEFAULT)
        last = self._last
        self._last = {}
        return [self._child(parent, each, last.get(each.ref.key), context, policy) for each in wanted]

    def _child(
        self, parent: Object, wanted: Wanted, last: _Judgement | None, context: Context, policy: PolicyChoice
    ) -> Child:
        ref = wanted.ref
        try:
            found = context.index.get(Object, ref.kind, ref.namespace, ref.name)
            if not (last and _still_holds(last, wanted, found, context.now)):
                last = _Judgement(found, self._judge(parent, wanted, found, context, policy))
        except NeedsUnreadable as error:
            return Child(wanted, obstacle=wanted.pending(f"it cannot be read: {error}"))
        if not self._depends_on_others(last.child):
            self._last[ref.key] = last
        return last.child

    def _depends_on_others(self, child: Child) -> bool:
        kind = child.wanted.ref.kind
        if isinstance(child.workload, OptedInMachineSet) or self._catalogue.deriving(kind).reads:
            return True
        return is_route(kind)

    def _judge(
        self, parent: Object, wanted: Wanted, found: Object | None, context: Context, policy: PolicyChoice
    ) -> Child:
        obstacle = _obstacle(parent, wanted, found) if found else None
        child = Child(wanted, obstacle=obstacle)
        if found and not obstacle:
            child = self._beside(parent, wanted, found, context)
        # Reading a workload's manifest finds its faults before an earlier stage is written.
        if child.has_manifest:
            workload = child.workload
        else:
            workload = workload_to_be(wanted, context, self._catalogue)
        return attrs.evolve(child, takes_lockstep=takes_lockstep(workload, context, policy))

    def _beside(self, parent: Object, wanted: Wanted, live: Object, context: Context) -> Child:
        has_manifest = wanted.is_made_once or live.metadata.annotations.get(MANIFEST) == wanted.digest
        if is_cut_down(live) and not has_manifest:
            return Child(wanted, live)
        fields = as_declared(write_object(live))
        workload = as_workload(live, fields, context, self._catalogue)
        return Child(
            wanted,
            live,
            is_ours=_is_ours(parent, live),
            has_manifest=has_manifest,
            drift=_drift_of(wanted, live, fields, context.index) if has_manifest else None,
            refusal=None if has_manifest else immutable_change(wanted, fields),
            size=size_in(fields),
            progress=self._progress(self.kinds.declared(live.kind), live, workload, fields, context),
            workload=workload,
        )

    def _progress(
        self, kind: Kind, live: Object, workload: Workload | None, fields: Json, context: Context
    ) -> Progress:
        is_parent = self._catalogue.is_parent(kind)
        is_unreported = is_third_party(kind) and not fields.get("status")
        if is_unreported and is_parent:  # It will have a Ready condition.
            return Progress(Phase.UNSEEN)
        if is_unreported and self._is_simulated and not isinstance(live, Workload):  # Nobody rolls it there.
            return DONE
        if is_route(kind) and not kind.ready:
            return progress_of_route(live)
        progress = None if kind.ready else progress_of(kind, workload, fields, context)
        return progress or readiness_of(kind, live, fields, context.now)


def is_controlled(parent: Object, live: Object) -> bool:
    controller = live.metadata.controller
    return controller is not None and controller.uid == parent.metadata.uid


def is_kept(parent: Object, live: Object) -> bool:
    return live.metadata.controller is None and live.metadata.annotations.get(KEPT_BY) == keeper_name(parent)


def was_written(live: Object) -> bool:
    return live.metadata.annotations.get(MANIFEST, NO_MANIFEST_YET) != NO_MANIFEST_YET


def is_cut_down(live: Object) -> bool:
    """Of most objects that are no release's, a cache or a snapshot has little more than the name."""
    return not (MANIFEST in live.metadata.annotations or isinstance(live, Workload) or live.extra)


def _still_holds(last: _Judgement, wanted: Wanted, found: Object | None, now: datetime) -> bool:
    until = last.child.progress.until
    is_the_same = last.child.wanted is wanted and last.found is found
    return is_the_same and (until is None or now < until)


def _obstacle(parent: Object, wanted: Wanted, found: Object) -> Wait | None:
    if _is_anothers(parent, wanted, found):
        return waits.NameTaken(wanted.ref.kind.name, wanted.ref.name)
    if not found.metadata.deletion_timestamp:
        return None
    return wanted.pending("it is being deleted")


def _is_anothers(parent: Object, wanted: Wanted, found: Object) -> bool:
    if found.metadata.controller:
        return not is_controlled(parent, found)
    if KEPT_BY in found.metadata.annotations:
        return not is_kept(parent, found)
    return not (was_written(found) or wanted.may_adopt)


def _is_ours(parent: Object, live: Object) -> bool:
    return was_written(live) and (is_controlled(parent, live) or is_kept(parent, live))


def _drift_of(wanted: Wanted, live: Object, fields: Json, index: Index) -> str | None:
    if live.kind == JOB or wanted.is_made_once:  # These never change.
        return None
    if live.metadata.annotations.get(ROLLED_BACK):  # Undoing that would roll the same failure out for ever.
        return None
    ours = our_fields(live)
    if not ours:
        return "no field of it is ours in the managedFields that were passed"
    manifest = wanted.manifest.thaw()
    paths = drifted_paths(manifest, fields, ours, others_fields(live), is_custom=is_third_party(live.kind))
    paths = [path for path in paths if not _is_right_anyway(path, manifest, live, fields, index)]
    return f"somebody has changed {listed(paths)}" if paths else None


def _is_right_anyway(path: str, manifest: Json, live: Object, fields: Json, index: Index) -> bool:
    """A size is judged by its value. So are a selector and a route's rules, which canaries write."""
    if is_route(live.kind) and path == "spec.rules":
        return has_its_rules(manifest, write_object(live), index)
    if isinstance(live, Service) and path == "spec.selector":
        return bool(live.spec.selector == manifest["spec"]["selector"] | pin_in(live))
    return path == "spec.replicas" and size_in(fields) is not None
