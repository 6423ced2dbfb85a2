"""Following one kind: list it by pages, and then watch from that list's version until that expires."""

from collections import OrderedDict
from datetime import timedelta

from reconcile.controller.backoff import seconds_after
from reconcile.controller.cache import Cache
from reconcile.controller.calls import LONGEST_RETRY_AFTER, NO_ANSWER, NO_SUCH_PATH, Call, Reply
from reconcile.controller.log import Log
from reconcile.controller.routines import Clock, Exchange, Routine, behind_barrier
from reconcile.controller.trimming import parse, shallow, trimmed
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.wire.duplicates import is_before
from reconcile.wire.requests import content_of, path_of
from reconcile.wire.sources.clients import as_dict
from reconcile.wire.sources.json_stream import Cursor, NotPlainJsonError

PAGE_SIZE = 500
WATCH_SECONDS = 300
_LONGEST_BACK_OFF = 30
# A list that has failed this often in a row counts as refused, whatever the server said.
_FAILURES_TO_GIVE_UP = 5


class Reflector:
    def __init__(self, clock: Clock, log: Log, cache: Cache, kind: Kind, namespace: str | None) -> None:
        self._clock = clock
        self._log = log
        self._cache = cache
        self._kind = kind
        self._namespace = namespace
        # The latest that was seen.
        self._version = ""
        self._must_list = True
        # Since the last watch that did its job. A list that succeeds proves nothing yet.
        self._failures = 0
        # The start of a line whose end has yet to come.
        self._pieces: list[bytes] = []
        # The objects that are not in the cache yet, each with whether it was deleted. Only the latest copy of
        # each is kept, since reading is dear.
        self.events: OrderedDict[object, tuple[Json, bool]] = OrderedDict()
        # What ended the present watch, if it was an event.
        self._error: Reply | None = None

    def run(self) -> Routine:
        while True:
            if self._must_list:
                yield from self._list_until_it_succeeds()
            yield from self._watch()

    def receive(self, piece: bytes) -> bool:
        """Take the next bytes of the watch. It tells whether that is to go on."""
        *lines, rest = piece.split(b"\n")
        if lines:
            lines[0] = b"".join([*self._pieces, lines[0]])
            self._pieces.clear()
        self._pieces.append(rest)
        for line in lines:
            if line.strip() and self._error is None:
                self._error = self._take_line(line)
        return self._error is None

    def pass_events_on(self) -> None:
        while self.events and self._cache.budget.may_read(self._kind):
            _, (item, is_deleted) = self.events.popitem(last=False)
            try:
                self._cache.take_event(self._kind, item, is_deleted=is_deleted)
            except Exception as error:
                self._log.exception(f"an event of {self._kind.plural}", error)

    def _list_until_it_succeeds(self) -> Routine:
        self._cache.begin_list(self._kind)
        self.events.clear()
        subject = f"listing {self._kind.plural}"
        failures = 0
        while True:
            reply = yield from behind_barrier(self._list(), self._log, subject)
            if reply.is_success:
                break
            failures += 1
            self._log.warn(f"{subject}: {reply.words}")
            if _is_refusal(reply) or failures >= _FAILURES_TO_GIVE_UP:
                self._cache.take_refusal(self._kind, self._why_unlisted(reply), self._clock.now)
            yield from self._back_off(failures, reply)
        self._must_list = False

    def _why_unlisted(self, reply: Reply) -> str:
        if reply.status == 404 and self._namespace and self._kind in self._cache.scope.owned:
            return f"{reply.words}: {NO_SUCH_PATH}"
        return reply.words

    def _list(self) -> Exchange[Reply]:
        """A failure, as of an expired page, starts it again."""
        objects: list[Object] = []
        query: dict[str, object] = {"limit": PAGE_SIZE}
        while True:
            page = yield from self._get_page(query)
            if isinstance(page, Reply):
                return page
            objects += page["items"] or ()
            meta = page.get("metadata") or {}
            if not meta.get("continue"):
                self._take_list(objects, meta.get("resourceVersion", ""))
                return Reply(200)
            query["continue"] = meta["continue"]

    def _get_page(self, query: dict[str, object]) -> Exchange[Json | Reply]:
        """The page, or the failure. Its bytes are dropped before the next is asked for."""
        reply = yield Call("GET", path_of(self._kind, self._namespace, **query), timeout=60)
        if not reply.is_success:
            return reply
        text = trimmed(self._kind, reply.body)
        page = (yield from self._read_page(text)) or (yield from self._read_page(shallow(text)))
        return page if "items" in page else Reply(NO_ANSWER, b"the answer is no list")

    def _read_page(self, text: bytes) -> Exchange[Json]:
        """With its items read, or empty if it cannot be parsed."""
        cursor = Cursor(iter([text.decode(errors="replace")]))
        page: Json = {}
        try:
            for name in cursor.names():
                has_items = name == "items" and cursor.peek() == "["
                page[name] = (yield from self._read_items(cursor)) if has_items else cursor.value()
        except NotPlainJsonError:
            return {}
        return page

    def _read_items(self, cursor: Cursor) -> Exchange[list[Object]]:
        """Only one is held as parsed JSON at a time."""
        objects = []
        for item in cursor.elements():
            yield from self._cache.budget.wait_to_read(self._kind)
            if seen := self._cache.read(self._kind, item if isinstance(item, dict) else {}):
                objects.append(seen)
        return objects

    def _take_list(self, objects: list[Object], version: str) -> None:
        if is_before(version, self._version):
            self._log.warn(f"the list of {self._kind.plural} is older than the last event: etcd was restored")
            self._cache.is_void = True
        self._cache.take_list(self._kind, objects, version, self._clock.now)
        self._version = version

    def _watch(self) -> Routine:
        started = self._clock.now
        version = self._version
        self._pieces = []
        self._error = None
        query = {"resourceVersion": version, "allowWatchBookmarks": "true", "timeoutSeconds": WATCH_SECONDS}
        path = path_of(self._kind, self._namespace, watch="true", **query)
        ending = yield Call("GET", path, timeout=WATCH_SECONDS + 30, is_watch=True)
        reply = self._error or ending

        self._must_list = _has_expired(reply) or _is_refusal(reply)
        has_lasted = self._clock.now - started >= timedelta(seconds=_LONGEST_BACK_OFF)
        if has_lasted or (self._version != version and not self._must_list):
            self._failures = 0
        if reply.is_success:  # A server that ends each watch at once must not make this spin.
            yield started + timedelta(seconds=1)
            return
        self._failures += 1
        is_routine = _has_expired(reply) and self._failures == 1 and not reply.retry_after
        if not is_routine:
            self._log.warn(f"watching {self._kind.plural}: {reply.words}")
            yield from self._back_off(self._failures, reply)

    def _back_off(self, failures: int, reply: Reply) -> Routine:
        yield self._clock.after(max(seconds_after(failures, _LONGEST_BACK_OFF), reply.retry_after))

    def _take_line(self, line: bytes) -> Reply | None:
        try:
            event = parse(trimmed(self._kind, line))
            item = as_dict(event["object"])
            if event["type"] == "ERROR":
                seconds = int((item.get("details") or {}).get("retryAfterSeconds") or 0)
                return Reply(
                    int(item.get("code") or 500), content_of(item), min(seconds, LONGEST_RETRY_AFTER)
                )
            meta = item["metadata"]
            self._version = str(meta["resourceVersion"])
            if event["type"] != "BOOKMARK":
                identity = meta.get("namespace"), meta.get("name"), meta.get("uid")
                self.events[identity] = item, event["type"] == "DELETED"
        except Exception:
            self._log.warn(f"watching {self._kind.plural}: a line is no event, so they are listed again")
            return Reply(410)
        return None


def _is_refusal(reply: Reply) -> bool:
    """Whether the role lacks the kind, or its CRD is not installed."""
    return reply.status in (403, 404)


def _has_expired(reply: Reply) -> bool:
    """Whether the server no longer has the version, or after a restore does not have it yet."""
    is_too_new = any(each.get("reason") == "ResourceVersionTooLarge" for each in reply.causes)
    return reply.status == 410 or is_too_new
