"""One row of the table of planners: all that the rest of the library may ask about a kind."""

from collections.abc import Callable, Iterable
from typing import Any

import attrs

from reconcile.model.frozen import Json
from reconcile.model.plan import Plan
from reconcile.model.reports import Revision, Status
from reconcile.model.selectors import Selector
from reconcile.rules.context import Context
from reconcile.rules.operations import Overview, pause_by_spec


@attrs.frozen(kw_only=True)
class Planner:
    """Each function takes a workload of the kind first."""

    plan: Callable[[Any, Context], Plan]
    overview: Callable[[Any, Context], Overview]

    # What `reconcile.rollout` offers.
    status: Callable[[Any, Context], Status]
    history: Callable[[Any, Context], Iterable[Revision]]
    undo: Callable[[Any, Context, int | None], Plan]
    restart: Callable[[Any, Context], Plan]
    # The selector that its scale subresource reports, and how many members it has at rest.
    scale_of: Callable[[Any], tuple[Selector, int]]
    # The merge patch that pauses or resumes it, which is empty if it is so already.
    pause: Callable[[Any, bool], Json] = pause_by_spec
    # The field that pauses it, if it is paused.
    paused_by: Callable[[Any], str | None] = lambda workload: "spec.paused" if workload.spec.paused else None
    # Raises InvalidInput if its spec is not ours to change.
    require_own_spec: Callable[[Any], None] = lambda _: None

    # Whether a policy fits. Each of these returns None if it does.
    # The strategy of a rollout under way, if the policy would hold it and that strategy cannot.
    cannot_hold: Callable[[Any, Context], str | None]
    # Why it can have neither canary steps nor blue-green.
    cannot_take_steps: Callable[[Any], str | None]
    # Why `auto_rollback` cannot work for it.
    cannot_roll_back: Callable[[Any, Context], str | None] = lambda _workload, _context: None
