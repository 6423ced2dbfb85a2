"""What somebody else has changed of a child's manifest.

A field that another changes or removes leaves our entry in `managedFields`. That tells drift with no schema,
and with no knowledge of defaults or of how the server spells a value. In two places it does not:

    the manifest has   and somebody   our entry then has    so
    ingress: []        adds a rule    no `ingress`          a list or a map that is now filled has drifted,
    env: []            adds one       no `env`, as before   unless its items each have an owner of their own
    values: {a: 1}     sets a to 2    `values`, empty       a custom kind's values are compared
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from reconcile.model.frozen import Json
from reconcile.wire.apply_merge import ATOMIC, SERVER_KEYS
from reconcile.wire.sources.clients import fields_of

# The server tracks no owner of these.
_IDENTITY = "apiVersion", "kind", "metadata.name", "metadata.namespace"
_ATOMIC_MAPS = {*ATOMIC, "podSelector"}
_PLAIN_MAPS = {"labels", "annotations", "data"}
_LISTS_BY_ITEM = {*SERVER_KEYS, "finalizers", "secrets"}


class _Field(NamedTuple):
    """One place in a manifest, with what the live object and its managers have there."""

    path: str
    wanted: Any
    live: Any
    # None if we own nothing of it.
    ours: Json | None
    others: list[Json]


def drifted_paths(
    manifest: Json, live: Json, ours: Json, others: list[Json], *, is_custom: bool
) -> list[str]:
    return list(_drift(_Field("", manifest, live, ours, others), is_custom=is_custom))


def _drift(field: _Field, *, is_custom: bool) -> Iterator[str]:
    if field.path in _IDENTITY:
        return
    if field.ours == {}:
        if is_custom and isinstance(field.wanted, dict) and not _has_all_of(field.live, field.wanted):
            yield field.path
    elif field.ours is None and (_says_something(field.wanted) or _was_replaced(field)):
        yield field.path
    else:
        for part in _parts_of(field):
            yield from _drift(part, is_custom=is_custom)


def _parts_of(field: _Field) -> Iterator[_Field]:
    ours = field.ours or {}

    def below(suffix: str, step: str, wanted: object, live: object) -> _Field:
        others = [each[step] for each in field.others if isinstance(each.get(step), dict)]
        path = f"{field.path}{suffix}".removeprefix(".")
        return _Field(path, wanted, live, fields_of(ours.get(step)), others)

    if isinstance(field.wanted, dict):
        live_fields = field.live if isinstance(field.live, dict) else {}
        for name, value in field.wanted.items():
            yield below(f".{name}", f"f:{name}", value, live_fields.get(name))
    elif isinstance(field.wanted, list):
        live_items = field.live if isinstance(field.live, list) else []
        keys = {step: json.loads(step[2:]) for step in ours if step[:2] in ("k:", "v:")}
        for position, item in enumerate(field.wanted):
            step = _step_of(item, keys)
            live = next((each for each in live_items if step and _has_key(each, keys[step])), None)
            yield below(f"[{position}]", step, item, live)


def _step_of(item: object, keys: Json) -> str:
    """A port that leaves its protocol to the default fits the key of each protocol, and means TCP."""
    fitting = [step for step, key in keys.items() if _has_key(item, key)]
    return min(fitting, key=lambda step: '"TCP"' not in step, default="")


def _has_key(item: object, key: object) -> bool:
    if isinstance(item, dict) and isinstance(key, dict):
        return all(item.get(name, value) == value for name, value in key.items())
    return item == key


def _says_something(value: object) -> bool:
    """Nobody need own an empty list, or a map with nothing else in it."""
    if isinstance(value, dict):
        return any(map(_says_something, value.values()))
    return value not in (None, [])


def _was_replaced(field: _Field) -> bool:
    """Whether an empty value has been removed or replaced whole, and not only added to."""
    name = field.path.rpartition(".")[2]
    if field.live is None:  # An empty map can mean much, as `emptyDir` does.
        return field.wanted == {} and name not in _PLAIN_MAPS
    if not _says_something(field.live):
        return False
    if field.others:  # They show whether anybody owns just a part of it.
        return not any(field.others)
    if isinstance(field.wanted, list):
        return name not in _LISTS_BY_ITEM
    return name in _ATOMIC_MAPS


def _has_all_of(live: object, wanted: object) -> bool:
    """Defaults may have been added, and values that say nothing dropped."""
    if isinstance(wanted, dict) and isinstance(live, dict | None):
        return all(_has_all_of((live or {}).get(name), value) for name, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(live) == len(wanted) and all(map(_has_all_of, live, wanted))
    return live == wanted or (live is None and not wanted)
