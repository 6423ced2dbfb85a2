"""Deleting comes last, and spares what is in use."""

from collections.abc import Container
from contextlib import suppress

from reconcile.model.actions import Action
from reconcile.model.annotations import SELECTED_BY
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import CLAIM, JOB
from reconcile.model.needs import Name, needs_of
from reconcile.model.objects import Key, Object
from reconcile.model.services import Service, names_on_services
from reconcile.planners.deployment.progressive.operations import unpin
from reconcile.releases.children import Child
from reconcile.releases.jobs import may_still_run
from reconcile.releases.observed import ObservedRelease
from reconcile.releases.progress import part_of
from reconcile.releases.record import remembering
from reconcile.releases.writing import keeping
from reconcile.rules import writes
from reconcile.wire.kinds.table import may_roll_as_deployment
from reconcile.wire.templates.digest import digest
from reconcile.wire.templates.stored import stored_value

_NEEDED_BY_PODS = "ConfigMap", "Secret", "ServiceAccount"


def why_not_prune(release: ObservedRelease) -> str | None:
    """An old pod may have to start again, and then needs its old config."""
    if not release.leaving:
        return None
    for child in release.children:
        if child.progress.has_old_pods:
            return f"{child.wanted.ref.kind.name} {child.wanted.ref.name} has pods of an earlier template"
    for job in release.leaving:
        if job.kind == JOB and may_still_run(job, release.given.index):
            return f"Job {job.name}, of an earlier manifest, has not ended"
    return None


def still_needed(release: ObservedRelease) -> dict[Key, str]:
    """What is in no stage, although a child's next pod could not start without it. Each with the reason."""
    candidates = [each for each in release.leaving if each.kind.name in _NEEDED_BY_PODS]
    if not candidates:
        return {}
    users = {need: child.wanted.ref for child in release.children for need in _needs_of_child(child)}
    needed = {}
    for each in candidates:
        if user := users.get(Name(each.kind.name, each.name)):
            why = f"stays while {user.kind.name} {user.name} needs it"
            needed[each.key] = f"{each.kind.name} {each.name} is in no stage, and {why}"
    return needed


def _needs_of_child(child: Child) -> list[Name]:
    if child.wanted.ref.kind == JOB:  # It has completed, and never runs again.
        return []
    spec = part_of(child.wanted.manifest.thaw(), "spec")
    spec = part_of(part_of(spec, "jobTemplate"), "spec") or spec  # A CronJob's template is further down.
    pod = part_of(part_of(spec, "template"), "spec")
    with suppress(InvalidInput):  # A custom kind's template need not be a pod's.
        return list(needs_of(stored_value(pod, "PodSpec", ""))) if pod else []
    return []


def prune(release: ObservedRelease, but_for: Container[Key]) -> list[Action]:
    reason = "it is in no stage, and every stage is done"
    doomed = [each for each in release.leaving if each.kind != CLAIM and not each.metadata.deletion_timestamp]
    return [writes.delete(each, reason, "ChildDeleted") for each in doomed if each.key not in but_for]


def keep_claims(release: ObservedRelease) -> list[Action]:
    """Their data could not be brought back. Only a claim that 0.3.0 wrote has an owner."""
    claims = [each for each in release.leaving if each.kind == CLAIM and not each.metadata.deletion_timestamp]
    return [action for each in claims for action in keeping(release.given.parent, each)]


def workloads_to_remember(release: ObservedRelease) -> tuple[str, ...]:
    """Once a child has gone, nothing else tells its pin from that of a workload which we do not see."""
    if not any(isinstance(each.live, Service) for each in release.children):
        return release.record.workloads
    names = [_name_digest(each) for each in _present(release) if may_roll_as_deployment(each.kind)]
    return remembering(release.record.workloads, names, set(names))


def unpin_services(release: ObservedRelease) -> list[Action]:
    """Those that a child has pinned which is now gone. Any sooner, it would pin them again."""
    services = [each.live for each in release.children if isinstance(each.live, Service) and each.is_ours]
    pinned = [each for each in services if SELECTED_BY in each.metadata.annotations]
    return [
        unpin(each, "the child that had pinned it has gone")
        for each in pinned
        if _is_abandoned(release, each)
    ]


def _is_abandoned(release: ObservedRelease, service: Service) -> bool:
    holder = service.metadata.annotations[SELECTED_BY]
    resource, _, name = holder.partition("/")
    kind = next((each for each in release.given.judge.kinds.all if each.resource == resource), None)
    if kind is None or digest(holder) not in release.record.workloads:
        return False
    key = service.metadata.namespace, name, resource
    if any(each.wanted.ref.key == key for each in release.children):  # It will be made again.
        return False
    return release.given.index.get(Object, kind, service.metadata.namespace, name) is None


def _present(release: ObservedRelease) -> list[Object]:
    return [*(each.live for each in release.children if each.live), *release.leaving]


def _name_digest(workload: Object) -> str:
    return digest(names_on_services(workload)[0])
