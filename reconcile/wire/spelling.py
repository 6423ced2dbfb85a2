"""Telling a typo from a field that is merely newer than this library."""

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
    at = next((i for i, (a, b) in enumerate(zip(typed, meant, strict=False)) if a != b), len(meant))
    a, b = typed[min(at, len(typed)) :], meant[min(at, len(typed)) :]
    swapped = a[:2] == b[1::-1] and a[2:] == b[2:]
    return a[1:] == b[1:] or a[1:] == b or a == b[1:] or swapped
