"""A pool, and the MachineDeployments that it stands for.

The replicas are shared out in the order of the zones: 5 over three zones are 2, 2 and 1.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from reconcile.model.errors import InvalidInput, with_object, with_path
from reconcile.model.frozen import Document, Json
from reconcile.model.kinds import MACHINE_DEPLOYMENT, V1BETA1, V1BETA2, in_version
from reconcile.model.machinedeployment import (
    AUTOSCALER_MAX,
    AUTOSCALER_MIN,
    CLUSTER_NAME,
    DEPLOYMENT_NAME,
    MachineDeployment,
)
from reconcile.wire.converter import structure
from reconcile.wire.kinds.checks import check_label_value, check_name, require
from reconcile.wire.kinds.machinedeployment_versions import check_version_has, without_empties
from reconcile.wire.merge_patch import merged
from reconcile.wire.objects import read_as
from reconcile.wire.sources.clients import as_dict, plain_dict

# The labels that OpenShift's Hive gives a pool's objects, so that those that it made are recognised.
POOL_LABEL = "hive.openshift.io/machine-pool"
MANAGED_LABEL = "hive.openshift.io/managed"


def _frozen_template(template: Mapping[str, Any]) -> Document:
    try:
        return Document(plain_dict(template))
    except InvalidInput as error:
        raise with_path("template", error) from None


def _frozen_zones(zones: Iterable[str]) -> tuple[str, ...]:
    is_list = isinstance(zones, Iterable) and not isinstance(zones, str | set | frozenset)
    require(is_list, "zones", "must be a list of names")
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
            raise with_object(f"Pool {self.name}", error) from None


def machine_deployments(pool: Pool) -> list[Json]:
    """The pool's manifests, `<cluster>-<pool>-<zone>`, each with a surge of 1 and no unavailability."""
    return [manifest_for(pool, zone, name_for(pool, zone)) for zone in pool.zones]


def name_for(pool: Pool, zone: str) -> str:
    return f"{pool.cluster}-{pool.name}-{zone}"


def manifest_for(pool: Pool, zone: str, name: str) -> Json:
    selected = {CLUSTER_NAME: pool.cluster, DEPLOYMENT_NAME: name}
    metadata: Json = {
        "name": name,
        "namespace": pool.namespace,
        "labels": {CLUSTER_NAME: pool.cluster, POOL_LABEL: pool.name},
    }
    replicas = _share(pool, pool.replicas, zone)
    if pool.max_replicas is not None:
        metadata["annotations"] = {
            AUTOSCALER_MIN: str(replicas),
            AUTOSCALER_MAX: str(_share(pool, pool.max_replicas, zone)),
        }
    placed = {
        "metadata": {"labels": {**selected, POOL_LABEL: pool.name}},
        "spec": {"clusterName": pool.cluster, "failureDomain": zone},
    }
    template = merged(without_empties(pool.template.thaw()), placed)
    strategy = {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
    spec = {
        "clusterName": pool.cluster,
        "replicas": replicas,
        "selector": {"matchLabels": selected},
        **(strategy if pool.api_version == V1BETA1 else {"rollout": strategy}),
        "template": template,
    }
    if pool.api_version == V1BETA1 and "minReadySeconds" in template["spec"]:
        spec["minReadySeconds"] = template["spec"].pop("minReadySeconds")
    return {
        "apiVersion": pool.api_version,
        "kind": MACHINE_DEPLOYMENT.name,
        "metadata": metadata,
        "spec": spec,
    }


def read_manifest(pool: Pool, manifest: Json) -> MachineDeployment:
    return read_as(MachineDeployment, in_version(MACHINE_DEPLOYMENT, pool.api_version), manifest)


def _share(pool: Pool, total: int, zone: str) -> int:
    each, remainder = divmod(total, len(pool.zones))
    return each + (pool.zones.index(zone) < remainder)


def _check(pool: Pool) -> None:
    for field in ("cluster", "name", "namespace"):
        check_name(getattr(pool, field), field)
    least = structure(int, pool.replicas, "replicas")
    if pool.max_replicas is None:
        most = least
    else:
        most = structure(int, pool.max_replicas, "max_replicas")
    require(most >= least, "max_replicas", "may not be below replicas")
    require(pool.api_version in (V1BETA1, V1BETA2), "api_version", f"must be {V1BETA1} or {V1BETA2}")
    require(pool.zones, "zones", "needs at least one zone")
    for position, zone in enumerate(pool.zones):
        check_name(zone, f"zones[{position}]")
        check_label_value(name_for(pool, zone), f"zones[{position}]")
        require(zone not in pool.zones[:position], f"zones[{position}]", f"repeats {zone}")
    machine = as_dict(pool.template.get("spec") or {}, "template.spec")
    domain = machine.get("failureDomain")
    cluster = machine.get("clusterName")
    require(not domain, "template.spec.failureDomain", "is set for each zone: leave it out")
    require(cluster in (None, pool.cluster), "template.spec.clusterName", "must be the pool's cluster")
    check_version_has(pool.api_version, machine, "template.spec")
    read_manifest(pool, manifest_for(pool, pool.zones[0], name_for(pool, pool.zones[0])))
