"""Protecting a machine's Node from the autoscaler for a while, and leaving no trace of that.

The autoscaler spares a Node whose `scale-down-disabled` is "true". Plans write no Node. They put the value
into the Machine's `spec.metadata`, which OpenShift keeps copying to the Node, and never removes from it.

    to         the Machine's value     our note on the Machine
    protect    "true"                  the value that it had, or ""
    undo       "false"
    finish     the one that it had     is removed                   once the Node shows "false"

A "false" that stayed would overwrite the Node's value whenever its owner tried to protect it.
"""

from reconcile.model.frozen import Json
from reconcile.model.openshift_machineset import (
    SCALE_DOWN_DISABLED,
    SCALE_DOWN_DISABLED_BEFORE,
    OpenShiftMachineSet,
)
from reconcile.planners.openshift_machineset.health import MachineHealth
from reconcile.wire.merge_patch import merged


def has_note(health: MachineHealth) -> bool:
    return _note(health) is not None


def is_protected_by_us(health: MachineHealth) -> bool:
    return _is_ours(health) and health.machine.spec.scale_down_disabled == "true"


def protecting(health: MachineHealth) -> Json:
    """The patch that protects it. It is empty if it is protected already, or may be."""
    value = health.machine.spec.scale_down_disabled
    if _is_ours(health):
        return _setting("true") if value == "false" else {}
    is_node_unseen = bool(health.node_name) and health.node is None
    if is_node_unseen or "true" in (value, _value_on_node(health)):
        return {}
    return _setting("true") | _noting(value or "")


def protecting_aside(health: MachineHealth) -> Json:
    """Its owner's "true" is noted too, since on a machine that is aside one without a note counts as ours."""
    if not has_note(health) and health.machine.spec.scale_down_disabled == "true":
        return _noting("true")
    return protecting(health)


def unprotecting(health: MachineHealth) -> Json:
    """The next patch on the way back. It is empty if nothing is ours, or the Node has yet to follow."""
    before = _note(health)
    return {} if before is None else _going_back_to(before, health)


def unprotecting_aside(health: MachineHealth, machine_set: OpenShiftMachineSet) -> Json:
    """Up to 0.3.0 a machine was set aside without a note. It then had what its template has."""
    if has_note(health) or health.machine.spec.scale_down_disabled != "true":
        return unprotecting(health)
    before = machine_set.spec.template.spec.scale_down_disabled or ""
    return merged(_noting(before), _going_back_to(before, health), keep_nulls=True)


def _going_back_to(before: str, health: MachineHealth) -> Json:
    if before == "true":
        return _noting(None)
    value = health.machine.spec.scale_down_disabled
    node_shows_false = _value_on_node(health) == "false"
    if not health.node_name or (node_shows_false and value != "true"):
        return _setting(before or None) | _noting(None)
    # A "false" that the Node has from earlier could not be told from the one that is to come.
    if value == "false" or node_shows_false:
        return {}
    return _setting("false")


def _is_ours(health: MachineHealth) -> bool:
    return _note(health) not in (None, "true")


def _note(health: MachineHealth) -> str | None:
    return health.machine.metadata.annotations.get(SCALE_DOWN_DISABLED_BEFORE)


def _value_on_node(health: MachineHealth) -> str | None:
    if not health.node:
        return None
    return health.node.metadata.annotations.get(SCALE_DOWN_DISABLED)


def _setting(value: str | None) -> Json:
    return {"spec": {"metadata": {"annotations": {SCALE_DOWN_DISABLED: value}}}}


def _noting(before: str | None) -> Json:
    return {"metadata": {"annotations": {SCALE_DOWN_DISABLED_BEFORE: before}}}
