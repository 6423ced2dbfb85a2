"""The controller: it runs the routines, and lets only a leader's do anything."""

from collections import OrderedDict, deque
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

import attrs

from reconcile.controller.cache import Cache
from reconcile.controller.calls import Call, Desk, Reply, Routine
from reconcile.controller.lease import Lease
from reconcile.controller.reporting import News, post_event
from reconcile.controller.routines import Routines
from reconcile.controller.scope import Scope
from reconcile.controller.sending import Answer, Sender
from reconcile.controller.watching import Follower
from reconcile.model.errors import expected
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Ref
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.model.strategy import Gate
from reconcile.planners.policies import checked_choice
from reconcile.wire.converter import structure
from reconcile.wire.kinds.checks import check_name
from reconcile.wire.times import read_now

_MOST_EVENTS_IN_FLIGHT, _MOST_EVENTS_WAITING, _GATES_REMEMBERED = 2, 1000, 100_000
_SECONDS_TO_STOP = 10


@attrs.frozen
class Step:
    """What a driver is to do now."""

    calls: tuple[Call, ...] = ()
    # The gates that have opened, each with its workload. Each is handed out once.
    gates: tuple[tuple[Ref, Gate], ...] = ()
    # Lines for the log, each after its level as `logging` numbers them.
    log: tuple[tuple[int, str], ...] = ()
    # When to step again, if nothing else happens first.
    wake_at: datetime | None = None
    # Whether it has stopped, so that the driver can drop the calls that are left.
    is_over: bool = False


class _Term(NamedTuple):
    """All that lasts only while this process leads."""

    number: int
    cache: Cache
    sender: Sender
    routines: Routines
    followers: dict[Routine, Follower]


class Controller:
    """Manages the workloads of `kinds`, in one `namespace` or in all. Use it from one thread.

    `identity` must be this process's alone. It leads while it holds a Lease in `lease_namespace`, which is by
    default its own `namespace`, or "default". With an identity of None it takes no Lease.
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
        self._scope, self._policy = Scope(kinds), checked_choice(policy)
        for name, value in (("namespace", namespace), ("lease_namespace", lease_namespace)):
            if value is not None:
                check_name(structure(str, value, name), name)
        if identity is not None and not structure(str, identity, "identity"):
            raise expected("a name for this process, or None", identity, "identity")
        self._namespace, self._desk = namespace, Desk(datetime.min.replace(tzinfo=UTC))
        self._lease, self._leasing = None, Routines(self._desk)
        if identity:
            name = ".".join(["reconcile", *sorted({kind.resource for kind in self._scope.managed})])
            self._lease = Lease(
                self._desk, lease_namespace or namespace or "default", name[:253].rstrip(".-"), identity
            )
            self._leasing.start_later(self._lease.keep())
        self._term: _Term | None = None
        self._posting = Routines(self._desk)
        self._news: deque[tuple[Ref, News]] = deque(maxlen=_MOST_EVENTS_WAITING)
        self._answers: dict[Key, list[Answer]] = {}
        self._handed_out: OrderedDict[str, None] = OrderedDict()
        self._is_stopping = False
        self._stop_by: datetime | None = None

    def step(self, *, now: datetime) -> Step:
        """Call it at the start, after each of the other methods, and at the last `wake_at`."""
        self._desk.now = read_now(now)
        self._leasing.resume()
        self._posting.resume()
        term, gates = self._present_term(), []
        calls: list[Call] = []
        times: list[datetime | None] = []
        if term:
            term.routines.resume()
            for routine in () if self._is_stopping else term.sender.start_due():
                term.routines.start(routine)
            gates = self._take_outcomes(term.sender)
            calls += term.routines.take_calls()
            times += [term.routines.wake_at, None if self._is_stopping else term.sender.turns.wake_at]
        if self._is_stopping:
            self._wind_down()
        calls += self._leasing.take_calls() + self._posting.take_calls()
        times += [self._leasing.wake_at, self._stop_by]
        log, self._desk.log = tuple(self._desk.log), []
        return Step(tuple(calls), tuple(gates), log, min(filter(None, times), default=None), self._is_over())

    def received(self, call: Call, piece: bytes) -> bool:
        """Take the next bytes of a watch, of any size. On False, close that and call `finished`."""
        routine = self._term.routines.waiting.get(call) if self._term else None
        return bool(self._term and routine and self._term.followers[routine].receive(piece))

    def finished(self, call: Call, status: int, body: bytes = b"", retry_after: str | None = None) -> None:
        """Take the end of a call, with its header `Retry-After`. For one that failed, pass 0 and why."""
        seconds = min(int(retry_after[:9]), 3600) if retry_after and retry_after.isdecimal() else 0
        for routines in (self._leasing, self._posting, *([self._term.routines] if self._term else ())):
            routines.reply(call, Reply(status, body, seconds))

    def answer(self, workload: Ref, id: str, *, passed: bool = True, detail: str = "") -> None:
        """Pass a gate, or fail it and so abort. The answer is sent until it is stored, or too late."""
        given = Answer(
            structure(str, id, "id"), structure(bool, passed, "passed"), structure(str, detail, "detail")
        )
        self._answers.setdefault(workload.key, []).append(given)
        if self._term:
            self._term.cache.retry(workload, at=self._desk.now)

    def stop(self) -> None:
        """Finish the plans that are being sent, and give the Lease up. A step then says that it is over."""
        self._is_stopping = True

    def _present_term(self) -> _Term | None:
        number = self._lease.term if self._lease else 0
        is_leading = self._lease is None or self._lease.held_until is not None
        if self._term and not (is_leading and self._term.number == number and not self._term.cache.is_void):
            self._term = None
            if not (is_leading or self._is_stopping):
                self._desk.warn("it no longer leads")
        if self._term is None and is_leading and not self._is_stopping:
            self._desk.inform(
                f"it leads, and watches {', '.join(kind.plural for kind in self._scope.watched)}"
            )
            cache, routines = Cache(self._scope, self._policy), Routines(self._desk)
            followers = [Follower(self._desk, cache, kind, self._namespace) for kind in self._scope.watched]
            sender = Sender(self._desk, cache, self._answers)
            self._term = _Term(number, cache, sender, routines, {each.follow(): each for each in followers})
            for routine in self._term.followers:
                routines.start(routine)
        return self._term

    def _take_outcomes(self, sender: Sender) -> list[tuple[Ref, Gate]]:
        """Post the sender's news, and return those of its gates that are new."""
        self._news += sender.news
        gates = {
            gate.id: (workload, gate) for workload, gate in sender.gates if gate.id not in self._handed_out
        }
        sender.news, sender.gates = [], []
        self._handed_out.update(dict.fromkeys(gates))
        while len(self._handed_out) > _GATES_REMEMBERED:
            self._handed_out.popitem(last=False)
        while self._news and len(self._posting.waiting) < _MOST_EVENTS_IN_FLIGHT:
            workload, news = self._news.popleft()
            tell = self._desk.warn if news.type == "Warning" else self._desk.inform
            tell(f"{workload}: {news.message}")
            self._posting.start(post_event(self._desk, workload, news))
        return list(gates.values())

    def _is_busy(self) -> bool:
        return bool(self._term and (self._term.sender.turns.in_flight or self._news or self._posting.waiting))

    def _wind_down(self) -> None:
        self._stop_by = self._stop_by or self._desk.after(_SECONDS_TO_STOP)
        if self._lease and not (self._lease.is_giving_up or self._is_busy()):
            self._lease.is_giving_up = True
            self._leasing.resume(at_once=True)

    def _is_over(self) -> bool:
        is_idle = not (self._is_busy() or self._leasing.waiting)
        return self._stop_by is not None and (is_idle or self._desk.now >= self._stop_by)
