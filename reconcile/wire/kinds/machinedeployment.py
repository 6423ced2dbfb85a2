"""How Cluster API's kinds are read, with the defaults and checks of its webhooks."""

import re
from collections.abc import Iterator, Mapping

from attrs import evolve

from reconcile.model.errors import expected
from reconcile.model.frozen import NOTHING, Document, Json
from reconcile.model.kinds import (
    CLUSTER,
    MACHINE,
    MACHINE_DEPLOYMENT,
    MACHINE_SET,
    V1BETA1,
    V1BETA2,
    Kind,
    in_version,
)
from reconcile.model.machinedeployment import (
    AUTOSCALER_MAX,
    AUTOSCALER_MIN,
    CLUSTER_NAME,
    DEPLOYMENT_NAME,
    Cluster,
    Machine,
    MachineDeployment,
    MachineSet,
    MachineTemplate,
)
from reconcile.model.objects import Metadata
from reconcile.wire.converter import structure, unstructure
from reconcile.wire.kinds.checks import check_label_value, check_selector, require
from reconcile.wire.kinds.machinedeployment_versions import (
    OLD_DEPLOYMENT,
    OLD_MACHINE,
    OLD_SET,
    check_version_has,
    misplaced_in,
    without_empties,
)
from reconcile.wire.kinds.spec import KindSpec, all_fields
from reconcile.wire.pod_status import read_machine_conditions
from reconcile.wire.sources.clients import as_dict

_SEMVER = re.compile(r"v(?:0|[1-9][0-9]*)(?:\.(?:0|[1-9][0-9]*)){2}(?:-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?")


def default_replicas(annotations: Mapping[str, str], previous: int | None) -> int:
    """The size of a deployment that names none, which is the autoscaler's to choose if it has a range."""
    if AUTOSCALER_MIN not in annotations or AUTOSCALER_MAX not in annotations:
        return 1 if previous is None else previous
    for key in (AUTOSCALER_MIN, AUTOSCALER_MAX):
        if not re.fullmatch(r"[0-9]{1,9}", annotations[key]):
            raise expected("a whole number", annotations[key], f"metadata.annotations[{key}]")
    return max(int(annotations[AUTOSCALER_MIN]), min(previous or 0, int(annotations[AUTOSCALER_MAX])))


def finish_machine_deployment(deployment: MachineDeployment) -> MachineDeployment:
    meta = deployment.metadata
    spec = deployment.spec
    check_label_value(meta.name, "metadata.name")
    require(spec.cluster_name, "spec.clusterName", "is required")
    check_label_value(spec.cluster_name, "spec.clusterName")
    cluster = {CLUSTER_NAME: spec.cluster_name}
    labels = {**cluster, DEPLOYMENT_NAME: meta.name} if spec.selector.empty else cluster
    template = _with_full_version(spec.template)
    is_labelled = all(
        labels.items() <= each.items() for each in (spec.selector.match_labels, template.metadata.labels)
    )
    if template is not spec.template or not is_labelled:
        template = template.labelled(labels)
        spec = evolve(spec, selector=spec.selector.narrowed(labels), template=template)
    check_selector(spec.selector, template.metadata.labels)
    _check_template(template, spec.cluster_name)
    if not meta.uid:
        check_version_has(deployment.kind.api_version, unstructure(template.spec), "spec.template.spec")
    if limits := spec.rollout.strategy.rolling:
        path = "spec.rollout.strategy.rollingUpdate.maxUnavailable"
        require(limits.max_surge != 0 or limits.max_unavailable != 0, path, "may not be 0 when maxSurge is 0")
    pattern = spec.machine_naming.template
    is_unique = not pattern or "{{ .random }}" in pattern
    require(is_unique, "spec.machineNaming.template", "must hold {{ .random }}")
    if spec is deployment.spec and cluster.items() <= meta.labels.items():
        return deployment
    return evolve(deployment, metadata=evolve(meta, labels=meta.labels.updated(cluster)), spec=spec)


def finish_machine_set(machine_set: MachineSet) -> MachineSet:
    template = _with_full_version(machine_set.spec.template)
    if template is machine_set.spec.template:
        return machine_set
    return evolve(machine_set, spec=evolve(machine_set.spec, template=template))


def _stored_set(machine_set: MachineSet) -> MachineSet:
    """As the server keeps one: without empty lists and, in v1beta1, without a minimum ready time of 0."""
    spec = machine_set.spec
    machine = machine_set.spec.template.spec
    drops_zero = machine_set.kind.api_version == V1BETA1 and not machine.min_ready_seconds
    extra = without_empties(machine.extra.thaw())
    machine = evolve(
        machine,
        min_ready_seconds=None if drops_zero else machine.min_ready_seconds,
        extra=Document(extra) if extra else NOTHING,
    )
    return evolve(machine_set, spec=evolve(spec, template=evolve(spec.template, spec=machine)))


def _with_full_version(template: MachineTemplate) -> MachineTemplate:
    version = template.spec.version
    if not version or version.startswith("v"):
        return template
    return evolve(template, spec=evolve(template.spec, version=f"v{version}"))


def _check_template(template: MachineTemplate, cluster_name: str) -> None:
    machine = template.spec
    path = "spec.template.spec"
    require(machine.cluster_name == cluster_name, f"{path}.clusterName", "must equal spec.clusterName")
    require(machine.infrastructure_ref.name, f"{path}.infrastructureRef.name", "is required")
    has_bootstrap = machine.bootstrap.config_ref or machine.bootstrap.data_secret_name is not None
    require(has_bootstrap, f"{path}.bootstrap", "needs configRef or dataSecretName")
    if machine.version and not _SEMVER.fullmatch(machine.version):
        raise expected("a full version, such as 'v1.33.1'", machine.version, f"{path}.version")


def _deployment_fields(kind: Kind, data: Json) -> Json:
    fields = all_fields(kind, data)
    spec = as_dict(data.get("spec") or {}, "spec")
    if spec.get("replicas") is None:
        annotations = structure(Metadata, data.get("metadata"), "metadata").annotations
        fields["spec"] = {**spec, "replicas": default_replicas(annotations, None)}
    return fields


def _machine_fields(kind: Kind, data: Json) -> Json:
    return {
        "kind": kind,
        "metadata": data.get("metadata"),
        "conditions": read_machine_conditions(data.get("status")),
    }


def _restore_machine(wire: Json) -> Json:
    conditions = [{"type": name, "status": status} for name, status in wire.pop("conditions", {}).items()]
    return {**wire, "status": {"conditions": conditions}}


def _kind_specs(version: str) -> Iterator[KindSpec]:
    is_old = version == V1BETA1
    machine_set, machine, cluster = (in_version(kind, version) for kind in (MACHINE_SET, MACHINE, CLUSTER))
    yield KindSpec(
        kind=in_version(MACHINE_DEPLOYMENT, version),
        cls=MachineDeployment,
        misplaced=misplaced_in(version, OLD_DEPLOYMENT),
        moves=OLD_DEPLOYMENT if is_old else (),
        fields=_deployment_fields,
        finish=finish_machine_deployment,
        set_kind=machine_set,
        member_kind=machine,
        related_kind=cluster,
        identifying_field="clusterName",
        immutable=("cluster_name",),
        restored_size=default_replicas,
    )
    yield KindSpec(
        kind=machine_set,
        cls=MachineSet,
        misplaced=misplaced_in(version, OLD_SET),
        moves=OLD_SET if is_old else (),
        finish=finish_machine_set,
        on_create=_stored_set,
        on_update=lambda _, after, *__: (_stored_set(after), False),
    )
    yield KindSpec(
        kind=machine,
        cls=Machine,
        moves=OLD_MACHINE if is_old else (),
        fields=_machine_fields,
        restore=_restore_machine,
    )
    yield KindSpec(kind=cluster, cls=Cluster)


KIND_SPECS = (*_kind_specs(V1BETA2), *_kind_specs(V1BETA1))
