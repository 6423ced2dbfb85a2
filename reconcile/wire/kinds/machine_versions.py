"""Where Cluster API's v1beta1 keeps the fields that the model holds as v1beta2 does."""

from reconcile.model.kinds import V1BETA1
from reconcile.wire.kinds.shapes import Moves, moves_of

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
