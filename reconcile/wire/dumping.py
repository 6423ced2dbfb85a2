"""`dump` and `load_plan`: the JSON that users store, which every later release must still open.

A dump names its format version. A later release may add fields to a format, but changes none.
"""

from typing import Any, cast

import attrs

from reconcile import waits
from reconcile.model.actions import ACTIONS, Action, SetStatus
from reconcile.model.errors import InvalidInput, expected, with_path
from reconcile.model.frozen import Document, Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object, Ref
from reconcile.model.plan import Plan
from reconcile.model.snapshot import Snapshot
from reconcile.model.strategy import Gate, Traffic
from reconcile.waits import Wait
from reconcile.wire.converter import structure, unstructure
from reconcile.wire.kinds.checks import check_name
from reconcile.wire.kinds.custom import DECLARED
from reconcile.wire.kinds.table import is_custom, is_declared, spec_of_kind
from reconcile.wire.objects import write_object
from reconcile.wire.sources.clients import as_dict
from reconcile.wire.sources.items import FORMAT_VERSION, check_format, read_kind
from reconcile.wire.sources.text import parse_text
from reconcile.wire.times import read_time, write_time

_ACTIONS = {cls.__name__: cls for cls in ACTIONS}
_WAITS = {name: cls for name, cls in vars(waits).items() if isinstance(cls, type) and issubclass(cls, Wait)}


def dump(value: Object | Snapshot | Plan | Action | Wait) -> Json:
    """The JSON-ready form of an object, a snapshot, a plan, or one of a plan's actions or waits."""
    match value:
        case Object():
            return write_object(value)
        case Snapshot():
            custom = [each.kind for each in value.workloads if is_declared(each)]
            return write_list([write_object(each) for each in value], custom)
        case Plan():
            return _write_plan(value)
        case Action():
            return _write_action(value)
        case Wait():
            return {"type": type(value).__name__, **unstructure(value), "message": value.message}
    raise expected("an object, a snapshot, a plan, an action or a wait", value)


def load_plan(source: object) -> Plan:
    """Read back one dumped plan, given as a dict or as JSON text."""
    documents = parse_text(source) if isinstance(source, str | bytes) else [source]
    if len(documents) > 1:
        raise InvalidInput("", f"expected one plan, got {len(documents)} documents")
    data = as_dict(documents[0])
    check_format(data)
    wake_at = data.get("wakeAt")
    guards = structure(tuple[Document, ...], data.get("guards") or (), "guards")
    return Plan(
        _read_ref(data.get("workload"), "workload"),
        _read_tagged(data, "actions", _ACTIONS),
        _read_tagged(data, "waiting", _WAITS),
        None if wake_at is None else read_time(wake_at, path="wakeAt"),
        fenced=structure(bool, data.get("fenced", False), "fenced"),
        current_set=structure(str, data.get("currentSet") or "", "currentSet") or None,
        current_hash=structure(str, data.get("currentHash") or "", "currentHash") or None,
        guards=tuple(_read_ref(ref, "guards") for ref in guards),
        gates=structure(tuple[Gate, ...], data.get("gates") or (), "gates"),
        traffic=structure(Traffic, data["traffic"], "traffic") if data.get("traffic") else None,
        is_release=structure(bool, data.get("isRelease", False), "isRelease"),
    )


def write_list(items: list[Json], custom_kinds: list[Kind]) -> Json:
    kinds = [_write_kind(kind) for kind in sorted(set(custom_kinds), key=repr)]
    return {
        "apiVersion": "v1",
        "kind": "List",
        "formatVersion": FORMAT_VERSION,
        "kinds": kinds,
        "items": items,
    }


def write_ref(ref: Ref) -> Json:
    where = {"namespace": ref.namespace, "name": ref.name}
    return {**_write_kind(ref.kind), **where, "uid": ref.uid, "resourceVersion": ref.resource_version}


def _write_plan(plan: Plan) -> Json:
    where_present = {
        "currentSet": plan.current_set,
        "currentHash": plan.current_hash,
        "guards": [write_ref(ref) for ref in plan.guards],
        "gates": [unstructure(gate) for gate in plan.gates],
        "traffic": plan.traffic and unstructure(plan.traffic),
        "isRelease": plan.is_release,
    }
    return {
        "formatVersion": FORMAT_VERSION,
        "workload": write_ref(plan.workload),
        "actions": [dump(action) for action in plan.actions],
        "waiting": [dump(wait) for wait in plan.waiting],
        "wakeAt": plan.wake_at and write_time(plan.wake_at),
        "fenced": plan.fenced,
        **{name: value for name, value in where_present.items() if value},
    }


def _write_kind(kind: Kind) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, "plural": kind.plural}


def _write_action(action: Action) -> Json:
    wire = {"type": type(action).__name__, **unstructure(attrs.evolve(action, target=cast(Ref, None)))}
    if isinstance(action, SetStatus):  # Each kind has a status class of its own.
        wire.update(
            status=unstructure(action.status), previous=action.previous and unstructure(action.previous)
        )
    return {**wire, "target": action.target and write_ref(action.target)}


def _read_ref(value: object, path: str) -> Ref:
    data = as_dict(value, path)
    names = "namespace", "name", "uid", "resourceVersion"
    fields = [structure(str, data.get(name), f"{path}.{name}") for name in names]
    check_name(fields[0], f"{path}.namespace")
    check_name(fields[1], f"{path}.name")
    return Ref(read_kind(data), *fields)


def _read_tagged(plan: Json, field: str, classes: dict[str, Any]) -> tuple[Any, ...]:
    if not isinstance(items := plan.get(field), list):
        raise expected("a list", items, field)
    values = []
    for position, item in enumerate(items):
        try:
            data = dict(as_dict(item))
            tag = structure(str, data.pop("type", None), "type")
            if tag not in classes:
                raise expected("a type that this release knows", tag, "type")
            cls = classes[tag]
            values.append(_read_action(cls, data) if tag in _ACTIONS else structure(cls, data))
        except InvalidInput as error:
            raise with_path(f"{field}[{position}]", error) from None
    return tuple(values)


def _read_action(cls: type[Action], data: Json) -> Action:
    target = _read_ref(data.pop("target", None), "target")
    action = attrs.evolve(structure(cls, data), target=target)
    if isinstance(action, SetStatus):
        kind_spec = DECLARED if is_custom(target.kind) else spec_of_kind(target.kind)
        status_field = attrs.fields_dict(kind_spec.cls).get("status")
        if status_field is None or status_field.type is None:
            raise expected("a kind that has a status", target.kind.name, "target.kind")
        given = [name for name in ("status", "previous") if data.get(name) is not None]
        statuses = {name: structure(status_field.type, data[name], name) for name in given}
        return attrs.evolve(action, **statuses)
    return action
