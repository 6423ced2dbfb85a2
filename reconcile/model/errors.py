"""The one error that the library raises on purpose, and how it learns where the fault lies.

A reader knows only its own field. On the way up, each caller adds what it knows: the path, the object, the
file.
"""

import reprlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeAlias


class InvalidInput(ValueError):
    """Input that cannot be planned, with where the fault lies.

    `path` is the field as a manifest spells it, `subject` the object that holds it, and `source` the file
    that the object came from. Each is empty where it does not apply.
    """

    def __init__(self, path: str, problem: str, subject: str = "", source: str = "") -> None:
        super().__init__(path, problem, subject, source)
        self.path = path
        self.problem = problem
        self.subject = subject
        self.source = source

    def __str__(self) -> str:
        return ": ".join(part for part in (self.source, self.subject, self.path, self.problem) if part)


ErrorHandler: TypeAlias = Callable[[InvalidInput], object]


def reraise(error: InvalidInput) -> NoReturn:
    """The handler for callers who give none."""
    raise error


def with_path(parent: str, error: InvalidInput) -> InvalidInput:
    """The same error, seen from the field that holds the faulty one."""
    separator = "." if parent and error.path and not error.path.startswith("[") else ""
    return InvalidInput(f"{parent}{separator}{error.path}", error.problem, error.subject, error.source)


def with_object(subject: object, error: InvalidInput) -> InvalidInput:
    """The same error, naming its object unless it names one already."""
    if error.subject:
        return error
    return InvalidInput(error.path, error.problem, str(subject), error.source)


@contextmanager
def errors_name_object(subject: object) -> Iterator[None]:
    """Name this object in any error that names none."""
    try:
        yield
    except InvalidInput as error:
        raise with_object(subject, error) from error.__cause__


@contextmanager
def errors_name_file(source: str) -> Iterator[None]:
    """Name this file in any error."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(error.path, error.problem, error.subject, source) from error.__cause__


def expected(what: str, got: object, path: str = "") -> InvalidInput:
    return InvalidInput(path, f"expected {what}, got {shown(got)}")


def as_text(value: object) -> str:
    """A field that should be a string. Unlike `str`, it cannot fail."""
    return value if isinstance(value, str) else shown(value)


def shown(value: object) -> str:
    """A repr that stays short, whatever the value."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "an enormous number"
    short = reprlib.Repr()
    short.maxstring = 80
    short.maxlevel = 2
    try:
        return short.repr(value)
    except ValueError:  # An enormous number inside it.
        return f"a {type(value).__name__}"
