"""A Job runs once for each manifest, and two of one name never run at once.

A superseded Job that is doing its work is left to end, since a migration must not be killed halfway. One that
is stuck is stopped, so that a fix overtakes an image that cannot be pulled. Its successor waits until it has
gone, which under a foreground delete is after its pods.
"""

from collections.abc import Iterator

from attrs import evolve

from reconcile.model.actions import Action
from reconcile.model.annotations import MANIFEST
from reconcile.model.index import Index
from reconcile.model.job_names import JOB_NAME
from reconcile.model.kinds import JOB, POD
from reconcile.model.objects import Object
from reconcile.model.pods import Pod
from reconcile.releases.children import Child
from reconcile.releases.progress import count_in, part_of, progress_of_job
from reconcile.releases.readiness import DONE, Phase
from reconcile.rules import writes


def completed_jobs(children: list[Child], leaving: list[Object]) -> Iterator[str]:
    """Their digests."""
    for job in leaving:
        if job.kind == JOB and _phase_of(job) is Phase.DONE:
            yield job.metadata.annotations[MANIFEST]
    for child in children:
        if child.wanted.ref.kind == JOB and child.is_healthy:
            yield child.wanted.digest


def in_view_of_other_runs(children: list[Child], completed: set[str], index: Index) -> list[Child]:
    # Long names that begin alike are of one family, and may well be meant to run side by side.
    wanted = {each.wanted.ref.name for each in children if each.live and each.wanted.ref.kind == JOB}

    def in_view(child: Child) -> Child:
        ref = child.wanted.ref
        if child.live or ref.kind != JOB:
            return child
        if child.wanted.digest in completed:
            return Child(child.wanted, has_manifest=True, progress=DONE)
        earlier = [
            each for each in index.runs_of(ref.namespace, ref.name) if _is_in_the_way(each, wanted, index)
        ]
        if child.obstacle or not earlier:
            return child
        first = min(earlier, key=lambda each: each.name)
        return evolve(
            child, obstacle=child.wanted.pending(f"the earlier {first.kind.name} {first.name} has not ended")
        )

    return list(map(in_view, children))


def stop_stuck_jobs(leaving: list[Object], index: Index) -> list[Action]:
    reason = "it is superseded, and no pod of it is at work"
    unfinished = [each for each in leaving if each.kind == JOB and _phase_of(each) is Phase.ROLLING]
    stuck = [
        each for each in unfinished if not (each.metadata.deletion_timestamp or _is_at_work(each, index))
    ]
    return [writes.delete(each, reason, "ChildDeleted") for each in stuck]


def may_still_run(job: Object, index: Index) -> bool:
    """A Job that has failed can still have pods."""
    return _phase_of(job) is Phase.ROLLING or bool(_live_pods(job, index))


def _is_in_the_way(run: Object, wanted: set[str], index: Index) -> bool:
    """A pod outlasts a Job that somebody has deleted, and a Job outlasts a parent that was made again."""
    if isinstance(run, Pod):
        return run.metadata.labels[JOB_NAME] not in wanted and not run.status.ended
    return run.name not in wanted and may_still_run(run, index)


def _is_at_work(job: Object, index: Index) -> bool:
    fields = job.extra.thaw()
    status = part_of(fields, "status")
    pods = _live_pods(job, index)
    has_unseen_pods = count_in(status, "active") > len(pods) or count_in(status, "ready") > 0
    succeeded = [each for each in index.controlled_by(Pod, POD, job) if each.status.phase == "Succeeded"]
    successes = max(len(succeeded), count_in(status, "succeeded"))
    is_about_to_complete = successes >= count_in(part_of(fields, "spec"), "completions", 1)
    return has_unseen_pods or is_about_to_complete or not all(map(_is_stuck, pods))


def _is_stuck(pod: Pod) -> bool:
    status = pod.status
    return (status.unschedulable is not None or bool(status.blocked)) and not status.still_running


def _live_pods(job: Object, index: Index) -> list[Pod]:
    return [each for each in index.controlled_by(Pod, POD, job) if not each.status.ended]


def _phase_of(job: Object) -> Phase:
    return progress_of_job(job.extra.thaw()).phase
