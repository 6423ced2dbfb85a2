"""Sending a plan: its requests in order, each answer into the cache, up to the first failure.

A refused write to a release's child, or to a route, ends only the requests for that object.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from attrs import evolve

from reconcile.controller.cache import Cache
from reconcile.controller.calls import NO_ANSWER, NO_SUCH_PATH, Reply, read, write
from reconcile.controller.conditions import Failure
from reconcile.controller.routines import Exchange
from reconcile.model.actions import Action
from reconcile.model.errors import as_text
from reconcile.model.kinds import REPLICA_SET, SECRET, is_route
from reconcile.model.objects import Key, Ref
from reconcile.model.plan import Plan
from reconcile.rules.conditions import REFUSED
from reconcile.waits import listed
from reconcile.wire.requests import APPLY_PATCH, Request

_UNKNOWN_FIELD = re.compile(r"(\.[\w.]+): field not declared in schema")


class Refusal(NamedTuple):
    """A request that has failed."""

    target: Ref
    request: Request
    reply: Reply

    @property
    def is_about_the_request(self) -> bool:
        """Whether what was asked is the cause, and not the server or the way to it."""
        return not (self.reply.status in (NO_ANSWER, 401, 429) or self.reply.retry_after)

    @property
    def is_stale(self) -> bool:
        return self.reply.is_stale_view and not self._has_no_such_path

    @property
    def message(self) -> str:
        message = f"{self.request.method} {self.target.kind.name} {self.target.name}: {self.reply.words}"
        if self._has_no_such_path:
            return f"{message}: {NO_SUCH_PATH}"
        return message

    @property
    def failure(self) -> Failure:
        is_new_set = self.request.method == "POST" and self.target.kind == REPLICA_SET
        return Failure(REFUSED, self.message, self.target.name if is_new_set else None)

    @property
    def _has_no_such_path(self) -> bool:
        return self.reply.status == 404 and self.request.content_type == APPLY_PATCH and not self.target.uid


class Sent(NamedTuple):
    # The objects that have not had all their requests.
    unwritten: set[Key]
    passed_over: list[Refusal]
    # The request at which the plan has ended, if it was not sent to its end.
    ending: Refusal | None = None


def is_independent(plan: Plan, target: Ref) -> bool:
    """Whether nothing else in the plan rests on a write to this object."""
    return is_route(target.kind) or (plan.is_release and target.key != plan.workload.key)


def with_only(plan: Plan, actions: tuple[Action, ...]) -> Plan:
    """A plan that is left with nothing to write or to answer has nothing to guard."""
    if actions or plan.gates:
        return evolve(plan, actions=actions)
    return evolve(plan, actions=(), guards=())


def send(plan: Plan, requests: Sequence[tuple[Ref, Request]], cache: Cache) -> Exchange[Sent]:
    sent = Sent(set(), [])
    for position, (target, request) in enumerate(requests):
        if target.key in sent.unwritten:
            continue
        refusal = yield from _send_one(target, request, cache)
        if refusal is None:
            continue
        if not (yield from _may_go_on_after(refusal, plan, cache)):
            sent.unwritten.update(each.key for each, _ in requests[position:])
            return sent._replace(ending=refusal)
        sent.unwritten.add(target.key)
        sent.passed_over.append(refusal)
    return sent


def _send_one(target: Ref, request: Request, cache: Cache) -> Exchange[Refusal | None]:
    reply = yield write(request.method, request.path, request.body, request.content_type)
    if reply.is_success and (yield from _take_answer(target, request, reply, cache)):
        return None
    if reply.is_success:
        reply = Reply(NO_ANSWER, b"the answer cannot be read")
    if target.kind == SECRET and reply.status not in (401, 403):  # The server may quote a value.
        reply = reply._replace(body=_without_values(reply).encode())
    return Refusal(target, request, reply)


def _without_values(reply: Reply) -> str:
    fields = [as_text(each.get("field", "")) for each in reply.causes]
    fields += _UNKNOWN_FIELD.findall(reply.words)
    return f"HTTP {reply.status}, for {listed(fields)}" if fields else ""


def _may_go_on_after(refusal: Refusal, plan: Plan, cache: Cache) -> Exchange[bool]:
    stands_alone = is_independent(plan, refusal.target) and not _only_checks(refusal.request)
    # A 500 is also the answer to a field that the kind lacks, and for a webhook that is down.
    if not (stands_alone and refusal.is_about_the_request and refusal.reply.status <= 500):
        return False
    if refusal.reply.may_have_acted:
        return (yield from refresh(refusal.target, cache)).is_success
    return True


def refresh(target: Ref, cache: Cache) -> Exchange[Reply]:
    """Read an object into the cache, after a write whose answer was lost."""
    reply = yield read(target)
    if reply.status == 404:
        cache.take_absence(target)
        return Reply(200)
    if reply.is_success and not reply.json():
        return Reply(NO_ANSWER, b"the answer cannot be read")
    if reply.is_success:
        yield from cache.take_answer(target.kind, reply.json())
    return reply


def _take_answer(target: Ref, request: Request, reply: Reply, cache: Cache) -> Exchange[bool]:
    if _only_checks(request):
        return True
    answer = reply.json()
    try:
        if request.method == "DELETE" or not cache.has_copy(target.kind, answer):
            yield from cache.budget.wait_to_read(target.kind)
            cache.fleet.sent(request, answer)
    except Exception:  # The write has been stored, and the cache does not have it.
        return False
    return True


def _only_checks(request: Request) -> bool:
    """Whether it is an empty patch, whose answer is what the cache has already."""
    meta = request.body.get("metadata", {})
    return request.body.keys() == {"metadata"} and meta.keys() == {"uid", "resourceVersion"}
