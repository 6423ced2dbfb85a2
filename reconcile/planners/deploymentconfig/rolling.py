"""The Rolling strategy: up if there is room under the cap, otherwise down as far as the floor allows."""

from reconcile.model.actions import Action
from reconcile.model.deploymentconfig import RollingParams
from reconcile.planners.deploymentconfig.active_rollout import ActiveRollout
from reconcile.planners.deploymentconfig.hooks import OVER, PhaseResult
from reconcile.planners.deploymentconfig.observed import scale
from reconcile.rules.explain import binding_limits, explain_set
from reconcile.rules.hold import CanarySplit
from reconcile.rules.limits import RolloutLimits, rollout_limits, terminating_count
from reconcile.rules.scaling import kept_for_floor


def roll(rollout: ActiveRollout, params: RollingParams) -> PhaseResult:
    new, context, hold = rollout.new, rollout.observed.context, rollout.holding.hold
    if not rollout.rescaled and (behind := rollout.behind(new, rollout.source)):
        return PhaseResult(waiting=behind)
    budget, terminating = (
        rollout_limits(rollout.target, *params.limits),
        terminating_count(rollout.observed.owned, context),
    )
    old_total = sum(each.size for each in rollout.old)
    room = max(0, budget.cap - new.size - old_total - terminating)
    if moves := _held_moves(rollout, hold, budget, room) if hold else _moves(rollout, budget, room):
        return PhaseResult(moves)
    if behind := rollout.behind(new, rollout.source):
        return PhaseResult(waiting=behind)
    # With nothing to fall back on, a first rollout is over only once all of it is available.
    if (
        not (hold or old_total)
        and new.size == rollout.target
        and (rollout.source or new.available == new.size)
    ):
        return OVER
    available = sum(each.available for each in rollout.observed.owned)
    limits = binding_limits(new, rollout.old, budget, hold, available=available, leaving=terminating)
    return PhaseResult(waiting=limits + explain_set(new, context))


def kept_by_superseded(rollout: ActiveRollout, params: RollingParams) -> dict[str, int]:
    """How many pods each abandoned version keeps for now, because the floor needs them."""
    needed = rollout_limits(rollout.target, *params.limits).floor - min(rollout.new.available, rollout.target)
    needed -= rollout.source.available if rollout.source else 0
    return kept_for_floor([each for each in rollout.old if each is not rollout.source], needed)


def _moves(rollout: ActiveRollout, budget: RolloutLimits, room: int) -> list[Action]:
    new, source = rollout.new, rollout.source
    if (more := min(room, rollout.target - new.size)) > 0:
        # One that has just shrunk would seem to have its lost pods back.
        may_grow = new.status.available_replicas <= new.size
        return (
            scale(new, new.size + more, f"{more} more fit under the surge limit of {budget.cap}")
            if may_grow
            else []
        )
    moves = scale(new, min(new.size, rollout.target), f"the target is now {rollout.target}")
    if source:
        available = min(new.available, rollout.target)
        needed = budget.floor - available - sum(each.available for each in rollout.old if each is not source)
        reason = f"{available} new pods are available and the floor is {budget.floor}"
        moves += scale(source, min(source.size, max(0, needed)), reason)
    return moves


def _held_moves(rollout: ActiveRollout, hold: CanarySplit, budget: RolloutLimits, room: int) -> list[Action]:
    owned = {each.name: each for each in rollout.observed.owned}
    targets = hold.targets(rollout.new, rollout.observed.owned, budget, room)
    return [action for name, (size, why) in targets.items() for action in scale(owned[name], size, why)]
