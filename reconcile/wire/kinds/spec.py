"""One row of the table of kinds."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import attrs

from reconcile.model.annotations import KEPT_BY, MANIFEST
from reconcile.model.frozen import NO_LABELS, Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.wire.kinds.field_moves import Moves
from reconcile.wire.sources.clients import as_dict, fields_of


def all_fields(kind: Kind, data: Json) -> Json:
    fields = {**data, "kind": kind}
    fields.pop("apiVersion", None)
    return fields


def is_release_child(data: Json) -> bool:
    """Whether a release has written it. Such an object is kept whole, whatever its kind."""
    return MANIFEST in (fields_of((fields_of(data.get("metadata")) or {}).get("annotations")) or ())


def slim_metadata(data: Json, *, labels: Collection[str] = (), annotations: Collection[str] = ()) -> Json:
    """What names the object, these of its labels and annotations, and whatever makes it a release's child."""
    metadata = as_dict(data.get("metadata"), "metadata")
    names = ["name", "namespace", "uid", "resourceVersion"]
    if metadata.get("ownerReferences"):
        names += ["ownerReferences", "deletionTimestamp"]
    slim = {name: metadata.get(name) for name in names}
    for name, keys in (("labels", labels), ("annotations", (*annotations, MANIFEST, KEPT_BY))):
        given = as_dict(metadata.get(name) or {}, f"metadata.{name}")
        slim[name] = {key: given[key] for key in keys if key in given}
    return slim


@attrs.frozen(kw_only=True, eq=False)
class KindSpec:
    """How one kind, in one API version, is read and written. Reading goes in the order of the fields."""

    kind: Kind
    cls: type[Object]
    # Earlier API versions that name the very same thing.
    aliases: tuple[str, ...] = ()
    # Fields of `spec` that only another API version has, each with its place in this one.
    misplaced: Mapping[str, str] = NO_LABELS
    moves: Moves = ()
    # Picks the fields to keep.
    fields: Callable[[Kind, Json], Json] = all_fields
    # Fills in the defaults, and checks.
    finish: Callable[[Any], Object] | None = None
    # Undoes `fields`, for writing.
    restore: Callable[[Json], Json] | None = None
    # Whether a bad one is skipped, as other kinds are, since few plans need one.
    is_optional: bool = False
    # Whether plans may need this very one, so that a bad one is an error after all.
    is_needed: Callable[[Json], bool] = lambda _: False
    # Whether objects of other namespaces can refer to one.
    is_shared: bool = False

    # The rest is for workloads. These are assumed for the items of `sets`, `pods` and `related` that name
    # none.
    set_kind: Kind | None = None
    member_kind: Kind | None = None
    related_kind: Kind | None = None
    # Its plans read these too, but they are not assumed.
    also_reads: tuple[Kind, ...] = ()
    # Whether plans write its status. If another controller does, only its members tell how far it has come.
    has_our_status: bool = True
    # What its server does to one that is created, and to one that is patched, beyond what all servers do.
    on_create: Callable[[Any], Any] = lambda created: created
    on_update: Callable[[Any, Any, Json, str | None], tuple[Any, bool]] = lambda _, after, *__: (after, False)
    # A field of `spec` that tells the kind of an object that names none.
    identifying_field: str | None = None
    # Fields of `spec` that no update can change.
    immutable: tuple[str, ...] = ()
    # The size that a webhook gives one that has lost its own, from its annotations and the size before.
    restored_size: Callable[[Mapping[str, str], int], int] | None = None
    # The paths of a manifest's fields that no plan reads, where those are as likely misplaced as new.
    unknown_paths: Callable[[Any], Iterable[str]] = lambda _: ()

    @property
    def watched(self) -> list[Kind]:
        """What a controller must watch for a workload of this kind."""
        return [
            kind for kind in (self.set_kind, self.member_kind, self.related_kind, *self.also_reads) if kind
        ]
