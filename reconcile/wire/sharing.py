"""One copy of what neighbours have in common. Servers list by name, so a set's pods come together, and all
have the same labels and owner. Sharing those saves memory, and the garbage collector's time.
"""

import marshal
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias

from reconcile.model.frozen import MARSHAL_FORMAT, Labels
from reconcile.wire.scalars import read_labels


class Recent:
    """What one `load` has just read."""

    def __init__(self) -> None:
        # A set has up to five: its own and its template's labels and annotations, and its selector.
        self.labels: deque[Labels] = deque(maxlen=5)
        self.packed_owners = b""
        self.owners: object = ()


Reader: TypeAlias = Callable[[Any, Recent | None], Any]


def share_labels(value: object, recent: Recent | None) -> Labels:
    if recent is None or type(value) is not dict:
        return read_labels(value)
    for labels in recent.labels:
        if labels == value:
            return labels
    recent.labels.appendleft(labels := read_labels(value))
    return labels


def sharing_owners(read_owners: Reader) -> Reader:
    def share_owners(value: Any, recent: Recent | None) -> object:
        if recent is None:
            return read_owners(value, None)
        try:
            packed = marshal.dumps(value, MARSHAL_FORMAT)  # Unlike `==`, this tells 1 from true.
        except ValueError:  # A client's objects.
            return read_owners(value, None)
        if packed != recent.packed_owners:
            recent.packed_owners, recent.owners = packed, read_owners(value, None)
        return recent.owners

    return share_owners
