"""How Deployments are read, with their ReplicaSets, pods and Services, and the constraints on them."""

from collections.abc import Callable

import attrs

from reconcile.model import kinds
from reconcile.model.annotations import PREVIEW, SELECTED_BY
from reconcile.model.constraints import Autoscaler, DisruptionBudget, LimitRange, ResourceQuota
from reconcile.model.deployment import Deployment, RollingUpdate
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import ReferencedObject
from reconcile.model.pods import Pod
from reconcile.model.services import Service
from reconcile.model.sets import PodSet
from reconcile.wire.converter import with_own_fields
from reconcile.wire.kinds.checks import (
    check_limits,
    check_selector,
    check_written_template,
    require,
    unknown_paths,
)
from reconcile.wire.kinds.spec import KindSpec, all_fields, is_release_child, slim_metadata
from reconcile.wire.sources.clients import as_dict, fields_of
from reconcile.wire.templates.quantities import read_quantity


def finish_deployment(deployment: Deployment) -> Deployment:
    spec = deployment.spec
    strategy = deployment.spec.strategy
    check_selector(spec.selector, spec.template.metadata.labels)
    has_time = spec.progress_deadline_seconds > spec.min_ready_seconds
    require(has_time, "spec.progressDeadlineSeconds", "must be greater than minReadySeconds")
    if rolling := strategy.rolling_update:
        require(strategy.type != "Recreate", "spec.strategy.rollingUpdate", "may not be set under Recreate")
        check_limits(rolling.max_surge, rolling.max_unavailable, "spec.strategy.rollingUpdate")
    elif strategy.type == "RollingUpdate":
        strategy = attrs.evolve(strategy, rolling_update=RollingUpdate())
        deployment = attrs.evolve(deployment, spec=attrs.evolve(spec, strategy=strategy))
    if not deployment.metadata.uid:
        check_written_template(spec.template)
    return deployment


def _pod_fields(kind: Kind, data: Json) -> Json:
    return {"kind": kind, "metadata": data.get("metadata"), "status": data.get("status")}


def _service_fields(kind: Kind, data: Json) -> Json:
    if is_release_child(data):
        return all_fields(kind, data)
    selector = as_dict(data.get("spec") or {}).get("selector")
    metadata = slim_metadata(data, annotations=(SELECTED_BY, PREVIEW))
    return {"kind": kind, "metadata": metadata, "spec": {"selector": selector}}


def _route_fields(kind: Kind, data: Json) -> Json:
    """It is held as it came, and read only by a plan that needs it. So a bad one stops nothing else."""
    fields = all_fields(kind, data)
    if not is_release_child(data):
        spec = fields_of(data.get("spec")) or {}
        metadata = slim_metadata(data) | {"generation": as_dict(data["metadata"]).get("generation")}
        wanted = {name: spec[name] for name in ("parentRefs", "rules") if spec.get(name) is not None}
        fields = {"kind": kind, "metadata": metadata, "spec": wanted, "status": data.get("status")}
    return with_own_fields(ReferencedObject, fields)


def _only_in_spec(*names: str) -> Callable[[Kind, Json], Json]:
    def fields(kind: Kind, data: Json) -> Json:
        if is_release_child(data):
            return all_fields(kind, data)
        spec = as_dict(data.get("spec") or {})
        return {
            "kind": kind,
            "metadata": slim_metadata(data),
            "spec": {name: spec.get(name) for name in names},
        }

    return fields


def _check_amounts(limit_range: LimitRange) -> LimitRange:
    for each in limit_range.spec.limits:
        for amounts in (each.min, each.max, each.default, each.default_request, each.max_limit_request_ratio):
            for amount in amounts.values():
                read_quantity(amount)
    return limit_range


_AUTOSCALERS = KindSpec(
    kind=kinds.AUTOSCALER,
    cls=Autoscaler,
    fields=_only_in_spec("scaleTargetRef", "minReplicas", "maxReplicas"),
    is_optional=True,
)
DEPLOYMENTS = KindSpec(
    kind=kinds.DEPLOYMENT,
    cls=Deployment,
    finish=finish_deployment,
    set_kind=kinds.REPLICA_SET,
    member_kind=kinds.POD,
    also_reads=(kinds.SERVICE,),
    immutable=("selector",),
    unknown_paths=unknown_paths,
)


KIND_SPECS = (
    DEPLOYMENTS,
    KindSpec(kind=kinds.REPLICA_SET, cls=PodSet),
    KindSpec(kind=kinds.POD, cls=Pod, fields=_pod_fields),
    KindSpec(kind=kinds.SERVICE, cls=Service, fields=_service_fields, is_optional=True),
    KindSpec(kind=kinds.RESOURCE_QUOTA, cls=ResourceQuota, is_optional=True),
    KindSpec(kind=kinds.DISRUPTION_BUDGET, cls=DisruptionBudget, is_optional=True),
    KindSpec(
        kind=kinds.LIMIT_RANGE,
        cls=LimitRange,
        fields=_only_in_spec("limits"),
        finish=_check_amounts,
        is_optional=True,
    ),
    *(
        KindSpec(kind=kind, cls=ReferencedObject, fields=_route_fields, is_optional=True)
        for kind in kinds.ROUTE_KINDS.values()
    ),
    _AUTOSCALERS,
    attrs.evolve(_AUTOSCALERS, kind=kinds.in_version(kinds.AUTOSCALER, "autoscaling/v1")),
)
