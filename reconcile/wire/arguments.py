"""The arguments that `plan` and its relatives share: one workload, and what was observed around it.

A caller may pass a whole namespace, so other workloads among the arguments are passed over unread.
"""

from collections.abc import Iterable
from typing import TypeGuard

from reconcile.model import kinds
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Object
from reconcile.model.openshift_machineset import STRATEGY, OpenShiftMachineSet
from reconcile.model.snapshot import Snapshot, Workload, index_of
from reconcile.wire.annotations import annotation_path
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.table import KIND_SPECS, WORKLOAD_NAMES, is_custom, spec_for
from reconcile.wire.loading import Loader, derived_in
from reconcile.wire.objects import describe
from reconcile.wire.sources.clients import fields_of
from reconcile.wire.sources.items import Items


def read_arguments(
    workload: object,
    sets: object = (),
    pods: object = (),
    related: object = (),
    declared: Iterable[Kind] = (),
    *,
    assumed: Kind | None = None,
) -> tuple[Workload, Index]:
    # A snapshot is indexed already, which matters to a caller who plans its workloads one by one.
    nothing_else = all(type(each) is tuple and not each for each in (pods, related))
    if nothing_else and isinstance(sets, Snapshot) and _is_stored_workload(workload):
        if not (declared and is_custom(workload.kind)):
            return workload, index_of(sets)
        alone, _ = read_arguments(workload, declared=(declared := tuple(declared)))
        return derived_in(index_of(sets), alone, Catalogue(declared)), index_of(sets)

    loader = Loader(Catalogue(declared))
    given = list(Items(loader.catalogue.declare).of(workload))
    assumed = assumed or _assumed_workload_kind(given, loader.catalogue)
    for item in given:
        loader.add_item(item, assumed)
    wanted = _only_workload(loader.objects(), loader)
    spec = spec_for(wanted)
    for source, kind in ((sets, spec.set_kind), (pods, spec.member_kind), (related, spec.related_kind)):
        for item in Items(loader.catalogue.declare).of(source):
            if _concerns(wanted, item, loader.catalogue, kind):
                loader.add_item(item, kind)
    objects = loader.objects()
    return _only_workload(objects, loader, wanted), Index(objects.values())


def _is_stored_workload(workload: object) -> TypeGuard[Workload]:
    return isinstance(workload, Workload) and bool(workload.metadata.uid)


def _assumed_workload_kind(given: list[Object | Json], catalogue: Catalogue) -> Kind | None:
    if catalogue.declared:
        return catalogue.declared[0] if len(catalogue.declared) == 1 else None
    for item in given:
        spec = (fields_of(item.get("spec")) if isinstance(item, dict) else None) or {}
        for kind_spec in KIND_SPECS:
            if kind_spec.identifying_field and kind_spec.identifying_field in spec:
                return kind_spec.kind
    return kinds.DEPLOYMENT


def _concerns(wanted: Workload, item: Object | Json, catalogue: Catalogue, assumed: Kind | None) -> bool:
    """Other workloads are passed over, except the live object that a manifest is to be applied to."""
    kind = item.kind if isinstance(item, Object) else catalogue.kind_of(item, assumed)
    if kind is None or not catalogue.is_workload(kind):
        return kind is not None
    if isinstance(item, Object):
        name: object = item.name
    else:
        name = (fields_of(item.get("metadata")) or {}).get("name")
    return not wanted.metadata.uid and (name, kind.resource) == wanted.key[1:]


def _only_workload(objects: dict[Key, Object], loader: Loader, wanted: Workload | None = None) -> Workload:
    workloads = [each for each in objects.values() if isinstance(each, Workload)]
    if len(workloads) > 1 and wanted:
        workloads = [each for each in workloads if each.key == wanted.key]
    if len(workloads) == 1:
        return workloads[0]
    if workloads:
        names = ", ".join(str(each.ref) for each in workloads[:5])
        problem = f"expected one workload, got {len(workloads)} ({names}): choose one, or use plan_all"
        raise InvalidInput("", problem)
    for each in objects.values():
        if isinstance(each, OpenShiftMachineSet):
            raise InvalidInput(annotation_path(STRATEGY), "is missing, so it is not rolled", str(each.ref))
    others = [str(each.ref) for each in objects.values()]
    others += [describe(str(item.get("kind")), item) for item in loader.skipped]
    problem = f"expected a {', a '.join(WORKLOAD_NAMES)} or a kind declared in `kinds`"
    raise InvalidInput("kind", problem, others[0] if others else "")


def read_config(
    config: object, sets: object = (), pods: object = (), related: object = ()
) -> tuple[DeploymentConfig, Index]:
    workload, index = read_arguments(config, sets, pods, related, assumed=kinds.DEPLOYMENT_CONFIG)
    if not isinstance(workload, DeploymentConfig):
        raise InvalidInput("kind", "expected a DeploymentConfig, as only they have this", str(workload.ref))
    return workload, index
