"""Serving a workload whose turn it is: plan, send in order, and back off after a failure."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import attrs

from reconcile.controller.cache import Cache
from reconcile.controller.calls import Call, Desk, Reply, Routine, Steps, back_off, write
from reconcile.controller.reporting import Failure, News, has_reported_failure, news_of, report
from reconcile.controller.turns import Turns
from reconcile.model.actions import Create, Scale, SetStatus
from reconcile.model.annotations import COMMAND
from reconcile.model.deployment import DeploymentStatus
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import OPENSHIFT_MACHINE_SET, REPLICA_SET, SECRET
from reconcile.model.objects import Key, Ref
from reconcile.model.plan import Plan
from reconcile.model.policy import POLICY
from reconcile.model.strategy import Gate, is_lockstep
from reconcile.rules.conditions import BAD_INPUT, PROGRESSING, REFUSED, UPDATED, find
from reconcile.wire.requests import Request, addressed_requests, path_of

# How long a status that has only new counts may wait, after the last one that was written.
_STATUS_INTERVAL = timedelta(seconds=3)
# A request that has met a 404 or a 409 for this long is no matter of a lagging view.
_PATIENCE = timedelta(minutes=1)


class Answer(NamedTuple):
    gate_id: str
    passed: bool
    detail: str


@attrs.define
class Setback:
    """A workload's failures since its last success."""

    count: int = 0
    # It is not planned before this time, unless what is asked of it changes from `asked`.
    until: datetime | None = None
    asked: object = None
    # The server's own wish, which nothing cuts short.
    not_before: datetime | None = None
    # A write that may have been stored. No plan is safe until the cache knows.
    in_doubt: Ref | None = None
    # The version of an object for which requests have met a 404 or a 409, and since when.
    stale: tuple[Ref, datetime] | None = None
    # The failure that its conditions show, with what was asked then, and the reason that has had its Event.
    reported: tuple[Failure, object] | None = None
    warned: str | None = None


class Sender:
    def __init__(self, desk: Desk, cache: Cache, answers: dict[Key, list[Answer]]) -> None:
        self._desk, self._cache, self._answers = desk, cache, answers
        self.turns = Turns(desk, cache)
        self._setbacks: dict[Key, Setback] = {}
        # For those whose status was written lately, when it may be again.
        self._next_status: dict[Key, datetime] = {}
        # For the controller to take.
        self.news: list[tuple[Ref, News]] = []
        self.gates: list[tuple[Ref, Gate]] = []

    def start_due(self) -> Iterator[Routine]:
        """A routine for each workload whose turn it is. Each must be started before the next is asked for."""
        if self.turns.begin_round():
            self._setbacks = {key: each for key, each in self._setbacks.items() if self._cache.stored(key)}
            self._next_status = {key: at for key, at in self._next_status.items() if at > self._desk.now}
        return map(self._serve, self.turns.take())

    def _serve(self, workload: Ref) -> Routine:
        key = workload.key
        stored = self._cache.stored(key)
        if stored is None or not self._cache.plans(key):
            self._answers.pop(key, None)
        elif resume_at := self._held_back_until(stored.ref):
            self._cache.retry(workload, at=resume_at)
        else:
            self.turns.in_flight.add(key)
            yield from self._attempt(stored.ref)
            self.turns.in_flight.remove(key)

    def _held_back_until(self, workload: Ref) -> datetime | None:
        if (setback := self._setbacks.get(workload.key)) is None:
            return None
        until = setback.until if setback.asked == self._asked_of(workload) else None
        return max(
            (time for time in (until, setback.not_before) if time and time > self._desk.now), default=None
        )

    def _asked_of(self, workload: Ref) -> object:
        """What its owner wants. A new spec, a command or an answer may well mend what failed."""
        try:
            seen = self._cache.get(workload)
        except InvalidInput as error:
            return str(error)
        if seen is None:  # It is gone, or the parent of a release.
            stored = self._cache.stored(workload.key)
            return stored and (stored.metadata.uid, stored.metadata.generation)
        steering = [seen.metadata.annotations.get(name) for name in (COMMAND, POLICY)]
        return seen.metadata.uid, seen.spec, steering, tuple(self._answers.get(workload.key, ()))

    def _attempt(self, workload: Ref) -> Routine:
        setback = self._setbacks.get(workload.key)
        if setback and setback.in_doubt and not (yield from self._settle_doubt(workload, setback.in_doubt)):
            return
        try:
            plan, answer = self._next_plan(workload)
            requests = list(addressed_requests(plan))
        except Exception as error:  # A caller's own function may raise anything.
            yield from self._fail(workload, Reply(400), Failure(BAD_INPUT, _in_words(error)[:1000]))
            return
        for position, (target, request) in enumerate(requests):
            reply = yield write(request.method, request.path, request.body, request.content_type)
            if not self._take(target, request, reply):
                # The next plan will not repeat what has been written, so this is the time to tell of it.
                unwritten = {each for each, _ in requests[position:]}
                written = tuple(each for each in plan.actions if each.target not in unwritten)
                self.news += [(workload, each) for each in news_of(attrs.evolve(plan, actions=written))]
                yield from self._refused(
                    workload, target, request, Reply(0, reply.body) if reply.is_success else reply
                )
                return
        self.news += [(workload, each) for each in news_of(plan)]
        self.gates += [(workload, gate) for gate in plan.gates if not is_lockstep(gate.kind, gate.body)]
        if any(isinstance(each, Create | Scale) for each in plan.actions):
            self.turns.again(workload)  # One size often makes room for the next.
        if answer:
            self._answers[workload.key].remove(answer)
            self._cache.retry(workload, at=self._desk.now)
        else:
            yield from self._succeed(workload)

    def _next_plan(self, workload: Ref) -> tuple[Plan, Answer | None]:
        now = self._desk.now
        if answers := self._answers.get(workload.key):
            return self._cache.answer(workload, *answers[0], now), answers[0]
        self._answers.pop(workload.key, None)
        return self._without_hasty_status(self._cache.plan(workload, now=now)), None

    def _without_hasty_status(self, plan: Plan) -> Plan:
        """Counts change with every pod, and each write of them costs the server and every watcher."""
        status = next((each for each in plan.actions if isinstance(each, SetStatus)), None)
        if status is None:
            return plan
        now, key = self._desk.now, plan.workload.key
        next_status = self._next_status.get(key, now)
        if now < next_status <= now + _STATUS_INTERVAL and _only_counts(status):
            self._cache.retry(plan.workload, at=next_status)
            return attrs.evolve(plan, actions=tuple(each for each in plan.actions if each is not status))
        self._next_status[key] = now + _STATUS_INTERVAL
        return plan

    def _take(self, target: Ref, request: Request, reply: Reply) -> bool:
        """Whether it succeeded, and the cache has the answer."""
        if not reply.is_success or _only_checks(request):
            return reply.is_success
        answer = reply.json()
        try:
            if request.method == "DELETE" or not self._cache.has_copy(target.kind, answer):
                self._cache.sent(request, answer)
        except InvalidInput:
            return False
        return True

    def _settle_doubt(self, workload: Ref, target: Ref) -> Steps[bool]:
        reply = yield Call("GET", path_of(target.kind, target.namespace, target.name))
        if reply.status == 404:
            self._cache.lose(target)
        elif not self._observe(target, reply):
            yield from self._fail(workload, reply)
            return False
        self._setbacks.get(workload.key, Setback()).in_doubt = None
        return self._cache.plans(workload.key)

    def _observe(self, target: Ref, reply: Reply) -> bool:
        """Put the object of a reply into the cache, if it has one."""
        if found := reply.is_success and reply.json():
            self._cache.observe(("MODIFIED", found), kind=target.kind)
        return bool(found)

    def _refused(self, workload: Ref, target: Ref, request: Request, reply: Reply) -> Routine:
        if target.kind == SECRET and reply.status not in (401, 403):  # The server may quote a value.
            reply = reply._replace(body=b"")
        setback, now = self._setbacks.setdefault(workload.key, Setback()), self._desk.now
        if reply.may_have_acted and self._cache.knows(target.kind):
            setback.in_doubt = target
        if reply.is_stale_view:
            if setback.stale is None or setback.stale[0] != target:
                setback.stale = target, now
            if (waited := now - setback.stale[1]) < _PATIENCE:
                # The event that mends the view will most likely come sooner.
                self._cache.retry(workload, at=now + max(waited, timedelta(seconds=1)))
                return
        failure = None
        if reply.status not in (0, 401, 429) and not reply.retry_after:
            message = f"{request.method} {target.kind.name} {target.name}: {reply.words}"
            is_set = request.method == "POST" and target.kind == REPLICA_SET
            failure = Failure(REFUSED, message, target.name if is_set else None)
        yield from self._fail(workload, reply, failure)

    def _fail(self, workload: Ref, reply: Reply, failure: Failure | None = None) -> Routine:
        """Back off, and report the `failure` if it is the workload's own."""
        desk, setback = self._desk, self._setbacks.setdefault(workload.key, Setback())
        asked = self._asked_of(workload)
        setback.count = setback.count + 1 if asked == setback.asked else 1
        seconds = max(back_off(setback.count), reply.retry_after)
        setback.until, setback.asked = desk.after(seconds), asked
        setback.not_before = desk.after(reply.retry_after)
        self._cache.retry(workload, at=setback.until)
        if failure is None:
            desk.warn(f"{workload}: {reply.words}; trying again in {seconds} s")
            return
        if setback.warned != failure.reason:
            setback.warned = failure.reason
            self.news.append((workload, News("Warning", failure.reason, failure.message)))
        if setback.reported != (failure, asked):
            setback.reported = (failure, asked) if (yield from self._report(workload, failure)) else None
        if setback.reported and failure.reason == BAD_INPUT:
            setback.until = None  # Planning again costs the server nothing, so any event may try.

    def _succeed(self, workload: Ref) -> Routine:
        setback, stored = self._setbacks.get(workload.key), self._cache.stored(workload.key)
        is_reported = (setback and setback.reported) or (stored and has_reported_failure(stored))
        if is_reported and not (yield from self._report(workload, None)):
            yield from self._fail(workload, Reply(0, b"its failure is still in its conditions"))
        else:
            self._setbacks.pop(workload.key, None)

    def _report(self, workload: Ref, failure: Failure | None) -> Steps[bool]:
        if workload.kind == OPENSHIFT_MACHINE_SET:  # Its status is OpenShift's.
            return True
        reply = yield from report(self._desk, workload, failure)
        if not (self._observe(workload, reply) or reply.is_stale_view):
            self._desk.warn(f"{workload}: its conditions were not written: {reply.words}")
        return reply.is_success


def _only_checks(request: Request) -> bool:
    """Whether it is an empty patch, whose answer is what the cache has already."""
    meta = request.body.get("metadata", {})
    return request.body.keys() == {"metadata"} and meta.keys() == {"uid", "resourceVersion"}


def _only_counts(change: SetStatus) -> bool:
    """Whether it is in mid-rollout, and tells of nothing but how far that has come."""
    before, after = change.previous, change.status
    if not (isinstance(before, DeploymentStatus) and isinstance(after, DeploymentStatus)):
        return False
    progressing = find(after.conditions, PROGRESSING)
    return progressing is not None and progressing.reason == UPDATED and _gist(before) == _gist(after)


def _gist(status: DeploymentStatus) -> object:
    conditions = [(each.type, each.status, each.reason, each.message) for each in status.conditions]
    return status.observed_generation, status.collision_count, conditions


def _in_words(error: Exception) -> str:
    return str(error) if isinstance(error, InvalidInput) else f"{type(error).__name__}: {error}"
