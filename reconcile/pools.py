"""Pools of worker machines: one MachineDeployment for each zone."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from reconcile.model import waits
from reconcile.model.actions import Action, Create, Delete, Relabel, Scale, Update
from reconcile.model.errors import InvalidInput, about, under
from reconcile.model.frozen import Document, Json
from reconcile.model.kinds import MACHINE_DEPLOYMENT, POOL, V1BETA1, V1BETA2, in_version
from reconcile.model.machines import (
    AUTOSCALER_MAX,
    AUTOSCALER_MIN,
    CLUSTER_NAME,
    DEPLOYMENT_NAME,
    MachineDeployment,
    MachineSet,
    MachineSpec,
)
from reconcile.model.objects import Ref
from reconcile.model.plan import Plan
from reconcile.model.waits import Wait
from reconcile.rules.annotations import changed
from reconcile.wire.checks import check_label_value, check_name, require
from reconcile.wire.clients import as_dict, plain_dict
from reconcile.wire.loading import load
from reconcile.wire.machines import default_replicas
from reconcile.wire.objects import patch_for, read_as
from reconcile.wire.patches import merged
from reconcile.wire.records import structure

__all__ = ["Pool", "machine_deployments", "plan_pool"]

# The labels that OpenShift's Hive gives a pool's objects, so that those that it made are recognised.
_POOL = "hive.openshift.io/machine-pool"
_MANAGED = "hive.openshift.io/managed"


def _frozen_template(template: Mapping[str, Any]) -> Document:
    try:
        return Document(plain_dict(template))
    except InvalidInput as error:
        raise under("template", error) from None


def _frozen_zones(zones: Iterable[str]) -> tuple[str, ...]:
    require(
        isinstance(zones, Iterable) and not isinstance(zones, str | set | frozenset),
        "zones",
        "must be a list of names",
    )
    return tuple(zones)


@attrs.frozen(kw_only=True)
class Pool:
    """`replicas` machines of one `template`, spread over `zones` in their order.

    The template is a MachineDeployment's `spec.template`, less its cluster name and failure domain. With
    `max_replicas` the autoscaler chooses the size, and `replicas` is the least.
    """

    cluster: str
    name: str
    zones: tuple[str, ...] = attrs.field(converter=_frozen_zones)
    template: Document = attrs.field(converter=_frozen_template, repr=False)
    replicas: int = 0
    max_replicas: int | None = None
    namespace: str = "default"
    api_version: str = attrs.field(default=V1BETA2, repr=False)

    def __attrs_post_init__(self) -> None:
        try:
            _check(self)
        except InvalidInput as error:
            raise about(f"Pool {self.name}", error) from None


def machine_deployments(pool: Pool) -> list[Json]:
    """The pool's manifests, `<cluster>-<pool>-<zone>`, each with a surge of 1 and no unavailability."""
    return [_manifest(pool, zone, _name(pool, zone)) for zone in pool.zones]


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
        found = min(candidates, key=lambda each: each.name != _name(pool, zone), default=None)
        name = found.name if found else _name(pool, zone)
        if found is None and name in [each.name for each in nearby]:
            waiting.append(waits.NameTaken(MACHINE_DEPLOYMENT.name, name))
            continue
        manifest = _manifest(pool, zone, name)
        wanted = _read(pool, manifest)
        actions += _hand_over(orphans, zone, found or wanted)
        if found is None:
            reason = f"the pool has no deployment in {zone}"
            actions.append(
                Create(
                    name, wanted.spec.replicas, manifest=Document(manifest), reason=reason, target=wanted.ref
                )
            )
            waiting.append(waits.Unavailable(name, 0, wanted.spec.replicas))
        else:
            actions += _converge(pool, found, wanted)
            waiting += _shortfall(found, wanted)
            serving.append(found.name)
    # A removed zone's machines serve until the others have taken its share.
    if not (actions or waiting):
        removed = [each for each in own if each.name not in serving and not each.metadata.deletion_timestamp]
        actions += [
            Delete(
                each.name, reason="its zone left the pool, and the others have their share", target=each.ref
            )
            for each in removed
        ]
    return Plan(Ref(POOL, pool.namespace, f"{pool.cluster}-{pool.name}"), tuple(actions), tuple(waiting))


def _check(pool: Pool) -> None:
    for field in ("cluster", "name", "namespace"):
        check_name(getattr(pool, field), field)
    least = structure(int, pool.replicas, "replicas")
    most = least if pool.max_replicas is None else structure(int, pool.max_replicas, "max_replicas")
    require(most >= least, "max_replicas", "may not be below replicas")
    require(pool.api_version in (V1BETA1, V1BETA2), "api_version", f"must be {V1BETA1} or {V1BETA2}")
    require(pool.zones, "zones", "needs at least one zone")
    for position, zone in enumerate(pool.zones):
        check_name(zone, f"zones[{position}]")
        check_label_value(_name(pool, zone), f"zones[{position}]")
        require(zone not in pool.zones[:position], f"zones[{position}]", f"repeats {zone}")
    machine = as_dict(pool.template.get("spec") or {}, "template.spec")
    require(
        not machine.get("failureDomain"), "template.spec.failureDomain", "is set for each zone: leave it out"
    )
    require(
        machine.get("clusterName") in (None, pool.cluster),
        "template.spec.clusterName",
        "must be the pool's cluster",
    )
    _read(pool, _manifest(pool, pool.zones[0], _name(pool, pool.zones[0])))


def _name(pool: Pool, zone: str) -> str:
    return f"{pool.cluster}-{pool.name}-{zone}"


def _share(pool: Pool, total: int, zone: str) -> int:
    each, remainder = divmod(total, len(pool.zones))
    return each + (pool.zones.index(zone) < remainder)


def _manifest(pool: Pool, zone: str, name: str) -> Json:
    selected = {CLUSTER_NAME: pool.cluster, DEPLOYMENT_NAME: name}
    metadata: Json = {
        "name": name,
        "namespace": pool.namespace,
        "labels": {CLUSTER_NAME: pool.cluster, _POOL: pool.name},
    }
    replicas = _share(pool, pool.replicas, zone)
    if pool.max_replicas is not None:
        metadata["annotations"] = {
            AUTOSCALER_MIN: str(replicas),
            AUTOSCALER_MAX: str(_share(pool, pool.max_replicas, zone)),
        }
    placed = {
        "metadata": {"labels": {**selected, _POOL: pool.name}},
        "spec": {"clusterName": pool.cluster, "failureDomain": zone},
    }
    strategy = {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
    spec = {
        "clusterName": pool.cluster,
        "replicas": replicas,
        "selector": {"matchLabels": selected},
        **(strategy if pool.api_version == V1BETA1 else {"rollout": strategy}),
        "template": merged(pool.template.thaw(), placed),
    }
    return {
        "apiVersion": pool.api_version,
        "kind": MACHINE_DEPLOYMENT.name,
        "metadata": metadata,
        "spec": spec,
    }


def _read(pool: Pool, manifest: Json) -> MachineDeployment:
    return read_as(MachineDeployment, in_version(MACHINE_DEPLOYMENT, pool.api_version), manifest)


def _belongs(found: MachineDeployment | MachineSet, pool: Pool) -> bool:
    labels = found.metadata.labels
    if (found.metadata.namespace, found.spec.cluster_name) != (pool.namespace, pool.cluster):
        return False
    if _POOL in labels:
        return labels[_POOL] == pool.name
    # The whole name must fit: by its prefix alone, pool `worker` would claim `worker-gpu`.
    return labels.get(_MANAGED) == "true" and found.name == _name(
        pool, found.spec.template.spec.failure_domain
    )


def _hand_over(orphans: Sequence[MachineSet], zone: str, heir: MachineDeployment) -> list[Action]:
    """This comes before a new deployment is made, which would otherwise start a set of its own."""
    return [
        Relabel(each.name, labels, reason=f"so that {heir.name} adopts it", target=each.ref)
        for each in orphans
        if each.spec.template.spec.failure_domain == zone
        and (labels := changed(each.metadata.labels, heir.spec.selector.match_labels))
    ]


def _size_for(found: MachineDeployment, wanted: MachineDeployment) -> int:
    annotations = wanted.metadata.annotations
    return default_replicas(annotations, found.spec.replicas) if annotations else wanted.spec.replicas


def _converge(pool: Pool, found: MachineDeployment, wanted: MachineDeployment) -> list[Action]:
    if found.metadata.deletion_timestamp:
        return []
    require(found.kind == wanted.kind, "api_version", f"is not that of the observed {found.ref}")
    # Labels and annotations of other writers stay, and so do the labels that the selector needs.
    own_labels = {
        key: value
        for key, value in wanted.spec.template.metadata.labels.items()
        if key not in found.spec.selector.match_labels
    }
    template = found.spec.template.labelled(own_labels).annotated(wanted.spec.template.metadata.annotations)
    machine = wanted.spec.template.spec
    if pool.api_version == V1BETA1:  # There the minimum ready time is no part of the template.
        machine = attrs.evolve(machine, min_ready_seconds=template.spec.min_ready_seconds)
    if not _same_machine(template.spec, machine):
        template = attrs.evolve(template, spec=machine)
    sized = {key: wanted.metadata.annotations.get(key) for key in (AUTOSCALER_MIN, AUTOSCALER_MAX)}
    metadata = attrs.evolve(
        found.metadata,
        labels=found.metadata.labels.updated(wanted.metadata.labels),
        annotations=found.metadata.annotations.updated(sized),
    )
    rollout = attrs.evolve(found.spec.rollout, strategy=wanted.spec.rollout.strategy)
    patch = patch_for(
        found,
        attrs.evolve(
            found, metadata=metadata, spec=attrs.evolve(found.spec, template=template, rollout=rollout)
        ),
    )
    actions: list[Action] = (
        [Update(found.name, patch, reason="it differs from the pool's", target=found.ref)] if patch else []
    )
    if (size := _size_for(found, wanted)) != found.spec.replicas:
        reason = f"its share of {pool.replicas} over {len(pool.zones)} zones"
        actions.append(Scale(found.name, size, reason=reason, target=found.ref))
    return actions


def _same_machine(stored: MachineSpec, wanted: MachineSpec) -> bool:
    """References go by identity, since v1beta1's webhook adds a namespace to each."""
    return (stored.identity, stored.min_ready_seconds, stored.extra) == (
        wanted.identity,
        wanted.min_ready_seconds,
        wanted.extra,
    )


def _shortfall(found: MachineDeployment, wanted: MachineDeployment) -> list[Wait]:
    size, status = _size_for(found, wanted), found.status
    if found.metadata.deletion_timestamp:
        return [waits.Unavailable(found.name, 0, size)]
    if status.observed_generation < found.metadata.generation:
        return [waits.StatusLagging(found.name, size, status.replicas or 0)]
    return [waits.Unavailable(found.name, status.available, size)] if status.available < size else []
