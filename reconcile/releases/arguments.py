"""Reading the arguments of `plan_release`."""

from collections.abc import Iterable

import attrs

from reconcile.model.errors import InvalidInput, as_text, expected
from reconcile.model.index import Index
from reconcile.model.kinds import USUAL_KINDS, Kind
from reconcile.model.objects import Object
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.custom import REFERENCED, as_declared
from reconcile.wire.kinds.table import is_custom
from reconcile.wire.loading import Loader
from reconcile.wire.objects import describe, read_object, write_object
from reconcile.wire.sources.items import Items


@attrs.frozen
class ReleaseArguments:
    parent: Object
    index: Index
    catalogue: Catalogue
    child_kinds: list[Kind]


def read_release(parent: object, observed: object, kinds: Iterable[Kind]) -> ReleaseArguments:
    given = list(kinds) if isinstance(kinds, Iterable) else []
    if not given or not all(isinstance(each, Kind) for each in given):
        raise expected("a list of reconcile.Kind, the parent's among them", kinds, "kinds")
    read = _read_parent(parent, given)
    child_kinds = [*given, *(child for each in given for child in each.owns), *USUAL_KINDS.values()]
    catalogue = Catalogue()
    for kind in child_kinds:
        catalogue.expect_children(kind)
    loader = Loader(catalogue)
    loader.add(observed)
    return ReleaseArguments(read, Index(loader.objects().values()), catalogue, child_kinds)


def _read_parent(source: object, kinds: list[Kind]) -> Object:
    items = list(Items(lambda _: None).of(source))
    if len(items) != 1:
        raise InvalidInput("parent", f"expected one object, got {len(items)}")
    data = as_declared(write_object(items[0])) if isinstance(items[0], Object) else items[0]
    named = (each for each in kinds if each.name == data.get("kind"))
    kind = next((each for each in named if data.get("apiVersion") in (None, each.api_version)), None)
    if kind is None or not is_custom(kind):
        raise InvalidInput(
            "kind", "expected a custom kind that is in `kinds`", describe(as_text(data.get("kind")), data)
        )
    parent = read_object(kind, data, REFERENCED)
    if not parent.metadata.uid:
        raise InvalidInput(
            "metadata.uid", "is missing: its children need that of the stored object", str(parent.ref)
        )
    return parent
