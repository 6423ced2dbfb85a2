"""How `kubectl apply` merges a manifest into a live object, client-side and server-side.

What the manifest has wins. What it lacks goes if it was ours, and otherwise stays.
"""

import json
from collections import deque
from collections.abc import Iterator
from typing import Any, TypeAlias

from reconcile.model.frozen import Json

# The merge keys of lists, by their field's name. The live tests hold them to a server's OpenAPI document.
_BY_NAME = ["containers", "initContainers", "ephemeralContainers", "env", "volumes", "imagePullSecrets"]
_BY_NAME += ["resourceClaims", "schedulingGates"]
CLIENT_KEYS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_BY_NAME, ("name",)),
    "hostAliases": ("ip",),
    "ownerReferences": ("uid",),
    "ports": ("containerPort",),
    "topologySpreadConstraints": ("topologyKey",),
    "volumeDevices": ("devicePath",),
    "volumeMounts": ("mountPath",),
}
SERVER_KEYS = CLIENT_KEYS | {
    "claims": ("name",),
    "ports": ("containerPort", "protocol"),
    "topologySpreadConstraints": ("topologyKey", "whenUnsatisfiable"),
}
# Client-side, these keep only the manifest's keys once anything in them changes.
RETAINING = frozenset(("strategy", "volumes", "resourceClaims"))
# Server-side, these maps are replaced whole.
ATOMIC = {"selector", "labelSelector", "nodeSelector", "requiredDuringSchedulingIgnoredDuringExecution"}
ATOMIC |= {"dataSource", "secretRef", "nodePublishSecretRef", "configMapKeyRef", "secretKeyRef"}
ATOMIC |= {"fileKeyRef", "fieldRef", "resourceFieldRef"}

_Items: TypeAlias = dict[str, Json]


def client_side(live: Any, wanted: Any, last: Any, field: str = "", *, has_schema: bool) -> Any:
    """`last` is what was applied before. Without a schema, as for a custom kind, no list has a merge key."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        last = last if isinstance(last, dict) else {}
        result = {key: value for key, value in live.items() if key in wanted or key not in last}
        for key, value in wanted.items():
            result[key] = client_side(live.get(key), value, last.get(key), key, has_schema=has_schema)
        if has_schema and field in RETAINING and wanted and result != live:
            result = {key: value for key, value in result.items() if key in wanted}
        return {key: value for key, value in result.items() if value is not None}
    keys = CLIENT_KEYS.get(field) if has_schema else None
    present = keyed(live, keys)
    given = keyed(wanted, keys)
    if present is None or given is None:
        return wanted
    ours = keyed(last, keys) or {}
    items = {key: item for key, item in present.items() if key in given or key not in ours}
    for key, item in given.items():
        items[key] = client_side(present.get(key), item, ours.get(key), field, has_schema=True)
    return [items[key] for key in _client_order(present, given, items) if key in items]


def server_side(
    live: Any, wanted: Any, ours: Json, theirs: list[Json], field: str = "", *, has_schema: bool
) -> Any:
    """`ours` and `theirs` are the managers' `fieldsV1` at this place. Conflicts are forced."""
    keys = SERVER_KEYS.get(field) if has_schema else None
    is_map = isinstance(live, dict) and isinstance(wanted, dict) and not (has_schema and field in ATOMIC)
    present, given = (live, wanted) if is_map else (keyed(live, keys), keyed(wanted, keys))
    if present is None or given is None:
        return wanted
    result = {}
    for key in {**present, **given} if is_map else _server_order(present, given):
        step, name = (f"f:{key}", key) if is_map else (f"k:{key}", "")
        value = present.get(key)
        mine = ours.get(step)
        others = [each[step] for each in theirs if step in each]
        # To own a field of a list's item is not to own the item.
        is_shared = any(is_map or not each or "." in each for each in others)
        if key in given:
            result[key] = server_side(value, given[key], mine or {}, others, name, has_schema=has_schema)
        elif mine is None or (is_shared and not mine):
            result[key] = value
        elif is_shared:  # Only our part of it goes, as if we had applied it empty.
            empty = {} if is_map else json.loads(key)
            empty = [] if isinstance(value, list) else empty
            result[key] = server_side(value, empty, mine, others, name, has_schema=has_schema)
    return result if is_map else list(result.values())


def keyed(items: object, keys: tuple[str, ...] | None) -> _Items | None:
    """A list's items by their key as `fieldsV1` spells it, or None if the list cannot be merged."""
    if not (keys and isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        return None
    by_key = {}
    for item in items:
        identity = {key: item.get(key, "TCP" if key == "protocol" else None) for key in keys}
        by_key[json.dumps(identity, separators=(",", ":"))] = item
    return by_key if len(by_key) == len(items) else None


def _client_order(present: _Items, given: _Items, kept: _Items) -> Iterator[str]:
    """Others' items stay ahead of those of ours that they were ahead of.

    A new item does not wait for them.
    """
    places = {key: place for place, key in enumerate(present)}
    others = deque(key for key in present if key not in given and key in kept)
    for key in given:
        while others and places[others[0]] < places.get(key, -1):
            yield others.popleft()
        yield key
    yield from others


def _server_order(present: _Items, given: _Items) -> Iterator[str]:
    """The same, except that a new item goes as late as it can: just before the next of ours that exists."""
    ahead = deque(present)
    shared = deque(key for key in given if key in present)
    for key in given:
        while ahead and not (shared and ahead[0] == shared[0]):
            passed = ahead.popleft()
            if passed not in given:
                yield passed
        if key in present:
            shared.popleft()
            if ahead:
                ahead.popleft()
        yield key
    yield from (key for key in ahead if key not in given)


def fields_in(value: object, field: str = "", *, has_schema: bool) -> Json:
    """The `fieldsV1` of a manager that has applied this value."""
    if isinstance(value, dict) and not (has_schema and field in ATOMIC):
        return {f"f:{name}": fields_in(item, name, has_schema=has_schema) for name, item in value.items()}
    items = keyed(value, SERVER_KEYS.get(field) if has_schema else None) or {}
    return {f"k:{key}": {".": {}, **fields_in(item, has_schema=True)} for key, item in items.items()}
