"""One step for a MachineDeployment."""

from datetime import datetime

from reconcile import waits
from reconcile.model import machinedeployment as keys
from reconcile.model.actions import Action, Adopt, Delete, SetStatus, Update
from reconcile.model.kinds import CLUSTER
from reconcile.model.machinedeployment import (
    MACHINE_TEMPLATE_HASH,
    Cluster,
    Machine,
    MachineDeployment,
    MachineSet,
    MachineStatus,
)
from reconcile.model.plan import Plan
from reconcile.planners.machinedeployment import machine_sets, on_delete, paused, rolling
from reconcile.planners.machinedeployment.observed import REVISIONS, ObservedMachineDeployment, observe
from reconcile.planners.machinedeployment.relabel import hash_labels, is_being_taken_over, relabel
from reconcile.planners.machinedeployment.status import (
    end_of_grace,
    explain,
    is_stored,
    machines_of,
    paused_status,
    status_of,
)
from reconcile.rules.context import Context, Fault
from reconcile.rules.explain import counted
from reconcile.rules.metadata import RelabelResult, annotate
from reconcile.rules.ownership import reference_to
from reconcile.rules.scaling import Targets
from reconcile.waits import Wait


def plan(deployment: MachineDeployment, context: Context) -> Plan:
    meta = deployment.metadata
    cluster = context.index.get(Cluster, CLUSTER, meta.namespace, deployment.spec.cluster_name)
    observed, adoptions = observe(deployment, context)
    if keys.PAUSED in meta.annotations or (cluster and cluster.spec.paused):
        by = keys.PAUSED if keys.PAUSED in meta.annotations else "the Cluster's spec.paused"
        actions = (*_keep_finalizer(deployment), *_report(deployment, paused_status(observed)))
        return Plan(deployment.ref, actions, (waits.Paused(by),))
    if meta.deletion_timestamp:
        return _delete(observed)
    return _step(observed, [*_keep_finalizer(deployment), *_belong_to(deployment, cluster)], adoptions)


def _step(observed: ObservedMachineDeployment, own: list[Action], adoptions: list[Action]) -> Plan:
    deployment = observed.deployment
    needs_set = not (
        observed.current or deployment.spec.paused or any(map(is_being_taken_over, observed.sets))
    )
    created = machine_sets.new_set(observed) if needs_set else None
    observed = observed.with_new(created) if created else observed
    targets = _targets(observed)
    sizes = {name: size for name, (size, _) in targets.items()}
    writes, waiting = _write_sets(observed, created, targets)

    machines = machines_of(observed)
    status = status_of(observed, sizes, machines)
    actions = machine_sets.clean_up(
        observed, [*adoptions, *writes], is_complete=_is_complete(deployment, status)
    )
    # Only the first write to an object can carry its resourceVersion, and lists need that most.
    revision, report = _follow_revision(observed), _report(deployment, status)
    actions = [*own, *revision, *actions, *report] if own else [*actions, *report, *revision]
    return Plan(
        deployment.ref,
        tuple(actions),
        (*waiting, *explain(observed, sizes, machines)),
        _wake_at(observed, machines),
        current_set=observed.current.metadata.name if observed.current else None,
        current_hash=observed.current.metadata.labels.get(MACHINE_TEMPLATE_HASH)
        if observed.current
        else None,
        fenced=not observed.context.reproduces(Fault.UNFENCED),
    )


def _targets(observed: ObservedMachineDeployment) -> Targets:
    """The sets whose size changes."""
    if observed.deployment.spec.paused:
        sizes = {each.name: each.size for each in observed.sets}
        return {name: target for name, target in paused.resize(observed).items() if target[0] != sizes[name]}
    if observed.current is None:
        return {}
    return (on_delete.replace_deleted if observed.on_delete else rolling.roll)(observed, observed.current)


def _write_sets(
    observed: ObservedMachineDeployment, created: MachineSet | None, targets: Targets
) -> RelabelResult:
    actions: list[Action] = []
    waiting: list[Wait] = []
    hashes = hash_labels(observed)
    for machine_set in (observed.current, *observed.old) if observed.current else observed.old:
        if machine_set is created:
            actions.append(machine_sets.create(observed, machine_set, targets))
        else:
            progress = relabel(observed, machine_set, hashes[machine_set.metadata.name])
            actions += [*progress.actions, *machine_sets.refresh(observed, machine_set, targets)]
            waiting += progress.waiting
    return RelabelResult(actions, waiting)


def _wake_at(observed: ObservedMachineDeployment, machines: list[Machine]) -> datetime | None:
    now = observed.context.now
    times = [end_of_grace(each, now) for each in machines if "UpToDate" not in each.conditions]
    return min(
        (time for time in (*times, observed.deployment.spec.rollout.after) if time and time > now),
        default=None,
    )


def _is_complete(deployment: MachineDeployment, status: MachineStatus) -> bool:
    counters = {status.replicas or 0, status.up_to_date_replicas or 0, status.available_replicas or 0}
    is_observed = deployment.status.observed_generation >= deployment.metadata.generation
    return counters == {deployment.spec.replicas} and is_observed and not deployment.spec.paused


def _delete(observed: ObservedMachineDeployment) -> Plan:
    deployment = observed.deployment
    finalizers = deployment.metadata.finalizers
    if not observed.sets and keys.FINALIZER in finalizers:
        # No status follows: without its finalizer, the object may be gone.
        remaining = [each for each in finalizers if each != keys.FINALIZER]
        return Plan(deployment.ref, (_set_finalizers(deployment, remaining, "its last set is gone"),))
    deletions = [
        Delete(each.name, reason="its deployment is being deleted", target=each.ref, code="SetDeleted")
        for each in observed.sets
        if not each.metadata.deletion_timestamp
    ]
    report = _report(deployment, status_of(observed, {}, machines_of(observed)))
    return Plan(deployment.ref, (*deletions, *report), (waits.Deleting(len(observed.sets)),))


def _keep_finalizer(deployment: MachineDeployment) -> list[Action]:
    meta = deployment.metadata
    if keys.FINALIZER in meta.finalizers or meta.deletion_timestamp:
        return []
    return [
        _set_finalizers(deployment, [*meta.finalizers, keys.FINALIZER], "its sets must go before it does")
    ]


def _set_finalizers(deployment: MachineDeployment, finalizers: list[str], reason: str) -> Update:
    return Update(
        deployment.name,
        {"metadata": {"finalizers": finalizers or None}},
        reason=reason,
        target=deployment.ref,
        code="FinalizerUpdated",
    )


def _belong_to(deployment: MachineDeployment, cluster: Cluster | None) -> list[Action]:
    owners = deployment.metadata.owner_references
    if cluster is None or not cluster.metadata.uid or cluster.metadata.uid in [each.uid for each in owners]:
        return []
    others = [each for each in owners if (each.kind, each.name) != (CLUSTER.name, cluster.name)]
    reason = f"it belongs to Cluster {cluster.name}"
    return [
        Adopt(
            deployment.name,
            owners=(*others, reference_to(cluster)),
            reason=reason,
            target=deployment.ref,
            code="Adopted",
        )
    ]


def _follow_revision(observed: ObservedMachineDeployment) -> list[Action]:
    if observed.current is None:
        return []
    revision = max(REVISIONS.of(observed.current) or 0, REVISIONS.after(observed.old))
    return annotate(
        observed.deployment,
        {keys.REVISION: str(revision)},
        "its revision follows the current set's",
        code="RevisionUpdated",
    )


def _report(deployment: MachineDeployment, status: MachineStatus) -> list[Action]:
    if is_stored(status, deployment.status):
        return []
    reason = counted(
        status.up_to_date_replicas, deployment.spec.replicas, status.available_replicas, status.replicas
    )
    return [
        SetStatus(
            deployment.name,
            status,
            previous=deployment.status,
            reason=reason,
            target=deployment.ref,
            code="StatusUpdated",
        )
    ]
