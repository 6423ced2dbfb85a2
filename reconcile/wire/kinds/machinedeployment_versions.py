"""Where Cluster API's v1beta1 keeps the fields that the model holds as v1beta2 does."""

from reconcile.model.durations import seconds_in
from reconcile.model.frozen import Json
from reconcile.model.kinds import V1BETA1, V1BETA2
from reconcile.model.machinedeployment import MachineSpec
from reconcile.wire.kinds.checks import require
from reconcile.wire.kinds.field_moves import Moves, moves_of
from reconcile.wire.sources.clients import as_dict

_LEGACY = [f"{word}Replicas" for word in ("updated", "fullyLabeled", "ready", "available", "unavailable")]
_CURRENT = ("readyReplicas", "availableReplicas", "upToDateReplicas")


_BOTH_MACHINE_KINDS = {
    "spec.minReadySeconds": "spec.template.spec.minReadySeconds",
    "spec.machineNamingStrategy": "spec.machineNaming",
    **{f"status.{name}": f"status.deprecated.v1beta1.{name}" for name in (*_LEGACY, "conditions")},
    **{f"status.v1beta2.{name}": f"status.{name}" for name in (*_CURRENT, "conditions")},
}


OLD_MACHINE = moves_of(
    {"status.conditions": "status.legacy", "status.v1beta2.conditions": "status.conditions"}
)
OLD_SET = moves_of({"spec.deletePolicy": "spec.deletion.order", **_BOTH_MACHINE_KINDS})
OLD_DEPLOYMENT = moves_of(
    {
        "spec.strategy.rollingUpdate.deletePolicy": "spec.deletion.order",
        "spec.strategy": "spec.rollout.strategy",
        "spec.rolloutAfter": "spec.rollout.after",
        **_BOTH_MACHINE_KINDS,
    }
)


def misplaced_in(version: str, moves: Moves) -> dict[str, str]:
    """The fields of `spec` that only the other API version has, each with its place in this one."""
    places: dict[str, str] = {}
    for old, new in moves:
        wrong, right = (new, old) if version == V1BETA1 else (old, new)
        if wrong[0] == "spec" and wrong[1] != "template":
            places.setdefault(wrong[1], ".".join(right[:3]))
    return places


NODE_TIMEOUTS = ("nodeDrainTimeout", "nodeVolumeDetachTimeout", "nodeDeletionTimeout")
# By the version that lacks them: the fields of a machine's spec, and of its references.
_LACKS = {V1BETA1: (("deletion",), ("apiGroup",)), V1BETA2: (NODE_TIMEOUTS, ("apiVersion", "namespace"))}


def without_empties(fields: Json) -> Json:
    """As the server stores them. A v1beta2 server even refuses an empty list."""
    kept = {
        name: without_empties(value) if isinstance(value, dict) else value for name, value in fields.items()
    }
    return {name: value for name, value in kept.items() if value not in (None, [], {})}


def in_place_fields(machine: MachineSpec) -> Json:
    """Those that the model does not know, in a form that compares as they do once stored."""
    fields = without_empties(machine.extra.thaw())
    for name in fields.keys() & NODE_TIMEOUTS:
        seconds = seconds_in(fields[name])
        fields[name] = fields[name] if seconds is None else int(seconds)
    return {**fields, "minReadySeconds": machine.min_ready_seconds or 0}


def check_version_has(version: str, machine: Json, path: str) -> None:
    own, of_references = _LACKS[version]
    bootstrap = as_dict(machine.get("bootstrap") or {}, f"{path}.bootstrap")
    for at, part, lacking in (
        (path, machine, own),
        (f"{path}.infrastructureRef", machine.get("infrastructureRef"), of_references),
        (f"{path}.bootstrap.configRef", bootstrap.get("configRef"), of_references),
    ):
        for name in lacking:
            require(not as_dict(part or {}, at).get(name), f"{at}.{name}", f"is not in {version}")
