"""One object of a known kind, from the wire and back, by its row in the table of kinds."""

from typing import TypeVar

from reconcile.model.annotations import MANIFEST
from reconcile.model.errors import InvalidInput, as_text
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.model.unreadable import Unreadable
from reconcile.wire.converter import structure, unstructure
from reconcile.wire.kinds.checks import check_names
from reconcile.wire.kinds.field_moves import Moves, to_model_shape, to_wire_shape, wire_path
from reconcile.wire.kinds.spec import KindSpec
from reconcile.wire.kinds.table import spec_for, spec_of_kind
from reconcile.wire.managed_fields import with_managers
from reconcile.wire.merge_patch import patch_between
from reconcile.wire.sources.clients import as_dict, fields_of

_O = TypeVar("_O", bound=Object)


def read_object(kind: Kind, data: Json, kind_spec: KindSpec | None = None) -> Object:
    kind_spec = kind_spec or spec_of_kind(kind)
    # Errors name fields as the caller spelled them, so a path is moved back once the fields have moved.
    moved: Moves = ()
    try:
        if kind_spec.misplaced:
            _refuse_other_version(kind_spec, data)
        shaped = to_model_shape(kind_spec.moves, data)
        moved = kind_spec.moves
        read = structure(kind_spec.cls, kind_spec.fields(kind, shaped))
        check_names(read.metadata)
        if MANIFEST in read.metadata.annotations:
            read = with_managers(read, data)
        return kind_spec.finish(read) if kind_spec.finish else read
    except InvalidInput as error:
        path = wire_path(moved, error.path)
        raise InvalidInput(path, error.problem, describe(kind.name, data)) from error.__cause__


def read_as(cls: type[_O], kind: Kind, data: Json) -> _O:
    read = read_object(kind, data)
    assert isinstance(read, cls)
    return read


def write_object(observed: Object) -> Json:
    if isinstance(observed, Unreadable):
        observed.fail()
    kind_spec = spec_for(observed)
    wire = {"apiVersion": observed.kind.api_version, **unstructure(observed)}
    return to_wire_shape(kind_spec.moves, kind_spec.restore(wire) if kind_spec.restore else wire)


def patch_for(before: Object, after: Object) -> Json:
    """The merge patch that turns one into the other, in the object's own API version."""
    return patch_between(write_object(before), write_object(after))


def describe(kind_name: str, data: Json) -> str:
    """The best name for an object that may be malformed."""
    meta = fields_of(data.get("metadata")) or {}
    parts = []
    if meta.get("name"):
        parts = [meta[field] for field in ("namespace", "name") if meta.get(field)]
    name = "/".join(as_text(part)[:253] for part in parts)
    return f"{kind_name} {name}".strip()


def _refuse_other_version(kind_spec: KindSpec, data: Json) -> None:
    """A field of the other version would be ignored, and a rollout would go by the defaults."""
    spec = as_dict(data.get("spec") or {}, "spec")
    for name, place in kind_spec.misplaced.items():
        if spec.get(name) is not None:
            raise InvalidInput(f"spec.{name}", f"is not in {kind_spec.kind.api_version}: see {place}")
