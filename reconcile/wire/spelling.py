"""Telling a typo from a field that is merely newer than this library.

`maxSurg` would be kept as an unknown field, and the rollout would go by the default. So it is refused.
"""

from collections.abc import Collection, Iterable

from reconcile.model.errors import InvalidInput


def check_spelling(unknown: Iterable[str], known: Collection[str]) -> None:
    for name in unknown:
        if meant := probably_meant(name, known):
            raise InvalidInput(name, f"unknown field; did you mean {meant!r}?")


def probably_meant(name: str, known: Collection[str]) -> str | None:
    """The known name that this one is a slip of the fingers away from, if any."""
    typed = name.lower().replace("_", "").replace("-", "")
    for candidate in known:
        if abs(len(candidate) - len(typed)) <= 1 and _is_one_slip(typed, candidate.lower()):
            return candidate
    return None


def _is_one_slip(typed: str, meant: str) -> bool:
    if typed == meant:
        return True
    if len(meant) < 4:  # Short names are all one slip from some other real word.
        return False
    while typed and meant and typed[0] == meant[0]:
        typed = typed[1:]
        meant = meant[1:]
    is_replaced = typed[1:] == meant[1:]
    is_added = typed[1:] == meant
    is_dropped = typed == meant[1:]
    is_swapped = typed[:2] == meant[1::-1] and typed[2:] == meant[2:]
    return is_replaced or is_added or is_dropped or is_swapped
