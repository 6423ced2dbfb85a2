"""Following one kind: list it by pages, and then watch from that list's version until that expires."""

import json
from datetime import timedelta

from reconcile.controller.cache import Cache
from reconcile.controller.calls import Call, Desk, Reply, Routine, Steps, back_off
from reconcile.controller.trimming import trimmed
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.wire.duplicates import is_before
from reconcile.wire.requests import path_of
from reconcile.wire.sources.json_stream import Cursor, NotPlainJsonError

PAGE_SIZE, WATCH_SECONDS = 500, 300
_LONGEST_BACK_OFF = 30


class Follower:
    def __init__(self, desk: Desk, cache: Cache, kind: Kind, namespace: str | None) -> None:
        self._desk, self._cache, self._kind, self._namespace = desk, cache, kind, namespace
        # The latest that was seen.
        self._version = ""
        # The start of a line whose end has yet to come.
        self._pieces: list[bytes] = []
        # What ended the present watch, if it was an event.
        self._error: Reply | None = None

    def follow(self) -> Routine:
        failures = 0
        while True:
            is_watching, started = self._kind in self._cache.followed, self._desk.now
            version, reply = self._version, (yield from self._watch() if is_watching else self._list())
            if _has_expired(reply):
                self._cache.followed.discard(self._kind)
            elif not reply.is_success:
                self._desk.warn(
                    f"{'watching' if is_watching else 'listing'} {self._kind.plural}: {reply.words}"
                )
            is_fine = reply.is_success or (is_watching and self._version != version)
            failures = 0 if is_fine else failures + 1
            if failures or reply.retry_after:
                yield self._desk.after(max(back_off(failures or 1, _LONGEST_BACK_OFF), reply.retry_after))
            elif is_watching:  # A server that ends each watch at once must not make this spin.
                yield started + timedelta(seconds=1)

    def _list(self) -> Steps[Reply]:
        """Each page is read and dropped as it comes. A failure, as of an expired page, starts it again."""
        objects: list[Object] = []
        query: dict[str, object] = {"limit": PAGE_SIZE}
        while True:
            reply = yield Call("GET", path_of(self._kind, self._namespace, **query), timeout=60)
            if not reply.is_success:
                return reply
            if "items" not in (page := self._read_page(reply.body)):
                return Reply(0, b"the answer is no list")
            objects += page["items"] or ()
            meta = page.get("metadata") or {}
            if not meta.get("continue"):
                self._take_list(objects, meta.get("resourceVersion", ""))
                return Reply(reply.status)
            query["continue"] = meta["continue"]

    def _read_page(self, body: bytes) -> Json:
        """With its items read, or empty if it is no JSON. Only one item is held as parsed JSON at a time."""
        cursor, page = Cursor(iter([trimmed(self._kind, body).decode(errors="replace")])), {}
        try:
            for name in cursor.names():
                has_items = name == "items" and cursor.peek() == "["
                page[name] = self._cache.read(self._kind, cursor.elements()) if has_items else cursor.value()
        except NotPlainJsonError:
            return {}
        return page

    def _take_list(self, objects: list[Object], version: str) -> None:
        if is_before(version, self._version):
            self._desk.warn(
                f"the list of {self._kind.plural} is older than the last event: etcd was restored"
            )
            self._cache.is_void = True
        whole = {"kind": "List", "metadata": {"resourceVersion": version}, "items": objects}
        self._report(self._cache.relist(self._kind, whole))
        self._version = version
        self._cache.followed.add(self._kind)

    def _watch(self) -> Steps[Reply]:
        self._pieces, self._error = [], None
        query = {
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": WATCH_SECONDS,
        }
        path = path_of(self._kind, self._namespace, watch="true", **query)
        reply = yield Call("GET", path, timeout=WATCH_SECONDS + 30, is_watch=True)
        return self._error or reply

    def receive(self, piece: bytes) -> bool:
        """Take the next bytes of the watch. It tells whether that is to go on."""
        *lines, rest = piece.split(b"\n")
        if lines:
            lines[0] = b"".join([*self._pieces, lines[0]])
            self._pieces.clear()
        self._pieces.append(rest)
        for line in lines:
            if line.strip() and self._error is None:
                self._error = self._take_event(line)
        return self._error is None

    def _take_event(self, line: bytes) -> Reply | None:
        try:
            event = json.loads(trimmed(self._kind, line))
            event_type, data = event["type"], event["object"]
            if event_type == "ERROR":
                wait = (data.get("details") or {}).get("retryAfterSeconds") or 0
                return Reply(int(data.get("code") or 500), json.dumps(data).encode(), int(wait))
            if event_type == "DELETED" or (
                event_type != "BOOKMARK" and not self._cache.has_copy(self._kind, data)
            ):
                self._report(self._cache.observe((event_type, data), kind=self._kind))
            self._version = data["metadata"]["resourceVersion"]
        except (ValueError, LookupError, TypeError, AttributeError):
            self._desk.warn(f"watching {self._kind.plural}: a line is no event, so they are listed again")
            return Reply(410)
        return None

    def _report(self, errors: list[InvalidInput]) -> None:
        for error in errors:
            self._desk.warn(str(error))


def _has_expired(reply: Reply) -> bool:
    """Whether the server no longer has the version, or after a restore does not have it yet."""
    return reply.status == 410 or (reply.status == 504 and "resource version" in reply.words)
