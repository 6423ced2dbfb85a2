"""Bounds on input, far above real use, so that absurd input is refused quickly."""

from reconcile.model.errors import InvalidInput

MAX_TEXT_BYTES = 4 * 2**30
MAX_DEPTH = 100
# What YAML aliases may add to a text, in values. A string counts as one more for each 64 characters.
MAX_ALIAS_VALUES = 1_000_000


def too_deep() -> InvalidInput:
    return InvalidInput("", f"is nested more than {MAX_DEPTH} levels deep")


def check_size(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise InvalidInput("", f"is larger than the limit of {MAX_TEXT_BYTES // 2**30} GiB")
