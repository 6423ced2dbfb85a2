"""Bringing a set's labels and selector in line with its deployment's, without losing a machine on the way.

A set that an installer made is taken over like this, and a deployment's new selector arrives like this.
"""

from collections.abc import Mapping

from attrs import evolve

from reconcile.model.actions import Action, Relabel, Update
from reconcile.model.frozen import Labels
from reconcile.model.machinedeployment import DEPLOYMENT_NAME, MACHINE_TEMPLATE_HASH, MachineSet
from reconcile.model.selectors import Selector
from reconcile.planners.machinedeployment.machine_sets import departed, fresh_identity
from reconcile.planners.machinedeployment.observed import ObservedMachineDeployment
from reconcile.rules.context import Fault
from reconcile.rules.metadata import RelabelResult, changed, label_members
from reconcile.wire.converter import unstructure
from reconcile.wire.merge_patch import patch_between


def hash_labels(observed: ObservedMachineDeployment) -> dict[str, str]:
    """Each set's hash: the one that it has, or else a new one."""
    hashes: dict[str, str] = {}
    for machine_set in observed.sets:
        present = machine_set.metadata.labels.get(
            MACHINE_TEMPLATE_HASH
        ) or machine_set.spec.template.metadata.labels.get(MACHINE_TEMPLATE_HASH)
        if present:
            hashes[machine_set.name] = present
    for machine_set in observed.sets:
        if machine_set.name not in hashes:
            hashes[machine_set.name] = fresh_identity(
                observed, machine_set.spec.template.spec.identity, set(hashes.values())
            )[1]
    return hashes


def is_being_taken_over(machine_set: MachineSet) -> bool:
    """While it is, no set is made: its selector could match a new set's machines too."""
    meta = machine_set.metadata
    return not (MACHINE_TEMPLATE_HASH in meta.labels or _is_narrowed(machine_set) or meta.deletion_timestamp)


def _is_narrowed(machine_set: MachineSet) -> bool:
    return MACHINE_TEMPLATE_HASH in machine_set.spec.selector.match_labels


def relabel(
    observed: ObservedMachineDeployment, machine_set: MachineSet, template_hash: str
) -> RelabelResult:
    spec, selector = observed.deployment.spec, machine_set.spec.selector
    own_hash = {MACHINE_TEMPLATE_HASH: template_hash}
    labels = {**spec.template.metadata.labels, **own_hash}
    selected = {**spec.selector.match_labels, **own_hash}
    if selector.match_labels == selected and selector.match_expressions == spec.selector.match_expressions:
        return RelabelResult(_finish(observed, machine_set, labels, selector))
    wanted = spec.selector.narrowed(own_hash)
    if machine_set.metadata.deletion_timestamp:
        return RelabelResult()
    if _is_narrowed(machine_set) and (
        observed.context.reproduces(Fault.ABRUPT_SELECTOR) or _only_widens(selector, wanted)
    ):
        return RelabelResult(_finish(observed, machine_set, labels, wanted))

    # A label that the present selector forbids can go on the machines only once the selector has let go
    # of it, and that is safe only once the hash keeps the set to its own machines.
    forbidden = {
        key
        for key in labels
        if not selector.matches(machine_set.spec.template.metadata.labels.updated({key: labels[key]}))
    }
    if forbidden and _is_narrowed(machine_set):
        return RelabelResult(
            _select(machine_set, _without(selector, forbidden), "the labels that it selects by are changing")
        )
    progress = _label_machines(observed, machine_set, {key: labels[key] for key in labels.keys() - forbidden})
    if not progress.finished:
        return progress
    if forbidden:
        return RelabelResult(
            _select(machine_set, selector.narrowed(own_hash), "all of its machines have the hash")
        )
    return RelabelResult(_finish(observed, machine_set, labels, wanted))


def _label_machines(
    observed: ObservedMachineDeployment, machine_set: MachineSet, labels: dict[str, str]
) -> RelabelResult:
    members = observed.machines_of(machine_set)
    labelled = sum(labels.items() <= each.metadata.labels.items() for each in members)
    if not members:  # The caller passed no Machines, so only the set's own count can tell.
        labelled = machine_set.status.deprecated.v1beta1.fully_labeled_replicas or 0
    return label_members(machine_set, labels, members, reported=machine_set.machines, labelled=labelled)


def _finish(
    observed: ObservedMachineDeployment,
    machine_set: MachineSet,
    labels: Mapping[str, str],
    selector: Selector,
) -> list[Action]:
    gone = departed(machine_set, "labels", labels)
    if _is_narrowed(machine_set):
        gone |= {key: None for key in machine_set.spec.selector.match_labels if key not in labels}
    actions: list[Action] = []
    reason = "its labels follow those of the deployment's template"
    if changes := changed(machine_set.spec.template.metadata.labels, {**gone, **labels}):
        actions.append(
            Relabel(
                machine_set.name,
                changes,
                "template",
                reason=reason,
                target=machine_set.ref,
                code="Relabelled",
            )
        )
    if changes := changed(
        machine_set.metadata.labels, {**gone, **labels, DEPLOYMENT_NAME: observed.deployment.name}
    ):
        actions.append(
            Relabel(machine_set.name, changes, reason=reason, target=machine_set.ref, code="Relabelled")
        )
    if selector is not machine_set.spec.selector:
        # First, so that a plan cut off after it leaves a selector that the template still matches.
        actions[:0] = _select(machine_set, selector, "all of its machines match the new selector")
    return actions


def _select(machine_set: MachineSet, selector: Selector, reason: str) -> list[Action]:
    if selector.match_expressions == machine_set.spec.selector.match_expressions:
        changes = patch_between(machine_set.spec.selector.match_labels, selector.match_labels)
        return [
            Relabel(
                machine_set.name,
                changes,
                "selector",
                reason=reason,
                target=machine_set.ref,
                code="Relabelled",
            )
        ]
    patch = {
        "spec": {"selector": patch_between(unstructure(machine_set.spec.selector), unstructure(selector))}
    }
    return [Update(machine_set.name, patch, reason=reason, target=machine_set.ref, code="Relabelled")]


def _only_widens(selector: Selector, wanted: Selector) -> bool:
    same_terms = wanted.match_labels.items() <= selector.match_labels.items()
    return same_terms and set(wanted.match_expressions) <= set(selector.match_expressions)


def _without(selector: Selector, keys: set[str]) -> Selector:
    return evolve(
        selector,
        match_labels=Labels({key: value for key, value in selector.match_labels.items() if key not in keys}),
        match_expressions=tuple(each for each in selector.match_expressions if each.key not in keys),
    )
