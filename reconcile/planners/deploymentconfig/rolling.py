"""The Rolling strategy: up if there is room under the cap, otherwise down as far as the floor allows."""

from reconcile.model.actions import Action
from reconcile.model.configs import RollingParams
from reconcile.planners.deploymentconfig.hooks import OVER, Stage
from reconcile.planners.deploymentconfig.rollout import Rollout
from reconcile.planners.deploymentconfig.state import scale
from reconcile.rules.budgets import Budget, budget_for, leaving
from reconcile.rules.diagnosis import binding_limits, explain_set
from reconcile.rules.holding import Hold, hold_for


def roll(rollout: Rollout, params: RollingParams) -> Stage:
    new, context = rollout.new, rollout.state.context
    if not rollout.rescaled and (behind := rollout.behind(new, rollout.source)):
        return Stage(waiting=behind)
    budget = budget_for(rollout.target, *params.limits)
    hold = hold_for(context.policy, rollout.target, rollout.old)
    size = min(hold.rescaled(new.size, rollout.former_target) if hold else new.size, rollout.target)
    old_total = sum(each.size for each in rollout.old)
    terminating = leaving(rollout.state.owned, context)
    room = max(0, budget.cap - size - old_total - terminating)

    if more := min(room, (hold.ceiling(size) if hold else rollout.target) - size):
        return Stage(scale(new, size + more, f"{more} more fit under the surge limit of {budget.cap}"))
    moves = scale(new, size, f"the target is now {rollout.target}")
    if moves := moves + _move_old(rollout, budget, hold, size, room):
        return Stage(moves)
    if behind := rollout.behind(new, rollout.source):
        return Stage(waiting=behind)
    # With nothing to fall back on, a first rollout is over only once all of it is available.
    if size == rollout.target and not old_total and (rollout.source or new.available == size):
        return OVER
    available = sum(each.available for each in rollout.state.owned)
    limits = binding_limits(new, rollout.old, budget, hold, available=available, leaving=terminating)
    return Stage(waiting=limits + explain_set(new, context))


def spare_leftovers(rollout: Rollout, params: RollingParams) -> dict[str, int]:
    """How many pods each abandoned version keeps for now, because the floor needs them."""
    needed = budget_for(rollout.target, *params.limits).floor - min(rollout.new.available, rollout.target)
    needed -= rollout.source.available if rollout.source else 0
    kept = {}
    for controller in reversed(rollout.old):
        if controller is not rollout.source:
            kept[controller.name] = max(0, min(controller.available, needed))
            needed -= kept[controller.name]
    return kept


def _move_old(rollout: Rollout, budget: Budget, hold: Hold | None, size: int, room: int) -> list[Action]:
    available, source = min(rollout.new.available, size), rollout.source
    rest = hold.rest(size) if hold else 0
    keep = max(budget.floor - available, rest, 0)
    if source is None:
        return []
    keep = max(0, keep - sum(each.size for each in rollout.old if each is not source))
    if keep <= source.size:
        held = f", and {rest} stay while the rollout is held" if hold else ""
        return scale(
            source, keep, f"{available} new pods are available and the floor is {budget.floor}{held}"
        )
    more = min(room, rest - sum(each.size for each in rollout.old))
    return scale(
        source, source.size + max(0, more), f"{rest} stay on the old version while the rollout is held"
    )
