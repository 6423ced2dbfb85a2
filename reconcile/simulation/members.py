"""What the model cluster must know of a class of set: one row of the table in `cluster.py`."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.objects import Member, Metadata, ObjectStatus


class ReplicaCounts(NamedTuple):
    ready: int
    available: int
    live: int
    terminating: int


class Members(Protocol):
    """A module that says how one class of set and its members look. The cluster says when things happen."""

    # Whether a member that is leaving is still counted, and replaced only once it is gone.
    LEAVING_COUNTS: bool

    def members_of(self, owner: Any, index: Index, /) -> Sequence[Member]: ...

    def new_member(self, owner: Any, metadata: Metadata, /) -> Member: ...

    def ready_since(self, member: Any, long_ago: datetime, /) -> datetime | None: ...

    def is_stuck(self, member: Any, /) -> bool: ...

    def running(self, member: Any, ready_at: datetime | None, *, ready: bool, is_current: bool) -> Member:
        """The member with the status that it should have. It is the same object if that is unchanged."""

    def status_of(
        self, owner: Any, counts: ReplicaCounts, labelled: int, refusal: str | None, *, is_current: bool
    ) -> ObjectStatus: ...

    def min_ready(self, owner: Any, /) -> int: ...

    def images(self, owner: Any, /) -> Iterable[object]: ...

    def demand_of(self, owner: Any, /) -> tuple[int, int]:
        """Thousandths of a core and bytes of memory, for one member."""

    def container_names(self, workload: Any, /) -> list[str]: ...

    def image_patch(self, workload: Any, images: Mapping[str, str], /) -> Json: ...
