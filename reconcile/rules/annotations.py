"""Writing only the keys that would change."""

from collections.abc import Mapping

from reconcile.model.actions import Action, Annotate
from reconcile.model.objects import Object


def changed(held: Mapping[str, str], wanted: Mapping[str, str | None]) -> dict[str, str | None]:
    return {key: value for key, value in wanted.items() if held.get(key) != value}


def annotate(found: Object, wanted: Mapping[str, str | None], reason: str) -> list[Action]:
    changes = changed(found.metadata.annotations, wanted)
    return [Annotate(found.name, changes, reason=reason, target=found.ref)] if changes else []
