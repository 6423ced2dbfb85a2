"""What `check` could not judge. People merge on its "ok", so the report names all of that."""

from collections.abc import Iterator, Sequence

from reconcile.cli.notes import CONSTRAINTS
from reconcile.model.annotations import MANIFEST
from reconcile.model.constraints import ResourceQuota
from reconcile.model.deployment import Deployment
from reconcile.model.needs import Name
from reconcile.model.sets import PodSet
from reconcile.model.templates import all_containers
from reconcile.simulation import Verdict
from reconcile.simulation.inputs.gaps import unknown_parents
from reconcile.simulation.inputs.inventory import Inventory
from reconcile.simulation.inputs.proposal import Proposal

_UNSIMULATED = "StatefulSet", "DaemonSet", "CronJob", "Job", "Rollout", "ReplicaSet", "Pod"
_UNSIMULATED_CHILDREN = "StatefulSet", "DaemonSet", "CronJob", "PersistentVolumeClaim"


def unchecked(proposal: Proposal, verdicts: Sequence[Verdict]) -> list[str]:
    """What in the change runs pods and was not simulated, and the rules that could not be read."""
    inventory = proposal.inventory
    runs_pods = {*_UNSIMULATED, *(each["kind"] for each in inventory.skipped if "template" in each["spec"])}
    changed = (*inventory.manifests.items(), *proposal.pruned.items())
    left = {
        (kind, place or "default", name)
        for place, names in changed
        for kind, name in names
        if kind in runs_pods
    }
    left |= {each for each in unknown_parents(proposal.before) if _has_manifest(inventory, *each)}
    left |= _unsimulated_children(proposal, verdicts)
    left -= {(each.workload.kind.name, each.workload.namespace, each.workload.name) for each in verdicts}
    unread = [each for each in inventory.skipped if each["kind"] in CONSTRAINTS]
    left |= {
        (each["kind"], each["metadata"]["namespace"] or "default", each["metadata"]["name"])
        for each in unread
    }
    return sorted(
        f"{kind} {place}/{name}" for kind, place, name in left if inventory.namespace in (None, place)
    )


def _has_manifest(inventory: Inventory, kind: str, namespace: str, name: str) -> bool:
    return Name(kind, name) in inventory.manifests_in(namespace)


def _unsimulated_children(proposal: Proposal, verdicts: Sequence[Verdict]) -> set[tuple[str, str, str]]:
    """Those that a release would write, and whose pods or storage no simulation models."""
    before = {None, *(each.metadata.annotations.get(MANIFEST) for each in proposal.before.values())}
    final = verdicts[0].timeline.final.related if verdicts else ()
    return {
        (each.kind.name, each.metadata.namespace, each.name)
        for each in final
        if each.kind.name in _UNSIMULATED_CHILDREN and each.metadata.annotations.get(MANIFEST) not in before
    }


def caveats(proposal: Proposal) -> list[str]:
    notes = ["Scheduling is not modelled: every pod is taken to find a node."]
    namespace = proposal.inventory.namespace
    if not any(namespace in (None, key[0]) for key in proposal.before):
        notes.insert(
            0, "The dump has no live object, so everything is taken to be new, and to have no quota."
        )
    if any(isinstance(each, ResourceQuota) for each in proposal.after.values()):
        notes += _caveats_on_additions(proposal)
    return notes


def _caveats_on_additions(proposal: Proposal) -> Iterator[str]:
    """Only live pods show what a webhook adds, and a quota counts that."""
    inventory = proposal.inventory
    changed = [
        each for each in proposal.workloads if isinstance(each, Deployment) and inventory.manifest_of(each)
    ]
    if any(inventory.classes.hides_overhead(each.spec.template.spec.thaw()) for each in changed):
        yield "A RuntimeClass is not in the dump, so its overhead counts only where live pods show it."
    sets = {each.metadata.uid: each for each in proposal.before.values() if isinstance(each, PodSet)}
    specs = {key: spec for key, spec in inventory.pod_specs.items() if key in proposal.before}
    if not specs and any(each.status.replicas for each in sets.values()):
        yield "The dump has no pod, so no quota is charged for injected sidecars."
    for key, spec in specs.items():
        owner = proposal.before[key].metadata.controller
        if owner is None or owner.uid not in sets:
            continue
        if len(all_containers(spec)) > len(all_containers(sets[owner.uid].spec.template.spec.thaw())):
            yield (
                "Some pods have injected sidecars. New pods are charged for those that their own workload "
                "has now, so a new workload or Job is charged for none."
            )
            return
