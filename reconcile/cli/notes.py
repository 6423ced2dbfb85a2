"""Notes on whatever in the input is passed over, or seems to be missing from it."""

from collections.abc import Iterable, Iterator

from reconcile import waits
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.objects import Key, Object
from reconcile.model.openshift_machineset import STRATEGY, OpenShiftMachineSet
from reconcile.model.plan import Plan
from reconcile.model.snapshot import Snapshot, index_of
from reconcile.planners import planner_of
from reconcile.releases.status import reported_refusal
from reconcile.rules.context import lookup_context
from reconcile.simulation.inputs.gaps import is_child, lack_of, undumped_children, unknown_parents
from reconcile.simulation.runs.workload import MEMBERS
from reconcile.waits import listed
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.table import spec_for
from reconcile.wire.loading import Loader
from reconcile.wire.managed_fields import our_entry

CONSTRAINTS = "ResourceQuota", "PodDisruptionBudget", "LimitRange", "HorizontalPodAutoscaler"
_OTHER_WORKLOADS = ("StatefulSet", "DaemonSet", "Job", "CronJob", "Rollout", "MachinePool")


def notes_on(snapshot: Snapshot, loader: Loader) -> Iterator[object]:
    yield from loader.duplicates.notes
    yield from _notes_on_releases(loader.duplicates.stored, loader.catalogue)
    context = lookup_context(index_of(snapshot))
    for workload in snapshot.workloads:
        if not workload.metadata.uid:
            for path in spec_for(workload).unknown_paths(workload):
                source = loader.origins.get(str(workload.ref), "")
                yield InvalidInput(path, "unknown field, kept but not read", str(workload.ref), source)
        elif count := workload.status.replicas:
            if isinstance(workload, OpenShiftMachineSet):
                lacking = None if MEMBERS[type(workload)].of(workload, context.index) else "Machine"
            else:
                lacking = None if planner_of(workload).overview(workload, context).sets else "set"
            if lacking:
                problem = f"its status counts {count} replicas, but no {lacking} of it was given"
                yield f"{workload.ref}: {problem}, so the result is not what the cluster would do"


def _notes_on_releases(live: dict[Key, Object], catalogue: Catalogue) -> Iterator[str]:
    for parent, child in undumped_children(live, catalogue):
        yield f"{parent.ref}: {lack_of(child)}"
    declared = {kind.name for kind in catalogue.declared}
    for kind, namespace, name in sorted(unknown_parents(live)):
        remedy = "dump it too" if kind in declared else "name its Kind with --kind"
        yield f"{kind} {namespace}/{name}: its children were given, but its release is not known: {remedy}"
    parents = [each for each in live.values() if catalogue.is_parent(each.kind)]
    children = []
    if parents:
        children = [each for each in live.values() if is_child(each)]
    if children and not any(map(our_entry, children)):
        yield "no child of a release has its managedFields, so each seems changed: use --show-managed-fields"
    for parent in parents:
        if refusal := reported_refusal(parent):
            yield f"{parent.ref}: its controller reports: {refusal}"


def note_on_skipped(item: Json) -> str | None:
    kind = item.get("kind")
    spec = item.get("spec")
    if not isinstance(kind, str):
        return None
    if kind in CONSTRAINTS:
        return "cannot be read, or is of an old API version, and is not used"
    has_template = isinstance(spec, dict) and "template" in spec and spec.keys() & {"replicas", "selector"}
    if kind in _OTHER_WORKLOADS or has_template:
        return "this kind is not planned"
    return None


def note_on_missing_pods(snapshot: Snapshot, plans: Iterable[Plan]) -> str | None:
    with_pods = {each.metadata.namespace for each in snapshot.pods}
    lacking = {
        each.name
        for each in snapshot.sets
        if each.status.available < (each.status.replicas or 0) and each.metadata.namespace not in with_pods
    }
    waiting = (wait for plan in plans for wait in plan.waiting if isinstance(wait, waits.Unavailable))
    if names := [wait.set_name for wait in waiting if wait.set_name in lacking]:
        return f"the pods of {listed(names)} were not given, and only they tell why they are not ready"
    return None


def notes_on_unplanned(snapshot: Snapshot) -> Iterator[str]:
    for each in snapshot.related:
        if isinstance(each, OpenShiftMachineSet):
            yield f"{each.ref}: not planned, until it has the annotation {STRATEGY}=RollingUpdate"
