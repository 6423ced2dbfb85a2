"""From items to objects, for `load` and for a `Fleet` alike."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from attrs import evolve

from reconcile.model.deployments import Deployment
from reconcile.model.errors import InvalidInput, shown
from reconcile.model.frozen import Json, Labels
from reconcile.model.kinds import Kind, undeclared
from reconcile.model.objects import Key, Metadata, Object
from reconcile.model.unreadable import Unreadable
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.objects import read_object, write_object
from reconcile.wire.records import structure, wire_name
from reconcile.wire.sources.clients import fields_of
from reconcile.wire.templates.digest import digest


def read_item(
    item: Object | Json, assumed: Kind | None, catalogue: Catalogue, known: Mapping[Key, Object]
) -> Object | None:
    """The object, a stand-in if it cannot be read, or None if plans have no use for its kind."""
    if isinstance(item, Object):
        if not (isinstance(item, Deployment) and catalogue.deriving(item.kind).derive):
            return item
        item = write_object(item)  # Its spec may come from a dump, and `derive` has the last word.
    kind = None
    try:
        kind = catalogue.kind_of(item, assumed)
        return read_object(kind, item, catalogue.reading_of(kind)) if kind else None
    except InvalidInput as error:
        if kind and (reading := catalogue.reading_of(kind)).is_optional and not reading.is_needed(item):
            return None
        return _stand_in(
            kind or catalogue.likely_kind(item, assumed), item, error.with_traceback(None), known
        )


def _stand_in(kind: Kind, data: Json, error: InvalidInput, known: Mapping[Key, Object]) -> Unreadable:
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
        read["labels"] = Labels(
            {
                key: value if type(value) is str else shown(value)
                for key, value in labels.items()
                if type(key) is str
            }
        )
    return Unreadable(
        kind=undeclared(kind),
        metadata=evolve(
            last.metadata if last else metadata,
            **{field: value for field, value in read.items() if value is not None},
        ),
        error=error,
        is_named=bool(part("name") and metadata.namespace),
        # An item with no metadata at all could be anything, and must not stop every workload.
        labels_known=read["labels"] is not None or last is not None or not given,
        owners_known=read["owner_references"] is not None or last is not None or not given,
    )
