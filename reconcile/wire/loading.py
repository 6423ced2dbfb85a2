"""`load`: from what callers hold to a snapshot."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Object
from reconcile.model.snapshot import Snapshot, snapshot_of
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.objects import read_object, write_object
from reconcile.wire.preview import applied_over
from reconcile.wire.sources.clients import as_dict
from reconcile.wire.sources.items import items_of


def load(source: object, *, kinds: Iterable[Kind] = (), default_kind: Kind | str | None = None) -> Snapshot:
    """Read objects, lists of them, clients' objects, or JSON or YAML text, into a snapshot.

    `kinds` declares custom kinds, and `default_kind` is the kind of items that name none. Kinds that plans
    have no use for are skipped. A manifest that was never stored is applied over its live namesake, if any.
    """
    loader = Loader(Catalogue(kinds))
    loader.add(source, None if default_kind is None else loader.catalogue.named(default_kind))
    return loader.snapshot()


class Loader:
    """Gathers several sources into one snapshot."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.read = 0
        self.skipped: list[Json] = []
        # The file that each object came from, by the name that errors give the object.
        self.origins: dict[str, str] = {}
        self._stored: dict[Key, Object] = {}
        self._manifests: list[tuple[Object, Json | None, str]] = []

    def add(self, source: object, assumed: Kind | None = None, origin: str = "") -> None:
        with naming(origin):
            for item in items_of(source, self.catalogue.declare):
                self.add_item(item, assumed, origin)

    def add_item(self, item: Object | Json, assumed: Kind | None, origin: str = "") -> None:
        if isinstance(item, Object):
            found, written = item, None
        elif kind := self.catalogue.kind_of(item, assumed):
            found, written = read_object(kind, item), item
        else:
            self.skipped.append(item)
            return
        self.read += 1
        if origin:
            self.origins[str(found.ref)] = origin
        if not found.metadata.uid:
            self._manifests.append((found, written, origin))
        elif (held := self._stored.setdefault(key := found.key, found)) is not found and not is_older(
            found, held
        ):
            self._stored[key] = found

    def snapshot(self) -> Snapshot:
        return snapshot_of(self.objects().values())

    def objects(self) -> dict[Key, Object]:
        if not self._manifests:
            return self._stored
        namesakes: dict[tuple[str, str], list[Object]] = {}
        for (_, name, resource), live in self._stored.items():
            namesakes.setdefault((name, resource), []).append(live)
        objects = dict(self._stored)
        for manifest, written, origin in self._manifests:
            with naming(origin):
                found = _over_namesake(manifest, written, namesakes.get(manifest.key[1:], []))
            objects[found.key] = found
        return objects


def is_older(found: Object, held: Object) -> bool:
    """Whether a second sighting of an object is behind the first."""
    versions = found.metadata.resource_version, held.metadata.resource_version
    return all(map(str.isdecimal, versions)) and (len(versions[0]), versions[0]) < (
        len(versions[1]),
        versions[1],
    )


def _over_namesake(manifest: Object, written: Json | None, namesakes: list[Object]) -> Object:
    if not namesakes:
        return manifest
    written = written or write_object(manifest)
    if as_dict(written["metadata"]).get("namespace"):
        namesakes = [live for live in namesakes if live.key == manifest.key]
    if len(namesakes) > 1:
        places = " and ".join(sorted(live.metadata.namespace for live in namesakes))
        problem = f"is needed, to choose between the live objects in {places}"
        raise InvalidInput("metadata.namespace", problem, f"{manifest.kind.name} {manifest.name}")
    return applied_over(namesakes[0], manifest, written) if namesakes else manifest


@contextmanager
def naming(origin: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(error.path, error.problem, error.subject, origin) from None
