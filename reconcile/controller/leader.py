"""What lasts only while this process leads: its cache, the reflectors that fill it, and the work queue."""

from datetime import datetime

from reconcile.controller.cache import Cache
from reconcile.controller.calls import Call
from reconcile.controller.process import Process
from reconcile.controller.reflector import Reflector
from reconcile.controller.routines import Routine, Routines
from reconcile.controller.scope import Scope
from reconcile.controller.worker import Worker
from reconcile.controller.workqueue import WorkQueue
from reconcile.model.kinds import Kind
from reconcile.model.policy import PolicyChoice
from reconcile.wire.kinds.table import spec_of_kind


class Leader:
    def __init__(self, process: Process, scope: Scope, policy: PolicyChoice) -> None:
        self._process = process
        self.cache = Cache(scope, policy, process.clock, process.log)
        self.queue = WorkQueue(process.clock, self.cache)
        self.worker = Worker(process, self.cache, self.queue)
        self.routines = Routines(process.clock)
        self._reflectors: dict[Routine, Reflector] = {}
        self._on_demand = list(scope.on_demand)
        for kind in scope.watched:
            self._follow(kind)

    @property
    def can_list_its_kinds(self) -> bool:
        managed = self.cache.scope.managed
        sets = [spec_of_kind(kind).set_kind for kind in managed if not kind.stages]
        return not any(self.cache.is_unlisted(kind) for kind in (*managed, *sets) if kind)

    def step(self, *, is_stopping: bool) -> datetime | None:
        """It returns when it wants the next step."""
        self.cache.budget.refill()
        for reflector in self._reflectors.values():
            reflector.pass_events_on()
        self.routines.resume()
        if self.cache.has_removals:
            self.cache.has_removals = False
            self.worker.forget_the_gone()
            self._process.gates.forget(self.cache.is_gone)
        if self.cache.is_void:
            return self._process.clock.now
        times = []
        if not is_stopping:
            for workload in self.queue.take():
                self.routines.start(self.worker.serve(workload.key))
            times.append(self.queue.wake_at)
        asked_for = [kind for kind in self._on_demand if kind in self.cache.asked_for]
        for kind in asked_for:
            self._on_demand.remove(kind)
            self._follow(kind)
        if asked_for or any(each.events for each in self._reflectors.values()):
            return self._process.clock.now
        return min(filter(None, (self.routines.wake_at, *times)), default=None)

    def receive(self, call: Call, piece: bytes) -> bool:
        routine = self.routines.waiting.get(call)
        return routine in self._reflectors and self._reflectors[routine].receive(piece)

    def _follow(self, kind: Kind) -> None:
        process = self._process
        reflector = Reflector(process.clock, process.log, self.cache, kind, process.namespace)
        routine = reflector.run()
        self._reflectors[routine] = reflector
        self.routines.start_in_next_step(routine)
