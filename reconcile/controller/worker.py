"""Serving a workload whose turn it is: plan, send, and tell how that went."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import attrs

from reconcile.controller.backoff import BackOff
from reconcile.controller.cache import Cache, KindUnlisted
from reconcile.controller.calls import NO_ANSWER, Reply
from reconcile.controller.conditions import Failure
from reconcile.controller.conflicts import look_up_conflict
from reconcile.controller.events import events_of
from reconcile.controller.gates import Answer
from reconcile.controller.log import first_cause, in_words
from reconcile.controller.metrics import state_of
from reconcile.controller.process import Process
from reconcile.controller.refusals import RefusedWrites
from reconcile.controller.repeats import Repeats
from reconcile.controller.reporter import Reporter
from reconcile.controller.routines import Exchange, Routine
from reconcile.controller.sending import Refusal, refresh, send
from reconcile.controller.throttle import StatusThrottle
from reconcile.controller.workqueue import WorkQueue
from reconcile.fleet.watched import NotListedYet
from reconcile.model.actions import Action, Create, Scale
from reconcile.model.annotations import COMMAND, PAUSE
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.plan import Plan
from reconcile.model.policy import POLICY
from reconcile.model.reports import RolloutState
from reconcile.model.strategy import is_answered_by_parent
from reconcile.rules.conditions import BAD_INPUT, REFUSED, UNDONE
from reconcile.wire.requests import addressed_requests


@attrs.define
class _Memory:
    """What is remembered of one workload. A new leader does without it."""

    workload: Ref
    reporter: Reporter
    state: RolloutState = "progressing"
    back_off: BackOff | None = None
    throttle: StatusThrottle = attrs.Factory(StatusThrottle)
    repeats: Repeats = attrs.Factory(Repeats)
    refused: RefusedWrites = attrs.Factory(RefusedWrites)


class Worker:
    def __init__(self, process: Process, cache: Cache, queue: WorkQueue) -> None:
        self._process = process
        self._clock = process.clock
        self._cache = cache
        self._fleet = cache.fleet
        self._queue = queue
        self._memories: dict[Key, _Memory] = {}

    def states(self) -> Counter[tuple[Kind, RolloutState]]:
        return Counter((each.workload.kind, each.state) for each in self._memories.values())

    def forget_the_gone(self) -> None:
        for key in [key for key, each in self._memories.items() if self._cache.is_gone(each.workload)]:
            del self._memories[key]

    def serve(self, key: Key) -> Routine:
        stored = self._fleet.planned(key)
        if stored is None:
            return
        memory = self._memory_of(stored)
        workload = memory.workload
        if memory.back_off and (ends_at := memory.back_off.ends_at(self._wanted(workload), self._clock.now)):
            self._fleet.retry(workload, at=ends_at)
            return
        self._queue.in_flight.add(key)
        try:
            result = yield from self._reconcile(memory)
        except Exception as error:  # The barrier.
            self._process.log.exception(workload, error)
            self._back_off(memory)
            result = "error"
        self._queue.in_flight.remove(key)
        self._process.metrics.reconciles[workload.kind, result] += 1

    def _memory_of(self, stored: Object) -> _Memory:
        workload = stored.ref
        memory = self._memories.get(workload.key)
        if memory is None or memory.workload.uid != workload.uid:
            memory = self._memories[workload.key] = _Memory(workload, Reporter(self._process, self._cache))
        memory.workload = workload
        return memory

    def _reconcile(self, memory: _Memory) -> Exchange[str]:
        """It returns the result, in the words of controller-runtime's metrics."""
        workload = memory.workload
        if memory.back_off and memory.back_off.in_doubt:
            reply = yield from refresh(memory.back_off.in_doubt, self._cache)
            if not reply.is_success:
                return self._fail(memory, reply)
            memory.back_off.in_doubt = None
        stored = self._fleet.planned(workload.key)
        if stored is None:
            return "success"
        answer = next(iter(self._process.gates.answers_for(workload)), None)
        try:
            plan = self._plan_answer(workload, answer) if answer else self._plan(memory, stored)
            requests = list(addressed_requests(plan))
        except NotListedYet as awaited:  # It is planned again once the list has come.
            self._cache.asked_for.add(awaited.kind)
            return "requeue"
        except Exception as error:  # A caller's own function may raise anything.
            return (yield from self._fail_to_plan(memory, error))
        sent = yield from send(plan, requests, self._cache)
        # The next plan will not repeat what has been written, so this is the time to tell of it.
        self._note_written(memory, [each for each in plan.actions if each.target.key not in sent.unwritten])
        if sent.ending:
            return (yield from self._fail_to_send(memory, sent.ending))
        memory.refused.note(plan, sent.passed_over, self._clock.now)
        if answer:
            self._process.gates.remove_answer(workload, answer)
            self._fleet.retry(workload, at=self._clock.now)
            return "success"
        return (yield from self._succeed(memory, stored, plan))

    def _plan_answer(self, workload: Ref, answer: Answer) -> Plan:
        gate_id, passed, detail = answer
        return self._fleet.answer(workload, gate_id, passed=passed, detail=detail, now=self._clock.now)

    def _plan(self, memory: _Memory, stored: Object) -> Plan:
        """As much of its next plan as is to be sent now."""
        now = self._clock.now
        plan = self._cache.plan(memory.workload, now)
        memory.state = state_of(plan)
        self._process.gates.close(memory.workload, partial(self._is_gate_open, plan))
        plan = memory.refused.without_early_tries(plan, now)
        if not plan.actions:
            return plan
        plan = memory.throttle.without_hasty_status(plan, now)
        meta = stored.metadata
        wanted: object = meta.generation
        if plan.is_release:  # `stages` may read all of a parent. A workload's annotations are ours to write.
            wanted = meta.generation, meta.labels, meta.annotations
        return memory.repeats.without_early_repeats(plan, wanted, now)

    def _is_gate_open(self, plan: Plan, gate_id: str) -> bool:
        """A plan that passes a step lists no gates. One that could still be failed has stayed open."""
        if any(gate.id == gate_id for gate in plan.gates):
            return True
        return bool(plan.actions and self._plan_answer(plan.workload, Answer(gate_id, False, "")).actions)

    def _note_written(self, memory: _Memory, actions: Sequence[Action]) -> None:
        memory.repeats.note(actions, self._clock.now)
        for event in events_of(memory.workload, actions):
            self._process.events.record(memory.workload, event)

    def _succeed(self, memory: _Memory, stored: Object, plan: Plan) -> Exchange[str]:
        workload = memory.workload
        for gate in plan.gates:
            if not is_answered_by_parent(gate, stored):
                self._process.gates.note_open(plan, gate)
        memory.reporter.warn_of_waits(plan)
        if any(isinstance(each, Create | Scale) for each in plan.actions):
            self._queue.add(workload)  # One size often makes room for the next.
        conflict = yield from self._find_conflict(memory)
        refusal = memory.refused.failure(self._clock.now)
        times = plan.wake_at, memory.repeats.wake_at(self._clock.now), memory.refused.wake_at(self._clock.now)
        for wake_at in filter(None, times):
            self._fleet.retry(workload, at=wake_at)
        failure = refusal or conflict
        telling = self._show(memory, failure) if failure else memory.reporter.clear(workload)
        if not (yield from telling):
            return self._fail(memory, Reply(NO_ANSWER, b"its conditions are not up to date"))
        memory.back_off = None
        return "error" if refusal else "success"

    def _find_conflict(self, memory: _Memory) -> Exchange[Failure | None]:
        memory.repeats.expire(self._clock.now)
        for last in memory.repeats.unexplained():
            last.conflict = yield from look_up_conflict(last.write.actions)
        conflicts = memory.repeats.conflicts()
        return Failure(UNDONE, "; ".join(conflicts)[:1000]) if conflicts else None

    def _fail_to_plan(self, memory: _Memory, error: Exception) -> Exchange[str]:
        self._cache.log_error(memory.workload, error)
        reason = REFUSED if isinstance(first_cause(error), KindUnlisted) else BAD_INPUT
        back_off = self._back_off(memory)
        is_parent = self._cache.scope.catalogue.is_parent(memory.workload.kind)
        if (yield from self._show(memory, Failure(reason, in_words(error), stops_release=is_parent))):
            back_off.until = None  # Planning again costs the server nothing, so any event may try.
        return "error"

    def _fail_to_send(self, memory: _Memory, refusal: Refusal) -> Exchange[str]:
        back_off = memory.back_off = memory.back_off or BackOff()
        followed = {*self._cache.scope.watched, *self._cache.asked_for}
        if refusal.reply.may_have_acted and refusal.target.kind in followed:
            back_off.in_doubt = refusal.target
        if refusal.reply.is_stale_view and (at := back_off.wait_for_view(refusal.target, self._clock.now)):
            self._fleet.retry(memory.workload, at=at)
            return "requeue"
        if not refusal.is_about_the_request:
            return self._fail(memory, refusal.reply)
        self._back_off(memory)
        yield from self._show(memory, refusal.failure)
        return "error"

    def _fail(self, memory: _Memory, reply: Reply) -> str:
        """For a failure that is not the workload's own."""
        self._back_off(memory, reply.retry_after)
        self._process.log.warn(f"{memory.workload}: {reply.words}; it will be tried again")
        return "error"

    def _back_off(self, memory: _Memory, retry_after: int = 0) -> BackOff:
        back_off = memory.back_off = memory.back_off or BackOff()
        until = back_off.fail(self._wanted(memory.workload), retry_after, self._clock.now)
        self._fleet.retry(memory.workload, at=until)
        return back_off

    def _wanted(self, workload: Ref) -> object:
        """What its owner wants. A new spec, a command or an answer may well mend what failed."""
        stored = self._cache.stored(workload.key)
        try:
            seen = self._fleet.get(workload)
        except Exception as error:
            return in_words(error)
        if stored is None:
            return None
        steering = [stored.metadata.annotations.get(name) for name in (COMMAND, POLICY, PAUSE)]
        spec = seen.spec if seen else stored.metadata.generation
        return spec, steering, self._process.gates.answers_for(workload)

    def _show(self, memory: _Memory, failure: Failure) -> Exchange[bool]:
        memory.state = "failed"
        return memory.reporter.show(memory.workload, failure, self._wanted(memory.workload))
