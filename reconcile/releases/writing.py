"""The writes to one child. It gets a forced server-side apply, and its manifest means what it says."""

import re

from attrs import evolve

from reconcile.model.actions import Action, Adopt, Apply, Release, Scale
from reconcile.model.annotations import KEPT_BY, MANIFEST
from reconcile.model.deployment import ROLLED_BACK
from reconcile.model.frozen import Document, Json
from reconcile.model.kinds import JOB, SERVICE_ACCOUNT, is_route
from reconcile.model.objects import Object
from reconcile.model.services import Service, pin_in
from reconcile.releases.child_kinds import has_known_schema
from reconcile.releases.children import (
    NO_MANIFEST_YET,
    Child,
    is_controlled,
    is_cut_down,
    is_kept,
    was_written,
)
from reconcile.releases.leftovers import leftovers
from reconcile.releases.manifests import keeper_name
from reconcile.releases.observed import ObservedRelease
from reconcile.releases.routes import with_canaries_weights
from reconcile.rules import writes
from reconcile.rules.ownership import controller_reference, other_owners
from reconcile.wire.managed_fields import entry_of_ours, others_fields, our_entry, our_fields, owns_size
from reconcile.wire.merge_patch import merged
from reconcile.wire.objects import write_object

_TAKEN_BACK = "it has our annotation, and no controller"
# The Secrets that Kubernetes' and OpenShift's controllers make for a ServiceAccount.
_MADE_FOR_ACCOUNT = re.compile(r".+-(token|dockercfg)-[a-z0-9]{5}")


def writes_for(release: ObservedRelease, child: Child, *, has_turn: bool) -> list[Action]:
    """Only a new version needs `has_turn`."""
    parent = release.given.parent
    live = child.live
    if child.obstacle:
        return []
    if live is None:
        return _creating(release, child, has_turn=has_turn)
    if child.wanted.is_made_once:
        if is_kept(parent, live) and was_written(live):
            return []
        return keeping(parent, live, child.wanted.digest)
    if is_cut_down(live):
        return [_marking(live)]
    if live.kind == JOB:
        return [] if child.is_ours else [_taking_job_back(parent, live)]
    why = _why_apply(child, live)
    if why and (child.has_manifest or has_turn):
        return _applying(release, child, live, *why)
    if child.wanted.is_kept and is_controlled(parent, live):
        return keeping(parent, live)
    return _resizing(release, child, live)


def keeping(parent: Object, live: Object, digest: str | None = None) -> list[Action]:
    """Let it outlive its parent, and change nothing else of it."""
    reason = "it is to outlive its parent"
    annotations = {KEPT_BY: keeper_name(parent)}
    if digest:
        annotations[MANIFEST] = digest
    actions: list[Action] = [
        writes.update(live, {"metadata": {"annotations": annotations}}, reason, "ChildKept")
    ]
    if is_controlled(parent, live):
        owners = other_owners(parent, live)
        actions.append(Release(live.name, owners=owners, reason=reason, code="Released", target=live.ref))
    return actions


def _creating(release: ObservedRelease, child: Child, *, has_turn: bool) -> list[Action]:
    wanted = child.wanted
    is_repair = wanted.digest in release.completed and wanted.ref.kind != JOB
    if child.has_manifest or not (has_turn or is_repair):  # A Job that has completed need not be there.
        return []
    return [
        Apply(
            wanted.ref.name,
            manifest=Document(_manifest_for(release, child, {})),
            reason="it is missing",
            code="ChildCreated",
            target=wanted.ref,
        )
    ]


def _marking(live: Object) -> Action:
    """Once it has our annotation it is read whole, and can be compared with its manifest."""
    patch = {"metadata": {"annotations": {MANIFEST: NO_MANIFEST_YET}}}
    return writes.update(live, patch, "it is to be taken over", "ChildMarked")


def _taking_job_back(parent: Object, job: Object) -> Action:
    if is_controlled(parent, job):  # It has only lost its annotation, which its name still has.
        patch = {"metadata": {"annotations": {MANIFEST: job.name.rpartition("-")[2]}}}
        return writes.update(job, patch, "it has lost our annotation", "ChildRestored")
    owners = *other_owners(parent, job), controller_reference(parent)
    return Adopt(job.name, owners=owners, reason=_TAKEN_BACK, code="Adopted", target=job.ref)


def _why_apply(child: Child, live: Object) -> tuple[str, str] | None:
    """The reason and its code."""
    if not child.is_ours:
        return _TAKEN_BACK if was_written(live) else "it is taken over", "Adopted"
    if not child.has_manifest:
        return "its manifest has changed", "ChildUpdated"
    return (child.drift, "ChildRestored") if child.drift else None


def _resizing(release: ObservedRelease, child: Child, live: Object) -> list[Action]:
    size = _size_for(release, child)
    former = child.size
    if size is None or former is None or size == former or not was_written(live):
        return []
    # The new template may need fewer pods only because each is larger, or the old one may be stopped for a
    # reason.
    if not child.has_manifest and not 0 < former < size:
        return []
    reason = f"its size goes from {former} to {size}"
    code = "ScaledUp" if size > former else "ScaledDown"
    if child.has_manifest and not live.metadata.annotations.get(ROLLED_BACK):
        return _applying(release, child, live, reason, code)
    return [Scale(live.name, size, previous=former, reason=reason, code=code, target=live.ref)]


def _size_for(release: ObservedRelease, child: Child) -> int | None:
    """None leaves it as it is. An autoscaler does not act on a size of 0, nor ask for one."""
    ref = child.wanted.ref
    is_autoscaled = (ref.kind.name, ref.name) in release.autoscaled
    if is_autoscaled and child.size and child.wanted.size:
        return None
    return child.wanted.size


def _applying(release: ObservedRelease, child: Child, live: Object, reason: str, code: str) -> list[Action]:
    fields = write_object(live)
    manifest = _manifest_for(release, child, fields)
    manifest = merged(manifest, _carried_over(live, fields, manifest))
    if _size_for(release, child) is None and child.size is not None:
        # A size that we own would fall to 1 if it were left out. It is ours until somebody changes it.
        size = child.size if owns_size(live) else None
        manifest = merged(manifest, {"spec": {"replicas": size}})
    target = evolve(live.ref, kind=child.wanted.ref.kind)
    apply = Apply(live.name, manifest=Document(manifest), reason=reason, code=code, target=target)
    return [*_clearing_the_way(child, live, fields, manifest), apply]


def _manifest_for(release: ObservedRelease, child: Child, live: Json) -> Json:
    manifest = child.wanted.manifest.thaw()
    if is_route(child.wanted.ref.kind):
        return with_canaries_weights(manifest, live, release.given.index)
    return manifest


def _carried_over(live: Object, fields: Json, manifest: Json) -> Json:
    """What an apply must say beyond the manifest, as a patch of that."""
    patch: Json = {}
    if ROLLED_BACK in live.metadata.annotations:  # That was said of the manifest before.
        patch["metadata"] = {"annotations": {ROLLED_BACK: ""}}
    if isinstance(live, Service) and pin_in(live):  # A selector is applied whole.
        patch["spec"] = {"selector": pin_in(live)}
    for name in ("secrets", "imagePullSecrets") if live.kind == SERVICE_ACCOUNT else ():
        given = manifest.get(name, [])
        added = [each for each in fields.get(name) or () if _MADE_FOR_ACCOUNT.fullmatch(each.get("name", ""))]
        if added and isinstance(given, list) and (name in manifest or f"f:{name}" in our_fields(live)):
            patch[name] = given + [each for each in added if each not in given]
    return patch


def _clearing_the_way(child: Child, live: Object, fields: Json, manifest: Json) -> list[Action]:
    """Make ours the only entry in `managedFields`, with whatever the apply is to remove."""
    ours = our_fields(live)
    unwanted = leftovers(manifest, fields, ours) if has_known_schema(live.kind) else {}
    if KEPT_BY in live.metadata.annotations and not child.wanted.is_kept:
        unwanted = merged(unwanted, _annotation(KEPT_BY))
    is_ours_alone = merged(ours, unwanted) == ours and not others_fields(live)
    if child.is_ours and (not unwanted or is_ours_alone):
        return []
    # The server takes an empty entry for a wish to forget all owners.
    claimed = merged(merged(ours, unwanted), _annotation(MANIFEST))
    entry = our_entry(live) | entry_of_ours(child.wanted.ref.kind, claimed)
    reason = "what contradicts its manifest must be ours, for the apply to remove it"
    if not child.is_ours:
        reason = "what leaves its manifest must go, although somebody else has set it too"
    return [writes.update(live, {"metadata": {"managedFields": [entry]}}, reason, "FieldsClaimed")]


def _annotation(name: str) -> Json:
    return {"f:metadata": {"f:annotations": {f"f:{name}": {}}}}
