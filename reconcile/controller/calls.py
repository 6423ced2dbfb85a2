"""Calls to the API server, and its replies."""

from collections.abc import Mapping
from typing import NamedTuple

import attrs

from reconcile.controller.trimming import parse
from reconcile.model.errors import as_text
from reconcile.model.frozen import Json
from reconcile.model.objects import Ref
from reconcile.wire.requests import JSON, content_of, path_of
from reconcile.wire.sources.clients import fields_of

NO_ANSWER = 0
LONGEST_RETRY_AFTER = 3600
# What a 404 means where no object was asked for.
NO_SUCH_PATH = "its CRD is missing, or it belongs to no namespace and so cannot be a child"


@attrs.frozen(eq=False, repr=False)
class Call:
    """One HTTP request for a driver to make. It adds the server's address and the credentials."""

    method: str
    # With its query.
    path: str
    body: bytes | None = None
    headers: Mapping[str, str] = attrs.field(factory=dict)
    # Seconds after which to give it up.
    timeout: float = 30
    # Whether the body of a success comes bit by bit, for `Controller.received`.
    is_watch: bool = False

    def __repr__(self) -> str:
        return f"<Call {self.method} {self.path}>"


class Reply(NamedTuple):
    status: int
    body: bytes = b""
    retry_after: int = 0

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_stale_view(self) -> bool:
        return self.status in (404, 409)

    @property
    def is_failure(self) -> bool:
        """A conflict is none: it only says that somebody else was first."""
        return not self.is_success and self.status != 409

    @property
    def may_have_acted(self) -> bool:
        """Whether a write can have been stored although it seems to have failed."""
        return self.status == NO_ANSWER or self.status >= 500

    def json(self) -> Json:
        """Empty unless the body is an object, as it is not from a proxy that has failed."""
        try:
            value = parse(self.body)
        except ValueError:
            return {}
        return value if isinstance(value, dict) else {}

    @property
    def causes(self) -> list[Json]:
        """Those that a failure's Status lists, each with its `reason` or its `field`."""
        causes = (fields_of(self.json().get("details")) or {}).get("causes")
        if not isinstance(causes, list):
            return []
        return [each for each in causes if isinstance(each, dict)]

    @property
    def words(self) -> str:
        """The server's own, on one line."""
        return one_line(
            as_text(self.json().get("message") or self.body.decode(errors="replace") or f"HTTP {self.status}")
        )


def one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))[:1000]


def read(target: Ref) -> Call:
    return Call("GET", path_of(target.kind, target.namespace, target.name))


def write(method: str, path: str, body: Json, content_type: str = JSON, timeout: float = 30) -> Call:
    return Call(method, path, content_of(body), {"Content-Type": content_type}, timeout)
