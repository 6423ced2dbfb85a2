"""JSON merge patches (RFC 7386).

A map is merged key by key, a null removes its key, and anything else, a list too, is replaced whole.
"""

from reconcile.model.frozen import Json


def merged(target: Json, patch: Json, *, keep_nulls: bool = False) -> Json:
    """The target once patched. With `keep_nulls` the target is itself a patch, and the two become one."""
    result = dict(target)
    for name, value in patch.items():
        if isinstance(value, dict):
            below = result.get(name)
            result[name] = merged(below if isinstance(below, dict) else {}, value, keep_nulls=keep_nulls)
        elif value is None and not keep_nulls:
            result.pop(name, None)
        else:
            result[name] = value
    return result


def patch_between(before: Json, after: Json) -> Json:
    """The smallest patch that turns one into the other."""
    patch: Json = {name: None for name in before if name not in after}
    for name, value in after.items():
        former = before.get(name)
        if former != value:
            both_maps = isinstance(former, dict) and isinstance(value, dict)
            patch[name] = patch_between(before[name], value) if both_maps else value
    return patch
