"""From a pool's observed MachineDeployments to those that it should have."""

from collections.abc import Sequence

import attrs

from reconcile import waits
from reconcile.model.actions import Action, Create, Delete, Relabel, Update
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
    nearby = [
        each
        for each in snapshot.workloads
        if isinstance(each, MachineDeployment) and each.metadata.namespace == pool.namespace
    ]
    own = [each for each in nearby if _belongs(each, pool)]
    orphans = [
        each
        for each in snapshot.sets
        if isinstance(each, MachineSet) and not each.metadata.controller and _belongs(each, pool)
    ]
    actions: list[Action] = []
    waiting: list[Wait] = []
    serving = []
    for zone in pool.zones:
        # One that already serves the zone keeps its name.
        candidates = [each for each in own if each.spec.template.spec.failure_domain == zone]
        live = min(candidates, key=lambda each: each.name != name_for(pool, zone), default=None)
        name = live.name if live else name_for(pool, zone)
        if live is None and name in [each.name for each in nearby]:
            waiting.append(waits.NameTaken(MACHINE_DEPLOYMENT.name, name))
            continue
        manifest = manifest_for(pool, zone, name)
        wanted = read_manifest(pool, manifest)
        actions += _hand_over(orphans, zone, live or wanted)
        if live is None:
            reason = f"the pool has no deployment in {zone}"
            actions.append(
                Create(
                    name,
                    wanted.spec.replicas,
                    manifest=Document(manifest),
                    reason=reason,
                    target=wanted.ref,
                    code="ZoneAdded",
                )
            )
            waiting.append(waits.Unavailable(name, 0, wanted.spec.replicas))
        else:
            actions += _converge(pool, live, wanted)
            waiting += _shortfall(live, wanted)
            serving.append(live.name)
    # A removed zone's machines serve until the others have taken its share.
    if not (actions or waiting):
        removed = [each for each in own if each.name not in serving and not each.metadata.deletion_timestamp]
        actions += [
            Delete(
                each.name,
                reason="its zone left the pool, and the others have their share",
                target=each.ref,
                code="ZoneRemoved",
            )
            for each in removed
        ]
    return Plan(Ref(POOL, pool.namespace, f"{pool.cluster}-{pool.name}"), tuple(actions), tuple(waiting))


def _belongs(live: MachineDeployment | MachineSet, pool: Pool) -> bool:
    labels = live.metadata.labels
    if (live.metadata.namespace, live.spec.cluster_name) != (pool.namespace, pool.cluster):
        return False
    if POOL_LABEL in labels:
        return labels[POOL_LABEL] == pool.name
    # The whole name must fit: by its prefix alone, pool `worker` would claim `worker-gpu`.
    return labels.get(MANAGED_LABEL) == "true" and live.name == name_for(
        pool, live.spec.template.spec.failure_domain
    )


def _hand_over(orphans: Sequence[MachineSet], zone: str, heir: MachineDeployment) -> list[Action]:
    """This comes before a new deployment is made, which would otherwise start a set of its own."""
    return [
        Relabel(
            each.name, labels, reason=f"so that {heir.name} adopts it", target=each.ref, code="Relabelled"
        )
        for each in orphans
        if each.spec.template.spec.failure_domain == zone
        and (labels := writes.changed(each.metadata.labels, heir.spec.selector.match_labels))
    ]


def _size_for(live: MachineDeployment, wanted: MachineDeployment) -> int:
    annotations = wanted.metadata.annotations
    return default_replicas(annotations, live.spec.replicas) if annotations else wanted.spec.replicas


def _converge(pool: Pool, live: MachineDeployment, wanted: MachineDeployment) -> list[Action]:
    if live.metadata.deletion_timestamp:
        return []
    require(live.kind == wanted.kind, "api_version", f"is not that of the observed {live.ref}")
    # Labels and annotations of other writers stay, and so do the labels that the selector needs.
    own_labels = {
        key: value
        for key, value in wanted.spec.template.metadata.labels.items()
        if key not in live.spec.selector.match_labels
    }
    template = live.spec.template.labelled(own_labels).annotated(wanted.spec.template.metadata.annotations)
    machine = wanted.spec.template.spec
    # There the minimum ready time is no part of the template, so one that somebody else has set stays.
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
    patch = patch_for(
        live,
        attrs.evolve(
            live, metadata=metadata, spec=attrs.evolve(live.spec, template=template, rollout=rollout)
        ),
    )
    actions: list[Action] = (
        [Update(live.name, patch, reason="it differs from the pool's", target=live.ref, code="ZoneUpdated")]
        if patch
        else []
    )
    if (size := _size_for(live, wanted)) != live.spec.replicas:
        reason = f"its share of {pool.replicas} over {len(pool.zones)} zones"
        actions.append(writes.scale(live, size, reason))
    return actions


def _same_machine(stored: MachineSpec, wanted: MachineSpec) -> bool:
    """References go by identity, since v1beta1's webhook adds a namespace to each."""
    return (stored.identity, in_place_fields(stored)) == (wanted.identity, in_place_fields(wanted))


def _shortfall(live: MachineDeployment, wanted: MachineDeployment) -> list[Wait]:
    size, status = _size_for(live, wanted), live.status
    if live.metadata.deletion_timestamp:
        return [waits.Unavailable(live.name, 0, size)]
    if status.observed_generation < live.metadata.generation:
        return [waits.StatusLagging(live.name, size, status.replicas or 0)]
    return [waits.Unavailable(live.name, status.available, size)] if status.available < size else []
