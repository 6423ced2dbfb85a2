"""`load`: from what callers hold to a snapshot."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from attrs import evolve

from reconcile.model.deployments import Input
from reconcile.model.errors import ErrorHandler, InvalidInput, reraise
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Object
from reconcile.model.snapshot import Snapshot, Workload, snapshot_of
from reconcile.model.staging import Service
from reconcile.model.unreadable import Unreadable
from reconcile.model.workers import Node
from reconcile.wire.deriving import derived_in
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.objects import write_object
from reconcile.wire.preview import applied_over, managers_of
from reconcile.wire.reading_items import read_item
from reconcile.wire.sources.clients import as_dict, fields_of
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
        self._stored: dict[Key, Object] = {}
        self._manifests: list[tuple[Object, Json | None, str]] = []
        # Stored workloads as a dry run or an editor has changed them.
        self._edited: dict[Key, Object] = {}
        self._managers: dict[Key, list[object]] = {}
        # What was passed over or assumed, for people to read.
        self.notes: dict[str, None] = {}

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
        if not observed.metadata.uid:
            self._manifests.append((observed, written, origin))
            return
        key = observed.key
        if written and isinstance(observed, Workload) and (managers := managers_of(written)):
            self._managers.setdefault(key, managers)
        if (first := self._stored.setdefault(key, observed)) is not observed:
            self._choose_between(first, observed)

    def _choose_between(self, first: Object, second: Object) -> None:
        """Of two sightings the newer counts. One that no server gave a version of its own is a change."""
        older, newer = (second, first) if is_older(second, first) else (first, second)
        self._stored[first.key] = newer
        if not (isinstance(first, Workload) and isinstance(second, Workload)) or first.spec == second.spec:
            return
        versions = {each.metadata.resource_version for each in (first, second)}
        if len(versions) == 2 and "" in versions:  # A manifest that was exported with its uid.
            live, exported = sorted((first, second), key=lambda each: not each.metadata.resource_version)
            self._stored[first.key] = live
            self._manifests.append((exported, None, ""))
        elif len(versions) == 1:  # A server-side dry run raises only the generation.
            live, edited = sorted((first, second), key=lambda each: each.metadata.generation)
            self._stored[first.key], self._edited[first.key] = live, edited
            if live.metadata.generation == edited.metadata.generation:
                self._note(
                    first, "is given twice with one resourceVersion, and the later is taken for the change"
                )
        else:
            self._note(
                first,
                f"the copy with the older resourceVersion {older.metadata.resource_version} is passed over",
            )

    def _note(self, subject: Object, text: str) -> None:
        self.notes[f"{subject.ref}: {text}"] = None

    def snapshot(self) -> Snapshot:
        return snapshot_of(self.objects().values())

    def objects(self) -> dict[Key, Object]:
        self._items.require_last_pages()
        return self._derived(self._with_manifests())

    def live_objects(self) -> dict[Key, Object]:
        """The stored objects, as they are before any manifest is applied."""
        return self._derived(self._stored)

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

    def _with_manifests(self) -> dict[Key, Object]:
        if not (self._manifests or self._edited):
            return self._stored
        namesakes: dict[tuple[str, str], list[Object]] = {}
        for (_, name, resource), live in self._stored.items():
            namesakes.setdefault((name, resource), []).append(live)
        objects, seen = self._stored | self._edited, set(self._edited)
        for manifest, written, origin in self._manifests:
            with naming(origin):
                try:
                    applied = self._over_namesake(manifest, written, namesakes.get(manifest.key[1:], []))
                except InvalidInput as error:
                    applied = self._failed(manifest, error)
            if applied.key in seen and isinstance(applied, Workload):
                self._note(
                    applied, f"has several manifests, and only the last counts{origin and f' ({origin})'}"
                )
            seen.add(applied.key)
            objects[applied.key] = applied
        return objects

    def _over_namesake(self, manifest: Object, written: Json | None, namesakes: list[Object]) -> Object:
        if not namesakes or isinstance(manifest, Unreadable):
            return manifest
        if isinstance(manifest, Service | Node):  # What plans read of the live one, no manifest says.
            return next((live for live in namesakes if live.key == manifest.key), manifest)
        written = written or write_object(manifest)
        if as_dict(written["metadata"]).get("namespace"):
            namesakes = [live for live in namesakes if live.key == manifest.key]
        if len(namesakes) > 1:
            places = " and ".join(sorted(live.metadata.namespace for live in namesakes))
            problem = f"is needed, to choose between the live objects in {places}"
            raise InvalidInput("metadata.namespace", problem, f"{manifest.kind.name} {manifest.name}")
        if not namesakes or isinstance(namesakes[0], Unreadable):
            return namesakes[0] if namesakes else manifest
        if isinstance(manifest, Input):  # It is read whole, and has no status to keep.
            return evolve(
                manifest, metadata=evolve(manifest.metadata, namespace=namesakes[0].metadata.namespace)
            )
        live, kind = namesakes[0], self.catalogue.deriving(manifest.kind)
        return applied_over(
            live, manifest, written, kind, self._managers.get(live.key, []), partial(self._note, live)
        )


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


def is_older(sighting: Object, known: Object) -> bool:
    """Whether a second sighting of an object is behind the first."""
    return is_before(sighting.metadata.resource_version, known.metadata.resource_version)


def is_before(version: str, other: str) -> bool:
    """False where either is no number, since nothing then tells their order."""
    return version.isdecimal() and other.isdecimal() and (len(version), version) < (len(other), other)


@contextmanager
def naming(origin: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(error.path, error.problem, error.subject, origin) from error.__cause__
