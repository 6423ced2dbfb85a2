"""Events, for people who see only `kubectl describe`. Each is a line in the log too.

An Event for every step would be a quarter of all writes, so only milestones get one.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reconcile import waits
from reconcile.controller.cache import Cache
from reconcile.controller.calls import one_line, write
from reconcile.controller.log import Log, about
from reconcile.controller.routines import Clock, Routine, Routines
from reconcile.model.actions import Action, SetStatus
from reconcile.model.codes import FAILURES, MILESTONES
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.kinds import POD, Kind
from reconcile.model.objects import Ref
from reconcile.model.plan import Plan
from reconcile.rules.conditions import COMPLETE, PROGRESSING, TIMED_OUT
from reconcile.wire.requests import path_of
from reconcile.wire.times import write_time

EVENT = Kind("v1", "Event", "events")
_MOST_IN_FLIGHT = 2
_MOST_WAITING = 1000
# The conditions that get one when they appear, by type and reason. None is for any reason.
_TYPE_BY_CONDITION = {
    (PROGRESSING, COMPLETE): "Normal",
    (PROGRESSING, TIMED_OUT): "Warning",
    ("Promoted", "Overtaken"): "Warning",
    ("Stalled", None): "Warning",
    ("SelectorOverlap", None): "Warning",
    ("ReplicaFailure", None): "Warning",
}


class Event(NamedTuple):
    type: str
    reason: str
    message: str


def events_of(workload: Ref, written: Iterable[Action]) -> Iterator[Event]:
    for action in written:
        if action.code in MILESTONES:
            yield Event("Normal", action.code, f"{action.summary}: {action.reason}")
        elif action.code in FAILURES:
            yield Event("Warning", action.code, _failure_in_words(action, workload))
        elif isinstance(action, SetStatus):
            yield from _of_new_conditions(action)


def _failure_in_words(action: Action, workload: Ref) -> str:
    """That the failure was written down is beside the point, so the action itself is left out."""
    if action.target.key == workload.key:
        return action.reason
    return f"{action.name}: {action.reason}"


def _of_new_conditions(change: SetStatus) -> Iterator[Event]:
    before = {(each.type, each.reason) for each in (change.previous or change.status).conditions}
    for each in change.status.conditions:
        event_type = _TYPE_BY_CONDITION.get((each.type, each.reason)) or _TYPE_BY_CONDITION.get(
            (each.type, None)
        )
        if event_type and (each.type, each.reason) not in before:
            yield Event(event_type, each.reason or each.type, each.message or "")


def warnings_about_waits(plan: Plan, cache: Cache, namespace: str | None) -> Iterator[tuple[str, Event]]:
    """Each after the name of the set or stream that it is about, which is to get only one."""
    for wait in plan.waiting:
        match wait:
            case (
                waits.ImagePullFailing()
                | waits.CrashLooping()
                | waits.ContainerBlocked()
                | waits.Unschedulable()
            ):
                pod = cache.stored((plan.workload.namespace, wait.pods[0], POD.resource))
                if pod and (owner := pod.metadata.controller):
                    yield owner.name, Event("Warning", type(wait).__name__, f"{owner.name}: {wait.message}")
            case waits.ImageUnresolved() if namespace:
                yield from _about_unseen_streams(cache.stored(plan.workload.key), namespace)


def _about_unseen_streams(config: object, namespace: str) -> Iterator[tuple[str, Event]]:
    for trigger in config.spec.image_triggers if isinstance(config, DeploymentConfig) else ():
        if trigger.from_.namespace != namespace and not trigger.last_triggered_image:
            tag = f"{trigger.from_.namespace}/{trigger.from_.name}"
            message = (
                f"no image yet for {tag}, which this controller cannot see, since it watches only the "
                f"namespace {namespace}: OpenShift's trigger controller must copy it"
            )
            yield tag, Event("Warning", "ImageUnresolved", message)


class EventRecorder:
    def __init__(self, clock: Clock, log: Log) -> None:
        self._clock = clock
        self._log = log
        self._waiting: deque[tuple[Ref, Event]] = deque(maxlen=_MOST_WAITING)
        self.routines = Routines(clock)

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting or self.routines.waiting)

    def record(self, workload: Ref, event: Event) -> None:
        event = event._replace(message=one_line(event.message))
        tell = self._log.warn if event.type == "Warning" else self._log.inform
        tell(about(workload, event.message))
        self._waiting.append((workload, event))

    def step(self) -> None:
        self.routines.resume()
        while self._waiting and len(self.routines.waiting) < _MOST_IN_FLIGHT:
            self.routines.start(self._post(*self._waiting.popleft()))

    def _post(self, workload: Ref, event: Event) -> Routine:
        now = write_time(self._clock.now)
        where = {"namespace": workload.namespace, "name": workload.name, "uid": workload.uid}
        body = {
            "metadata": {"generateName": f"{workload.name[:200].rstrip('.-')}-"},
            "involvedObject": {"apiVersion": workload.kind.api_version, "kind": workload.kind.name, **where},
            "source": {"component": "reconcile"},
            "type": event.type,
            "reason": event.reason,
            "message": event.message,
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        reply = yield write("POST", path_of(EVENT, workload.namespace), body, timeout=10)
        if not reply.is_success:  # A lost Event is no reason to hold a rollout up.
            self._log.warn(f"{workload}: no Event: {reply.words}")
