"""Giving adopted sets, and their pods, the pod-template-hash that tells revisions apart."""

from itertools import count

from reconcile.model.actions import Action, Relabel
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.rules.metadata import RelabelResult, label_members
from reconcile.waits import Wait
from reconcile.wire.templates.digest import digest
from reconcile.wire.templates.stored import stored_template

_NOTHING_TO_DO = RelabelResult()


def relabel_sets(observed: ObservedDeployment) -> RelabelResult:
    policy = observed.context.policy
    if not policy.relabel or observed.deployment.metadata.deletion_timestamp:
        return _NOTHING_TO_DO
    unfinished = [each for each in observed.sets if _lacks_hash(each, policy.mutable_selectors)]
    if not unfinished:
        return _NOTHING_TO_DO
    actions: list[Action] = []
    waiting: list[Wait] = []
    names = {each.name for each in unfinished}
    taken = {_present_hash(each) for each in observed.sets if each.name not in names}
    reserved = {_present_hash(each) for each in observed.sets}
    for replica_set in unfinished:
        value = _choose_value(replica_set, taken, reserved)
        taken.add(value)
        progress = _next_step(observed, replica_set, {POD_TEMPLATE_HASH: value})
        actions += progress.actions
        waiting += progress.waiting
    return RelabelResult(actions, waiting)


def _lacks_hash(adopted: PodSet, in_selector_too: bool) -> bool:
    meta, spec = adopted.metadata, adopted.spec
    return not meta.deletion_timestamp and (
        POD_TEMPLATE_HASH not in meta.labels
        or POD_TEMPLATE_HASH not in spec.template.metadata.labels
        or (in_selector_too and POD_TEMPLATE_HASH not in spec.selector.match_labels)
    )


def _present_hash(adopted: PodSet) -> str | None:
    return adopted.spec.template.metadata.labels.get(
        POD_TEMPLATE_HASH, adopted.metadata.labels.get(POD_TEMPLATE_HASH)
    )


def _choose_value(adopted: PodSet, taken: set[str | None], reserved: set[str | None]) -> str:
    present = _present_hash(adopted)
    if present is not None and (
        present not in taken or POD_TEMPLATE_HASH in adopted.spec.selector.match_labels
    ):
        return present
    stored = stored_template(adopted)
    return next(value for attempt in count() if (value := digest(stored, attempt)) not in taken | reserved)


def _next_step(observed: ObservedDeployment, adopted: PodSet, label: dict[str, str]) -> RelabelResult:
    still_selected = observed.deployment.spec.selector.matches(adopted.metadata.labels.updated(label))
    if not (
        still_selected and adopted.spec.selector.matches(adopted.spec.template.metadata.labels.updated(label))
    ):
        return _NOTHING_TO_DO  # A selector forbids the label.
    status, pods = adopted.status, observed.context.pods_of(adopted)
    progress = label_members(
        adopted, label, pods, reported=status.replicas, labelled=status.fully_labeled_replicas
    )
    if not progress.finished:
        return progress
    reason = f"all {status.replicas} of its pods have the label"
    actions = []
    if not label.items() <= adopted.metadata.labels.items():
        actions.append(Relabel(adopted.name, label, reason=reason, target=adopted.ref, code="Relabelled"))
    if (
        observed.context.policy.mutable_selectors
        and POD_TEMPLATE_HASH not in adopted.spec.selector.match_labels
    ):
        actions.append(
            Relabel(adopted.name, label, "selector", reason=reason, target=adopted.ref, code="Relabelled")
        )
    return RelabelResult(actions)
