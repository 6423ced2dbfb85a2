"""Cutting what no plan reads out of a server's JSON, before it is parsed: `managedFields`, and a pod's spec.

They are most of the bytes, and most of the time to parse them. Each mark that is searched for has bare
quotes, so it cannot be a part of a string. What is not spelled just as the API server spells it is left in,
and is dropped after parsing instead.
"""

from reconcile.model.annotations import MANIFEST
from reconcile.model.kinds import DEPLOYMENT, POD, REPLICA_SET, Kind

_MANAGED_FIELDS = b',"managedFields":['
# What follows an object's own. A set's template can have some too, which stay. A pod's spec cannot.
_SEQUELS = {
    POD: b'},"spec":{',
    REPLICA_SET: b'},"spec":{"replicas":',
    DEPLOYMENT: b'},"spec":{"replicas":',
}
_END_OF_POD_SPEC = b'},"status":{'


def trimmed(kind: Kind, text: bytes) -> bytes:
    has_release_child = kind == DEPLOYMENT and MANIFEST.encode() in text
    if (sequel := _SEQUELS.get(kind)) is None or has_release_child:
        return text
    first, *parts = text.split(_MANAGED_FIELDS)
    kept = [first]
    for part in parts:
        end = part.find(b"]") + 1  # The entries hold no list.
        if not part.startswith(sequel, end):
            kept += [_MANAGED_FIELDS, part]
        elif kind == POD:
            kept.append(part[max(end, part.find(_END_OF_POD_SPEC, end)) :])
        else:
            kept.append(part[end:])
    return b"".join(kept)
