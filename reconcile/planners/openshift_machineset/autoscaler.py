"""The writes that the cluster autoscaler makes necessary. None waits for the set, or for the end of a pause.

To remove a machine, the autoscaler taints its Node and drains it, marks the Machine, and lowers `replicas`.
The set's controller then deletes one of its members, the marked one if it can see that.
"""

from attrs import evolve

from reconcile.model.actions import Action
from reconcile.planners.openshift_machineset.health import MachineHealth
from reconcile.planners.openshift_machineset.observed import ObservedMachineSet
from reconcile.planners.openshift_machineset.protection import is_protected_by_us, protecting, unprotecting
from reconcile.planners.openshift_machineset.record import store
from reconcile.rules import writes
from reconcile.waits import listed


def retire_unneeded(observed: ObservedMachineSet) -> list[Action]:
    """Delete what is aside and tainted. The autoscaler then leaves `replicas` alone.

    If it did lower them, the controller could not see this machine, and would delete another.
    """
    tainted = [each for each in observed.set_aside if each.is_tainted]
    record = observed.record
    actions: list[Action] = []
    if awaited := [each.name for each in tainted if each.name in (record.replacing or ())]:
        record = evolve(record, unneeded=tuple(sorted({*record.unneeded, *awaited})))
        reason = f"the autoscaler has no use for {listed(awaited)}, so no replacement is due"
        actions += store(observed.machine_set, record, reason, "ProgressRecorded")
    for each in tainted:
        reason = f"it was set aside, and the autoscaler is removing its Node {each.node_name}"
        actions.append(writes.delete(each.machine, reason, "MachineRetired"))
    return actions


def protect(observed: ObservedMachineSet) -> list[Action]:
    """One that is aside was protected as it went, unless its owner had done that, and has now undone it."""
    if not observed.machine_set.is_autoscaled:
        return []
    reason = "the autoscaler is to spare its Node until the machines that are being replaced have gone"
    return [
        writes.update(each.machine, patch, reason, "NodeProtected")
        for each in (*observed.set_aside, *_replacements_to_protect(observed))
        if (patch := protecting(each))
    ]


def unprotect(observed: ObservedMachineSet) -> list[Action]:
    reason = "its Node no longer needs this rollout's protection from the autoscaler"
    spared = {each.name for each in _replacements_to_protect(observed)}
    return [
        writes.update(each.machine, patch, reason, "NodeUnprotected")
        for each in observed.members
        if each.name not in spared and (patch := unprotecting(each))
    ]


def _replacements_to_protect(observed: ObservedMachineSet) -> list[MachineHealth]:
    """Until the old machine has gone it may hold the pods, and the autoscaler removes an empty Node."""
    if not (observed.machine_set.is_autoscaled and (observed.set_aside or observed.deleting)):
        return []
    new = {each.name for each in observed.replacements.members if not _is_hopeless(each)}
    return [each for each in observed.members if each.name in new or is_protected_by_us(each)]


def _is_hopeless(member: MachineHealth) -> bool:
    return member.machine.status.phase == "Failed" or (member.is_broken and bool(member.outdated_in))
