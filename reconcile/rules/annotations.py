"""Writing only the keys that would change."""

from collections.abc import Mapping

from reconcile.model.actions import Action, Annotate
from reconcile.model.objects import Object


def changed(present: Mapping[str, str], wanted: Mapping[str, str | None]) -> dict[str, str | None]:
    return {key: value for key, value in wanted.items() if present.get(key) != value}


def annotate(target: Object, wanted: Mapping[str, str | None], reason: str, *, code: str) -> list[Action]:
    changes = changed(target.metadata.annotations, wanted)
    return [Annotate(target.name, changes, reason=reason, code=code, target=target.ref)] if changes else []
