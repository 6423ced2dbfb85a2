"""Giving adopted ReplicaSets, and their pods, the pod-template-hash that tells revisions apart.

A set that was made by hand selects every pod of the Deployment. The steps are those of `rules/relabel.py`,
but Kubernetes lets no ReplicaSet's selector change, so that is narrowed only under `mutable_selectors`.
"""

from itertools import count

from reconcile.model.actions import Action
from reconcile.model.policy import Policy
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.rules import writes
from reconcile.rules.relabel import RelabelResult, label_members
from reconcile.waits import Wait
from reconcile.wire.templates.digest import digest
from reconcile.wire.templates.stored import stored_template

_FINISHED = RelabelResult()


def relabel_sets(observed: ObservedDeployment) -> RelabelResult:
    policy = observed.context.policy
    unlabelled = {each.name: each for each in observed.sets if _lacks_hash(each, policy)}
    if not unlabelled or not policy.relabel or observed.is_deleting:
        return _FINISHED
    actions: list[Action] = []
    waiting: list[Wait] = []
    taken = {_present_hash(each) for each in observed.sets if each.name not in unlabelled}
    reserved = {_present_hash(each) for each in observed.sets}
    for adopted in unlabelled.values():
        value = _choose_hash(adopted, taken, reserved)
        taken.add(value)
        step = _next_step(observed, adopted, {POD_TEMPLATE_HASH: value})
        actions += step.actions
        waiting += step.waiting
    return RelabelResult(actions, waiting)


def _lacks_hash(replica_set: PodSet, policy: Policy) -> bool:
    meta = replica_set.metadata
    spec = replica_set.spec
    if meta.deletion_timestamp:
        return False
    if policy.mutable_selectors and POD_TEMPLATE_HASH not in spec.selector.match_labels:
        return True
    return POD_TEMPLATE_HASH not in meta.labels or POD_TEMPLATE_HASH not in spec.template.metadata.labels


def _present_hash(replica_set: PodSet) -> str | None:
    return {**replica_set.metadata.labels, **replica_set.spec.template.metadata.labels}.get(POD_TEMPLATE_HASH)


def _choose_hash(adopted: PodSet, taken: set[str | None], reserved: set[str | None]) -> str:
    """It keeps a hash that it has, unless another set has taken that and its selector does not need it."""
    present = _present_hash(adopted)
    is_selected_by = POD_TEMPLATE_HASH in adopted.spec.selector.match_labels
    if present is not None and (is_selected_by or present not in taken):
        return present
    stored = stored_template(adopted)
    candidates = (digest(stored, attempt) for attempt in count())
    return next(each for each in candidates if each not in taken | reserved)


def _next_step(observed: ObservedDeployment, adopted: PodSet, label: dict[str, str]) -> RelabelResult:
    labels = adopted.metadata.labels
    spec = adopted.spec
    status = adopted.status
    set_is_kept = observed.deployment.spec.selector.matches(labels.updated(label))
    pods_are_kept = spec.selector.matches(spec.template.metadata.labels.updated(label))
    if not (set_is_kept and pods_are_kept):
        return _FINISHED  # A selector forbids the label.
    pods = observed.context.pods_of(adopted)
    reported = status.replicas
    labelled = status.fully_labeled_replicas
    step = label_members(adopted, label, pods, reported=reported, labelled=labelled)
    if not step.finished:
        return step
    actions = []
    reason = f"all {status.replicas} of its pods have the label"
    if writes.changed(labels, label):
        actions.append(writes.relabel(adopted, label, reason))
    if observed.context.policy.mutable_selectors and POD_TEMPLATE_HASH not in spec.selector.match_labels:
        actions.append(writes.relabel(adopted, label, reason, "selector"))
    return RelabelResult(actions)
