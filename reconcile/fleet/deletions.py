"""Objects that are known to be gone, so that no older news brings one back."""

from collections import OrderedDict

from reconcile.model.objects import Key, Object
from reconcile.wire.versions import is_before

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
