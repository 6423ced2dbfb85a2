"""Fields that a kind keeps in another place than the model does, as tables of moves."""

from itertools import product
from typing import Any, TypeAlias

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.kinds import V1BETA1, V1BETA2, Kind
from reconcile.wire.sources.clients import as_dict

Path: TypeAlias = tuple[str, ...]
# Pairs of the place on the wire and the place in the model. A field comes before any that holds it.
Moves: TypeAlias = tuple[tuple[Path, Path], ...]


def _moves(places: dict[str, str]) -> Moves:
    return tuple((tuple(wire.split(".")), tuple(model.split("."))) for wire, model in places.items())


_FLAT_SELECTOR = _moves({"spec.selector": "spec.selector.matchLabels"})
_LEGACY = (
    "updatedReplicas",
    "fullyLabeledReplicas",
    "readyReplicas",
    "availableReplicas",
    "unavailableReplicas",
)
_CURRENT = ("readyReplicas", "availableReplicas", "upToDateReplicas")
_BOTH_MACHINE_KINDS = {
    "spec.minReadySeconds": "spec.template.spec.minReadySeconds",
    "spec.machineNamingStrategy": "spec.machineNaming",
    **{f"status.{name}": f"status.deprecated.v1beta1.{name}" for name in (*_LEGACY, "conditions")},
    **{f"status.v1beta2.{name}": f"status.{name}" for name in (*_CURRENT, "conditions")},
}
_MOVES: dict[tuple[str, str], Moves] = {
    ("v1", "ReplicationController"): _FLAT_SELECTOR,
    ("apps.openshift.io/v1", "DeploymentConfig"): _FLAT_SELECTOR,
    (V1BETA1, "Machine"): _moves(
        {"status.conditions": "status.legacy", "status.v1beta2.conditions": "status.conditions"}
    ),
    (V1BETA1, "MachineSet"): _moves({"spec.deletePolicy": "spec.deletion.order", **_BOTH_MACHINE_KINDS}),
    (V1BETA1, "MachineDeployment"): _moves(
        {
            "spec.strategy.rollingUpdate.deletePolicy": "spec.deletion.order",
            "spec.strategy": "spec.rollout.strategy",
            "spec.rolloutAfter": "spec.rollout.after",
            **_BOTH_MACHINE_KINDS,
        }
    ),
}


def _misplaced(version: str, kind_name: str) -> dict[str, str]:
    """The fields of `spec` that only the other API version has, each with its place in this one."""
    places: dict[str, str] = {}
    for old, new in _MOVES[V1BETA1, kind_name]:
        wrong, right = (new, old) if version == V1BETA1 else (old, new)
        if wrong[0] == "spec" and wrong[1] != "template":
            places.setdefault(wrong[1], ".".join(right[:3]))
    return places


_OF_THE_OTHER_VERSION = {
    pair: _misplaced(*pair) for pair in product((V1BETA1, V1BETA2), ("MachineDeployment", "MachineSet"))
}


def to_model_shape(kind: Kind, data: Json) -> Json:
    if misplaced := _OF_THE_OTHER_VERSION.get((kind.api_version, kind.name)):
        _refuse_other_version(kind, data, misplaced)
    moves = _MOVES.get((kind.api_version, kind.name))
    return _moved(data, moves) if moves else data


def to_wire_shape(kind: Kind, data: Json) -> Json:
    moves = _MOVES.get((kind.api_version, kind.name))
    return _moved(data, tuple((model, wire) for wire, model in moves)) if moves else data


def wire_path(kind: Kind, path: str) -> str:
    """Where the caller wrote the field that the model has at this path."""
    for wire, model in _MOVES.get((kind.api_version, kind.name), ()):
        prefix = ".".join(model)
        if path == prefix or path.startswith((f"{prefix}.", f"{prefix}[")):
            return ".".join(wire) + path.removeprefix(prefix)
    return path


def _refuse_other_version(kind: Kind, data: Json, misplaced: dict[str, str]) -> None:
    """A field of the other version would be ignored, and a rollout would go by the defaults."""
    spec = as_dict(data.get("spec") or {}, "spec")
    for name, place in misplaced.items():
        if spec.get(name) is not None:
            raise InvalidInput(f"spec.{name}", f"is not in {kind.api_version}: see {place}")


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
    value = _take(child, path, depth + 1)
    if value is not None and not child:
        del parent[name]
    return value


def _put(parent: Json, path: Path, value: object) -> None:
    for depth, name in enumerate(path[:-1], 1):
        child = parent[name] = dict(as_dict(parent.get(name) or {}, ".".join(path[:depth])))
        parent = child
    parent[path[-1]] = value
