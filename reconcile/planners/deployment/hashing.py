"""Giving adopted sets, and their pods, the pod-template-hash that tells revisions apart."""

from itertools import count

from reconcile.model.actions import Action, Relabel
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.model.waits import Wait
from reconcile.planners.deployment.state import State
from reconcile.rules.relabelling import Progress, label_members
from reconcile.wire.templates.digest import digest
from reconcile.wire.templates.stored import stored_template

_NOTHING_TO_DO = Progress()


def relabel_sets(state: State) -> Progress:
    policy = state.context.policy
    if not policy.relabel or state.deployment.metadata.deletion_timestamp:
        return _NOTHING_TO_DO
    unfinished = [each for each in state.sets if _lacks_hash(each, policy.mutable_selectors)]
    if not unfinished:
        return _NOTHING_TO_DO
    actions: list[Action] = []
    waiting: list[Wait] = []
    names = {each.name for each in unfinished}
    taken = {_value_held(each) for each in state.sets if each.name not in names}
    reserved = {_value_held(each) for each in state.sets}
    for each in unfinished:
        value = _choose_value(each, taken, reserved)
        taken.add(value)
        progress = _next_step(state, each, {POD_TEMPLATE_HASH: value})
        actions += progress.actions
        waiting += progress.waiting
    return Progress(actions, waiting)


def _lacks_hash(found: PodSet, in_selector_too: bool) -> bool:
    meta, spec = found.metadata, found.spec
    return not meta.deletion_timestamp and (
        POD_TEMPLATE_HASH not in meta.labels
        or POD_TEMPLATE_HASH not in spec.template.metadata.labels
        or (in_selector_too and POD_TEMPLATE_HASH not in spec.selector.match_labels)
    )


def _value_held(found: PodSet) -> str | None:
    return found.spec.template.metadata.labels.get(
        POD_TEMPLATE_HASH, found.metadata.labels.get(POD_TEMPLATE_HASH)
    )


def _choose_value(found: PodSet, taken: set[str | None], reserved: set[str | None]) -> str:
    held = _value_held(found)
    if held is not None and (held not in taken or POD_TEMPLATE_HASH in found.spec.selector.match_labels):
        return held
    stored = stored_template(found)
    return next(value for attempt in count() if (value := digest(stored, attempt)) not in taken | reserved)


def _next_step(state: State, found: PodSet, label: dict[str, str]) -> Progress:
    still_selected = state.deployment.spec.selector.matches(found.metadata.labels.updated(label))
    if not (
        still_selected and found.spec.selector.matches(found.spec.template.metadata.labels.updated(label))
    ):
        return _NOTHING_TO_DO  # A selector forbids the label.
    status, pods = found.status, state.context.pods_of(found)
    progress = label_members(
        found, label, pods, reported=status.replicas, labelled=status.fully_labeled_replicas
    )
    if not progress.finished:
        return progress
    reason = f"all {status.replicas} of its pods have the label"
    actions = []
    if not label.items() <= found.metadata.labels.items():
        actions.append(Relabel(found.name, label, reason=reason, target=found.ref))
    if state.context.policy.mutable_selectors and POD_TEMPLATE_HASH not in found.spec.selector.match_labels:
        actions.append(Relabel(found.name, label, "selector", reason=reason, target=found.ref))
    return Progress(actions)
