"""A ReplicaSet's life, apart from its size: making it, keeping it up to date, and pruning it.

Its name ends in a hash of its template, so a create that is sent twice is refused. If something else has that
name, the Deployment's `collisionCount` goes up, which gives the template another hash.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.deployment import MAX_REPLICAS, NOT_COPIED, REVISION, Deployment
from reconcile.model.frozen import Json, Labels
from reconcile.model.kinds import DEPLOYMENT, REPLICA_SET
from reconcile.model.objects import Metadata
from reconcile.model.sets import PodSet, PodSetSpec
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment, hashes_tried
from reconcile.planners.deployment.strategy import SizingResult, size_annotations
from reconcile.rules import writes
from reconcile.rules.context import Fault
from reconcile.rules.explain import FIRST_SET, differing
from reconcile.rules.ownership import controller_reference
from reconcile.rules.relabel import RelabelResult
from reconcile.rules.revisions import beyond_limit, beyond_limit_while_unfinished
from reconcile.rules.scaling import Target
from reconcile.rules.stable import as_annotations
from reconcile.waits import Wait
from reconcile.wire.templates.digest import digest
from reconcile.wire.templates.equality import differences
from reconcile.wire.templates.stored import stored_template

# Annotations in which tools keep their state of a resource. On a set, they would take it for the set's.
_TOOL_PREFIXES = ("kopf.zalando.org", "kopf.dev", "kapp.k14s.io", "objectset.rio.cattle.io")
_TOOL_NAMES = ("last-applied", "last-handled", "tracking-id")
_MOST_ATTEMPTS = 3


def obstacle_to_new_set(observed: ObservedDeployment, relabelling: RelabelResult) -> SizingResult | None:
    if observed.context.policy.mutable_selectors and not relabelling.finished:
        # An adopted set's selector is still wide enough for the new pods.
        return SizingResult(is_rolling=True)
    # This also refuses a bad template, before any old pod has made way for it.
    altered = _altered_attempts(observed, stored_template(observed.deployment))
    return SizingResult(waiting=[altered], is_rolling=True) if altered else None


def create_set(observed: ObservedDeployment, target: Target) -> SizingResult:
    stored = stored_template(observed.deployment)
    created = _new_set(observed, digest(stored, observed.deployment.status.collision_count or 0), target.size)
    if _collides(observed, created):
        return SizingResult(collision=created.name)
    previous = max(observed.old, key=REVISIONS.order, default=None)
    changes = tuple(differences(stored_template(previous), stored)) if previous else ()
    cause = differing(previous.name, changes) if previous else FIRST_SET
    create = writes.create_set(created, f"{cause}; {target.reason}", changes)
    return SizingResult([create], is_rolling=True, created=created)


def _new_set(observed: ObservedDeployment, template_hash: str, size: int) -> PodSet:
    deployment = observed.deployment
    spec = observed.deployment.spec
    template = spec.template.labelled({POD_TEMPLATE_HASH: template_hash})
    annotations = _copied_annotations(deployment) | {REVISION: str(REVISIONS.after(observed.old))}
    annotations |= size_annotations(observed.limits) | as_annotations(observed.record)
    return PodSet(
        kind=REPLICA_SET,
        metadata=Metadata(
            name=_name(deployment, template_hash),
            namespace=deployment.metadata.namespace,
            labels=template.metadata.labels,
            annotations=Labels(annotations),
            owner_references=(controller_reference(deployment),),
        ),
        spec=PodSetSpec(
            replicas=size,
            selector=spec.selector.narrowed({POD_TEMPLATE_HASH: template_hash}),
            template=template,
            min_ready_seconds=spec.min_ready_seconds,
        ),
    )


def _name(deployment: Deployment, template_hash: str) -> str:
    # A dot may not come right before a dash.
    return f"{deployment.name[: 252 - len(template_hash)].rstrip('.')}-{template_hash}"


def _collides(observed: ObservedDeployment, created: PodSet) -> bool:
    if observed.context.index.get(PodSet, REPLICA_SET, created.metadata.namespace, created.name):
        return True
    # A relabelled set holds a hash without having it in its name.
    hashes = [each.spec.template.metadata.labels.get(POD_TEMPLATE_HASH) for each in observed.sets]
    return observed.context.policy.relabel and created.metadata.labels[POD_TEMPLATE_HASH] in hashes


def _altered_attempts(observed: ObservedDeployment, stored: Json) -> Wait | None:
    """The sets already made for this template, once there are too many of them for chance.

    A webhook that alters every new set makes each look like a hash collision, and upstream never stops.
    """
    deployment = observed.deployment
    context = observed.context
    collisions = deployment.status.collision_count or 0
    if collisions < _MOST_ATTEMPTS - 1 or context.reproduces(Fault.ENDLESS_SETS):
        return None
    attempts = []
    for template_hash in reversed(hashes_tried(deployment, stored)):
        name = _name(deployment, template_hash)
        if namesake := context.index.get(PodSet, REPLICA_SET, deployment.metadata.namespace, name):
            # One whose labels were altered too has since been disowned.
            was_disowned = MAX_REPLICAS in namesake.metadata.annotations and not namesake.metadata.controller
            if was_disowned or namesake in observed.sets:
                attempts.append(namesake)
    if len(attempts) < _MOST_ATTEMPTS:
        return None
    fields = tuple(each.path for each in differences(stored, stored_template(attempts[-1])))
    return waits.TemplateAltered(tuple(each.name for each in attempts), fields or ("metadata.labels",))


def refresh_current(observed: ObservedDeployment) -> list[Action]:
    """What the current set takes from the Deployment in place: annotations and `minReadySeconds`."""
    current = observed.current
    if current is None or observed.deployment.awaits:
        return []
    actions: list[Action] = []
    copied = _copied_annotations(observed.deployment)
    revision = REVISIONS.raising(current, observed.old)
    # In the same write as the revision, since a set with the one and not the other would be its own stable.
    present = current.metadata.annotations
    record = {}
    if observed.record:
        record = writes.changed(present, as_annotations(observed.record))
    if copied or revision or record:
        if record:
            reason = "it records its stable set and its hold"
        else:
            reason = "the workload's annotations changed"
        if revision:
            reason = f"it is current, as revision {revision[REVISION]}"
        actions += writes.annotate(current, {**copied, **revision, **record}, reason, "SetRefreshed")
    seconds = observed.deployment.spec.min_ready_seconds
    if seconds != current.spec.min_ready_seconds:
        patch = {"spec": {"minReadySeconds": seconds}}
        actions.append(writes.update(current, patch, f"minReadySeconds is {seconds}", "SetRefreshed"))
    return actions


def _copied_annotations(deployment: Deployment) -> dict[str, str]:
    annotations = deployment.metadata.annotations
    if annotations.keys() <= NOT_COPIED:  # As for most, which have only a revision.
        return {}
    return {key: value for key, value in annotations.items() if is_copied(key, deployment)}


def is_copied(key: str, deployment: Deployment) -> bool:
    """Whether an annotation passes from the workload to its set, and back again in an undo."""
    if key in NOT_COPIED:
        return False
    if deployment.kind == DEPLOYMENT:
        return True
    prefix, _, name = key.rpartition("/")
    # kopf marks any other prefix that it is told to use.
    is_kopfs = f"{prefix}/kopf-managed" in deployment.metadata.annotations
    return not (is_kopfs or prefix.endswith(_TOOL_PREFIXES) or name.startswith(_TOOL_NAMES))


def prune(
    observed: ObservedDeployment, written: Iterable[Action], in_use: Iterable[str] = ()
) -> list[Action]:
    """Delete the empty sets beyond the history limit. One that this plan writes to waits for the next."""
    return _delete_empty(observed, beyond_limit, {*in_use, *(action.name for action in written)})


def prune_unfinished(
    observed: ObservedDeployment, written: Iterable[Action], in_use: Iterable[str] = ()
) -> list[Action]:
    """The same in mid-rollout, so that a series of bad versions does not pile sets up."""
    # With no current set, the old ones may be the evidence that new sets are being altered.
    if observed.current is None or observed.context.reproduces(Fault.UNBOUNDED_HISTORY):
        return []
    return _delete_empty(observed, beyond_limit_while_unfinished, {*in_use, *(each.name for each in written)})


def _delete_empty(
    observed: ObservedDeployment,
    surplus_of: Callable[[list[PodSet], int], Sequence[PodSet]],
    spared: set[str],
) -> list[Action]:
    limit = observed.deployment.spec.revision_history_limit
    if len(observed.old) <= limit:
        return []
    if observed.context.policy.auto_rollback and (fallback := observed.last_completed):
        spared.add(fallback.name)
    if observed.split:
        spared.add(observed.split.stable.name)
    history = _by_revision([each for each in observed.old if not each.metadata.deletion_timestamp])
    empty = [
        each for each in surplus_of(history, limit) if not (each.size or each.status.replicas or each.lagging)
    ]
    reason = f"it is empty, and beyond the history limit of {limit}"
    return [writes.delete(each, reason, "SetPruned") for each in empty if each.name not in spared]


def _by_revision(oldest_first: list[PodSet]) -> list[PodSet]:
    """A set whose revision does not parse stays where its age puts it, and no other is sorted past it."""
    runs = groupby(oldest_first, key=lambda each: REVISIONS.of(each) is None)
    return [each for _, run in runs for each in sorted(run, key=REVISIONS.order)]
