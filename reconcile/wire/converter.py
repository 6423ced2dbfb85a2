"""Conversion between wire dicts and the model's classes, through cattrs with strict hooks.

Nothing is coerced: "3" is no count. A null is the same as an absent field. An unknown field is kept in
`extra` and written back, unless it is one slip away from a known name, and so surely a typo.

One loop reads every class. It is ours, since cattrs' generated readers take about 1.7 times as long.
"""

import types
from collections.abc import Callable
from datetime import datetime
from functools import cache, reduce
from typing import Any, Literal, TypeAlias, TypeVar, Union, get_args, get_origin

import attrs
import cattrs
from cattrs.gen import make_dict_unstructure_fn, override

from reconcile.model.errors import InvalidInput, expected, with_path
from reconcile.model.frozen import NOTHING, Document, Json, Labels
from reconcile.model.kinds import Kind
from reconcile.model.objects import (
    Condition,
    Int64,
    KeepsUnknownFields,
    Limit,
    Metadata,
    Object,
    ObjectStatus,
    Ref,
)
from reconcile.model.pods import PodStatus
from reconcile.model.templates import PodSpec
from reconcile.wire import scalars
from reconcile.wire.pod_status import read_pod_status, write_pod_status
from reconcile.wire.sources.clients import as_dict, checked_key, plain_dict
from reconcile.wire.spelling import check_spelling
from reconcile.wire.templates.stored import stored_value
from reconcile.wire.times import read_time, write_time

_T = TypeVar("_T")
# cattrs gives a hook the type as a second argument, which none of ours needs.
Reader: TypeAlias = Callable[[Any, Any], Any]
Writer: TypeAlias = Callable[[Any], Any]

# The key under which a record's unknown fields wait to be read. No string could be sure not to clash.
_EXTRA: Any = object()
_REQUIRED = attrs.NOTHING


def structure(cls: type[_T], data: object, path: str = "") -> _T:
    try:
        value: _T = _hook_for(cls)(data, None)
    except InvalidInput as error:
        raise with_path(path, error) from None
    return value


def unstructure(value: object) -> Json:
    wire: Json = _converter.unstructure(value)
    return wire


def wire_name(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def with_own_fields(cls: type[KeepsUnknownFields], data: Json, *also: str) -> Json:
    """The data with its unknown fields set aside as the caller's own, and so not taken for typos."""
    known = _fields_by_key(cls).keys() - set(also)
    own = {name: value for name, value in data.items() if name not in known and value is not None}
    return {**{name: data[name] for name in data.keys() & known}, _EXTRA: _read_document(own)}


def _fields_by_key(cls: Any) -> dict[str, "attrs.Attribute[Any]"]:
    return {_EXTRA if field.name == "extra" else wire_name(field.name): field for field in attrs.fields(cls)}


def _read_document(value: object, _: object = None) -> Document:
    if isinstance(value, Document):
        return value
    if content := plain_dict(value):
        return Document(content)
    return NOTHING


def _read_pod_spec(value: object, _: object) -> PodSpec:
    try:
        return PodSpec(as_dict(value))
    except (AttributeError, TypeError, ValueError):
        # It holds client objects or parsed times, which can be mended, or a fault, which must be located.
        content = plain_dict(value)
        stored_value(content, "PodSpec", "")
        return PodSpec(content)


def _reader_for(annotation: Any) -> Reader:
    if get_origin(annotation) not in (Union, types.UnionType):
        if annotation == Int64:
            return scalars.read_int64
        return _converter.get_structure_hook(annotation)
    # A null never reaches a reader, since it is the same as absence.
    choices = [choice for choice in get_args(annotation) if choice is not types.NoneType]
    if set(choices) == set(get_args(Limit)):
        return scalars.read_limit
    return reduce(_either, map(_reader_for, choices))


def _either(first: Reader, second: Reader) -> Reader:
    def read(value: object, _: object) -> object:
        try:
            return first(value, None)
        except InvalidInput:
            return second(value, None)

    return read


def _choice_reader(annotation: Any) -> Reader:
    choices = get_args(annotation)

    def read(value: object, _: object) -> object:
        if isinstance(value, str) and value in choices:
            return choices[choices.index(value)]
        raise expected(" or ".join(map(repr, choices)), value)

    return read


def _tuple_reader(annotation: Any) -> Reader:
    read_item = _reader_for(get_args(annotation)[0])

    def read(value: object, _: object) -> tuple[object, ...]:
        if not isinstance(value, (list, tuple)):
            raise expected("a list", value)
        items = []
        try:
            for item in value:
                items.append(read_item(item, None))
        except InvalidInput as error:
            raise with_path(f"[{len(items)}]", error) from None
        return tuple(items)

    return read


def _record_reader(cls: Any) -> Reader:
    fields = _fields_by_key(cls)
    # managedFields is the server's own bookkeeping, and as large as the rest of an object.
    known = frozenset([*fields, "managedFields"] if cls is Metadata else fields)
    # Only controllers write statuses and conditions, so a strange name there is no typo.
    is_typed_by_people = not issubclass(cls, ObjectStatus | Condition)
    spelled = [key for key in fields if key is not _EXTRA and is_typed_by_people]
    readers = [
        (key, field.name, _taken_as_it_is(field.type), _reader_for(field.type), field.default is _REQUIRED)
        for key, field in fields.items()
    ]

    def with_extra(value: object) -> Json:
        data = as_dict(value)
        unknown = {checked_key(k): v for k, v in data.items() if k not in known and v is not None}
        check_spelling(unknown, spelled)
        if unknown and _EXTRA in known:
            return {**data, _EXTRA: _read_document(unknown)}
        return data

    def read(data: Any, _: object) -> object:
        if type(data) is not dict or not known.issuperset(data):
            if type(data) is cls:  # A sibling has had it read.
                return data
            data = with_extra(data)
        arguments = {}
        for key, name, plain_type, read_field, is_required in readers:
            value = data.get(key)
            if value is None:
                if is_required:
                    raise InvalidInput(key, "is required")
            elif type(value) is plain_type:
                arguments[name] = value
            else:
                try:
                    arguments[name] = read_field(value, None)
                except InvalidInput as error:
                    raise with_path(key, error) from None
        return cls(**arguments)

    return read


def _taken_as_it_is(annotation: object) -> type | None:
    """The type of the values that need no reading for such a field. They are most of any object."""
    return next((cls for cls in (str, bool, Kind, Labels) if annotation in (cls, cls | None)), None)


def _record_writer(cls: Any) -> Writer:
    overrides: dict[str, Any] = {"extra": override(omit=True)}
    for key, field in _fields_by_key(cls).items():
        if key is not _EXTRA:
            overrides[field.name] = override(rename=key, omit_if_default=_goes_unsaid(cls, field))
    write_fields = make_dict_unstructure_fn(cls, _converter, **overrides)

    def write(value: KeepsUnknownFields) -> Json:
        if value.extra is NOTHING:
            return write_fields(value)
        return write_fields(value) | value.extra.thaw()

    return write if issubclass(cls, KeepsUnknownFields) else write_fields


def _goes_unsaid(cls: type, field: "attrs.Attribute[Any]") -> bool:
    """Whether the field is left out while it has its default: only where that is some kind of nothing."""
    default = field.default
    if field.type is int and (field.name == "replicas" or issubclass(cls, ObjectStatus)):
        return False
    if isinstance(default, KeepsUnknownFields | PodStatus):
        return issubclass(cls, Object) or not unstructure(default)
    return default is not _REQUIRED and not default


def _tuple_writer(annotation: Any) -> Writer:
    write_item = _converter.get_unstructure_hook(get_args(annotation)[0])
    return lambda items: [write_item(item) for item in items]


def _is_a(generic: object) -> Callable[[object], bool]:
    return lambda annotation: get_origin(annotation) is generic


def _build_converter() -> cattrs.Converter:
    converter = cattrs.Converter()
    converter.register_structure_hook_factory(attrs.has, _record_reader)
    converter.register_structure_hook_factory(_is_a(tuple), _tuple_reader)
    converter.register_structure_hook_factory(_is_a(Literal), _choice_reader)
    converter.register_unstructure_hook_factory(attrs.has, _record_writer)
    converter.register_unstructure_hook_factory(_is_a(tuple), _tuple_writer)
    hooks: dict[type, tuple[Reader, Writer | None]] = {
        str: (scalars.read_string, None),
        int: (scalars.read_count, None),
        bool: (scalars.read_flag, None),
        datetime: (read_time, write_time),
        Labels: (scalars.read_labels, dict),
        Document: (_read_document, Document.thaw),
        PodSpec: (_read_pod_spec, Document.thaw),
        PodStatus: (read_pod_status, write_pod_status),
        # An action's target is read by itself, and an object's kind is settled before it is structured.
        Ref: (lambda ref, _: ref, None),
        Kind: (lambda kind, _: kind, lambda kind: kind.name),
    }
    for cls, (reader, writer) in hooks.items():
        converter.register_structure_hook(cls, reader)
        if writer:
            converter.register_unstructure_hook(cls, writer)
    return converter


_converter = _build_converter()
_hook_for: Callable[[Any], Reader] = cache(_converter.get_structure_hook)
