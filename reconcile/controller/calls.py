"""Calls to the API server, its replies, and how long to wait after a failure."""

import json
from collections.abc import Generator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple, TypeAlias, TypeVar

import attrs

from reconcile.model.frozen import Json
from reconcile.wire.requests import JSON

_LONGEST_BACK_OFF = 128
_T = TypeVar("_T")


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
    # 0 if no answer came.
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
    def may_have_acted(self) -> bool:
        """Whether a write can have been stored although it seems to have failed."""
        return self.status == 0 or self.status >= 500

    def json(self) -> Json:
        """Empty unless the body is an object, as it is not from a proxy that has failed."""
        try:
            value = json.loads(self.body)
        except ValueError:
            return {}
        return value if isinstance(value, dict) else {}

    @property
    def words(self) -> str:
        """The server's own, on one line."""
        text = str(self.json().get("message") or self.body.decode(errors="replace") or f"HTTP {self.status}")
        return "".join(filter(str.isprintable, " ".join(text.split())))[:1000]


# It yields a call and is sent the reply, or yields a time and is sent an empty reply then.
Steps: TypeAlias = Generator[Call | datetime, Reply, _T]
Routine: TypeAlias = Steps[None]


@attrs.define
class Desk:
    """What all routines share: the time of the present step, and the lines for the driver's log."""

    now: datetime
    log: list[tuple[int, str]] = attrs.Factory(list)

    def inform(self, text: str) -> None:
        self.log.append((20, text))

    def warn(self, text: str) -> None:
        self.log.append((30, text))

    def after(self, seconds: float) -> datetime:
        return self.now + timedelta(seconds=seconds)


def back_off(failures: int, longest: int = _LONGEST_BACK_OFF) -> int:
    """Seconds to wait after this many failures in a row: 1, 2, 4 and so on."""
    return min(1 << min(failures - 1, 16), longest)


def write(method: str, path: str, body: Json, content_type: str = JSON, timeout: float = 30) -> Call:
    return Call(method, path, json.dumps(body).encode(), {"Content-Type": content_type}, timeout)
