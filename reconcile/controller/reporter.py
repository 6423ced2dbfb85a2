"""Telling people what stops a workload: in its conditions for as long as it lasts, and in one Warning."""

from reconcile.controller.cache import Cache
from reconcile.controller.conditions import Failure, report, shows_failure
from reconcile.controller.events import Event, warnings_about_waits
from reconcile.controller.process import Process
from reconcile.controller.routines import Exchange
from reconcile.model.objects import Ref
from reconcile.model.plan import Plan
from reconcile.wire.kinds.table import spec_of_kind

_TROUBLES_REMEMBERED = 20


class Reporter:
    """For one workload."""

    __slots__ = ("_cache", "_process", "_shown", "_troubled", "_warned")

    def __init__(self, process: Process, cache: Cache) -> None:
        self._process = process
        self._cache = cache
        # The failure that its conditions show, with what its owner wanted then.
        self._shown: tuple[Failure, object] | None = None
        # The reason, and the sets and streams, that have had their Warning.
        self._warned: str | None = None
        self._troubled: tuple[str, ...] = ()

    def show(self, workload: Ref, failure: Failure, wanted: object) -> Exchange[bool]:
        """It returns whether the conditions have the failure now."""
        if failure.reason != self._warned:
            self._warned = failure.reason
            self._process.events.record(workload, Event("Warning", failure.reason, failure.message))
        if self._shown != (failure, wanted):
            if not (yield from self._write(workload, failure)):
                return False
            self._shown = failure, wanted
        return True

    def clear(self, workload: Ref) -> Exchange[bool]:
        """It returns whether the conditions have no failure now. An earlier leader may have written one."""
        self._warned = None
        stored = self._cache.stored(workload.key)
        if self._shown or (stored and shows_failure(stored)):
            if not (yield from self._write(workload, None)):
                return False
            self._shown = None
        return True

    def warn_of_waits(self, plan: Plan) -> None:
        for subject, event in warnings_about_waits(plan, self._cache, self._process.namespace):
            if subject not in self._troubled:
                self._troubled = (*self._troubled[-_TROUBLES_REMEMBERED:], subject)
                self._process.events.record(plan.workload, event)

    def _write(self, workload: Ref, failure: Failure | None) -> Exchange[bool]:
        if not spec_of_kind(workload.kind).has_our_status:
            return True
        reply = yield from report(self._process.clock, workload, failure)
        if reply.is_success:
            yield from self._cache.take_answer(workload.kind, reply.json())
        elif not reply.is_stale_view:
            self._process.log.warn(f"{workload}: its conditions were not written: {reply.words}")
        return reply.is_success
