"""What `reconcile.rollout` and the simulator ask about a Deployment. See `planners/interface.py`."""

import re
from collections.abc import Iterator

from attrs import evolve

from reconcile.model.annotations import COMPLETED_REVISION, OBSERVED_TEMPLATE, ROLLOUT_RECORD, UNDO
from reconcile.model.deployment import Deployment
from reconcile.model.plan import Plan
from reconcile.model.policy import POLICY
from reconcile.model.reports import Revision, Status
from reconcile.model.selectors import Selector
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment, observe, observe_any
from reconcile.planners.deployment.obstacles import stall_of
from reconcile.planners.deployment.progressive import operations as progressive
from reconcile.planners.deployment.progressive import planner as progressive_planner
from reconcile.planners.deployment.rollback import annotations_of, require_own_spec, return_to
from reconcile.rules.conditions import CREATE_ERROR, PROGRESSING, TIMED_OUT, find
from reconcile.rules.context import Context
from reconcile.rules.hold import would_hold
from reconcile.rules.operations import (
    CHANGE_CAUSE,
    Overview,
    numbered,
    plan_patch,
    revision_to_return_to,
    status_from,
)
from reconcile.rules.stable import undo_token
from reconcile.wire.apply_preview import RESTARTED_AT
from reconcile.wire.kinds.custom import require_derived
from reconcile.wire.objects import patch_for
from reconcile.wire.templates.equality import same_template
from reconcile.wire.times import write_time


def overview(deployment: Deployment, context: Context) -> Overview:
    observed = observe_any(deployment, context)
    return Overview(observed.sets, observed.current, observed.limits)


def status(deployment: Deployment, context: Context) -> Status:
    conditions = require_derived(deployment).status.conditions
    meta = deployment.metadata
    who = f'{deployment.kind.name.lower()} "{deployment.name}"'
    progressing = find(conditions, PROGRESSING)
    verdict = progressive.verdict(deployment, who)
    seen = meta.annotations.get(OBSERVED_TEMPLATE)
    if seen and deployment.template_digest not in ("", seen):
        verdict = "progressing", f"Waiting for the new template of {who} to be observed..."
    elif progressing and progressing.reason == TIMED_OUT:
        verdict = "failed", f"{who} exceeded its progress deadline"
    elif progressing and progressing.reason == CREATE_ERROR:
        verdict = "failed", f"{who}: {progressing.message}"
    elif (stalled := stall_of(conditions)) and (verdict is None or verdict[0] != "failed"):
        verdict = "progressing", f"{who}: {stalled.message}"
    return status_from(deployment, verdict, paused=deployment.spec.paused)


def history(deployment: Deployment, context: Context) -> Iterator[Revision]:
    for number, each in numbered(observe(deployment, context)[0].sets, REVISIONS.of):
        cause = each.metadata.annotations.get(CHANGE_CAUSE)
        yield Revision(number, each.name, each.size, cause, each.spec.template.spec.images)


def undo(deployment: Deployment, context: Context, revision: int | None) -> Plan:
    observed, _ = observe(deployment, context)
    number, earlier = revision_to_return_to(numbered(observed.sets, REVISIONS.of), revision, observed.current)
    if earlier is observed.current or same_template(deployment.spec.template, earlier.spec.template):
        return Plan(deployment.ref)
    annotations = annotations_of(deployment, earlier)
    if _may_be_held_back(observed):
        others = [each for each in observed.sets if each is not earlier]
        annotations[UNDO] = undo_token(earlier, REVISIONS.once_raised(earlier, others))
    return Plan(deployment.ref, (return_to(deployment, earlier, annotations, f"back to revision {number}"),))


def _may_be_held_back(observed: ObservedDeployment) -> bool:
    """Whether anything shows that it has a hold or steps. `undo` is not told the caller's policy."""
    annotated = [observed.deployment, *observed.sets]
    signs = {POLICY, ROLLOUT_RECORD, COMPLETED_REVISION}
    return bool(observed.strategy) or any(signs & each.metadata.annotations.keys() for each in annotated)


def restart(deployment: Deployment, context: Context) -> Plan:
    require_own_spec(deployment)
    template = deployment.spec.template.annotated({RESTARTED_AT: write_time(context.second)})
    patch = patch_for(deployment, evolve(deployment, spec=evolve(deployment.spec, template=template)))
    return plan_patch(deployment, patch, "a restart was asked for", "Restarted")


def scale_of(deployment: Deployment) -> tuple[Selector, int]:
    selector = require_derived(deployment).spec.selector
    reported = deployment.status.selector
    # Under blue-green, a custom kind reports only the set that has the live traffic.
    if isinstance(reported, str) and (live := re.search(f"(?:^|,){POD_TEMPLATE_HASH}=([^,]*)", reported)):
        selector = selector.narrowed({POD_TEMPLATE_HASH: live[1]})
    return selector, deployment.spec.replicas


def cannot_hold(deployment: Deployment, context: Context) -> str | None:
    if deployment.awaits or deployment.spec.paused or deployment.metadata.deletion_timestamp:
        return None
    observed, _ = observe(deployment, context)
    is_held = would_hold(context.policy, observed.limits.replicas, observed.old)
    return "Recreate" if is_held and observed.is_recreate else None


def cannot_take_steps(deployment: Deployment) -> str | None:
    if deployment.spec.strategy.rolling_update:
        return None
    return "does not go with Recreate"


def cannot_roll_back(deployment: Deployment, context: Context) -> str | None:
    if deployment.own_spec is None or deployment.metadata.deletion_timestamp or deployment.awaits:
        return None
    problem = "must rewrite the spec, which is the caller's own; with a strategy of steps it aborts instead"
    observed, _ = observe(deployment, context)
    return None if progressive_planner.applies_to(observed) else problem
