"""Sending a plan: its requests in order, each answer into the cache, up to the first failure."""

from collections.abc import Sequence
from typing import NamedTuple

from reconcile.controller.cache import Cache
from reconcile.controller.calls import NO_ANSWER, Reply, read, write
from reconcile.controller.conditions import Failure
from reconcile.controller.routines import Steps
from reconcile.model.kinds import REPLICA_SET, SECRET
from reconcile.model.objects import Ref
from reconcile.rules.conditions import REFUSED
from reconcile.wire.requests import Request


class Refusal(NamedTuple):
    """The request at which a plan has ended."""

    target: Ref
    request: Request
    reply: Reply
    # The objects of this request and of those after it.
    unwritten: set[Ref]

    @property
    def failure(self) -> Failure | None:
        """None unless the workload itself is the cause."""
        if self.reply.status in (NO_ANSWER, 401, 429) or self.reply.retry_after:
            return None
        message = f"{self.request.method} {self.target.kind.name} {self.target.name}: {self.reply.words}"
        is_new_set = self.request.method == "POST" and self.target.kind == REPLICA_SET
        return Failure(REFUSED, message, self.target.name if is_new_set else None)


def send(requests: Sequence[tuple[Ref, Request]], cache: Cache) -> Steps[Refusal | None]:
    for position, (target, request) in enumerate(requests):
        reply = yield write(request.method, request.path, request.body, request.content_type)
        if reply.is_success and (yield from _take_answer(target, request, reply, cache)):
            continue
        if reply.is_success:
            reply = Reply(NO_ANSWER, b"the answer cannot be read")
        if target.kind == SECRET and reply.status not in (401, 403):  # The server may quote a value.
            reply = reply._replace(body=b"")
        return Refusal(target, request, reply, {each for each, _ in requests[position:]})
    return None


def refresh(target: Ref, cache: Cache) -> Steps[Reply]:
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


def _take_answer(target: Ref, request: Request, reply: Reply, cache: Cache) -> Steps[bool]:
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
