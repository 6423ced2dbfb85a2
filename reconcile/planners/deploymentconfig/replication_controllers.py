"""A ReplicationController's life outside its rollout: making it, sizing it afterwards, and pruning it.

Once no rollout runs, the active rc gets every replica and the others none. That is also all that it takes to
undo a failed rollout, since the active rc is then the one before.
"""

import json
from collections.abc import Iterable
from datetime import timedelta

from reconcile import waits
from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Action, Create
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import NO_LABELS
from reconcile.model.kinds import REPLICATION_CONTROLLER
from reconcile.model.objects import Metadata
from reconcile.model.sets import PodSet, PodSetSpec
from reconcile.model.templates import PodSpec, PodTemplate, TemplateMetadata
from reconcile.planners.deploymentconfig.observed import (
    FAILED,
    NEW,
    ObservedConfig,
    Work,
    is_finished,
    phase_of,
    rc_name,
    version_of,
)
from reconcile.rules import writes
from reconcile.rules.conditions import PROGRESSING, find, just_after
from reconcile.rules.context import Fault
from reconcile.rules.explain import explain_set, explain_terminating
from reconcile.rules.limits import terminating_count
from reconcile.rules.ownership import controller_reference
from reconcile.rules.revisions import beyond_limit
from reconcile.rules.scaling import kept_for_floor
from reconcile.waits import Wait
from reconcile.wire.objects import write_object
from reconcile.wire.sources.clients import plain

_MOST_ANNOTATION_BYTES = 256 * 1024


def create_rc(config: DeploymentConfig) -> Create:
    meta = config.metadata
    spec = config.spec
    version = config.status.latest_version
    name = rc_name(config, version)
    if len(name) > 63:
        problem = f"is too long: with -{version} it must fit in a label of 63 characters"
        raise InvalidInput("metadata.name", problem)
    origin = {keys.CONFIG_NAME: config.name, keys.VERSION: str(version)}
    own_pods = {"deploymentconfig": config.name, "deployment": name}
    cause = config.status.details.message if config.status.details else ""
    annotations = {
        **origin,
        keys.PHASE: NEW,
        keys.FINAL_REPLICAS: "0",
        keys.TARGET_REPLICAS: str(spec.replicas),
        keys.ENCODED_CONFIG: _encode(config),
        keys.STATUS_REASON: cause or None,
        keys.LEFT_TO_OTHERS: meta.annotations.get(keys.LEFT_TO_OTHERS),
    }
    if sum(len(f"{key}{value}".encode()) for key, value in annotations.items()) > _MOST_ANNOTATION_BYTES:
        problem = "is too large: a version keeps a copy of its config in annotations, of at most 256 KiB"
        raise InvalidInput("spec", problem)
    pod = spec.template.spec.thaw()
    for container in pod.get("containers") or ():
        container["image"] = (container.get("image") or "").strip()
    pod_metadata = TemplateMetadata(
        labels=spec.template.metadata.labels.updated(own_pods),
        annotations=spec.template.metadata.annotations.updated({**origin, keys.DEPLOYMENT_NAME: name}),
    )
    rc = PodSet(
        kind=REPLICATION_CONTROLLER,
        metadata=Metadata(
            name=name,
            namespace=meta.namespace,
            labels=meta.labels.updated({keys.CONFIG_NAME: config.name}),
            annotations=NO_LABELS.updated(annotations),
            owner_references=(controller_reference(config),),
        ),
        spec=PodSetSpec(
            replicas=0,
            selector=spec.selector.narrowed(own_pods),
            template=PodTemplate(metadata=pod_metadata, spec=PodSpec(pod)),
            min_ready_seconds=spec.min_ready_seconds,
        ),
    )
    return writes.create_set(rc, f"version {version} ({cause or 'no cause recorded'}) has no controller yet")


def _encode(config: DeploymentConfig) -> str:
    wire = write_object(config)
    for container in wire["spec"]["template"]["spec"].get("containers") or ():
        if not container.get("image"):
            container.pop("image", None)
    return json.dumps(plain(wire), sort_keys=True, separators=(",", ":"))


def settle(observed: ObservedConfig, latest: PodSet) -> Work:
    """The sizes once the latest rollout has completed or failed."""
    spec = observed.config.spec
    context = observed.context
    serving = None if spec.test else observed.active
    others = [rc for rc in observed.owned if rc.size and rc is not serving]
    kept = _kept(observed, serving, others) if others and serving else {}
    actions: list[Action] = []
    for rc in others:
        reason = "a test keeps no pods" if spec.test else "it is not the active version"
        if size := kept.get(rc.name, 0):
            reason += f", but the floor of {observed.limits.floor} needs {size}"
        actions += writes.resize(rc, size, reason)
    waiting: list[Wait] = []
    if phase_of(latest) == FAILED:
        cause = latest.metadata.annotations.get(keys.STATUS_REASON)
        waiting.append(waits.RolloutFailed(f"{latest.name}: {cause}" if cause else latest.name))

    if serving is None:
        return Work(actions, waiting)
    if serving.size == spec.replicas:
        return Work(actions, waiting + explain_set(serving, context))
    if draining := _failed_version_draining(observed, serving):
        return Work(actions, [*waiting, *draining.waiting], draining.wake_at)
    size = _size_within_cap(observed, serving, others, sum(kept.values()))
    actions += writes.resize(serving, size, f"it is the active version, and {spec.replicas} are asked for")
    if size < spec.replicas:
        waiting += explain_terminating([rc for rc in observed.owned if not rc.size], context)
        waiting += explain_set(serving, context)
    return Work(actions, waiting)


def _kept(observed: ObservedConfig, serving: PodSet, others: list[PodSet]) -> dict[str, int]:
    """Under Rolling, a failed version's available pods serve until the active version's are back."""
    if not observed.config.spec.strategy.rolling or observed.context.reproduces(Fault.ABRUPT_FALLBACK):
        return {}
    return kept_for_floor(others, observed.limits.floor - serving.available)


def _size_within_cap(observed: ObservedConfig, serving: PodSet, others: list[PodSet], kept: int) -> int:
    limits = observed.limits
    if kept and serving.status_counts_removed_replicas:
        return min(limits.replicas, serving.size)
    taken = kept
    if observed.context.policy.count_terminating:
        # What this plan takes from the others will be terminating too.
        taken = sum(rc.size for rc in others) + terminating_count(observed.owned, observed.context)
    return min(limits.replicas, max(serving.size, limits.cap - taken))


def _failed_version_draining(observed: ObservedConfig, serving: PodSet) -> Work | None:
    """Recreate keeps two versions apart on the way back too, for as long as it would on the way there."""
    strategy = observed.config.spec.strategy
    context = observed.context
    if serving.size or strategy.type != "Recreate" or not observed.drives_rollouts:
        return None
    others = [rc for rc in observed.owned if rc is not serving]
    draining = explain_terminating(others, context)
    failure = find(observed.config.status.conditions, PROGRESSING)
    failed_at = failure.last_update_time if failure and failure.status == "False" else None
    timeout = (failed_at or context.second) + timedelta(seconds=strategy.timeout_seconds)
    if context.now > timeout or not (draining or any(rc.size for rc in others)):
        return None
    return Work(waiting=draining, wake_at=just_after(timeout))


def prune(observed: ObservedConfig, written: Iterable[Action]) -> list[Action]:
    """Delete the empty rcs beyond the history limit. One that this plan writes to waits for the next."""
    limit = observed.config.spec.revision_history_limit
    owned = observed.owned
    if limit is None or len(owned) <= limit:
        return []
    if observed.active is None:
        latest = observed.config.status.latest_version
        surplus = [*beyond_limit([rc for rc in owned if version_of(rc) != latest], limit)]
    else:
        active = version_of(observed.active)
        surplus = [*beyond_limit([rc for rc in owned if version_of(rc) < active], limit)]
        if not observed.context.reproduces(Fault.UNBOUNDED_HISTORY):
            failed = [rc for rc in owned[:-1] if version_of(rc) > active and is_finished(rc)]
            surplus += beyond_limit(failed, limit)
    spared = {action.name for action in written}
    empty = [rc for rc in surplus if not (rc.size or rc.metadata.deletion_timestamp)]
    reason = f"it is empty, and beyond the history limit of {limit}"
    return [writes.delete(rc, reason, "SetPruned") for rc in empty if rc.name not in spared]
