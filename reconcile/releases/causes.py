"""Why a child is not done, beyond what its status says, such as an image that cannot be pulled."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from reconcile import waits
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.kinds import JOB, POD, SERVICE, STATEFUL_SET
from reconcile.model.objects import Object
from reconcile.model.plan import BROKEN, CROWDED, causes_first
from reconcile.model.pods import Pod
from reconcile.model.sets import PodSet
from reconcile.model.snapshot import Workload
from reconcile.planners import plan_workload, planner_of
from reconcile.planners.policies import context_for
from reconcile.releases.children import Child
from reconcile.releases.observed import ObservedRelease, ObservedStage
from reconcile.releases.progress import count_in, part_of
from reconcile.releases.readiness import Phase
from reconcile.rules.explain import explain_set, troubles
from reconcile.waits import Wait
from reconcile.wire.annotations import whole_number
from reconcile.wire.kinds.table import spec_for
from reconcile.wire.objects import write_object


def cause_of(release: ObservedRelease, child: Child) -> str | None:
    assert child.live
    if child.progress.phase is Phase.UNSEEN:
        return None
    with suppress(InvalidInput):  # The cause is a help, and the wait is true without it.
        if child.workload:
            cause = _of_workload(release, child.workload)
        else:
            cause = _of_pods(release, child.live)
        return None if cause is None or cause in str(child.progress) else cause
    return None


def outages_in(release: ObservedRelease, stage: ObservedStage) -> Iterator[str]:
    """For a stage that is not due. Its children cannot be mended before their turn, so people must know."""
    for child in stage.children:
        ref = child.wanted.ref
        if child.progress.phase in (Phase.SICK, Phase.FAILED) and ref.kind != JOB:
            yield f"{ref.kind.name} {ref.name} is not healthy"
        elif not (child.live or child.obstacle or release.record.first) and child.wanted.size:
            yield f"{ref.kind.name} {ref.name} is missing"


def port_holder(release: ObservedRelease, child: Child) -> str | None:
    """The old Service is pruned only once the new one exists, which the server refuses until then."""
    if child.wanted.ref.kind != SERVICE:
        return None
    wanted = _node_ports(child.wanted.manifest.thaw())
    for other in release.leaving:
        if other.kind == SERVICE and (shared := wanted & _node_ports(write_object(other))):
            return _held_by(other, f"the nodePort {min(shared)}")
    return None


def _of_workload(release: ObservedRelease, workload: Workload) -> str | None:
    given = release.given
    context = context_for(workload, given.index, given.now, given.policy)
    for other in release.leaving:
        for service in given.index.services_of(other):
            if waits.NameTaken(SERVICE.name, service.name) in plan_workload(workload, context).waiting:
                return _held_by(other, f"the Service {service.name}")
    if spec_for(workload).member_kind != POD:
        return _trouble_in(plan_workload(workload, context).waiting)
    # Not its plan's waits, which say nothing of a set that the plan would scale.
    overview = planner_of(workload).overview(workload, context)
    sets = [each for each in (overview.current, *overview.sets) if isinstance(each, PodSet)]
    return next(filter(None, (_trouble_in(explain_set(each, context)) for each in sets)), None)


def _of_pods(release: ObservedRelease, owner: Object) -> str | None:
    pods = release.given.index.controlled_by(Pod, POD, owner)
    unready = [
        each
        for each in pods
        if not (each.status.ready or each.status.ended or each.metadata.deletion_timestamp)
    ]
    causes = [_trouble_in(troubles(unready))]
    if owner.kind == STATEFUL_SET:
        causes.append(_pod_that_keeps_a_fix_out(owner.extra.thaw(), unready))
    return "; ".join(filter(None, causes)) or None


def _pod_that_keeps_a_fix_out(stateful_set: Json, unready: list[Pod]) -> str | None:
    """Its controller replaces no pod while one is not ready, not even that very one."""
    revision = part_of(stateful_set, "status").get("updateRevision")
    strategy = part_of(part_of(stateful_set, "spec"), "updateStrategy")
    partition = count_in(part_of(strategy, "rollingUpdate"), "partition")
    for pod in sorted(unready, key=lambda each: each.name):
        ordinal = whole_number(pod.name.rpartition("-")[2]) or 0
        if ordinal >= partition and pod.metadata.labels.get("controller-revision-hash", revision) != revision:
            return (
                f"its pod {pod.name} is not ready, and so does not get the present template: delete that pod"
            )
    return None


def _trouble_in(waiting: Iterable[Wait]) -> str | None:
    return next((each.message for each in causes_first(waiting) if isinstance(each, BROKEN + CROWDED)), None)


def _held_by(leaving: Object, what: str) -> str:
    return f"{leaving.kind.name} {leaving.name}, which is in no stage, still has {what}: delete it"


def _node_ports(service: Json) -> set[int]:
    ports = part_of(service, "spec").get("ports")
    given = []
    if isinstance(ports, list):
        given = [each for each in ports if isinstance(each, dict)]
    return {count_in(each, "nodePort") for each in given} - {0}
