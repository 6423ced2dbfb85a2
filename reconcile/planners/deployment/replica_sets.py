"""The set for a template that has none yet, and what to do when its name is taken."""

from collections.abc import Callable, Collection, Mapping
from itertools import groupby

from reconcile.model.actions import Action, Annotate, Create, Delete, Update
from reconcile.model.deployment import MAX_REPLICAS, NOT_COPIED, REVISION, Deployment
from reconcile.model.frozen import NO_LABELS, Document, Json
from reconcile.model.kinds import DEPLOYMENT, REPLICA_SET
from reconcile.model.objects import Metadata
from reconcile.model.sets import PodSet, PodSetSpec
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment, SizingResult
from reconcile.rules.context import Fault
from reconcile.rules.explain import FIRST_SET, differing
from reconcile.rules.metadata import RelabelResult, changed
from reconcile.rules.ownership import controller_reference
from reconcile.rules.revisions import spare_while_unfinished
from reconcile.waits import TemplateAltered
from reconcile.wire.objects import write_object
from reconcile.wire.templates.digest import digest
from reconcile.wire.templates.equality import differences
from reconcile.wire.templates.stored import stored_template

_STATE_PREFIXES = ("kopf.zalando.org", "kopf.dev", "kapp.k14s.io", "objectset.rio.cattle.io")
_STATE_NAMES = ("last-applied", "last-handled", "tracking-id")
_MOST_ATTEMPTS = 3
# How many collision counts back to look for earlier attempts.
_ATTEMPTS_REMEMBERED = 10


def copied_annotations(deployment: Deployment) -> dict[str, str]:
    annotations = deployment.metadata.annotations
    copied = {key: value for key, value in annotations.items() if key not in NOT_COPIED}
    if copied and deployment.kind != DEPLOYMENT:
        return {key: value for key, value in copied.items() if not is_tools_state(key, annotations)}
    return copied


def is_tools_state(key: str, annotations: Mapping[str, str]) -> bool:
    """Whether a tool keeps its state of the workload there.

    On a set, it would take that for its state of the set.
    """
    prefix, _, name = key.rpartition("/")
    # kopf marks any other prefix that it is told to use.
    return (
        prefix.endswith(_STATE_PREFIXES)
        or name.startswith(_STATE_NAMES)
        or f"{prefix}/kopf-managed" in annotations
    )


def hashes_tried(deployment: Deployment, stored: Json) -> list[str]:
    """The hashes that this template has had, the latest first."""
    count = deployment.status.collision_count or 0
    return [
        digest(stored, earlier) for earlier in range(count, max(-1, count - _ATTEMPTS_REMEMBERED - 1), -1)
    ]


def make_set(
    observed: ObservedDeployment,
    relabelling: RelabelResult,
    sized: Callable[[], tuple[int, str]],
    clear: Callable[[], SizingResult | None] = lambda: None,
) -> SizingResult:
    """The step that creates the template's set, or what must happen first."""
    if observed.context.policy.mutable_selectors and not relabelling.finished:
        return SizingResult(rolling=True)
    stored = stored_template(observed.deployment)
    if altered := _altered_attempts(observed, stored):
        return SizingResult(waiting=[altered], rolling=True)
    if clearing := clear():
        return clearing
    size, why = sized()
    created = _new_set(observed, stored, size)
    if _collides(observed, created):
        return SizingResult(collision=created.name)
    return SizingResult([_create(observed, created, stored, why)], rolling=True, created=created)


def _new_set(observed: ObservedDeployment, stored: Json, size: int) -> PodSet:
    deployment, spec = observed.deployment, observed.deployment.spec
    template_hash = digest(stored, deployment.status.collision_count or 0)
    template = spec.template.labelled({POD_TEMPLATE_HASH: template_hash})
    revision = {REVISION: str(REVISIONS.after(observed.old))}
    return PodSet(
        kind=REPLICA_SET,
        metadata=Metadata(
            name=_name(deployment, template_hash),
            namespace=deployment.metadata.namespace,
            labels=template.metadata.labels,
            annotations=NO_LABELS.updated(
                {
                    **copied_annotations(deployment),
                    **revision,
                    **observed.size_annotations,
                    **observed.holding.notes,
                }
            ),
            owner_references=(controller_reference(deployment),),
        ),
        spec=PodSetSpec(
            replicas=size,
            selector=spec.selector.narrowed({POD_TEMPLATE_HASH: template_hash}),
            template=template,
            min_ready_seconds=spec.min_ready_seconds,
        ),
    )


def _create(observed: ObservedDeployment, created: PodSet, stored: Json, why_this_size: str) -> Create:
    previous = max(observed.old, key=lambda each: REVISIONS.of(each) or 0, default=None)
    changes = tuple(differences(stored_template(previous), stored)) if previous else ()
    cause = differing(previous.name, changes) if previous else FIRST_SET
    return Create(
        created.name,
        created.size,
        manifest=Document(write_object(created)),
        changes=changes,
        reason=f"{cause}; {why_this_size}",
        target=created.ref,
        code="SetCreated",
    )


def _collides(observed: ObservedDeployment, created: PodSet) -> bool:
    if observed.context.index.get(PodSet, REPLICA_SET, created.metadata.namespace, created.name):
        return True
    # A relabelled set holds a hash without having it in its name.
    hashes = [each.spec.template.metadata.labels.get(POD_TEMPLATE_HASH) for each in observed.sets]
    return observed.context.policy.relabel and created.metadata.labels[POD_TEMPLATE_HASH] in hashes


def _altered_attempts(observed: ObservedDeployment, stored: Json) -> TemplateAltered | None:
    """The sets already made for this template, once there are too many of them for chance.

    A webhook that alters every new set makes each look like a hash collision, and upstream never stops.
    """
    deployment, count = observed.deployment, observed.deployment.status.collision_count or 0
    if count < _MOST_ATTEMPTS - 1 or observed.context.reproduces(Fault.ENDLESS_SETS):
        return None
    attempts = []
    for template_hash in reversed(hashes_tried(deployment, stored)):
        name = _name(deployment, template_hash)
        namesake = observed.context.index.get(PodSet, REPLICA_SET, deployment.metadata.namespace, name)
        # One whose labels were altered too has since been released.
        if namesake and (
            namesake in observed.sets
            or (MAX_REPLICAS in namesake.metadata.annotations and not namesake.metadata.controller)
        ):
            attempts.append(namesake)
    if len(attempts) < _MOST_ATTEMPTS:
        return None
    fields = tuple(each.path for each in differences(stored, stored_template(attempts[-1])))
    return TemplateAltered(tuple(each.name for each in attempts), fields or ("metadata.labels",))


def _name(deployment: Deployment, template_hash: str) -> str:
    # A dot may not come right before a dash.
    return f"{deployment.name[: 252 - len(template_hash)].rstrip('.')}-{template_hash}"


def refresh(observed: ObservedDeployment) -> list[Action]:
    if (current := observed.current) is None:
        return []
    actions: list[Action] = []
    raised = REVISIONS.raising(current, observed.old)
    # In the same write as the revision, since a set with the one and not the other would be its own stable.
    recorded = changed(current.metadata.annotations, observed.holding.notes) if observed.holding.notes else {}
    if (
        changes := changed(current.metadata.annotations, copied_annotations(observed.deployment))
        | raised
        | recorded
    ):
        reason = (
            f"it is current, as revision {raised[REVISION]}"
            if raised
            else "it records its stable set and its hold"
            if recorded
            else "the workload's annotations changed"
        )
        actions.append(
            Annotate(current.name, changes, reason=reason, target=current.ref, code="SetRefreshed")
        )
    if (seconds := observed.deployment.spec.min_ready_seconds) != current.spec.min_ready_seconds:
        patch = {"spec": {"minReadySeconds": seconds}}
        actions.append(
            Update(
                current.name,
                patch,
                reason=f"minReadySeconds is {seconds}",
                target=current.ref,
                code="SetRefreshed",
            )
        )
    return actions


def prune(
    observed: ObservedDeployment,
    step: SizingResult,
    written: Collection[Action],
    in_use: Collection[str] = (),
) -> list[Action]:
    """Delete the empty sets beyond the history limit, except any that this pass has written to."""
    limit = observed.deployment.spec.revision_history_limit
    if len(observed.old) <= limit or not (step.prunes or _prunes_unfinished(observed, step)):
        return []
    spared = {*in_use, *(action.name for action in written)}
    if observed.context.policy.auto_rollback and (fallback := observed.last_completed):
        spared.add(fallback.name)
    if observed.hold:
        spared.add(observed.hold.stable.name)
    history = _by_revision([each for each in observed.old if not each.metadata.deletion_timestamp])
    reason = f"it is empty, and beyond the history limit of {limit}"
    return [
        Delete(each.name, reason=reason, target=each.ref, code="SetPruned")
        for each in (
            history[: max(0, len(history) - limit)] if step.prunes else spare_while_unfinished(history, limit)
        )
        if not (each.size or each.status.replicas or each.lagging or each.name in spared)
    ]


def _prunes_unfinished(observed: ObservedDeployment, step: SizingResult) -> bool:
    # Sets that were altered are the evidence that stops more being made.
    is_under_way = step.rolling and observed.current is not None and not step.created
    return is_under_way and not observed.context.reproduces(Fault.UNBOUNDED_HISTORY)


def _by_revision(oldest_first: list[PodSet]) -> list[PodSet]:
    """A set whose revision does not parse stays where its age puts it, and no other is sorted past it."""
    runs = groupby(oldest_first, key=lambda each: REVISIONS.of(each) is None)
    return [each for _, run in runs for each in sorted(run, key=lambda each: REVISIONS.of(each) or 0)]
