"""Why a rollout stands still, and the wording that the kinds share.

Three things can stop one: a limit that binds, pods that are not available, and pods that have not gone.
Nothing here decides a write.
"""

from collections.abc import Callable, Iterable, Sequence

import attrs

from reconcile import waits
from reconcile.model.actions import AnyStatus
from reconcile.model.pods import Pod
from reconcile.model.sets import PodSet, Set
from reconcile.model.templates import Difference
from reconcile.rules.conditions import find
from reconcile.rules.context import Context, Fault
from reconcile.rules.hold import CanarySplit
from reconcile.rules.limits import RolloutLimits
from reconcile.waits import Wait, listed

FIRST_SET = "the workload has no set yet"
_Trouble = Callable[[tuple[str, ...], str], Wait]

_TROUBLES: dict[str, _Trouble] = {
    "CrashLoopBackOff": waits.CrashLooping,
    "ErrImagePull": waits.ImagePullFailing,
    "ImagePullBackOff": waits.ImagePullFailing,
    "ErrImageNeverPull": waits.ImagePullFailing,
    "InvalidImageName": waits.ImagePullFailing,
    "RegistryUnavailable": waits.ImagePullFailing,
}


def binding_limits(
    new: Set,
    old: Sequence[Set],
    limits: RolloutLimits,
    split: CanarySplit | None,
    available: int,
    terminating: int,
) -> list[Wait]:
    """Which limits stop a rolling update that makes no move. `terminating` members take a surge slot."""
    old_size = sum([each.size for each in old])
    counted = new.size + old_size + terminating
    causes: list[Wait] = []
    if split and new.size >= split.canary_replicas:
        causes.append(waits.Held(new.name, new.size, limits.replicas))
    elif new.size < limits.replicas and counted >= limits.cap:
        causes.append(waits.SurgeLimit(counted, limits.cap, terminating))
    if old_size > (split.stable_replicas if split else 0):
        causes.append(at_floor(limits, available))
    return causes


def at_floor(limits: RolloutLimits, available: int) -> Wait:
    return waits.AvailabilityFloor(available, limits.floor, limits.replicas, limits.max_unavailable)


def explain_set(pod_set: PodSet, context: Context) -> list[Wait]:
    """What keeps a set from having just the available pods that it asks for."""
    name = pod_set.name
    size = pod_set.size
    status = pod_set.status
    if status.available_replicas == status.replicas == size:
        return []
    causes: list[Wait] = []
    if pod_set.lagging or status.replicas > size:
        causes.append(waits.StatusLagging(name, size, status.replicas))
    if status.available_replicas >= size:
        return causes
    failure = find(status.conditions, "ReplicaFailure")
    if failure and failure.status == "True" and status.replicas < size:
        causes.append(waits.CreationRefused(name, size - status.replicas, failure.message or ""))
    pods = [pod for pod in context.running_pods_of(pod_set) if not pod.metadata.deletion_timestamp]
    unready = {pod.name: pod for pod in pods if not pod.status.ready}
    causes += troubles(unready.values())
    warming = status.ready_replicas - status.available_replicas
    seconds = pod_set.spec.min_ready_seconds
    if warming > 0 and seconds:
        causes.append(waits.MinReady(name, warming, seconds, _last_ready(pods, warming)))
    return [*causes, waits.Unavailable(name, status.available_replicas, size, tuple(sorted(unready)))]


def explain_terminating(sets: Sequence[PodSet], context: Context) -> list[Wait]:
    """The pods that emptied sets still have, going by the pods themselves and by the sets' status."""
    names = sorted(pod.name for each in sets for pod in context.running_pods_of(each))
    reported = sum(each.status.replicas for each in sets)
    if not context.reproduces(Fault.RECREATE_OVERLAPS):
        reported += sum(each.status.terminating_replicas or 0 for each in sets)
    count = max(len(names), reported)
    return [waits.Terminating(count, tuple(names))] if count else []


def troubles(pods: Iterable[Pod]) -> list[Wait]:
    """One wait for each kind of trouble, naming every pod that has it and quoting the first."""
    by_trouble: dict[_Trouble, dict[str, str]] = {}
    troubled = [pod for pod in pods if pod.status.blocked or pod.status.unschedulable is not None]
    for pod in sorted(troubled, key=lambda pod: pod.name):
        if pod.status.unschedulable is not None:
            by_trouble.setdefault(waits.Unschedulable, {})[pod.name] = pod.status.unschedulable
        for container in pod.status.blocked:
            trouble = _TROUBLES.get(container.reason, waits.ContainerBlocked)
            by_trouble.setdefault(trouble, {}).setdefault(pod.name, container.message or container.reason)
    return [trouble(tuple(details), next(iter(details.values()))) for trouble, details in by_trouble.items()]


def _last_ready(pods: list[Pod], count: int) -> tuple[str, ...]:
    ready = sorted((pod.status.ready_since, pod.name) for pod in pods if pod.status.ready_since)
    return tuple(sorted(name for _, name in ready[-count:]))


def counted(status: AnyStatus, updated: int | None, wanted: int) -> str:
    available = status.available_replicas or 0
    total = status.replicas or 0
    return f"{updated or 0} of {wanted} updated, {available} available, {total} in all"


def differing(previous: str, changes: Sequence[Difference]) -> str:
    fields = [str(attrs.evolve(each, path=each.path.removeprefix("spec.template."))) for each in changes]
    return f"the template differs from that of {previous} in {listed(fields)}"
