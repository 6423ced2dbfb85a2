"""The arguments that `plan` and its relatives share: one workload, and what was observed around it."""

from collections.abc import Iterable

from reconcile.model import kinds
from reconcile.model.configs import DeploymentConfig
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.model.snapshot import Snapshot, Workload, index_of
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.loading import Loader
from reconcile.wire.objects import class_of, describe
from reconcile.wire.sources.clients import fields_of
from reconcile.wire.sources.items import items_of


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
    if (
        nothing_else
        and isinstance(sets, Snapshot)
        and isinstance(workload, Workload)
        and workload.metadata.uid
    ):
        return workload, index_of(sets)
    loader = Loader(Catalogue(declared))
    given = list(items_of(workload, loader.catalogue.declare))
    assumed = assumed or _assumed_workload_kind(given, loader.catalogue)
    for item in given:
        loader.add_item(item, assumed)
    wanted = _only_workload(loader)
    for source, kind in zip((sets, pods, related), companions(wanted.kind), strict=True):
        for item in items_of(source, loader.catalogue.declare):
            if _concerns(wanted, item, loader.catalogue, kind):
                loader.add_item(item, kind)
    return _only_workload(loader, wanted), Index(loader.objects().values())


def companions(kind: Kind) -> tuple[Kind, Kind, Kind | None]:
    """The kinds of a workload's sets, of their members, and of its related objects."""
    if kind.resource == kinds.MACHINE_DEPLOYMENT.resource:
        version = kind.api_version
        return (
            kinds.in_version(kinds.MACHINE_SET, version),
            kinds.in_version(kinds.MACHINE, version),
            kinds.in_version(kinds.CLUSTER, version),
        )
    if kind == kinds.DEPLOYMENT_CONFIG:
        return kinds.REPLICATION_CONTROLLER, kinds.POD, kinds.IMAGE_STREAM
    return kinds.REPLICA_SET, kinds.POD, None


def _assumed_workload_kind(given: list[Object | Json], catalogue: Catalogue) -> Kind | None:
    if catalogue.declared:
        return catalogue.declared[0] if len(catalogue.declared) == 1 else None
    for item in given:
        spec = (fields_of(item.get("spec")) if isinstance(item, dict) else None) or {}
        if "triggers" in spec or "clusterName" in spec:
            return kinds.DEPLOYMENT_CONFIG if "triggers" in spec else kinds.MACHINE_DEPLOYMENT
    return kinds.DEPLOYMENT


def _concerns(wanted: Workload, item: Object | Json, catalogue: Catalogue, assumed: Kind | None) -> bool:
    """Other workloads are passed over, except the live object that a manifest is to be applied to."""
    kind = item.kind if isinstance(item, Object) else catalogue.kind_of(item, assumed)
    if kind is None or not issubclass(class_of(kind), Workload):
        return kind is not None
    name = item.name if isinstance(item, Object) else (fields_of(item.get("metadata")) or {}).get("name")
    return not wanted.metadata.uid and (name, kind.resource) == wanted.key[1:]


def _only_workload(loader: Loader, wanted: Workload | None = None) -> Workload:
    found = [each for each in loader.objects().values() if isinstance(each, Workload)]
    if len(found) > 1 and wanted:
        found = [each for each in found if each.key == wanted.key]
    if len(found) == 1:
        return found[0]
    if found:
        names = ", ".join(str(each.ref) for each in found[:5])
        raise InvalidInput(
            "", f"expected one workload, got {len(found)} ({names}): choose one, or use plan_all"
        )
    others = [str(each.ref) for each in loader.objects().values()]
    others += [describe(str(item.get("kind")), item) for item in loader.skipped]
    problem = "expected a Deployment, a DeploymentConfig, a MachineDeployment or a kind declared in `kinds`"
    raise InvalidInput("kind", problem, others[0] if others else "")


def read_config(
    config: object, controllers: object = (), pods: object = (), related: object = ()
) -> tuple[DeploymentConfig, Index]:
    found, index = read_arguments(config, controllers, pods, related, assumed=kinds.DEPLOYMENT_CONFIG)
    if not isinstance(found, DeploymentConfig):
        raise InvalidInput("kind", "expected a DeploymentConfig, as only they have this", str(found.ref))
    return found, index
