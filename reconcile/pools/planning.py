"""From a pool's observed MachineDeployments to those that it should have.

Each zone is made or brought in line by itself. A zone that has left the pool goes last, once the others have
its share available.
"""

from collections.abc import Sequence

import attrs

from reconcile import waits
from reconcile.model.actions import Action, Create
from reconcile.model.frozen import Document
from reconcile.model.kinds import MACHINE_DEPLOYMENT, POOL, V1BETA1, in_version
from reconcile.model.machinedeployment import (
    AUTOSCALER_MAX,
    AUTOSCALER_MIN,
    MachineDeployment,
    MachineSet,
    MachineSpec,
)
from reconcile.model.objects import Ref
from reconcile.model.plan import Plan
from reconcile.pools.pool import MANAGED_LABEL, POOL_LABEL, Pool, manifest_for, name_for, read_manifest
from reconcile.rules import writes
from reconcile.waits import Wait
from reconcile.wire.kinds.checks import require
from reconcile.wire.kinds.machinedeployment import default_replicas
from reconcile.wire.kinds.machinedeployment_versions import in_place_fields
from reconcile.wire.loading import load
from reconcile.wire.objects import patch_for


def plan_pool(pool: Pool, observed: object = ()) -> Plan:
    """The writes that take the observed MachineDeployments to the pool's. Their own plans then roll them out.

    An ownerless MachineSet among `observed` that carries the pool's label is handed to its zone's deployment.
    """
    snapshot = load(observed, default_kind=in_version(MACHINE_DEPLOYMENT, pool.api_version))
    deployments = [each for each in snapshot.workloads if isinstance(each, MachineDeployment)]
    names_taken = {each.name for each in deployments if each.metadata.namespace == pool.namespace}
    own = [each for each in deployments if _belongs(each, pool)]
    own_sets = [each for each in snapshot.sets if isinstance(each, MachineSet) and _belongs(each, pool)]
    orphans = [each for each in own_sets if not each.metadata.controller]
    actions: list[Action] = []
    waiting: list[Wait] = []
    serving = []
    for zone in pool.zones:
        # One that already serves the zone keeps its name.
        candidates = [each for each in own if each.spec.template.spec.failure_domain == zone]
        live = min(candidates, key=lambda each: each.name != name_for(pool, zone), default=None)
        name = live.name if live else name_for(pool, zone)
        if live is None and name in names_taken:
            waiting.append(waits.NameTaken(MACHINE_DEPLOYMENT.name, name))
            continue
        manifest = manifest_for(pool, zone, name)
        wanted = read_manifest(pool, manifest)
        actions += _hand_over(orphans, zone, live or wanted)
        if live is None:
            actions.append(_create(wanted, Document(manifest), f"the pool has no deployment in {zone}"))
            waiting.append(waits.Unavailable(name, 0, wanted.spec.replicas))
        else:
            actions += _converge(pool, live, wanted)
            waiting += _shortfall(live, wanted)
            serving.append(live.name)
    if not (actions or waiting):
        removed = [each for each in own if each.name not in serving and not each.metadata.deletion_timestamp]
        reason = "its zone left the pool, and the others have their share"
        actions += [writes.delete(each, reason, "ZoneRemoved") for each in removed]
    return Plan(Ref(POOL, pool.namespace, f"{pool.cluster}-{pool.name}"), tuple(actions), tuple(waiting))


def _create(wanted: MachineDeployment, manifest: Document, reason: str) -> Create:
    size = wanted.spec.replicas
    return Create(wanted.name, size, manifest=manifest, reason=reason, target=wanted.ref, code="ZoneAdded")


def _belongs(live: MachineDeployment | MachineSet, pool: Pool) -> bool:
    labels = live.metadata.labels
    if (live.metadata.namespace, live.spec.cluster_name) != (pool.namespace, pool.cluster):
        return False
    if POOL_LABEL in labels:
        return labels[POOL_LABEL] == pool.name
    # The whole name must fit: by its prefix alone, pool `worker` would claim `worker-gpu`.
    own_name = name_for(pool, live.spec.template.spec.failure_domain)
    return labels.get(MANAGED_LABEL) == "true" and live.name == own_name


def _hand_over(orphans: Sequence[MachineSet], zone: str, heir: MachineDeployment) -> list[Action]:
    """This comes before a new deployment is made, which would otherwise start a set of its own."""
    actions: list[Action] = []
    for orphan in orphans:
        labels = writes.changed(orphan.metadata.labels, heir.spec.selector.match_labels)
        if labels and orphan.spec.template.spec.failure_domain == zone:
            actions.append(writes.relabel(orphan, labels, f"so that {heir.name} adopts it"))
    return actions


def _size_for(live: MachineDeployment, wanted: MachineDeployment) -> int:
    annotations = wanted.metadata.annotations
    if annotations:
        return default_replicas(annotations, live.spec.replicas)
    return wanted.spec.replicas


def _converge(pool: Pool, live: MachineDeployment, wanted: MachineDeployment) -> list[Action]:
    if live.metadata.deletion_timestamp:
        return []
    require(live.kind == wanted.kind, "api_version", f"is not that of the observed {live.ref}")
    # Labels and annotations of other writers stay, and so do the labels that the selector needs.
    labels = wanted.spec.template.metadata.labels
    selected = live.spec.selector.match_labels
    own_labels = {key: value for key, value in labels.items() if key not in selected}
    template = live.spec.template.labelled(own_labels).annotated(wanted.spec.template.metadata.annotations)
    machine = wanted.spec.template.spec
    # In v1beta1 the minimum ready time is no part of the template, so one that somebody else has set stays.
    if pool.api_version == V1BETA1 and machine.min_ready_seconds is None:
        machine = attrs.evolve(machine, min_ready_seconds=template.spec.min_ready_seconds)
    if not _same_machine(template.spec, machine):
        template = attrs.evolve(template, spec=machine)
    sized = {key: wanted.metadata.annotations.get(key) for key in (AUTOSCALER_MIN, AUTOSCALER_MAX)}
    metadata = attrs.evolve(
        live.metadata,
        labels=live.metadata.labels.updated(wanted.metadata.labels),
        annotations=live.metadata.annotations.updated(sized),
    )
    rollout = attrs.evolve(live.spec.rollout, strategy=wanted.spec.rollout.strategy)
    spec = attrs.evolve(live.spec, template=template, rollout=rollout)
    patch = patch_for(live, attrs.evolve(live, metadata=metadata, spec=spec))
    actions: list[Action] = []
    if patch:
        actions.append(writes.update(live, patch, "it differs from the pool's", "ZoneUpdated"))
    size = _size_for(live, wanted)
    if size != live.spec.replicas:
        reason = f"its share of {pool.replicas} over {len(pool.zones)} zones"
        actions.append(writes.scale(live, size, reason))
    return actions


def _same_machine(stored: MachineSpec, wanted: MachineSpec) -> bool:
    """References go by identity, since v1beta1's webhook adds a namespace to each."""
    return (stored.identity, in_place_fields(stored)) == (wanted.identity, in_place_fields(wanted))


def _shortfall(live: MachineDeployment, wanted: MachineDeployment) -> list[Wait]:
    size = _size_for(live, wanted)
    status = live.status
    if live.metadata.deletion_timestamp:
        return [waits.Unavailable(live.name, 0, size)]
    if status.observed_generation < live.metadata.generation:
        return [waits.StatusLagging(live.name, size, status.replicas or 0)]
    if status.available < size:
        return [waits.Unavailable(live.name, status.available, size)]
    return []
