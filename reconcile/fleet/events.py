"""Watch events: the forms that clients give them in, and telling old news of a deleted object from new.

A watch can replay, and a list can be behind. So an object can be seen again after its deletion, and must not
come back to life.
"""

from collections import OrderedDict

from reconcile.model.errors import expected
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key, Object
from reconcile.wire.duplicates import is_before
from reconcile.wire.sources.clients import fields_of


def parts_of(event: object) -> tuple[str, object]:
    fields = None if type(event) is tuple else fields_of(event)
    if fields and "object" in fields:
        event = fields.get("type"), fields.get("raw_object") or fields["object"]
    if not (isinstance(event, tuple) and len(event) == 2):
        raise expected("a watch event: a mapping with `type` and `object`, or a pair of them", event)
    # kopf has no type for the objects of its first listing.
    if event[0] not in (None, "ADDED", "MODIFIED", "DELETED", "BOOKMARK"):
        raise expected("ADDED, MODIFIED, DELETED or BOOKMARK (after an ERROR, list again)", event[0], "type")
    return event[0] or "ADDED", event[1]


# Enough to outlast any replay of a watch.
_REMEMBERED = 10_000


class Deletions:
    def __init__(self) -> None:
        # The uid, and the resourceVersion as of which it was gone. None is for "later than any that it had".
        self._gone: OrderedDict[Key, tuple[str, str | None]] = OrderedDict()

    def remember(self, gone: Object, version: str | None) -> None:
        self._gone[gone.key] = gone.metadata.uid, version
        if len(self._gone) > _REMEMBERED:
            self._gone.popitem(last=False)

    def forget(self, key: Key) -> None:
        self._gone.pop(key, None)

    def outdate(self, seen: Object) -> bool:
        """Whether this copy of an object is from before it was deleted."""
        if seen.key not in self._gone:
            return False
        uid, gone_as_of = self._gone[seen.key]
        meta = seen.metadata
        if gone_as_of is not None and is_before(gone_as_of, meta.resource_version):
            return False  # It has been made again since.
        is_the_deleted_one = uid != "" and uid == meta.uid
        return is_the_deleted_one or is_before(meta.resource_version, gone_as_of or "")

    def forget_all(self, kind: Kind, namespace: str | None) -> None:
        for key in [key for key in self._gone if key[2] == kind.resource and namespace in (None, key[0])]:
            del self._gone[key]
