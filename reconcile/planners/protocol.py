"""What a kind does. Each planner package provides these functions, and so is a `Planner` as a module."""

from collections.abc import Iterable
from typing import Any, Protocol

from reconcile.model.frozen import Json
from reconcile.model.plan import Plan
from reconcile.model.reports import Revision, Status
from reconcile.model.selectors import Selector
from reconcile.rules.context import Context
from reconcile.rules.overview import Overview


class Planner(Protocol):
    def plan(self, workload: Any, context: Context, /) -> Plan: ...

    def overview(self, workload: Any, context: Context, /) -> Overview: ...

    def status(self, workload: Any, context: Context, /) -> Status: ...

    def pause(self, workload: Any, paused: bool, /) -> Json:
        """The merge patch that pauses or resumes it, which is empty if it is so already."""

    def history(self, workload: Any, context: Context, /) -> Iterable[Revision]: ...

    def undo(self, workload: Any, context: Context, revision: int | None, /) -> Plan: ...

    def restart(self, workload: Any, context: Context, /) -> Plan: ...

    def scale_of(self, workload: Any, /) -> tuple[Selector, int]:
        """The selector that its scale subresource reports, and how many members it has at rest."""

    def cannot_hold(self, workload: Any, context: Context, /) -> str | None:
        """The strategy of a rollout under way, if the policy would hold it and the strategy cannot."""

    def cannot_stage(self, workload: Any, /) -> str | None:
        """Why it can have neither canary steps nor blue-green, if it cannot."""

    def cannot_roll_back(self, workload: Any, context: Context, /) -> str | None:
        """Why `auto_rollback` cannot work for it, if it cannot."""
