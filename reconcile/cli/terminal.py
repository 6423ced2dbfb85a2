"""Writing text that came from objects, which may hold anything."""

import os
import sys
import textwrap
from collections.abc import Iterator, Sequence
from typing import TextIO, TypeVar

_T = TypeVar("_T")

_COLUMNS = 80
GREEN = 32
YELLOW = 33
RED = 31


def say(text: object, colour: int | None = None) -> None:
    """Print within 80 columns, and in colour where that is welcome."""
    lines = [part for line in str(text).split("\n") for part in _wrapped(visible(line, sys.stdout))]
    is_coloured = colour and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(*(f"\x1b[{colour}m{line}\x1b[0m" if is_coloured else line for line in lines), sep="\n")


def complain(text: object) -> None:
    """Always one line, for logs to be searched."""
    print(visible(f"reconcile: {text}", sys.stderr), file=sys.stderr)


def visible(line: str, stream: TextIO) -> str:
    """With every control character spelled out, so that none reaches the terminal."""
    printable = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
    encoding = stream.encoding or "utf-8"
    return printable.encode(encoding, "backslashreplace").decode(encoding)


def with_progress(items: Sequence[_T], verb: str) -> Iterator[_T]:
    for done, item in enumerate(items):
        show_progress(f"{verb} {done + 1} of {len(items)}")
        yield item
    show_progress()


def _wrapped(line: str) -> list[str]:
    if len(line) <= _COLUMNS:
        return [line]
    indent = " " * min(len(line) - len(line.lstrip()) + 2, 12)
    return textwrap.wrap(line, _COLUMNS, subsequent_indent=indent, break_on_hyphens=False)


def show_progress(text: str = "") -> None:
    """On a terminal, in place of the last such line."""
    if sys.stderr.isatty():
        print(f"\x1b[K{text}", end="\r", file=sys.stderr, flush=True)
