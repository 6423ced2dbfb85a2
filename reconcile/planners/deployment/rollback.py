"""Going back to an earlier set's template: by request, or under `auto_rollback` once the deadline has passed.

An automatic rollback returns only to a set that is marked as completed, and never leaves that one again. So
two bad revisions cannot alternate.
"""

from attrs import evolve

from reconcile.model.actions import Action, Update
from reconcile.model.annotations import ROLLOUT_RECORD
from reconcile.model.deployment import ROLLED_BACK, Deployment, DeploymentStatus
from reconcile.model.errors import InvalidInput, errors_name_object
from reconcile.model.objects import Condition
from reconcile.model.policy import POLICY
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment
from reconcile.planners.deployment.obstacles import with_trouble_in_words
from reconcile.planners.deployment.replica_sets import is_copied
from reconcile.rules import writes
from reconcile.rules.conditions import TIMED_OUT
from reconcile.rules.operations import CHANGE_CAUSE
from reconcile.rules.stable import as_annotations, mark_completed
from reconcile.wire.objects import patch_for
from reconcile.wire.sources.clients import plain_dict
from reconcile.wire.templates.equality import same_template


def require_own_spec(deployment: Deployment) -> None:
    if deployment.own_spec is not None:
        problem = "is the caller's own, so only the caller knows how to change it"
        raise InvalidInput("spec", problem, str(deployment.ref))


def return_to(
    deployment: Deployment, earlier: PodSet, annotations: dict[str, str | None], reason: str
) -> Update:
    """Replace the template wholly: the patch has a null for each field that the earlier one lacks."""
    require_own_spec(deployment)
    spec = evolve(deployment.spec, template=earlier.spec.template.labelled({POD_TEMPLATE_HASH: None}))
    metadata = evolve(deployment.metadata, annotations=deployment.metadata.annotations.updated(annotations))
    patch = patch_for(deployment, evolve(deployment, metadata=metadata, spec=spec))
    with errors_name_object(earlier.ref):  # An old set's template is not checked when it is read.
        return writes.update(deployment, plain_dict(patch), reason, "RolledBack")


def annotations_of(deployment: Deployment, earlier: PodSet) -> dict[str, str | None]:
    """The changes that give the workload the annotations that it had with this set."""
    present = deployment.metadata.annotations
    former = earlier.metadata.annotations
    keys = (present.keys() | former.keys()) - {POLICY}
    return {key: former.get(key) for key in sorted(keys) if is_copied(key, deployment)}


def record_completion(observed: ObservedDeployment, status: DeploymentStatus) -> list[Action]:
    """Mark a set as completed, but only where something will ask: `auto_rollback`, or a later hold."""
    current = observed.current
    rolls_back = _rolls_back(observed)
    is_asked = current and (rolls_back or ROLLOUT_RECORD in current.metadata.annotations)
    if current and is_asked and observed.is_complete(status):
        # Its revision and its record must be up to date first.
        has_stale_record = writes.changed(current.metadata.annotations, as_annotations(observed.record))
        if observed.split or REVISIONS.raising(current, observed.old) or has_stale_record:
            return []
        return mark_completed(current, REVISIONS)
    # The policy may have been turned on together with a new template.
    if rolls_back and not observed.last_completed and (earlier := observed.reported_complete):
        if ROLLOUT_RECORD in earlier.metadata.annotations:
            return []
        return mark_completed(earlier, REVISIONS)
    return []


def roll_back(observed: ObservedDeployment, progressing: Condition | None) -> Update | None:
    if not (_rolls_back(observed) and progressing and progressing.reason == TIMED_OUT):
        return None
    deployment = observed.deployment
    fallback = observed.last_completed
    if fallback is None or fallback is observed.current:
        return None
    if same_template(fallback.spec.template, deployment.spec.template):
        return None  # Two sets have this template, so going back would change nothing.
    if observed.current:
        failed = f"revision {REVISIONS.of(observed.current)}"
    else:
        failed = "the new template"
    stalled = f"{failed} made no progress for {deployment.spec.progress_deadline_seconds}s"
    reason = with_trouble_in_words(stalled, observed)
    reason += f"; returning to revision {REVISIONS.of(fallback)}, the last that completed"
    annotations = {ROLLED_BACK: reason, CHANGE_CAUSE: fallback.metadata.annotations.get(CHANGE_CAUSE)}
    return return_to(deployment, fallback, annotations, reason)


def _rolls_back(observed: ObservedDeployment) -> bool:
    return observed.context.policy.auto_rollback and not observed.is_deleting
