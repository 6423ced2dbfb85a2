"""What the model cluster must know about a kind of set and its members.

The cluster decides when a member is made, becomes ready and goes. A subclass of `Members` says how that looks
in the objects of one kind. `runs/workload.py` has the table of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.objects import Member, Metadata
from reconcile.model.openshift_machineset import Node
from reconcile.model.sets import ReplicaStatus


class ReplicaCounts(NamedTuple):
    ready: int
    available: int
    live: int
    terminating: int


class Members(ABC):
    # Whether a member that is being deleted still counts, and so is replaced only once it is gone.
    counts_terminating = False
    # Whether the model can make one unready that has been ready.
    can_fall_sick = True

    @abstractmethod
    def of(self, any_set: Any, index: Index, /) -> Sequence[Member]: ...

    @abstractmethod
    def new(self, any_set: Any, metadata: Metadata, /) -> Member: ...

    @abstractmethod
    def ready_since(self, member: Any, long_ago: datetime, /) -> datetime | None:
        """None if it is not ready, and `long_ago` if nothing says since when it is."""

    @abstractmethod
    def running(self, member: Any, ready_at: datetime | None, /, *, ready: bool, is_current: bool) -> Member:
        """The member with the status that it should have. It is the same object if that is unchanged."""

    @abstractmethod
    def status_of(
        self, any_set: Any, counts: ReplicaCounts, labelled: int, refusal: str | None, /, *, is_current: bool
    ) -> ReplicaStatus: ...

    @abstractmethod
    def min_ready_seconds(self, any_set: Any, /) -> int: ...

    @abstractmethod
    def images(self, any_set: Any, /) -> Iterable[object]:
        """What `Environment.broken_images` can name."""

    @abstractmethod
    def image_patch(self, workload: Any, images: Mapping[str, str], /) -> Json: ...

    def container_names(self, workload: Any, /) -> list[str]:
        return ["machine"]

    def requests_of(self, any_set: Any, /) -> tuple[int, int]:
        """Thousandths of a core and bytes of memory, for one member."""
        return 0, 0

    def is_stuck(self, member: Any, /) -> bool:
        return False

    # The rest matters only where one set holds both versions, and health is read from Nodes.

    def counted_by(self, any_set: Any, index: Index, /) -> Sequence[Member]:
        """The members that the set's controller counts."""
        return self.of(any_set, index)

    def outdated_in(self, any_set: Any, index: Index, now: datetime, /) -> Sequence[Member]:
        """The members that were not made from their set's present template."""
        return ()

    def has_sick_node(self, member: Any, index: Index, /) -> bool:
        return False

    def updated_node(self, member: Any, index: Index, ready_at: datetime, /) -> Node | None:
        """The Node that a ready member should have, if that is not there yet or differs."""
        return None
