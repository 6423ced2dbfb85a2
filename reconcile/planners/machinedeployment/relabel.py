"""Bringing a set's labels and selector in line with its deployment's, without losing a machine on the way.

A set that an installer made is taken over like this, and a deployment's new selector arrives like this. A set
is *narrowed* once its selector has its own hash, which keeps it to its own machines whatever else changes.
"""

from attrs import evolve

from reconcile.model import machinedeployment as keys
from reconcile.model.actions import Action
from reconcile.model.frozen import Labels
from reconcile.model.machinedeployment import MachineSet
from reconcile.model.selectors import Selector
from reconcile.planners.machinedeployment.machine_sets import departed, unused_name_and_hash
from reconcile.planners.machinedeployment.observed import ObservedMachineDeployment
from reconcile.rules import writes
from reconcile.rules.context import Fault
from reconcile.rules.relabel import RelabelResult, label_members
from reconcile.wire.converter import unstructure
from reconcile.wire.merge_patch import patch_between

_HASH = keys.MACHINE_TEMPLATE_HASH


def hash_labels(observed: ObservedMachineDeployment) -> dict[str, str]:
    """Each set's hash: the one that it has, or else a new one."""
    hashes = {
        each.name: each.metadata.labels.get(_HASH) or each.spec.template.metadata.labels.get(_HASH, "")
        for each in observed.sets
    }
    for each in observed.sets:
        if not hashes[each.name]:
            _, hashes[each.name] = unused_name_and_hash(
                observed, each.spec.template.spec, set(hashes.values())
            )
    return hashes


def is_being_taken_over(machine_set: MachineSet) -> bool:
    """While it is, no set is made: its selector could match a new set's machines too."""
    meta = machine_set.metadata
    return not (_HASH in meta.labels or _is_narrowed(machine_set) or meta.deletion_timestamp)


def _is_narrowed(machine_set: MachineSet) -> bool:
    return _HASH in machine_set.spec.selector.match_labels


def relabel(
    observed: ObservedMachineDeployment, machine_set: MachineSet, template_hash: str
) -> RelabelResult:
    spec = observed.deployment.spec
    selector = machine_set.spec.selector
    own_hash = {_HASH: template_hash}
    labels = {**spec.template.metadata.labels, **own_hash}
    has_labels = selector.match_labels == {**spec.selector.match_labels, **own_hash}
    if has_labels and selector.match_expressions == spec.selector.match_expressions:
        return RelabelResult(_label_set(observed, machine_set, labels))
    if machine_set.metadata.deletion_timestamp:
        return RelabelResult()

    wanted = spec.selector.narrowed(own_hash)
    loses_none = _only_widens(selector, wanted) or observed.context.reproduces(Fault.ABRUPT_SELECTOR)
    if not (_is_narrowed(machine_set) and loses_none):
        step = _label_machines(observed, machine_set, labels)
        if not step.finished:
            return step
    # The selector comes first, so that a plan cut off after it leaves one that the template still matches.
    selecting = _select(machine_set, wanted, "all of its machines match the new selector")
    return RelabelResult([selecting, *_label_set(observed, machine_set, labels)])


def _label_machines(
    observed: ObservedMachineDeployment, machine_set: MachineSet, labels: dict[str, str]
) -> RelabelResult:
    """A label that the selector forbids waits for it to let go, which is safe only once it is narrowed."""
    selector = machine_set.spec.selector
    present = machine_set.spec.template.metadata.labels
    forbidden = {key for key, value in labels.items() if not selector.matches({**present, key: value})}
    if forbidden and _is_narrowed(machine_set):
        reason = "the labels that it selects by are changing"
        return RelabelResult([_select(machine_set, _without(selector, forbidden), reason)])
    allowed = {key: value for key, value in labels.items() if key not in forbidden}
    members = observed.members_of(machine_set)
    labelled = sum(allowed.items() <= each.metadata.labels.items() for each in members)
    if not members:  # The caller passed no Machines, so only the set's own count can tell.
        labelled = machine_set.status.deprecated.v1beta1.fully_labeled_replicas or 0
    step = label_members(machine_set, allowed, members, reported=machine_set.machines, labelled=labelled)
    if step.finished and forbidden:
        narrowed = selector.narrowed({_HASH: labels[_HASH]})
        return RelabelResult([_select(machine_set, narrowed, "all of its machines have the hash")])
    return step


def _label_set(
    observed: ObservedMachineDeployment, machine_set: MachineSet, labels: dict[str, str]
) -> list[Action]:
    gone = departed(machine_set, "labels", labels)
    if _is_narrowed(machine_set):
        gone |= {key: None for key in machine_set.spec.selector.match_labels if key not in labels}
    actions: list[Action] = []
    wanted = {**gone, **labels}
    reason = "its labels follow those of the deployment's template"
    if changes := writes.changed(machine_set.spec.template.metadata.labels, wanted):
        actions.append(writes.relabel(machine_set, changes, reason, "template"))
    wanted[keys.DEPLOYMENT_NAME] = observed.deployment.name
    if changes := writes.changed(machine_set.metadata.labels, wanted):
        actions.append(writes.relabel(machine_set, changes, reason))
    return actions


def _select(machine_set: MachineSet, wanted: Selector, reason: str) -> Action:
    present = machine_set.spec.selector
    if wanted.match_expressions == present.match_expressions:
        changes = patch_between(present.match_labels, wanted.match_labels)
        return writes.relabel(machine_set, changes, reason, "selector")
    patch = {"spec": {"selector": patch_between(unstructure(present), unstructure(wanted))}}
    return writes.update(machine_set, patch, reason, "Relabelled")


def _only_widens(selector: Selector, wanted: Selector) -> bool:
    same_terms = wanted.match_labels.items() <= selector.match_labels.items()
    return same_terms and set(wanted.match_expressions) <= set(selector.match_expressions)


def _without(selector: Selector, keys: set[str]) -> Selector:
    return evolve(
        selector,
        match_labels=Labels({key: value for key, value in selector.match_labels.items() if key not in keys}),
        match_expressions=tuple(each for each in selector.match_expressions if each.key not in keys),
    )
