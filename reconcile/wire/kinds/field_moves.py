"""Fields that a kind keeps in another place than the model does, as tables of moves.

A ReplicationController's `spec.selector`, for one, is the model's `spec.selector.matchLabels`. Reading moves
such fields, and writing and error messages move them back.
"""

from typing import Any, TypeAlias

from reconcile.model.frozen import Json
from reconcile.wire.sources.clients import as_dict

Path: TypeAlias = tuple[str, ...]
# Pairs of the place on the wire and the place in the model. A field comes before any that holds it.
Moves: TypeAlias = tuple[tuple[Path, Path], ...]


def moves_of(places: dict[str, str]) -> Moves:
    return tuple((tuple(wire.split(".")), tuple(model.split("."))) for wire, model in places.items())


FLAT_SELECTOR = moves_of({"spec.selector": "spec.selector.matchLabels"})


def to_model_shape(moves: Moves, data: Json) -> Json:
    return _moved(data, moves) if moves else data


def to_wire_shape(moves: Moves, data: Json) -> Json:
    if not moves:
        return data
    return _moved(data, tuple((model, wire) for wire, model in moves))


def wire_path(moves: Moves, path: str) -> str:
    """Where the caller wrote the field that the model has at this path."""
    for wire, model in moves:
        prefix = ".".join(model)
        if path == prefix or path.startswith((f"{prefix}.", f"{prefix}[")):
            return ".".join(wire) + path.removeprefix(prefix)
    return path


def _moved(data: Json, moves: Moves) -> Json:
    # Everything is taken out before anything is put back, because some fields swap places.
    data = dict(data)
    taken = [(target, _take(data, source, 0)) for source, target in moves]
    for target, value in reversed(taken):
        if value is not None:
            _put(data, target, value)
    return data


def _take(parent: Json, path: Path, depth: int) -> Any:
    name = path[depth]
    if depth == len(path) - 1 or parent.get(name) is None:
        return parent.pop(name, None)
    child = parent[name] = dict(as_dict(parent[name], ".".join(path[: depth + 1])))
    was_empty = not child
    value = _take(child, path, depth + 1)
    if not (child or was_empty):
        del parent[name]
    return value


def _put(parent: Json, path: Path, value: object) -> None:
    for depth, name in enumerate(path[:-1], 1):
        child = parent[name] = dict(as_dict(parent.get(name) or {}, ".".join(path[:depth])))
        parent = child
    parent[path[-1]] = value
