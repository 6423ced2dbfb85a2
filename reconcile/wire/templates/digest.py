"""The hash that names a set."""

import hashlib
import json

_HASH_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"


def digest(*parts: object, length: int = 10) -> str:
    """A name-safe hash of JSON values. It ends up in users' clusters, so it must never change."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    number = int.from_bytes(hashlib.sha256(text.encode()).digest())
    base = len(_HASH_ALPHABET)
    return "".join(_HASH_ALPHABET[number // base**place % base] for place in range(length))
