"""`load`: from what callers hold to a snapshot."""

from collections.abc import Iterable

from reconcile.model.deployments import Input
from reconcile.model.errors import ErrorHandler, InvalidInput, naming, reraise
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Object
from reconcile.model.snapshot import Snapshot, Workload, snapshot_of
from reconcile.model.unreadable import Unreadable
from reconcile.wire.deriving import derived_in
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.reading_items import read_item
from reconcile.wire.sightings import Sightings
from reconcile.wire.sources.clients import fields_of
from reconcile.wire.sources.items import Items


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
        self.catalogue, self._on_error, self._namespace = catalogue, on_error, namespace
        self._items = Items(catalogue.declare, on_error)
        self.read = 0
        self.skipped: list[Json] = []
        # The file that each object came from, by the name that errors give the object.
        self.origins: dict[str, str] = {}
        self.sightings = Sightings(catalogue)

    def add(self, source: object, assumed: Kind | None = None, origin: str = "") -> None:
        with naming(origin):
            for item in self._items.of_part(source):
                self.add_item(item, assumed, origin)

    def add_item(self, item: Object | Json, assumed: Kind | None, origin: str = "") -> None:
        if self._namespace and isinstance(item, dict) and (meta := fields_of(item.get("metadata"))):
            item = {**item, "metadata": {**meta, "namespace": meta.get("namespace") or self._namespace}}
        observed = read_item(item, assumed, self.catalogue, {})
        written = item if isinstance(item, dict) else None
        if observed is None:
            self.skipped.append(_outline(written or {}))
            return
        if isinstance(observed, Unreadable) and observed is not item:
            self._on_error(observed.error)
        self.read += 1
        if origin:
            self.origins[str(observed.ref)] = origin
        self.sightings.add(observed, written, origin)

    def snapshot(self) -> Snapshot:
        return snapshot_of(self.objects().values())

    def objects(self) -> dict[Key, Object]:
        self._items.require_last_pages()
        return self._derived(self.sightings.with_manifests(self._failed))

    def live_objects(self) -> dict[Key, Object]:
        """The stored objects, as they are before any manifest is applied."""
        return self._derived(self.sightings.stored)

    def _derived(self, objects: dict[Key, Object]) -> dict[Key, Object]:
        if not self.catalogue.reads_others:
            return objects
        inputs = Index(each for each in objects.values() if isinstance(each, Input | Unreadable))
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
    """Enough for a note on it. An Argo Rollout stays whole, since it can be simulated."""
    if skipped.get("kind") == "Rollout":
        return skipped
    metadata, spec = fields_of(skipped.get("metadata")) or {}, fields_of(skipped.get("spec")) or {}
    return {
        "kind": skipped.get("kind"),
        "metadata": {name: metadata.get(name) for name in ("namespace", "name")},
        "spec": dict.fromkeys(spec.keys() & {"template", "replicas", "selector"}),
    }
