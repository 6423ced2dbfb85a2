"""Watch events, in the forms that clients give them."""

from collections import OrderedDict

from reconcile.model.errors import expected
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
        """Whether this sighting is from before the object went."""
        if (last := self._gone.get(seen.key)) is None:
            return False
        (uid, version), meta = last, seen.metadata
        if version is None or not is_before(version, meta.resource_version):
            return uid == meta.uid != "" or is_before(meta.resource_version, version or "")
        return False
