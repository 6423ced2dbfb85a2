"""Lines for the driver's log. One that repeats is counted, and told again every five minutes."""

from collections import OrderedDict
from datetime import datetime, timedelta
from traceback import walk_tb
from typing import TypeAlias

import attrs

from reconcile.controller.calls import one_line
from reconcile.model.errors import InvalidInput

# As `logging` numbers them.
INFO = 20
WARNING = 30
ERROR = 40
Line: TypeAlias = tuple[int, str]
_QUIET = timedelta(minutes=5)


@attrs.define
class _Told:
    at: datetime
    repeats: int = 0


class Log:
    def __init__(self) -> None:
        # Each with whether it is counted if it repeats.
        self._new: list[tuple[Line, bool]] = []
        self._told: OrderedDict[Line, _Told] = OrderedDict()

    def inform(self, text: str) -> None:
        self._new.append(((INFO, text), True))

    def warn(self, text: str) -> None:
        self._new.append(((WARNING, text), True))

    def announce(self, level: int, text: str) -> None:
        """For a change of state. If it were left out, the line before it would be untrue."""
        self._new.append(((level, text), False))

    def exception(self, subject: object, error: Exception) -> None:
        self._new.append(((ERROR, about(subject, in_words(error)) + _traceback(first_cause(error))), True))

    def take(self, now: datetime) -> tuple[Line, ...]:
        lines = self._take_counts(now)
        for line, is_counted in self._new:
            if line in self._told:
                self._told[line].repeats += 1
                continue
            lines.append(line)
            if is_counted:
                self._told[line] = _Told(now)
        self._new.clear()
        return tuple(lines)

    def _take_counts(self, now: datetime) -> list[Line]:
        counts = []
        while self._told:
            line, told = next(iter(self._told.items()))
            if told.at <= now < told.at + _QUIET:
                break
            del self._told[line]
            if told.repeats:
                level, text = line
                counts.append((level, f"{text.splitlines()[0]} (and {told.repeats} more like it)"))
                self._told[line] = _Told(now)
        return counts


def about(subject: object, text: str) -> str:
    return text if text.startswith(f"{subject}: ") else f"{subject}: {text}"


def in_words(error: BaseException) -> str:
    if isinstance(error, InvalidInput):
        return one_line(str(error))
    return one_line(f"{type(error).__name__}: {error}")


def first_cause(error: BaseException) -> BaseException:
    """What lies under the errors that only say where it happened."""
    while isinstance(error, InvalidInput) and error.__cause__:
        error = error.__cause__
    return error


def _traceback(error: BaseException) -> str:
    """Without the lines of source, since those would be read from files."""
    frames = [
        f'\n  File "{frame.f_code.co_filename}", line {number}, in {frame.f_code.co_name}'
        for frame, number in walk_tb(error.__traceback__)
    ]
    return "".join(["\nTraceback (most recent call last):", *frames[-30:]])
