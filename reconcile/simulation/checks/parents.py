"""A release's parent in a change. It is judged by what becomes of its children."""

from collections.abc import Collection, Iterator, Sequence

from reconcile.model.annotations import PAUSE
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.kinds import JOB
from reconcile.model.objects import Key, Object
from reconcile.model.snapshot import Workload
from reconcile.releases.progress import part_of
from reconcile.releases.record import record_or_blank
from reconcile.simulation.inputs.gaps import lack_of, undumped_children
from reconcile.simulation.inputs.proposal import Proposal


def changing_parents(proposal: Proposal) -> Iterator[Object]:
    """Those that are new or edited, or that read a kind of which the manifests change an object."""
    parents = proposal.parents
    if not parents:
        return
    edited = {
        (each.metadata.namespace, each.kind)
        for each in proposal.after.values()
        if each.key not in proposal.before or each != proposal.before[each.key]
    }
    for parent in parents:
        before = proposal.before.get(parent.key)
        reads = proposal.inventory.catalogue.deriving(parent.kind).reads
        reads_an_edit = any((parent.metadata.namespace, kind) in edited for kind in reads)
        if before is None or settings_of_parent(before) != settings_of_parent(parent) or reads_an_edit:
            yield parent


def settings_of_parent(parent: Object) -> Json:
    annotations = {key: value for key, value in parent.metadata.annotations.items() if key == PAUSE}
    return {"metadata": {"annotations": annotations}, "spec": parent.extra.thaw().get("spec")}


def replicas_among(keys: Sequence[Key], objects: dict[Key, Object]) -> int:
    return sum(each.spec.replicas for each in map(objects.get, keys) if isinstance(each, Workload))


def require_running_children(parents: Collection[Object], proposal: Proposal) -> None:
    """Without them, the change would be checked as a first release, which has no pods to lose."""
    changing = {each.key for each in parents}
    if not changing:
        return
    for parent, child in undumped_children(proposal.before, proposal.inventory.catalogue):
        was_made = child.digest in record_or_blank(parent).completed
        runs_pods = child.ref.kind != JOB and "template" in part_of(child.manifest.thaw(), "spec")
        if parent.key in changing and was_made and runs_pods:
            raise InvalidInput("", lack_of(child), str(parent.ref))
