"""Saying who undoes a write, from the object as the server has it. No value is quoted: it may be a secret."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from reconcile.controller.calls import one_line, read
from reconcile.controller.routines import Exchange
from reconcile.model.actions import Action
from reconcile.model.annotations import MANAGER
from reconcile.model.frozen import Json
from reconcile.model.plan import Plan
from reconcile.waits import listed
from reconcile.wire.requests import addressed_requests

_Path: TypeAlias = tuple[str | int, ...]
_PRECONDITIONS = ("metadata", "uid"), ("metadata", "resourceVersion")


def look_up_conflict(actions: Sequence[Action]) -> Exchange[str]:
    target = actions[0].target
    subject = f"{target.kind.name} {target.name}"
    *_, (_, request) = addressed_requests(Plan(target, tuple(actions)))
    reply = yield read(target)
    if reply.status == 404:
        return f"{subject} is deleted each time that it is made"
    if request.method == "POST":
        return one_line(f"it needs a new set as soon as the last is made, since {actions[0].reason}")
    found = reply.json() if reply.is_success else {}
    is_made_again = request.method == "DELETE"
    differing = [()] if is_made_again else _differences(request.body, found, ())
    managers = {path: _managers_of(path, found) for path in differing if path not in _PRECONDITIONS}
    # The server respells some values, so a field that somebody else owns is the better witness.
    paths = [path for path in managers if managers[path]] or list(managers)
    names = sorted({name for path in paths for name in managers[path]})
    who = listed(names) if names else "somebody"
    if is_made_again:
        return one_line(f"{who} makes {subject} again each time that it is deleted")
    fields = f"{listed([_spelled(path) for path in paths])} of " if found and paths else ""
    return one_line(f"{who} changes {fields}{subject} back each time that it is written")


def _differences(wanted: object, found: object, path: _Path) -> Iterator[_Path]:
    if isinstance(wanted, dict):
        found_fields = found if isinstance(found, dict) else {}
        for name, value in wanted.items():
            yield from _differences(value, found_fields.get(name), (*path, name))
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        for position, pair in enumerate(zip(wanted, found, strict=True)):
            yield from _differences(*pair, (*path, position))
    elif wanted != found and (wanted or found):
        yield path


def _managers_of(path: _Path, found: Json) -> set[str]:
    entries = (found.get("metadata") or {}).get("managedFields") or ()
    owners = {each.get("manager") for each in entries if _covers(each.get("fieldsV1") or {}, path)}
    return {str(each) for each in owners if each and each != MANAGER}


def _covers(owned: Json, path: _Path) -> bool:
    """A part that is owned whole has nothing below it. Any item of a list will do, to name a manager."""
    if not path:
        return True
    below = [owned.get(f"f:{path[0]}")] if isinstance(path[0], str) else _items_in(owned)
    return any(each == {} or _covers(each, path[1:]) for each in below if each is not None)


def _items_in(owned: Json) -> list[Json]:
    return [below for step, below in owned.items() if step != "."]


def _spelled(path: _Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
