"""Whether two templates are the same once stored, and the fields in which they differ.

Working the stored form out is dear, so it comes last. Most pairs differ in their fingerprint or are the very
same bytes, and most of the rest differ in a field that both spell out.
"""

import json
from collections.abc import Iterator
from itertools import repeat
from typing import Any

from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import NOTHING, Json
from reconcile.model.templates import POD_TEMPLATE_HASH, Difference, PodTemplate
from reconcile.wire.templates.quantities import MILLI, read_quantity
from reconcile.wire.templates.schema import TYPES
from reconcile.wire.templates.stored import stored_form, stored_leaf


def same_template(first: PodTemplate, second: PodTemplate) -> bool:
    """Whether the two are equal once stored, leaving pod-template-hash out."""
    if first.spec.fingerprint != second.spec.fingerprint:
        return False
    one = first.metadata
    other = second.metadata
    if one.annotations != other.annotations:
        return False
    if {**one.labels, POD_TEMPLATE_HASH: ""} != {**other.labels, POD_TEMPLATE_HASH: ""}:
        return False
    if first.extra is second.extra is one.extra is other.extra is NOTHING:
        if first.spec.identical(second.spec):
            return True
        asked = first.spec.resources
        other_asked = second.spec.resources
        if not asked.identical(other_asked) and _plainly_differ(asked.thaw(), other_asked.thaw(), "PodSpec"):
            return False
        spec = first.spec.thaw()
        other_spec = second.spec.thaw()
        if spec == other_spec:
            return True
        if _plainly_differ(spec, other_spec, "PodSpec"):
            return False
    return stored_form(first) == stored_form(second)


def _plainly_differ(one: Any, other: Any, type_name: str) -> bool:
    """Whether a field that both spell out differs: no default can make up for that."""
    if not (one and other) or one == other:
        return False
    if type_name in TYPES or type_name == "{quantity}":
        return type(one) is type(other) is dict and _a_field_plainly_differs(one, other, type_name)
    if type_name.startswith("["):
        if not type(one) is type(other) is list:
            return False
        return len(one) != len(other) or any(map(_plainly_differ, one, other, repeat(type_name[1:-1])))
    try:
        if type_name == "amount":  # Spelling an amount out costs far more than reading it.
            return read_quantity(one, step=MILLI) != read_quantity(other, step=MILLI)
        return stored_leaf(one, type_name) != stored_leaf(other, type_name)
    except InvalidInput:
        return False  # The full comparison reports it, with its path.


def _a_field_plainly_differs(one: Json, other: Json, type_name: str) -> bool:
    fields = TYPES.get(type_name)
    for name, value in one.items():
        # serviceAccountName overrides serviceAccount.
        if value == other.get(name) or name == "serviceAccount" or (fields and name not in fields):
            continue
        if _plainly_differ(value, other.get(name), fields[name].type if fields else "amount"):
            return True
    return False


def differences(before: object, after: object, path: str = "spec.template") -> Iterator[Difference]:
    """Each field that differs between two stored forms. List items go by name where they have one."""
    if before == after:
        return
    if isinstance(before, dict | None) and isinstance(after, dict | None) and (before or after):
        before = before or {}
        after = after or {}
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
    old = _by_name(before)
    new = _by_name(after)
    if old and new and [name for name in old if name in new] == [name for name in new if name in old]:
        return {name: (old.get(name), new.get(name)) for name in old | new}
    if len(before) != len(after):
        return {}
    return dict(enumerate(zip(before, after, strict=True)))


def _by_name(items: list[Any]) -> dict[str, object]:
    named: dict[str, object] = {
        item["name"]: item for item in items if isinstance(item, dict) and isinstance(item.get("name"), str)
    }
    return named if len(named) == len(items) else {}


def _as_text(value: object) -> str | None:
    return None if value is None else json.dumps(value, sort_keys=True)
