"""Writing text that came from objects, which may hold anything."""

import sys
from typing import TextIO


def say(text: object, stream: TextIO | None = None) -> None:
    """Print, with every control character but the newline spelled out, so that none reaches the terminal."""
    stream = stream or sys.stdout
    lines = (line if line.isprintable() else "".join(map(_visible, line)) for line in str(text).split("\n"))
    encoding = stream.encoding or "utf-8"
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def complain(text: object) -> None:
    say(f"reconcile: {text}".replace("\n", "\\n"), sys.stderr)


def _visible(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]
