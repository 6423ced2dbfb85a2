"""The fields in which two stored forms differ, for telling people why a rollout starts."""

import json
from collections.abc import Iterator
from typing import Any

from reconcile.model.templates import Difference


def differences(before: object, after: object, path: str = "spec.template") -> Iterator[Difference]:
    """Each field that differs between two stored forms. List items go by name where they have one."""
    if before == after:
        return
    if isinstance(before, dict | None) and isinstance(after, dict | None) and (before or after):
        before, after = before or {}, after or {}
        for key in sorted(before.keys() | after.keys()):
            step = f".{key}" if key.isidentifier() else f"[{key}]"
            yield from differences(before.get(key), after.get(key), path + step)
    elif isinstance(before, list) and isinstance(after, list) and (pairs := _paired(before, after)):
        for label, (one, other) in pairs.items():
            if one is None or other is None:
                yield Difference(f"{path}[{label}]", _as_text(one), _as_text(other))
            else:
                yield from differences(one, other, f"{path}[{label}]")
    else:
        yield Difference(path, _as_text(before), _as_text(after))


def _paired(before: list[Any], after: list[Any]) -> dict[object, tuple[object, object]]:
    old, new = _by_name(before), _by_name(after)
    if old and new and [name for name in old if name in new] == [name for name in new if name in old]:
        return {name: (old.get(name), new.get(name)) for name in old | new}
    return dict(enumerate(zip(before, after, strict=True))) if len(before) == len(after) else {}


def _by_name(items: list[Any]) -> dict[str, object]:
    named: dict[str, object] = {
        item["name"]: item for item in items if isinstance(item, dict) and isinstance(item.get("name"), str)
    }
    return named if len(named) == len(items) else {}


def _as_text(value: object) -> str | None:
    return None if value is None else json.dumps(value, sort_keys=True)
