"""Holding back a status that has only new counts. Those change with every pod, and each write is dear."""

from datetime import datetime, timedelta

import attrs

from reconcile.model.actions import SetStatus
from reconcile.model.deployment import DeploymentStatus
from reconcile.model.plan import Plan
from reconcile.rules.conditions import PROGRESSING, UPDATED, find

_INTERVAL = timedelta(seconds=3)


@attrs.define
class StatusThrottle:
    _next_at: datetime | None = None

    def without_hasty_status(self, plan: Plan, now: datetime) -> Plan:
        """If it leaves the status out, the plan wakes in time to write it."""
        status = next((each for each in plan.actions if isinstance(each, SetStatus)), None)
        if status is None:
            return plan
        next_at = self._next_at or now
        if now < next_at <= now + _INTERVAL and _only_counts(status):
            actions = tuple(each for each in plan.actions if each is not status)
            return attrs.evolve(plan, actions=actions, wake_at=next_at)
        self._next_at = now + _INTERVAL
        return plan


def _only_counts(change: SetStatus) -> bool:
    """Whether it is in mid-rollout, and tells of nothing but how far that has come."""
    if not (isinstance(change.previous, DeploymentStatus) and isinstance(change.status, DeploymentStatus)):
        return False
    progressing = find(change.status.conditions, PROGRESSING)
    is_rolling = progressing is not None and progressing.reason == UPDATED
    return is_rolling and _gist(change.previous) == _gist(change.status)


def _gist(status: DeploymentStatus) -> object:
    conditions = [(each.type, each.status, each.reason, each.message) for each in status.conditions]
    return status.observed_generation, status.collision_count, conditions
