"""Going back to an earlier set's template, by request or once the deadline has passed."""

from attrs import evolve

from reconcile.model.actions import Action, Update
from reconcile.model.annotations import ROLLOUT_RECORD
from reconcile.model.deployment import NOT_COPIED, ROLLED_BACK, Deployment, DeploymentStatus
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import DEPLOYMENT
from reconcile.model.objects import Object
from reconcile.model.policy import POLICY
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.observed import (
    PROGRESSING,
    REVISIONS,
    TIMED_OUT,
    ObservedDeployment,
    SizingResult,
)
from reconcile.planners.deployment.replica_sets import is_tools_state
from reconcile.rules.conditions import find
from reconcile.rules.metadata import changed
from reconcile.rules.operations import CHANGE_CAUSE
from reconcile.rules.stable import mark_completed
from reconcile.wire.objects import patch_for
from reconcile.wire.templates.equality import same_template


def require_own_spec(deployment: Object) -> None:
    if isinstance(deployment, Deployment) and deployment.own_spec is not None:
        problem = "is the caller's own, so only the caller knows how to change it"
        raise InvalidInput("spec", problem, str(deployment.ref))


def return_to(
    deployment: Deployment, earlier: PodSet, annotations: dict[str, str | None], reason: str
) -> Update:
    """Replace the template wholly: the patch has a null for each field that the earlier one lacks."""
    require_own_spec(deployment)
    template = earlier.spec.template.labelled({POD_TEMPLATE_HASH: None})
    metadata = evolve(deployment.metadata, annotations=deployment.metadata.annotations.updated(annotations))
    patch = patch_for(
        deployment, evolve(deployment, metadata=metadata, spec=evolve(deployment.spec, template=template))
    )
    return Update(deployment.name, patch, reason=reason, target=deployment.ref, code="RolledBack")


def annotations_of(deployment: Deployment, earlier: PodSet) -> dict[str, str | None]:
    """The changes that give the workload the annotations that it had with this set."""
    keys = (
        (deployment.metadata.annotations.keys() | earlier.metadata.annotations.keys()) - NOT_COPIED - {POLICY}
    )
    if deployment.kind != DEPLOYMENT:
        keys = {key for key in keys if not is_tools_state(key, deployment.metadata.annotations)}
    return {key: earlier.metadata.annotations.get(key) for key in sorted(keys)}


def record_completion(observed: ObservedDeployment, status: DeploymentStatus) -> list[Action]:
    """Only where something will ask: for `auto_rollback`, or in place of a record."""
    current, rolls_back = observed.current, _rolls_back(observed)
    if (
        current
        and (rolls_back or ROLLOUT_RECORD in current.metadata.annotations)
        and observed.is_complete(status)
    ):
        # Its revision and its record must be up to date first.
        is_ready = not (
            observed.hold
            or REVISIONS.raising(current, observed.old)
            or changed(current.metadata.annotations, observed.holding.notes)
        )
        return mark_completed(current, REVISIONS) if is_ready else []
    # The policy may have been turned on together with a new template.
    if rolls_back and not observed.last_completed and (earlier := observed.reported_complete):
        return [] if ROLLOUT_RECORD in earlier.metadata.annotations else mark_completed(earlier, REVISIONS)
    return []


def roll_back(observed: ObservedDeployment, step: SizingResult, status: DeploymentStatus) -> Update | None:
    """Only a completed revision is returned to, and never left again, so two bad ones cannot alternate."""
    if not (step.rolling and _rolls_back(observed)):
        return None
    progressing, fallback = find(status.conditions, PROGRESSING), observed.last_completed
    if (
        not (progressing and progressing.reason == TIMED_OUT)
        or fallback is None
        or fallback is observed.current
    ):
        return None
    if same_template(fallback.spec.template, observed.deployment.spec.template):
        return None  # Two sets have this template, so going back would change nothing.
    failed = f"revision {REVISIONS.of(observed.current)}" if observed.current else "the new template"
    reason = (
        f"{failed} made no progress for {observed.deployment.spec.progress_deadline_seconds}s; "
        f"returning to revision {REVISIONS.of(fallback)}, the last that completed"
    )
    annotations = {ROLLED_BACK: reason, CHANGE_CAUSE: fallback.metadata.annotations.get(CHANGE_CAUSE)}
    return return_to(observed.deployment, fallback, annotations, reason)


def _rolls_back(observed: ObservedDeployment) -> bool:
    return observed.context.policy.auto_rollback and not observed.deployment.metadata.deletion_timestamp
