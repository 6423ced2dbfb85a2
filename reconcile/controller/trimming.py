"""Cutting a server's JSON down before it is parsed: what no plan reads, and what is too deep for the parser.

No plan reads `managedFields` or a pod's spec, which are most of the bytes and of the time to parse them. Each
mark that is searched for has bare quotes, so it cannot be a part of a string. What is not spelled just as the
API server spells it is left in, and is dropped after parsing instead.
"""

import json
import re
from typing import Any

from reconcile.model.annotations import MANIFEST
from reconcile.model.kinds import DEPLOYMENT, POD, REPLICA_SET, Kind
from reconcile.wire.sources.limits import MAX_DEPTH

_MANAGED_FIELDS = b',"managedFields":['
# What follows an object's own. A set's template can have some too, which stay. A pod's spec cannot.
_SEQUELS = {
    POD: b'},"spec":{',
    REPLICA_SET: b'},"spec":{"replicas":',
    DEPLOYMENT: b'},"spec":{"replicas":',
}
_END_OF_POD_SPEC = b'},"status":{'
_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|(?P<opening>[\[{])|(?P<closing>[\]}])')
# Still too deep to be read, so that the object is refused just as it would be whole.
_DEEPEST = MAX_DEPTH + 50


def trimmed(kind: Kind, text: bytes) -> bytes:
    has_release_child = kind == DEPLOYMENT and MANIFEST.encode() in text
    sequel = _SEQUELS.get(kind)
    if sequel is None or has_release_child:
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


def parse(text: bytes) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        return json.loads(shallow(text))


def shallow(text: bytes) -> bytes:
    """With every array and object at the deepest level emptied."""
    kept = []
    depth = 0
    start: int | None = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token["opening"]:
            depth += 1
            if depth == _DEEPEST:
                kept.append(text[start : token.end()])
                start = None
        elif token["closing"]:
            if depth == _DEEPEST:
                start = token.start()
            depth -= 1
    return b"".join(kept) + (b"" if start is None else text[start:])
