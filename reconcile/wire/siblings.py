"""A server lists a set's pods together, and their metadata is mostly equal. So that part is read only once.

What is read is frozen, so sharing it changes nothing but time and memory.
"""

import marshal
from contextlib import suppress

from reconcile.model.frozen import MARSHAL_FORMAT, Json
from reconcile.model.kinds import POD
from reconcile.model.objects import Object
from reconcile.wire.objects import read_object

_SHARED = "namespace", "generateName", "labels", "annotations", "ownerReferences"


class PodReader:
    def __init__(self) -> None:
        # Those fields of the last pod as they were written, packed so that `1` differs from `true`.
        self._written = b""
        self._read: Json = {}

    def read(self, item: Json) -> Object:
        written = _shared_part(item.get("metadata"))
        if written and written == self._written:
            return read_object(POD, {**item, "metadata": item["metadata"] | self._read})
        pod = read_object(POD, item)
        meta = pod.metadata
        values = meta.namespace, meta.generate_name, meta.labels, meta.annotations, meta.owner_references
        self._written = written
        self._read = dict(zip(_SHARED, values, strict=True))
        return pod


def _shared_part(metadata: object) -> bytes:
    """Empty unless it is plain JSON."""
    if type(metadata) is dict:
        with suppress(ValueError):
            return marshal.dumps(list(map(metadata.get, _SHARED)), MARSHAL_FORMAT)
    return b""
