"""Which gates the driver is to work on. That follows what is stored, and not what was once answered.

    a gate that                                     is
    has opened                                      handed out
    is no longer open                               told as closed, unless it is a route
    is still open after its answer                  handed out again, after a back-off
    is a background check that has passed           not handed out again

A call to a router may land although it was cancelled, so no route is ever told as closed. Say that a weight
of 50 is slow, an abort's 0 overtakes it, and then 50 lands. Its answer shows that, so 0 is handed out again.
"""

from collections import Counter, deque
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple, TypeAlias

import attrs

from reconcile import waits
from reconcile.controller.backoff import seconds_after
from reconcile.controller.events import Event, EventRecorder
from reconcile.controller.routines import Clock
from reconcile.model.objects import Key, Ref
from reconcile.model.plan import Plan
from reconcile.model.strategy import Gate

WorkloadGate: TypeAlias = tuple[Ref, Gate]
_ROUTES_REMEMBERED = 100
_TRIES_TO_TELL = 5


class Answer(NamedTuple):
    gate_id: str
    passed: bool
    detail: str


@attrs.define(eq=False)
class _Task:
    """A gate, as work for the driver."""

    workload: Ref
    gate: Gate
    is_background: bool
    times_handed_out: int = 0
    is_answered: bool = False


@attrs.define
class _GatesOfWorkload:
    workload: Ref
    open: dict[str, _Task] = attrs.Factory(dict)
    # Those that have yet to be stored.
    answers: list[Answer] = attrs.Factory(list)
    passed_check: str | None = None
    # What the router should have, even once that is confirmed, and the routes that may still land.
    latest_route: _Task | None = None
    route_ids: deque[str] = attrs.Factory(lambda: deque(maxlen=_ROUTES_REMEMBERED))


class GateKeeper:
    def __init__(self, clock: Clock, events: EventRecorder) -> None:
        self._clock = clock
        self._events = events
        self._workloads: dict[Key, _GatesOfWorkload] = {}
        self._due: dict[_Task, datetime] = {}
        self._closed: list[WorkloadGate] = []

    @property
    def wake_at(self) -> datetime | None:
        return min(self._due.values(), default=None)

    def open_by_kind(self) -> Counter[str]:
        return Counter(task.gate.kind for each in self._workloads.values() for task in each.open.values())

    def take_closed(self) -> tuple[WorkloadGate, ...]:
        closed = tuple(self._closed)
        self._closed.clear()
        return closed

    def take_opened(self) -> tuple[WorkloadGate, ...]:
        tasks = [task for task, due in self._due.items() if due <= self._clock.now]
        for task in tasks:
            del self._due[task]
            task.times_handed_out += 1
            task.is_answered = False
            if task.times_handed_out == _TRIES_TO_TELL:  # No deadline runs at a gate.
                message = (
                    f"its {task.gate.kind} gate {task.gate.id} is being tried again and again: see the log"
                )
                self._events.record(task.workload, Event("Warning", "GateUnanswered", message))
        return tuple((task.workload, task.gate) for task in tasks)

    def answers_for(self, workload: Ref) -> tuple[Answer, ...]:
        gates = self._workloads.get(workload.key)
        return tuple(gates.answers) if gates else ()

    def add_answer(self, workload: Ref, answer: Answer) -> None:
        gates = self._gates_of(workload)
        gates.answers.append(answer)
        task = gates.open.get(answer.gate_id)
        if task and task.is_background and answer.passed:
            gates.passed_check = answer.gate_id
        elif task:
            task.is_answered = True
        elif not answer.passed:
            self.ask_again(workload, answer.gate_id)
        self._mend_router(gates, answer.gate_id)

    def remove_answer(self, workload: Ref, answer: Answer) -> None:
        gates = self._gates_of(workload)
        gates.answers = [each for each in gates.answers if each is not answer]

    def ask_again(self, workload: Ref, gate_id: str) -> None:
        gates = self._gates_of(workload)
        for task in (gates.open.get(gate_id), gates.latest_route):
            if task and task.gate.id == gate_id:
                self._back_off(task)
        self._mend_router(gates, gate_id)

    def note_open(self, plan: Plan, gate: Gate) -> None:
        """A plan that has been sent has this gate."""
        gates = self._gates_of(plan.workload)
        task = gates.open.get(gate.id)
        if task and task.gate.body != gate.body:  # A background check keeps its id when it is edited.
            self._end(task)
            gates.passed_check = None
            task = None
        if task is None:
            is_background = waits.AtGate(gate.id, gate.kind) not in plan.waiting
            self._begin(gates, _Task(plan.workload, gate, is_background))
        elif task.is_answered and not gates.answers:
            task.gate = gate
            self._back_off(task)

    def close(self, workload: Ref, is_open: Callable[[str], bool]) -> None:
        """Close each of its gates of which `is_open` denies the id."""
        gates = self._workloads.get(workload.key)
        for gate_id in [each for each in gates.open if not is_open(each)] if gates else ():
            self._end(self._gates_of(workload).open.pop(gate_id))

    def close_all(self) -> None:
        """It no longer leads, so it cannot know what a router should have either."""
        for gates in self._workloads.values():
            self._close_all_of(gates)

    def forget(self, is_gone: Callable[[Ref], bool]) -> None:
        for gates in [each for each in self._workloads.values() if is_gone(each.workload)]:
            self._close_all_of(gates)
            del self._workloads[gates.workload.key]

    def _gates_of(self, workload: Ref) -> _GatesOfWorkload:
        if workload.key not in self._workloads:
            self._workloads[workload.key] = _GatesOfWorkload(workload)
        return self._workloads[workload.key]

    def _begin(self, gates: _GatesOfWorkload, task: _Task) -> None:
        gates.open[task.gate.id] = task
        if task.gate.kind == "route":
            self._drop_route(gates)
            gates.latest_route = task
            gates.route_ids.append(task.gate.id)
        if task.gate.id != gates.passed_check:
            self._due[task] = self._clock.now

    def _end(self, task: _Task) -> None:
        if task.gate.kind == "route":
            return
        self._due.pop(task, None)
        if task.times_handed_out:
            self._closed.append((task.workload, task.gate))

    def _close_all_of(self, gates: _GatesOfWorkload) -> None:
        while gates.open:
            self._end(gates.open.popitem()[1])
        self._drop_route(gates)

    def _drop_route(self, gates: _GatesOfWorkload) -> None:
        if gates.latest_route:
            self._due.pop(gates.latest_route, None)
            gates.open.pop(gates.latest_route.gate.id, None)
        gates.latest_route = None

    def _back_off(self, task: _Task) -> None:
        self._due.setdefault(task, self._clock.after(seconds_after(max(task.times_handed_out, 1))))

    def _mend_router(self, gates: _GatesOfWorkload, ended_id: str) -> None:
        """If an earlier route has just landed, an answer to the latest is no longer true."""
        latest = gates.latest_route
        if latest and ended_id != latest.gate.id and ended_id in gates.route_ids:
            gates.answers = [each for each in gates.answers if each.gate_id != latest.gate.id]
            self._due[latest] = self._clock.now
