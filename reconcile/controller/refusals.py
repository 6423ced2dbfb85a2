"""Refused writes to a release's children, and to routes. Each backs off alone, and the rest goes on."""

from collections.abc import Hashable, Sequence
from datetime import datetime, timedelta

import attrs

from reconcile.controller.backoff import PATIENCE, seconds_after
from reconcile.controller.conditions import Failure
from reconcile.controller.repeats import content_of
from reconcile.controller.sending import Refusal, with_only
from reconcile.model.actions import Action
from reconcile.model.objects import Key
from reconcile.model.plan import Plan
from reconcile.rules.conditions import REFUSED


@attrs.define
class _RefusedWrite:
    content: list[Hashable]
    since: datetime
    refusal: Refusal
    due_at: datetime
    times: int = 0


@attrs.define
class RefusedWrites:
    """One workload's, or one parent's."""

    _by_object: dict[Key, _RefusedWrite] = attrs.Factory(dict)

    def wake_at(self, now: datetime) -> datetime | None:
        return min((each.due_at for each in self._by_object.values() if each.due_at > now), default=None)

    def failure(self, now: datetime) -> Failure | None:
        """A stale view is none, unless it lasts."""
        lasting = [
            each
            for each in self._by_object.values()
            if not each.refusal.is_stale or now >= each.since + PATIENCE
        ]
        messages = sorted(each.refusal.message for each in lasting)
        return Failure(REFUSED, "; ".join(messages)[:2000]) if messages else None

    def without_early_tries(self, plan: Plan, now: datetime) -> Plan:
        """An object whose write is another by now, or no longer wanted, is forgotten."""
        for key, last in list(self._by_object.items()):
            actions = _on(key, plan.actions)
            is_seen_anew = last.refusal.is_stale and any(
                each.target != last.refusal.target for each in actions
            )
            if is_seen_anew or list(map(content_of, actions)) != last.content:
                del self._by_object[key]
        early = {key for key, last in self._by_object.items() if now < last.due_at}
        if not early:
            return plan
        others = tuple(each for each in plan.actions if each.target.key not in early)
        return with_only(plan, others)

    def note(self, plan: Plan, refusals: Sequence[Refusal], now: datetime) -> None:
        """These are all the refusals of a plan that was sent to its end."""
        refused = {each.target.key: each for each in refusals}
        for key in {each.target.key for each in plan.actions} - refused.keys():
            self._by_object.pop(key, None)
        for key, refusal in refused.items():
            content = list(map(content_of, _on(key, plan.actions)))
            last = self._by_object.setdefault(key, _RefusedWrite(content, now, refusal, now))
            last.refusal = refusal
            last.times += 1
            last.due_at = now + timedelta(seconds=seconds_after(last.times))


def _on(key: Key, actions: Sequence[Action]) -> list[Action]:
    return [each for each in actions if each.target.key == key]
