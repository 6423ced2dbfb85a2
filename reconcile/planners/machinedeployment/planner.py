"""One plan for a MachineDeployment. Its parts return values, and meet only here, in the order of writing."""

from reconcile import waits
from reconcile.model import machinedeployment as keys
from reconcile.model.actions import Action, Adopt, Update
from reconcile.model.kinds import CLUSTER
from reconcile.model.machinedeployment import Cluster, MachineDeployment, MachineSet, MachineStatus
from reconcile.model.plan import Plan
from reconcile.planners.machinedeployment import on_delete, paused, rolling
from reconcile.planners.machinedeployment.machine_sets import clean_up, create, new_set, refresh
from reconcile.planners.machinedeployment.observed import REVISIONS, ObservedMachineDeployment, observe
from reconcile.planners.machinedeployment.relabel import hash_labels, is_being_taken_over, relabel
from reconcile.planners.machinedeployment.status import (
    explain,
    machines_of,
    paused_status,
    report,
    status_of,
    wake_at,
)
from reconcile.rules import writes
from reconcile.rules.commands import has_command, refuse_command
from reconcile.rules.context import Context, Fault
from reconcile.rules.ownership import reference_to
from reconcile.rules.scaling import Targets
from reconcile.waits import Wait


def plan(deployment: MachineDeployment, context: Context) -> Plan:
    if has_command(deployment, context):
        return refuse_command(deployment, "pause it, or change its template or the policy's holdAt")
    meta = deployment.metadata
    cluster = context.index.get(Cluster, CLUSTER, meta.namespace, deployment.spec.cluster_name)
    observed, adoptions = observe(deployment, context)
    if keys.PAUSED in meta.annotations:
        return _plan_paused(observed, by=keys.PAUSED)
    if cluster and cluster.spec.paused:
        return _plan_paused(observed, by="the Cluster's spec.paused")
    if meta.deletion_timestamp:
        return _plan_deletion(observed)
    own_lists = [*_keep_finalizer(deployment), *_belong_to(deployment, cluster)]
    return _plan_rollout(observed, own_lists, adoptions)


def _plan_paused(observed: ObservedMachineDeployment, by: str) -> Plan:
    deployment = observed.deployment
    actions = (*_keep_finalizer(deployment), *report(deployment, paused_status(observed)))
    return Plan(deployment.ref, actions, (waits.Paused(by),))


def _plan_deletion(observed: ObservedMachineDeployment) -> Plan:
    deployment = observed.deployment
    finalizers = observed.deployment.metadata.finalizers
    if not observed.sets and keys.FINALIZER in finalizers:
        # No status follows: without its finalizer, the object may be gone.
        remaining = [each for each in finalizers if each != keys.FINALIZER]
        return Plan(deployment.ref, (_set_finalizers(deployment, remaining, "its last set is gone"),))
    remaining_sets = [each for each in observed.sets if not each.metadata.deletion_timestamp]
    deletions = [
        writes.delete(each, "its deployment is being deleted", "SetDeleted") for each in remaining_sets
    ]
    reporting = report(deployment, status_of(observed, {}, machines_of(observed)))
    return Plan(deployment.ref, (*deletions, *reporting), (waits.Deleting(len(observed.sets)),))


def _plan_rollout(
    observed: ObservedMachineDeployment, own_lists: list[Action], adoptions: list[Action]
) -> Plan:
    """`own_lists` are the writes to the deployment's finalizers and owners."""
    deployment = observed.deployment
    may_make_set = not (deployment.spec.paused or any(map(is_being_taken_over, observed.sets)))
    needs_set = observed.current is None and may_make_set
    created = new_set(observed) if needs_set else None
    observed = observed.with_new(created)
    targets = _targets(observed)
    sizes = {name: target.size for name, target in targets.items()}
    set_writes, waiting = _write_sets(observed, created, targets)
    machines = machines_of(observed)
    status = status_of(observed, sizes, machines)
    actions = clean_up(observed, [*adoptions, *set_writes], is_complete=_is_complete(deployment, status))

    # Only the first write to an object can carry its resourceVersion, and replacing a list needs that most.
    revision = _follow_revision(observed)
    reporting = report(deployment, status)
    if own_lists:
        actions = [*own_lists, *revision, *actions, *reporting]
    else:
        actions += [*reporting, *revision]
    current = observed.current
    return Plan(
        deployment.ref,
        tuple(actions),
        (*waiting, *explain(observed, sizes, machines)),
        wake_at(observed, machines),
        current_set=current.name if current else None,
        current_hash=current.metadata.labels.get(keys.MACHINE_TEMPLATE_HASH) if current else None,
        fenced=not observed.context.reproduces(Fault.UNFENCED),
    )


def _targets(observed: ObservedMachineDeployment) -> Targets:
    if observed.deployment.spec.paused:
        sizes = {each.name: each.size for each in observed.sets}
        return {
            name: target for name, target in paused.resize(observed).items() if target.size != sizes[name]
        }
    if observed.current is None:
        return {}
    if observed.on_delete:
        return on_delete.replace_deleted(observed, observed.current)
    return rolling.roll(observed, observed.current)


def _write_sets(
    observed: ObservedMachineDeployment, created: MachineSet | None, targets: Targets
) -> tuple[list[Action], list[Wait]]:
    actions: list[Action] = []
    waiting: list[Wait] = []
    hashes = hash_labels(observed)
    for machine_set in filter(None, (observed.current, *observed.old)):
        if machine_set is created:
            actions.append(create(observed, machine_set, targets))
        else:
            relabelling = relabel(observed, machine_set, hashes[machine_set.name])
            actions += [*relabelling.actions, *refresh(observed, machine_set, targets)]
            waiting += relabelling.waiting
    return actions, waiting


def _is_complete(deployment: MachineDeployment, status: MachineStatus) -> bool:
    counters = {status.replicas or 0, status.up_to_date_replicas or 0, status.available_replicas or 0}
    is_observed = deployment.status.observed_generation >= deployment.metadata.generation
    return counters == {deployment.spec.replicas} and is_observed and not deployment.spec.paused


def _keep_finalizer(deployment: MachineDeployment) -> list[Action]:
    meta = deployment.metadata
    if keys.FINALIZER in meta.finalizers or meta.deletion_timestamp:
        return []
    return [
        _set_finalizers(deployment, [*meta.finalizers, keys.FINALIZER], "its sets must go before it does")
    ]


def _set_finalizers(deployment: MachineDeployment, finalizers: list[str], reason: str) -> Update:
    patch = {"metadata": {"finalizers": finalizers or None}}
    return writes.update(deployment, patch, reason, "FinalizerUpdated")


def _belong_to(deployment: MachineDeployment, cluster: Cluster | None) -> list[Action]:
    owners = deployment.metadata.owner_references
    if cluster is None or not cluster.metadata.uid or cluster.metadata.uid in [each.uid for each in owners]:
        return []
    others = [each for each in owners if (each.kind, each.name) != (CLUSTER.name, cluster.name)]
    owners = (*others, reference_to(cluster))
    reason = f"it belongs to Cluster {cluster.name}"
    return [Adopt(deployment.name, owners=owners, reason=reason, target=deployment.ref, code="Adopted")]


def _follow_revision(observed: ObservedMachineDeployment) -> list[Action]:
    if observed.current is None:
        return []
    revision = {keys.REVISION: str(REVISIONS.once_raised(observed.current, observed.old))}
    reason = "its revision follows the current set's"
    return writes.annotate(observed.deployment, revision, reason, "RevisionUpdated")
