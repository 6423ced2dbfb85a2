"""`apply`: what an API server does with a plan's requests.

It executes the requests and not the actions, so an action has one meaning, which is in `wire/requests.py`.
"""

from collections.abc import Iterator
from datetime import datetime

from attrs import evolve

from reconcile.model.deployment import Deployment, DeploymentStatus
from reconcile.model.errors import InvalidInput, errors_name_object, expected
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.kinds import DEPLOYMENT, DEPLOYMENT_CONFIG, IMAGE_STREAM, IMAGE_STREAM_TAG, POOL, Kind
from reconcile.model.objects import Metadata, Object, Ref
from reconcile.model.plan import Plan
from reconcile.model.snapshot import Snapshot, declared_in, snapshot_of
from reconcile.wire.annotations import whole_number
from reconcile.wire.apply_merge import fields_in, server_side
from reconcile.wire.converter import structure, unstructure
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.custom import as_declared
from reconcile.wire.kinds.table import spec_for
from reconcile.wire.managed_fields import entry_of_ours, our_fields, with_managers
from reconcile.wire.merge_patch import merged
from reconcile.wire.objects import read_object, write_object
from reconcile.wire.requests import APPLY_PATCH, Request, addressed_requests
from reconcile.wire.templates.digest import digest
from reconcile.wire.times import read_now, write_time


def apply(snapshot: Snapshot, plan: Plan, *, now: datetime) -> Snapshot:
    """The snapshot once the plan has been carried out. No other controller runs, so no pod starts or stops.

    A plan that a server would refuse as stale raises InvalidInput. A previewed manifest is stored first.
    """
    if not isinstance(snapshot, Snapshot):
        raise expected("a Snapshot, as `load` returns", snapshot, "snapshot")
    if not isinstance(plan, Plan):
        raise expected("a Plan", plan, "plan")
    index = Index(snapshot)
    now = read_now(now)
    for target, request in _requests_for(index, plan, now):
        execute(index, target, request, now)
    return snapshot_of(index.objects.values(), declared_in(snapshot))


def _requests_for(index: Index, plan: Plan, now: datetime) -> Iterator[tuple[Ref, Request]]:
    """The plan's requests, once its workload has been stored if it is only a manifest."""
    workload = index.objects.get(plan.workload.key)
    if workload and not workload.metadata.uid and plan.workload.kind != POOL:
        workload = as_stored(workload, now)
        index.put(workload)
    for target, request in addressed_requests(plan):
        if plan.is_release and workload is None and target == plan.workload:
            continue  # `load` skips a parent unless its kind has `stages`.
        # A preview's owner references could not hold a uid.
        for owner in request.body.get("metadata", {}).get("ownerReferences") or ():
            if workload and not owner["uid"] and owner.get("name") == workload.name:
                owner["uid"] = workload.metadata.uid
        yield target, request


def execute(
    index: Index, target: Ref, request: Request, now: datetime, catalogue: Catalogue | None = None
) -> None:
    """A `catalogue` says how to read the children of a release that are of declared kinds."""
    if target.kind == IMAGE_STREAM_TAG:
        _tag(index, target, request, now)
    elif request.content_type == APPLY_PATCH:
        _apply_server_side(index, target, request.body, now, catalogue or Catalogue())
    elif request.method == "POST":
        _require_absent(index, target)
        index.put(as_stored(read_object(target.kind, request.body), now))
    elif request.method == "PATCH":
        stored = _as_expected(index, target, request.body.get("metadata", {}))
        patch(
            index,
            stored,
            request.body,
            request.subresource,
            kind=catalogue.deriving(stored.kind) if catalogue else None,
        )
    else:
        stored = _as_expected(index, target, request.body["preconditions"])
        if stored.metadata.finalizers:
            patch(index, stored, {"metadata": {"deletionTimestamp": write_time(now.replace(microsecond=0))}})
        else:
            index.remove(stored.key)


def _apply_server_side(index: Index, target: Ref, body: Json, now: datetime, catalogue: Catalogue) -> None:
    stored = _as_expected(index, target, body["metadata"]) if target.uid else None
    if stored is None:
        _require_absent(index, target)
    catalogue.expect_children(target.kind)
    has_schema = target.kind in (DEPLOYMENT, DEPLOYMENT_CONFIG)
    wanted = merged(body, {"metadata": {"uid": None, "resourceVersion": None}})
    entry = entry_of_ours(target.kind, fields_in(wanted, has_schema=has_schema))
    entry["time"] = write_time(now.replace(microsecond=0))
    if stored:
        before = merged(as_declared(write_object(stored)), {"digests": None})
        wanted = server_side(before, wanted, our_fields(stored), [], has_schema=has_schema)
    whole = merged(wanted, {"metadata": {"managedFields": [entry]}})
    applied = read_object(catalogue.deriving(target.kind), whole, catalogue.spec_of_kind(target.kind))
    if stored is None:
        index.put(as_stored(applied, now))
    elif applied != stored:
        generation = stored.metadata.generation + (_spec_of(applied) != _spec_of(stored))
        index.put(evolve(applied, metadata=evolve(next_version(applied.metadata), generation=generation)))


def as_stored(manifest: Object, now: datetime) -> Object:
    created: Object = spec_for(manifest).on_create(manifest)
    uid = digest(manifest.key, now.isoformat(), length=20)
    born = now.replace(microsecond=0)
    metadata = evolve(created.metadata, uid=uid, resource_version="1", generation=1, creation_timestamp=born)
    return evolve(created, metadata=metadata)


def next_version(metadata: Metadata) -> Metadata:
    return evolve(metadata, resource_version=str((whole_number(metadata.resource_version) or 0) + 1))


def patch(
    index: Index, stored: Object, body: Json, subresource: str | None = None, *, kind: Kind | None = None
) -> None:
    """`kind` is the object's as it was declared, which a change to the spec of a derived kind needs."""
    if subresource and isinstance(stored, Deployment):
        _patch_status(index, stored, body)
        return
    before = write_object(stored)
    kind_spec = spec_for(stored)
    meta = stored.metadata
    if subresource:  # Annotations may come this way too.
        annotations = body.get("metadata", {}).get("annotations") or {}
        taken = {"status": body.get("status") or {}, "metadata": {"annotations": annotations}}
    else:
        taken = {name: value for name, value in body.items() if name != "status"}
    after = merged(before, taken)
    if after == before and "status" not in body:
        return
    with errors_name_object(stored.ref):
        changed = read_object(kind or stored.kind, after, kind_spec)
        if body.get("metadata", {}).get("managedFields"):  # A release is about to adopt it.
            changed = with_managers(changed, after)
        changed, is_new_generation = kind_spec.on_update(stored, changed, body, subresource)
    if changed == stored:
        return
    is_new_generation |= _spec_of(changed) != _spec_of(stored)
    is_new_generation |= changed.metadata.deletion_timestamp != meta.deletion_timestamp
    metadata = evolve(next_version(changed.metadata), generation=meta.generation + is_new_generation)
    if metadata.deletion_timestamp and meta.finalizers and not metadata.finalizers:
        index.remove(stored.key)
    else:
        index.put(evolve(changed, metadata=metadata))


def _patch_status(index: Index, stored: Deployment, body: Json) -> None:
    """Most of a simulation's writes are these, so the template is not read again for them."""
    with errors_name_object(stored.ref):
        status = structure(
            DeploymentStatus, merged(unstructure(stored.status), body.get("status") or {}), "status"
        )
    annotations = stored.metadata.annotations.updated(body.get("metadata", {}).get("annotations") or {})
    if (status, annotations) != (stored.status, stored.metadata.annotations):
        metadata = evolve(next_version(stored.metadata), annotations=annotations)
        index.put(evolve(stored, metadata=metadata, status=status))


def _spec_of(stored: Object) -> object:
    return getattr(stored, "own_spec", None) or getattr(stored, "spec", None) or stored.extra.get("spec")


def _require_absent(index: Index, target: Ref) -> None:
    if target.key in index.objects:
        raise InvalidInput("metadata.name", "already exists, so the plan is stale", str(target))


def _as_expected(index: Index, target: Ref, preconditions: Json) -> Object:
    stored = index.objects.get(target.key)
    if stored is None:
        raise InvalidInput("metadata.name", "does not exist, so the plan is stale", str(target))
    for name, value in (("uid", stored.metadata.uid), ("resourceVersion", stored.metadata.resource_version)):
        if preconditions.get(name, value) != value:
            raise InvalidInput(f"metadata.{name}", "has changed, so the plan is stale", str(target))
    return stored


def _tag(index: Index, target: Ref, request: Request, now: datetime) -> None:
    """An ImageStreamTag is stored as a part of its stream, which it creates if need be."""
    name, _, tag_name = target.name.partition(":")
    metadata = {"name": name, "namespace": target.namespace}
    key = Ref(IMAGE_STREAM, target.namespace, name).key
    if key not in index.objects:
        index.put(as_stored(read_object(IMAGE_STREAM, {"metadata": metadata}), now))
    stream = index.objects[key]
    tags = {each.get("name"): each for each in write_object(stream).get("spec", {}).get("tags", ())}
    if request.method == "POST" and tag_name in tags:
        raise InvalidInput("metadata.name", "already exists, so the plan is stale", str(target))
    tag = tags[tag_name] = merged(tags.get(tag_name, {"name": tag_name}), request.body["tag"])
    if tag["from"].get("kind") == "DockerImage" and tag["from"].get("namespace"):
        raise InvalidInput("tag.from.namespace", "may not be set for a DockerImage", str(target))
    patch(index, stream, {"spec": {"tags": list(tags.values())}})
