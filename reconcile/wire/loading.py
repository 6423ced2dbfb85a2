"""`load`: from what callers hold to a snapshot.

An object that cannot be read is never just left out, since a plan would take it for absent and might make it
again. An `Unreadable` takes its place, and stops whatever needs it.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from attrs import evolve

from reconcile.model.deployment import Deployment
from reconcile.model.errors import (
    ErrorHandler,
    InvalidInput,
    as_text,
    errors_name_file,
    expected,
    reraise,
    shown,
)
from reconcile.model.frozen import Json, Labels
from reconcile.model.index import Index
from reconcile.model.kinds import NODE, POD, USUAL_KINDS, Kind, undeclared
from reconcile.model.objects import Key, Metadata, Object
from reconcile.model.snapshot import Snapshot, Workload, snapshot_of
from reconcile.model.unreadable import Unreadable
from reconcile.wire.converter import structure, unstructure, wire_name
from reconcile.wire.duplicates import Duplicates
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.custom import REFERENCED, NotObserved, as_declared
from reconcile.wire.kinds.spec import KindSpec, is_release_child
from reconcile.wire.objects import read_as, read_object, write_object
from reconcile.wire.siblings import PodReader
from reconcile.wire.sources.clients import fields_of
from reconcile.wire.sources.items import Items
from reconcile.wire.templates.digest import digest


def load(
    source: object,
    *,
    kinds: Iterable[Kind] = (),
    default_kind: Kind | str | None = None,
    on_error: ErrorHandler | None = None,
) -> Snapshot:
    """Read objects, lists of them, clients' objects, or JSON or YAML text, into a snapshot.

    `kinds` declares custom kinds, and `default_kind` is the kind of items that name none. Kinds that plans
    have no use for are skipped. A manifest that was never stored is applied over its live namesake, if any.

    With `on_error`, an object that cannot be read is passed to it as an InvalidInput, and the others load.
    The snapshot remembers it, so that no workload that needs it is planned.
    """
    loader = Loader(Catalogue(kinds), on_error or reraise)
    loader.add(source, None if default_kind is None else loader.catalogue.named(default_kind))
    return loader.snapshot()


class Loader:
    """Gathers several sources into one snapshot."""

    def __init__(
        self, catalogue: Catalogue, on_error: ErrorHandler = reraise, namespace: str | None = None
    ) -> None:
        """`namespace` is for manifests that have none."""
        self.catalogue = catalogue
        self._on_error = on_error
        self.namespace = namespace
        self._items = Items(catalogue.declare, on_error)
        self._pods = PodReader()
        self.read = 0
        self.skipped: list[Json] = []
        # The file that each object came from, by the name that errors give the object.
        self.origins: dict[str, str] = {}
        self.duplicates = Duplicates(catalogue)

    def add(self, source: object, assumed: Kind | None = None, origin: str = "") -> None:
        with errors_name_file(origin):
            for item in self._items.of_part(source):
                self.add_item(item, assumed, origin)

    def add_item(self, item: Object | Json, assumed: Kind | None, origin: str = "") -> None:
        if self.namespace and isinstance(item, dict) and (meta := fields_of(item.get("metadata"))):
            item = {**item, "metadata": {**meta, "namespace": meta.get("namespace") or self.namespace}}
        observed = read_item(item, assumed, self.catalogue, {}, self._pods)
        written = item if isinstance(item, dict) else None
        if observed is None:
            self.skipped.append(_outline(written or {}))
            return
        if isinstance(observed, Unreadable) and observed is not item:
            self._failed(observed, observed.error)
        self.read += 1
        if origin:
            self.origins[str(observed.ref)] = origin
        self.duplicates.add(observed, written, origin)

    def snapshot(self) -> Snapshot:
        return snapshot_of(self.objects().values(), self.catalogue.declared)

    def objects(self) -> dict[Key, Object]:
        self._items.require_last_pages()
        return self._derived(self.duplicates.with_manifests(self._failed))

    def live_objects(self) -> dict[Key, Object]:
        """The stored objects, as they are before any manifest is applied."""
        return self._derived(self.duplicates.stored)

    def _derived(self, objects: dict[Key, Object]) -> dict[Key, Object]:
        if not self.catalogue.reads_others:
            return objects
        inputs = Index(objects.values())
        derived = dict(objects)
        for key, workload in objects.items():
            if isinstance(workload, Workload):
                try:
                    derived[key] = derived_in(inputs, workload, self.catalogue)
                except InvalidInput as error:
                    derived[key] = self._failed(workload, error)
        return derived

    def _failed(self, observed: Object, error: InvalidInput) -> Unreadable:
        self._on_error(error)
        return Unreadable(kind=observed.kind, metadata=observed.metadata, error=error)


def _outline(skipped: Json) -> Json:
    """Enough for a note on it."""
    metadata = fields_of(skipped.get("metadata")) or {}
    spec = fields_of(skipped.get("spec")) or {}
    return {
        "kind": skipped.get("kind"),
        "metadata": {name: as_text(metadata.get(name) or "") for name in ("namespace", "name", "uid")},
        "spec": dict.fromkeys(spec.keys() & {"template", "replicas", "selector"}),
    }


def read_item(
    item: Object | Json,
    assumed: Kind | None,
    catalogue: Catalogue,
    known: Mapping[Key, Object],
    pods: PodReader | None = None,
) -> Object | None:
    """The object, an `Unreadable`, or None if plans have no use for its kind."""
    if isinstance(item, Object):
        if not (isinstance(item, Deployment) and catalogue.deriving(item.kind).derive):
            return item
        item = write_object(item)  # Its spec may come from a dump, and `derive` has the last word.
    kind = None
    try:
        kind = catalogue.kind_of(item, assumed)
        if pods and kind is POD:
            return pods.read(item)
        if kind:
            return read_object(kind, item, catalogue.spec_of_kind(kind))
        return _read_if_child(item)
    except InvalidInput as error:
        if kind and _may_be_skipped(item, catalogue.spec_of_kind(kind)):
            return None
        kind = kind or catalogue.likely_kind(item, assumed)
        return unreadable_item(kind, item, error.with_traceback(None), known)


def _may_be_skipped(item: Json, kind_spec: KindSpec) -> bool:
    return kind_spec.is_optional and not (kind_spec.is_needed(item) or is_release_child(item))


def _read_if_child(item: Json) -> Object | None:
    """What a release has written is kept, even if plans have no other use for its kind."""
    kind = USUAL_KINDS.get(str(item.get("kind")))
    if kind and kind.api_version == item.get("apiVersion") and is_release_child(item):
        return read_object(kind, item, REFERENCED)
    return None


def unreadable_item(kind: Kind, data: Json, error: InvalidInput, known: Mapping[Key, Object]) -> Unreadable:
    """As much of the metadata as can be read, over what was last known of the object."""
    given = fields_of(data.get("metadata")) or {}

    def part(field: str) -> Any:
        """One field by itself, or None if it cannot be read."""
        with suppress(InvalidInput):
            alone = {"name": "unnamed", wire_name(field): given.get(wire_name(field))}
            return getattr(structure(Metadata, alone), field) if given else None
        return None

    name = part("name") or f"unnamed {digest(shown(given), str(error))}"
    metadata = Metadata(name=name, namespace=part("namespace") or "")
    last = known.get((metadata.namespace, name, kind.resource))
    read = {field: part(field) for field in ("uid", "resource_version", "labels", "owner_references")}
    labels = fields_of(given.get("labels"))
    if labels and read["labels"] is None:  # Such as an unquoted `version: 2`.
        as_text = {key: value if type(value) is str else shown(value) for key, value in labels.items()}
        read["labels"] = Labels({key: text for key, text in as_text.items() if type(key) is str})
    readable = {field: value for field, value in read.items() if value is not None}
    # An item with no metadata at all could be anything, and must not stop every workload.
    is_placed = last is not None or not given
    return Unreadable(
        kind=undeclared(kind),
        metadata=evolve(last.metadata if last else metadata, **readable),
        error=error,
        is_named=bool(part("name") and metadata.namespace),
        labels_known=is_placed or "labels" in readable,
        owners_known=is_placed or "owner_references" in readable,
    )


def look_up(index: Index, reader: Kind, namespace: str, kind_name: str, name: str) -> Object:
    """What a caller's function asks for with `get`."""
    read = next((each for each in reader.reads if each.name == kind_name), None)
    if read is None:
        raise expected("a kind that is in `reads`", kind_name, "kinds")
    observed = index.get(Object, read, "" if read == NODE else namespace, name)
    if observed is None:
        raise NotObserved(kind_name, name)
    return observed


def derived_in(index: Index, workload: Workload, catalogue: Catalogue) -> Workload:
    """The workload with its spec derived anew, if its kind reads other objects for that."""
    if not (catalogue.reads_others and (kind := catalogue.deriving(workload.kind)).reads):
        return workload

    def get(kind_name: str, name: str) -> Json:
        return as_declared(write_object(look_up(index, kind, workload.metadata.namespace, kind_name, name)))

    derive = kind.derive
    assert derive
    bound = evolve(kind, derive=lambda resource: derive(resource, get), reads=())
    derived = read_as(Deployment, bound, write_object(workload))
    if derived.awaits:
        return derived
    return evolve(derived, template_digest=digest(unstructure(derived.spec.template)))
