"""Which old sets may go while a rollout is unfinished."""

from collections.abc import Sequence
from typing import TypeVar

from reconcile.model.snapshot import AnySet
from reconcile.rules.goals import secured

_S = TypeVar("_S", bound=AnySet)


def spare_while_unfinished(history: Sequence[_S], limit: int) -> Sequence[_S]:
    """Of the old sets in order of revision, those that keeping history does not call for.

    The last that completed must stay, and nothing need say which that is. While an old set still serves, it
    is at least as good. Otherwise it is among the first `limit + 1`, which is all that its own completion
    left.
    """
    if any(map(secured, history)):
        return history[: max(0, len(history) - limit - 1)]
    return history[limit + 1 : -1]
