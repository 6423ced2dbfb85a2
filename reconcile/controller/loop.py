"""The controller: it runs the election, and while it has won that, a leader."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

import attrs

from reconcile.controller.calls import LONGEST_RETRY_AFTER, Call, Reply
from reconcile.controller.election import Election, lease_names
from reconcile.controller.gates import Answer, WorkloadGate
from reconcile.controller.health import Health
from reconcile.controller.leader import Leader
from reconcile.controller.lease import Lease
from reconcile.controller.log import INFO, WARNING
from reconcile.controller.process import Process
from reconcile.controller.routines import Routines
from reconcile.controller.scope import Scope, check_namespaces
from reconcile.model.errors import expected
from reconcile.model.kinds import Kind
from reconcile.model.objects import Ref
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.model.strategy import Gate
from reconcile.planners.policies import checked_choice
from reconcile.wire.converter import structure
from reconcile.wire.requests import path_of
from reconcile.wire.times import read_now

_SECONDS_TO_STOP = 10


@attrs.frozen
class Step:
    """What a driver is to do now."""

    calls: tuple[Call, ...] = ()
    # The gates that want an answer, each with its workload.
    gates: tuple[tuple[Ref, Gate], ...] = ()
    # Lines for the log, each after its level as `logging` numbers them.
    log: tuple[tuple[int, str], ...] = ()
    # When to step again, if nothing else happens first.
    wake_at: datetime | None = None
    # Whether it has stopped, so that the driver can drop the calls that are left.
    is_over: bool = False
    # The gates that no longer want one. Cancel their work before starting that of `gates`.
    closed_gates: tuple[tuple[Ref, Gate], ...] = ()
    is_healthy: bool = True


class Controller:
    """Manages the workloads of `kinds`, in one `namespace` or in all. Use it from one thread.

    `identity` must be this process's alone. It leads while it holds a Lease for each kind in
    `lease_namespace`, which is by default its own `namespace`, or "default". With None it takes no Lease.
    """

    def __init__(
        self,
        kinds: Iterable[Kind | str],
        *,
        identity: str | None,
        namespace: str | None = None,
        lease_namespace: str | None = None,
        policy: PolicyChoice = DEFAULT,
    ) -> None:
        self._scope = Scope(kinds)
        self._policy = checked_choice(policy)
        check_namespaces(namespace, lease_namespace)
        if identity is not None and not structure(str, identity, "identity"):
            raise expected("a name for this process, or None", identity, "identity")
        self._process = Process(namespace)
        clock = self._process.clock
        self._lease_names = lease_names(self._scope.managed, namespace, lease_namespace)
        home = lease_namespace or namespace or "default"
        leases = []
        if identity:
            leases = [Lease(clock, home, name, identity) for name in self._lease_names]
        self._election = Election(clock, self._process.log, leases)
        probe_path = None if leases else path_of(self._scope.managed[0], namespace, limit=1)
        self._health = Health(clock, probe_path)
        self._leader: Leader | None = None
        self._is_stopping = False
        self._stop_by: datetime | None = None

    def step(self, *, now: datetime) -> Step:
        """Call it at the start, after each of the other methods, and at the last `wake_at`."""
        self._process.clock.now = read_now(now)
        self._election.routines.resume()
        self._follow_election()
        work_at = self._lead()
        opened_gates = () if self._is_stopping else self._process.gates.take_opened()
        self._process.events.step()
        if self._is_stopping:
            self._wind_down()
        return self._for_the_driver(opened_gates, work_at)

    def received(self, call: Call, piece: bytes) -> bool:
        """Take the next bytes of a watch, of any size. On False, close that and call `finished`."""
        self._health.note_answer()
        return self._leader is not None and self._leader.receive(call, piece)

    def finished(self, call: Call, status: int, body: bytes = b"", retry_after: str | None = None) -> None:
        """Take the end of a call, with its header `Retry-After`. For one that failed, pass 0 and why."""
        seconds = int(retry_after[:9]) if retry_after and retry_after.isdecimal() else 0
        reply = Reply(status, body, min(seconds, LONGEST_RETRY_AFTER))
        self._process.metrics.requests[call.method, status] += 1
        self._health.note_reply(call, reply)
        for routines in self._routines():
            routines.reply(call, reply)

    def answer(self, workload: Ref, id: str, *, passed: bool = True, detail: str = "") -> None:
        """Pass a gate, or fail it and so abort. The answer is sent until it is stored, or too late."""
        given = Answer(
            structure(str, id, "id"), structure(bool, passed, "passed"), structure(str, detail, "detail")
        )
        self._process.gates.add_answer(workload, given)
        if self._leader:
            self._leader.cache.fleet.retry(workload, at=self._process.clock.now)

    def ask_again(self, workload: Ref, id: str) -> None:
        """Say that the work on a gate has ended with no answer. It is handed out again, after a back-off."""
        self._process.gates.ask_again(workload, structure(str, id, "id"))

    def stop(self) -> None:
        """Finish the plans that are being sent, and give the Leases up. A step then says that it is over."""
        self._is_stopping = True

    def metrics(self) -> str:
        """In Prometheus' text format."""
        leader = self._leader
        return self._process.metrics.text(
            self._scope.managed,
            leases=dict.fromkeys(self._lease_names, leader is not None),
            depths=leader.queue.depths() if leader else Counter(),
            states=leader.worker.states() if leader else Counter(),
            gates=self._process.gates.open_by_kind(),
        )

    def _for_the_driver(self, opened_gates: tuple[WorkloadGate, ...], work_at: datetime | None) -> Step:
        """All that this step has brought about."""
        process = self._process
        calls = [call for each in self._routines() for call in each.take_calls()]
        calls += self._health.step(is_election_failing=self._election.is_failing)
        can_list = self._leader is None or self._leader.can_list_its_kinds
        times = work_at, self._election.wake_at, process.gates.wake_at, self._health.wake_at, self._stop_by
        return Step(
            calls=tuple(calls),
            gates=opened_gates,
            closed_gates=process.gates.take_closed(),
            log=process.log.take(process.clock.now),
            wake_at=min(filter(None, times), default=None),
            is_over=self._is_over(),
            is_healthy=self._health.is_healthy and can_list,
        )

    def _routines(self) -> list[Routines]:
        leaders = [self._leader.routines] if self._leader else []
        return [*leaders, self._election.routines, self._process.events.routines]

    def _follow_election(self) -> None:
        """To take a Lease again takes a call, so no gap in the lead can pass between two steps unseen."""
        log = self._process.log
        if self._leader and not self._election.is_leading:
            self._leader = None
            self._process.gates.close_all()
            if not self._is_stopping:
                log.announce(WARNING, "it no longer leads")
        if self._leader and self._leader.cache.is_void:
            self._leader = None
        if self._leader is None and self._election.is_leading and not self._is_stopping:
            log.announce(
                INFO, f"it leads, and watches {', '.join(each.plural for each in self._scope.watched)}"
            )
            self._leader = Leader(self._process, self._scope, self._policy)

    def _lead(self) -> datetime | None:
        """It returns when there is more to do."""
        # A driver may step after each answer, and have that to a renewal queued behind many.
        if self._leader is None or (self._election.is_urgent and self._leader.cache.budget.may_be_slow):
            return None
        return self._leader.step(is_stopping=self._is_stopping)

    def _is_busy(self) -> bool:
        return bool(self._leader and self._leader.queue.in_flight) or self._process.events.is_busy

    def _wind_down(self) -> None:
        self._stop_by = self._stop_by or self._process.clock.after(_SECONDS_TO_STOP)
        self._process.gates.close_all()
        if not self._is_busy():
            self._election.resign()

    def _is_over(self) -> bool:
        is_idle = not (self._is_busy() or self._election.routines.waiting)
        return self._stop_by is not None and (is_idle or self._process.clock.now >= self._stop_by)
