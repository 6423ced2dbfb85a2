"""Going back to an earlier set's template, by request or once the deadline has passed."""

from attrs import evolve

from reconcile.model.actions import Action, Update
from reconcile.model.deployments import (
    COMPLETED_REVISION,
    NOT_COPIED,
    ROLLED_BACK,
    Deployment,
    DeploymentStatus,
)
from reconcile.model.errors import InvalidInput
from reconcile.model.objects import Object
from reconcile.model.policy import POLICY
from reconcile.model.sets import PodSet
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.progress import COMPLETE, PROGRESSING, TIMED_OUT
from reconcile.planners.deployment.state import REVISIONS, State, Step
from reconcile.rules.annotations import annotate
from reconcile.rules.conditions import find
from reconcile.rules.controls import CHANGE_CAUSE
from reconcile.wire.objects import patch_for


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
    return Update(deployment.name, patch, reason=reason, target=deployment.ref)


def annotations_of(deployment: Deployment, earlier: PodSet) -> dict[str, str | None]:
    """The changes that give the workload the annotations that it had with this set."""
    keys = (
        (deployment.metadata.annotations.keys() | earlier.metadata.annotations.keys()) - NOT_COPIED - {POLICY}
    )
    return {key: earlier.metadata.annotations.get(key) for key in sorted(keys)}


def mark_completed(state: State, status: DeploymentStatus) -> list[Action]:
    """Record on a set that it rolled out in full, since nothing else remembers that."""
    if not _rolls_back(state):
        return []
    completed = state.current if state.is_complete(status) else None
    # The policy may have been turned on together with a new template.
    before = find(state.deployment.status.conditions, PROGRESSING)
    if not completed and not state.last_completed and before and before.reason == COMPLETE:
        reported = REVISIONS.of(state.deployment)
        completed = next((each for each in state.old if REVISIONS.of(each) == reported), None)
    # With no pods, any template at all "completes".
    if not completed or not completed.available or not (revision := REVISIONS.of(completed)):
        return []
    return annotate(completed, {COMPLETED_REVISION: str(revision)}, f"revision {revision} completed")


def roll_back(state: State, step: Step, status: DeploymentStatus) -> Update | None:
    """Only a completed revision is returned to, and never left again, so two bad ones cannot alternate."""
    if not (step.rolling and _rolls_back(state)):
        return None
    progressing, fallback = find(status.conditions, PROGRESSING), state.last_completed
    if not (progressing and progressing.reason == TIMED_OUT) or fallback is None or fallback is state.current:
        return None
    failed = f"revision {REVISIONS.of(state.current)}" if state.current else "the new template"
    reason = (
        f"{failed} made no progress for {state.deployment.spec.progress_deadline_seconds}s; "
        f"returning to revision {REVISIONS.of(fallback)}, the last that completed"
    )
    annotations = {ROLLED_BACK: reason, CHANGE_CAUSE: fallback.metadata.annotations.get(CHANGE_CAUSE)}
    return return_to(state.deployment, fallback, annotations, reason)


def _rolls_back(state: State) -> bool:
    return state.context.policy.auto_rollback and not state.deployment.metadata.deletion_timestamp
