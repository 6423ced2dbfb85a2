"""One child: what it should be, beside what it is. It is written if missing, outdated or drifted."""

from typing import NamedTuple

from attrs import evolve

from reconcile.model.actions import Action, Apply, Scale
from reconcile.model.annotations import MANIFEST, SELECTED_BY
from reconcile.model.deployment import ROLLED_BACK, Deployment
from reconcile.model.frozen import Document, Json
from reconcile.model.kinds import JOB, Kind
from reconcile.model.objects import Object
from reconcile.model.services import Service
from reconcile.model.snapshot import Workload
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.releases.progress import Phase, Progress, has_running_pods, progress_of
from reconcile.releases.stages import Wanted, name_in_manifest
from reconcile.rules.context import Context
from reconcile.waits import listed
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.table import is_custom, may_roll_as_deployment, spec_of_kind
from reconcile.wire.loading import derived_in
from reconcile.wire.managed_fields import our_fields, owns_size, unowned
from reconcile.wire.merge_patch import merged
from reconcile.wire.objects import read_as, read_object, write_object
from reconcile.wire.sources.clients import fields_of

NAME_IS_TAKEN = "it exists, and belongs to something else"


class Need(NamedTuple):
    """Why a child must be written."""

    code: str
    reason: str


class Child(NamedTuple):
    wanted: Wanted
    # None unless there is an object of that name which is ours to write.
    live: Object | None
    need: Need | None
    progress: Progress | None = None
    # Why it cannot be written even at its turn.
    obstacle: str | None = None
    # The child as it is or will be, if it is a workload that we know.
    workload: Workload | None = None

    @property
    def phase(self) -> Phase | None:
        return self.progress and self.progress.phase

    def writing(self, need: Need) -> Apply:
        target, manifest = self.wanted.ref, self.wanted.manifest
        if live := self.live:
            target, manifest = (
                evolve(live.ref, kind=target.kind),
                merged(manifest, _carried_over(live, manifest)),
            )
        return Apply(
            target.name, manifest=Document(manifest), reason=need.reason, code=need.code, target=target
        )

    def resizing(self) -> list[Action]:
        """A new size waits for nothing. Where more has changed, only the size goes ahead."""
        size, live = self.wanted.manifest.get("spec", {}).get("replicas"), self.live
        former = _size_of(live) if live else None
        if live is None or former is None or type(size) is not int or former == size:
            return []
        code, reason = "ScaledUp" if size > former else "ScaledDown", f"its size goes from {former} to {size}"
        if self.need is None and not live.metadata.annotations.get(ROLLED_BACK):
            return [self.writing(Need(code, reason))]
        return [Scale(live.name, size, previous=former, reason=reason, code=code, target=live.ref)]


def child_of(parent: Object, wanted: Wanted, context: Context, catalogue: Catalogue) -> Child:
    ref = wanted.ref
    found = context.index.get(Object, ref.kind, ref.namespace, ref.name)
    obstacle = _obstacle(parent, wanted, found, context)
    if found is None or obstacle:
        missing = Need("ChildCreated", "it is missing")
        return Child(wanted, None, missing, None, obstacle, _to_be(wanted, context, catalogue))
    workload = _as_workload(found, context, catalogue)
    live = workload or found
    need, progress = _need_of(wanted, live), progress_of(live, context)
    if catalogue.is_parent(ref.kind) and "status" not in live.extra:  # It will have a Ready condition.
        progress = Progress(Phase.UNSEEN)
    return Child(wanted, live, need, progress, None, _to_be(wanted, context, catalogue) if need else workload)


def _obstacle(parent: Object, wanted: Wanted, found: Object | None, context: Context) -> str | None:
    if found is None:
        return _earlier_run(parent, wanted, context)
    if (controller := found.metadata.controller) is None or controller.uid != parent.metadata.uid:
        return NAME_IS_TAKEN
    return "it is being deleted" if found.metadata.deletion_timestamp else None


def _need_of(wanted: Wanted, live: Object) -> Need | None:
    annotations = live.metadata.annotations
    if live.kind == JOB:  # Its name has the digest, and its template cannot change.
        return None
    if annotations.get(MANIFEST) != wanted.digest:
        return Need("ChildUpdated", "its manifest has changed")
    if annotations.get(ROLLED_BACK):  # Undoing that would roll the same failure out for ever.
        return None
    if not (owned := our_fields(live)):
        return Need("ChildRestored", "no field of it is ours in the managedFields that were passed")
    drifted = [path for path in unowned(wanted.manifest, owned) if not _is_right_anyway(path, wanted, live)]
    return Need("ChildRestored", f"somebody has changed {listed(drifted)}") if drifted else None


def _is_right_anyway(path: str, wanted: Wanted, live: Object) -> bool:
    """A size is judged by its value. So is a selector, which a canary's plans narrow to one set."""
    if isinstance(live, Service) and path == "spec.selector":
        return bool(live.spec.selector == wanted.manifest["spec"]["selector"] | _pin_of(live))
    return path == "spec.replicas" and _size_of(live) is not None


def _carried_over(live: Object, manifest: Json) -> Json:
    """What an apply must say beyond the manifest, as a patch of that."""
    patch: Json = {}
    if ROLLED_BACK in live.metadata.annotations:  # That was said of the manifest before.
        patch["metadata"] = {"annotations": {ROLLED_BACK: ""}}
    if isinstance(live, Service) and (pin := _pin_of(live)):  # A selector is applied whole.
        patch["spec"] = {"selector": pin}
    # Without it, the size would fall to 1. It stops being ours once an autoscaler changes it.
    if owns_size(live) and "replicas" not in manifest.get("spec", {}):
        patch["spec"] = {"replicas": _size_of(live)}
    return patch


def _pin_of(service: Service) -> Json:
    pin = service.spec.selector.get(POD_TEMPLATE_HASH)
    return {POD_TEMPLATE_HASH: pin} if pin and SELECTED_BY in service.metadata.annotations else {}


def _size_of(live: Object) -> int | None:
    if isinstance(live, Deployment) and live.own_spec is not None:
        spec = live.own_spec.thaw()
    elif isinstance(live, Workload):
        return live.spec.replicas
    else:
        spec = fields_of(live.extra.get("spec")) or {}
    size = spec.get("replicas")
    return size if type(size) is int else None


def _earlier_run(parent: Object, wanted: Wanted, context: Context) -> str | None:
    """Two versions of a migration must not run at once. One whose pod never started is in nobody's way."""
    for job in context.index.controlled_by(Object, JOB, parent) if wanted.ref.kind == JOB else ():
        if name_in_manifest(job.ref) == name_in_manifest(wanted.ref) and has_running_pods(job):
            return f"{job.name}, of an earlier manifest, is still running"
    return None


def _as_workload(observed: Object, context: Context, catalogue: Catalogue) -> Workload | None:
    """A custom kind is one if it is derived, or has a Deployment's spec."""
    if not isinstance(observed, Workload):
        if not _is_shaped_as_workload(observed.kind, observed.extra.thaw(), catalogue):
            return None
        observed = read_as(Deployment, catalogue.deriving(observed.kind), write_object(observed))
    return derived_in(context.index, observed, catalogue)


def _to_be(wanted: Wanted, context: Context, catalogue: Catalogue) -> Workload | None:
    """Reading a workload's manifest finds its faults before an earlier stage is written."""
    kind = catalogue.deriving(wanted.ref.kind)
    is_built_in = spec_of_kind(kind).set_kind and not is_custom(kind)
    if not (is_built_in or _is_shaped_as_workload(kind, wanted.manifest, catalogue)):
        return None
    return _as_workload(read_object(kind, wanted.manifest), context, catalogue)


def _is_shaped_as_workload(kind: Kind, fields: Json, catalogue: Catalogue) -> bool:
    spec = fields_of(fields.get("spec")) or {}
    is_candidate = may_roll_as_deployment(kind) and not catalogue.is_parent(kind)
    has_the_shape = is_candidate and spec.keys() >= {"template", "selector"}
    return has_the_shape or catalogue.deriving(kind).derive is not None
