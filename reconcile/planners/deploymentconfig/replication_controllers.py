"""Making the controller for a version, and pruning old ones."""

import json
from collections.abc import Collection
from datetime import timedelta

from reconcile import waits
from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Action, Create, Delete
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import NO_LABELS, Document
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
    scale,
    version_of,
)
from reconcile.planners.deploymentconfig.status import PROGRESSING
from reconcile.rules.conditions import find, just_after
from reconcile.rules.context import Fault
from reconcile.rules.explain import explain_leaving, explain_set
from reconcile.rules.limits import terminating_count
from reconcile.rules.ownership import controller_reference
from reconcile.rules.scaling import kept_for_floor
from reconcile.waits import Wait
from reconcile.wire.objects import write_object
from reconcile.wire.sources.clients import plain

_MOST_ANNOTATION_BYTES = 256 * 1024


def rc_name(config: DeploymentConfig, version: int) -> str:
    return f"{config.name}-{version}"


def create_rc(config: DeploymentConfig) -> Create:
    meta, spec, version = config.metadata, config.spec, config.status.latest_version
    name = rc_name(config, version)
    if len(name) > 63:
        raise InvalidInput(
            "metadata.name", f"is too long: with -{version} it must fit in a label of 63 characters"
        )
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
        raise InvalidInput(
            "spec", "is too large: a version keeps a copy of its config in annotations, of at most 256 KiB"
        )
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
    reason = f"version {version} ({cause or 'no cause recorded'}) has no controller yet"
    return Create(
        name,
        0,
        manifest=Document(write_object(rc)),
        reason=reason,
        target=rc.ref,
        code="SetCreated",
    )


def _encode(config: DeploymentConfig) -> str:
    wire = write_object(config)
    for container in wire["spec"]["template"]["spec"].get("containers") or ():
        if not container.get("image"):
            container.pop("image", None)
    return json.dumps(plain(wire), sort_keys=True, separators=(",", ":"))


def prune(observed: ObservedConfig, written: Collection[Action]) -> list[Action]:
    """Delete the empty controllers beyond the history limit. One that is written to waits a pass."""
    limit = observed.config.spec.revision_history_limit
    if limit is None or len(observed.owned) <= limit:
        return []
    if observed.active:
        history = [each for each in observed.owned if version_of(each) < version_of(observed.active)]
    else:
        history = [
            each for each in observed.owned if version_of(each) != observed.config.status.latest_version
        ]
    spent = history[: max(0, len(history) - limit)]
    if observed.active and not observed.context.reproduces(Fault.UNBOUNDED_HISTORY):
        failed = [
            each
            for each in observed.owned[:-1]
            if version_of(each) > version_of(observed.active) and is_finished(each)
        ]
        spent += failed[: max(0, len(failed) - limit)]
    spared = {action.name for action in written}
    return [
        Delete(
            each.name,
            reason=f"it is empty, and beyond the history limit of {limit}",
            target=each.ref,
            code="SetPruned",
        )
        for each in spent
        if not (each.size or each.name in spared or each.metadata.deletion_timestamp)
    ]


def settle(observed: ObservedConfig, latest: PodSet) -> Work:
    spec = observed.config.spec
    serving = None if spec.test else observed.active
    others = [each for each in observed.owned if each.spec.replicas and each is not serving]
    kept = _kept(observed, serving, others) if others and serving else {}
    actions: list[Action] = []
    for rc in others:
        why = "a test keeps no pods" if spec.test else "it is not the active version"
        size = kept.get(rc.name, 0)
        actions += scale(
            rc, size, f"{why}, but the floor of {observed.budget.floor} needs {size}" if size else why
        )
    waiting: list[Wait] = []
    if phase_of(latest) == FAILED:
        cause = latest.metadata.annotations.get(keys.STATUS_REASON)
        waiting.append(waits.RolloutFailed(f"{latest.name}: {cause}" if cause else latest.name))
    if serving is None:
        return Work(actions, waiting)
    if serving.spec.replicas == spec.replicas:
        return Work(actions, [*waiting, *explain_set(serving, observed.context)])
    if draining := _failed_version_draining(observed, serving):
        return draining._replace(actions=actions, waiting=[*waiting, *draining.waiting])
    size = _size_within_cap(observed, serving, others, sum(kept.values()))
    actions += scale(serving, size, f"it is the active version, and {spec.replicas} are asked for")
    if size < spec.replicas:
        waiting += [
            *explain_leaving([each for each in observed.owned if not each.size], observed.context),
            *explain_set(serving, observed.context),
        ]
    return Work(actions, waiting)


def _kept(observed: ObservedConfig, serving: PodSet, others: list[PodSet]) -> dict[str, int]:
    """Under Rolling, a failed version's available pods serve until the active version's are back."""
    if not observed.config.spec.strategy.rolling or observed.context.reproduces(Fault.ABRUPT_FALLBACK):
        return {}
    return kept_for_floor(others, observed.budget.floor - serving.available)


def _size_within_cap(observed: ObservedConfig, serving: PodSet, others: list[PodSet], kept: int) -> int:
    taken = kept
    if observed.context.policy.count_terminating:
        # What this plan takes from the others will be terminating too.
        taken = sum(each.size for each in others) + terminating_count(observed.owned, observed.context)
    if kept and serving.status.available_replicas > serving.size:  # It would seem to have its lost pods back.
        taken = observed.budget.cap
    return min(observed.budget.replicas, max(serving.size, observed.budget.cap - taken))


def _failed_version_draining(observed: ObservedConfig, serving: PodSet) -> Work | None:
    """Recreate keeps two versions apart on the way back too, for as long as it would on the way there."""
    strategy, now = observed.config.spec.strategy, observed.context.now
    if serving.size or strategy.type != "Recreate" or not observed.drives_rollouts:
        return None
    others = [each for each in observed.owned if each is not serving]
    draining = explain_leaving(others, observed.context)
    failure = find(observed.config.status.conditions, PROGRESSING)
    failed_at = failure.last_update_time if failure and failure.status == "False" else None
    timeout = (failed_at or observed.context.second) + timedelta(seconds=strategy.timeout_seconds)
    if now > timeout or not (draining or any(each.size for each in others)):
        return None
    return Work(waiting=draining, wake_at=just_after(timeout))
